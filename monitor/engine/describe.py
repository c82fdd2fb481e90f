"""The engine's state in the words and numbers that operators see."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, nan

import numpy as np

from connectors.core.times import SECOND, format_duration, iso
from monitor.alerts.silence.monitor import SilenceMonitor
from monitor.detection.model import GroupModel
from monitor.engine.group import Group
from monitor.engine.pending import PendingSeries
from monitor.engine.roster import Roster
from monitor.engine.tiers import Tiers
from monitor.engine.views import FLAG_REASONS, Link, SeriesView, Snapshot, State, Trace
from monitor.grid.cadence import step_for
from monitor.tuning import NEED

_RECENT = 12  # rows within which a slow series' last result is still its current one


class Describer:
    def __init__(self, roster: Roster, silence: SilenceMonitor, tiers: Sequence[Tiers], pending: PendingSeries) -> None:
        self._roster, self._silence, self._tiers, self._pending = roster, silence, tiers, pending
        self._graphs: dict[str, tuple[GroupModel, list[Link]]] = {}

    def snapshot(self, now: int | None) -> Snapshot:
        timings = self._silence.timings
        self._seen, self._cadence, self._skew = timings.newest.tolist(), timings.cadence.tolist(), timings.skew.tolist()
        self._ignored = self._roster.ignored_until(max(self._seen, default=0) if now is None else now).tolist()
        self._in_outage = self._silence.alerting()
        views: dict[int, SeriesView] = {}
        groups = [group for tiers in self._tiers for group in tiers.groups]
        unwatched = [i for tiers in self._tiers for i in tiers.too_late]
        self._too_late = set(unwatched)
        for group in groups:
            views |= (own := self._members(group))
            known = len(group.state.scorer.coded_from)
            unwatched += [i for i in group.state.members[known:] if group.failing and i in own and own[i].have >= NEED]
        if len(views) < len(self._roster):
            held = self._pending.readings()
            latest = np.full(len(self._roster), nan)
            latest[held.index] = held.value
            for i in np.flatnonzero(self._pending.counts).tolist():
                views[i] = self._newcomer(i, float(latest[i]))
        flagged = sum((group.flagged for group in groups), np.zeros(len(FLAG_REASONS), np.int64)).tolist()
        return Snapshot(
            series=tuple(views[i] for i in sorted(views)),
            links=tuple(link for tiers in self._tiers for link in self._links(tiers.first)),
            scored_until=min((one.first.axis.time(one.first.state.position) for one in self._tiers), default=None),
            late_readings=sum(group.late for group in groups),
            flagged=dict(zip(FLAG_REASONS[1:], flagged[1:], strict=True)),
            unwatched=tuple(views[i].name for i in unwatched),
        )

    def _absence(self, i: int) -> tuple[State, str] | None:
        if (end := self._ignored[i]) > -np.inf:
            return "set_aside", f"ignored until {'further notice' if end == np.inf else iso(int(end // 1000 * 1000))}"
        if self._silence.timings.silent[i]:
            since = f"nothing heard since {iso(int(self._seen[i]))}" if self._seen[i] > -np.inf else "nothing heard"
            return ("silent", since) if i in self._in_outage else ("set_aside", f"retired: {since}")
        if i in self._too_late:
            return "set_aside", "its readings are dated too far back to be judged with the others'; check its clock"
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
            return "has enough rows, and is being fitted"
        left = ceil((NEED - have) * max(cadence, step) / SECOND) * SECOND
        wait = f", about {format_duration(left)} to go" if cadence else ""
        return f"has {have} of {NEED} rows{wait}"

    def _view(
        self, i: int, standing: tuple[State, str], have: int, numbers: Sequence[float], group: Group | None = None,
        family: str = "", witnesses: tuple[str, ...] = (), offset: float = nan,
    ) -> SeriesView:  # fmt: skip
        one, (state, reason) = self._roster.series(i), self._absence(i) or standing
        value, expected, low, high, score = (nan,) * 5 if self._silence.timings.silent[i] else numbers
        offset = nan if i in self._too_late else offset
        name, step = (group.state.name, group.axis.step) if group else ("", round(self._cadence[i]))
        seen = int(self._seen[i]) if self._seen[i] > -np.inf else None
        return SeriesView(
            name=one.name, unit=one.unit, family=family, group=name, step=step, state=state, reason=reason, have=have,
            need=NEED, last_seen=seen, value=value, expected=expected, low=low, high=high, score=score,
            witnesses=witnesses, states=one.states, offset=offset, skew=round(self._skew[i]),
        )  # fmt: skip

    def _newcomer(self, i: int, value: float) -> SeriesView:
        have = int(self._pending.counts[i])
        reason = self._shortage(i, have, self._roster.settings.step or 0, 0 if self._roster.settings.step else 2**40)
        return self._view(i, ("learning", reason), have, (value, nan, nan, nan, nan))

    def _members(self, group: Group) -> dict[int, SeriesView]:
        state, model, history, learner = group.state, group.state.scorer.model, group.history, group.learner
        rings = (history.values, *history.results)
        recent = np.stack([ring.read(state.position - _RECENT, state.position) for ring in rings])
        newest = _RECENT - 1 - np.isfinite(recent[0, ::-1]).argmax(axis=0)
        numbers = recent[:, newest, np.arange(len(newest))].T.tolist()
        watched = (np.bincount(model.encoding.series, learner.expectations.watched) > 0).tolist() if model else []
        settled = model and len(watched) == len(numbers) and all(map(any, zip(watched, model.aside, strict=True)))
        have = [NEED] * len(numbers) if settled else group.rows_learned().tolist()
        offsets = learner.expectations.offsets(state.scorer.running).tolist() if model else []
        views, names = {}, [one.name for one in group.alerts.series]
        for j in np.flatnonzero(group.answers).tolist():
            i = state.members[j]
            if model and j < len(watched) and (watched[j] or model.aside[j]):
                own = tuple(names[k] for k in learner.expectations.all_witnesses[j])
                family = model.network.graph.series[j].family
                reason = f"checked against {len(own)} other series and its own past"
                reason = reason if own else "checked against its own past; no other series predicts it"
                standing: tuple[State, str] = ("set_aside", model.aside[j]) if model.aside[j] else ("watched", reason)
                views[i] = self._view(i, standing, max(have[j], NEED), numbers[j], group, family, own, offsets[j])
                continue
            reason = self._shortage(i, have[j], group.axis.step, group.window)
            if group.alerts.in_alert[j]:
                reason = f"has {have[j]} of {NEED} rows, and gains none until its alert resolves or is accepted"
            views[i] = self._view(i, ("learning", reason), have[j], numbers[j], group)
        return views

    def _links(self, group: Group) -> list[Link]:
        if not (model := group.state.scorer.model):
            return []
        if self._graphs.get(group.state.name, (None,))[0] is not model:
            edges = model.network.graph.edges + model.network.graph.associations
            self._graphs[group.state.name] = (
                model,
                [Link(one.source, one.target, one.lag, one.strength) for one in edges],
            )
        alerts, links = [own.alert for own in group.state.alerts.open], self._graphs[group.state.name][1]
        broken = {frozenset((alert.series, other)) for alert in alerts for other in alert.links or alert.witnesses}
        if not broken:
            return links
        return [replace(one, broken=True) if frozenset((one.source, one.target)) in broken else one for one in links]

    def trace(self, i: int, group: Group | None) -> Trace:
        if not group:
            held = self._pending.readings()
            own = held.take(held.index == i)
            return Trace(own.time, own.value, *np.full((4, len(own)), nan))
        stop, j = group.state.position, group.state.members.index(i)
        start = max(group.state.first, stop - len(group.history.flags.rows))
        columns = (ring.read(start, stop)[:, j].copy() for ring in (group.history.values, *group.history.results))
        observed, expected, low, high, score = columns
        flag = np.nan_to_num(group.history.flags.read(start, stop)[:, j]).astype(np.uint8)
        return Trace(group.axis.times(start, stop), observed, expected, low, high, score, flag)
