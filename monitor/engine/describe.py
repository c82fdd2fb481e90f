"""The engine's state in the words and numbers that operators see."""

from collections.abc import Sequence
from math import ceil, nan

import numpy as np

from connectors.times import SECOND, format_duration, iso
from monitor.alerts.alert import Alert
from monitor.detectors.reference import NEED, Reference
from monitor.engine.group import Group
from monitor.engine.history import TRACE_ROWS
from monitor.engine.nursery import Nursery
from monitor.engine.roster import Roster
from monitor.engine.views import Link, SeriesView, Snapshot, State, Trace
from monitor.grid.cadence import step_for
from monitor.silence.monitor import SilenceMonitor

_RECENT = 12  # rows within which a slow series' last result is still its current one


class Describer:
    def __init__(self, roster: Roster, presence: SilenceMonitor, groups: Sequence[Group], nursery: Nursery) -> None:
        self._roster, self._presence, self._groups, self._nursery = roster, presence, groups, nursery
        self._learned: dict[str, tuple[Reference, list[tuple[str, ...]], list[Link]]] = {}

    def snapshot(self, alerts: tuple[Alert, ...], now: int | None, refits: int, failed: int) -> Snapshot:
        timings = self._presence.timings
        self._seen, self._cadence = timings.newest.tolist(), timings.cadence.tolist()
        self._ignored = self._roster.ignored_until(max(self._seen, default=0) if now is None else now).tolist()
        self._in_outage = self._presence.alerting()
        views: dict[int, SeriesView] = {}
        links: list[Link] = []
        for group in self._groups:
            views |= zip(group.state.members, self._members(group), strict=True)
            links += self._links(group)
        if len(views) < len(self._roster):
            held = self._nursery.readings()
            latest = np.full(len(self._roster), nan)
            latest[held.index] = held.value
            for i in np.flatnonzero(self._nursery.counts).tolist():
                views[i] = self._newcomer(i, float(latest[i]))
        behind = min((group.axis.time(group.state.position) for group in self._groups), default=None)
        late = sum(group.late for group in self._groups)
        return Snapshot(tuple(views[i] for i in sorted(views)), alerts, tuple(links), behind, refits, failed, late)

    def _absence(self, i: int) -> tuple[State, str] | None:
        if (end := self._ignored[i]) > -np.inf:
            return "set_aside", f"ignored until {'further notice' if end == np.inf else iso(int(end // 1000 * 1000))}"
        if self._presence.timings.silent[i]:
            since = f"nothing heard since {iso(int(self._seen[i]))}" if self._seen[i] > -np.inf else "nothing heard"
            return ("silent", since) if i in self._in_outage else ("set_aside", f"retired: {since}")
        return None

    def _shortage(self, i: int, have: int, step: int, window: int) -> str:
        cadence = self._cadence[i]
        if step and cadence > 2 * step and (cadence > 6 * step or window * step < NEED * cadence):
            every, given, better = (format_duration(one) for one in (round(cadence), step, step_for(cadence)))
            return (
                f"has {have} of {NEED} rows: it reports every {every}, which leaves most steps of {given} empty; "
                f'step = "{better}" would suit it'
            )
        if have >= NEED:
            return "has enough rows, and is waiting for its first fit"
        left = ceil((NEED - have) * max(cadence, step) / SECOND) * SECOND
        wait = f", about {format_duration(left)} to go" if cadence else ""
        return f"has {have} of {NEED} rows{wait}"

    def _view(
        self, i: int, standing: tuple[State, str], have: int, numbers: Sequence[float], group: Group | None = None,
        family: str = "", witnesses: tuple[str, ...] = (),
    ) -> SeriesView:  # fmt: skip
        one, (state, reason) = self._roster.series(i), self._absence(i) or standing
        value, expected, low, high, score = (nan,) * 5 if self._presence.timings.silent[i] else numbers
        name, step = (group.state.name, group.axis.step) if group else ("", round(self._cadence[i]))
        seen = int(self._seen[i]) if self._seen[i] > -np.inf else None
        return SeriesView(
            one.name, one.unit, family, name, step, state, reason, have, NEED, seen, value, expected, low, high, score,
            witnesses, one.states,
        )  # fmt: skip

    def _newcomer(self, i: int, value: float) -> SeriesView:
        have = int(self._nursery.counts[i])
        reason = self._shortage(i, have, self._roster.settings.step or 0, 0 if self._roster.settings.step else 2**40)
        return self._view(i, ("learning", reason), have, (value, nan, nan, nan, nan))

    def _members(self, group: Group) -> list[SeriesView]:
        state, reference, history = group.state, group.state.verdicts.reference, group.history
        recent = np.stack(
            [ring.read(state.position - _RECENT, state.position) for ring in (history.values, *history.results)]
        )
        newest = _RECENT - 1 - np.isfinite(recent[0, ::-1]).argmax(axis=0)
        numbers = recent[:, newest, np.arange(len(newest))].T.tolist()
        learned = reference.have.tolist() if reference else []
        learned += [0] * (len(state.members) - len(learned))
        have = learned if min(learned) >= NEED else np.isfinite(group.judge.healthy(*group.span())).sum(axis=0).tolist()
        views = []
        for j, i in enumerate(state.members):
            if not reference or learned[j] < NEED:
                reason = self._shortage(i, have[j], group.axis.step, group.window)
                if j in state.verdicts.cases.calm:
                    reason = f"has {have[j]} of {NEED} rows, and gains none until its alert resolves or is accepted"
                views.append(self._view(i, ("learning", reason), have[j], numbers[j], group))
                continue
            witnesses = self._learned_by(group, reference)[1][j]
            reason = (
                f"checked against {len(witnesses)} other series and its own past"
                if witnesses
                else "checked against its own past; no other series predicts it"
            )
            standing: tuple[State, str] = (
                ("set_aside", reference.aside[j]) if reference.aside[j] else ("watched", reason)
            )
            views.append(
                self._view(i, standing, have[j], numbers[j], group, reference.network.graph.series[j].family, witnesses)
            )
        return views

    def _learned_by(self, group: Group, reference: Reference) -> tuple[Reference, list[tuple[str, ...]], list[Link]]:
        """Each series' witnesses and the group's links, worked out once per fit."""
        known = self._learned.get(group.state.name)
        if not known or known[0] is not reference:
            graph = reference.network.graph
            witnesses = [tuple(graph.series[k].name for k in reference.witnesses(j)) for j in range(len(graph.series))]
            links = [
                Link(edge.source, edge.target, edge.lag, edge.strength) for edge in graph.edges + graph.associations
            ]
            known = self._learned[group.state.name] = (reference, witnesses, links)
        return known

    def _links(self, group: Group) -> list[Link]:
        reference = group.state.verdicts.reference
        if not reference:
            return []
        alerts = [case.alert for case in group.state.verdicts.cases.open]
        broken = {frozenset((alert.series, other)) for alert in alerts for other in alert.links or alert.witnesses}
        links = self._learned_by(group, reference)[2]
        if not broken:
            return links
        return [
            Link(one.source, one.target, one.lag, one.strength, frozenset((one.source, one.target)) in broken)
            for one in links
        ]

    def trace(self, i: int, group: Group | None) -> Trace:
        if not group:
            held = self._nursery.readings()
            own = held.take(held.index == i)
            return Trace(own.time, own.value, *np.full((4, len(own)), nan))
        stop, j = group.state.position, group.state.members.index(i)
        start = max(group.state.first, stop - TRACE_ROWS)
        columns = (ring.read(start, stop)[:, j].copy() for ring in (group.history.values, *group.history.results))
        return Trace(group.axis.times(start, stop), *columns)
