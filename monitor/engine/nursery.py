"""New series, kept until they have shown their cadence, and then placed in groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from connectors.readings import Readings
from monitor.detectors.learning import NEED
from monitor.engine.group import Group, GroupState
from monitor.engine.roster import Roster
from monitor.grid.axis import Axis
from monitor.grid.binning import bin_readings
from monitor.grid.cadence import by_series, cadence, common_step, origin_for
from monitor.grid.groups import GROUP_SIZE, split, station_of
from monitor.grid.habits import reports_on_change
from monitor.grid.table import with_kind

_FEWEST = 20  # readings with which a series comes along when another has enough
_SLOWER, _FASTER = 6, 12  # how far a series' cadence may be from its group's step


@dataclass(slots=True)
class Nursery:
    """Decisions rest on readings up to a time that the readings alone fix, so history and live data give the same."""

    parts: list[Readings] = field(default_factory=list)
    """Numbered by the roster."""
    counts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    ready: int | None = None
    """The time by which some series had enough readings."""
    stale: bool = False

    def add(self, readings: Readings, roster: Roster) -> None:
        self.counts = np.pad(self.counts, (0, len(roster) - len(self.counts)))
        if len(readings):
            self.parts.append(Readings((), readings.index, readings.time, readings.value))
            self.counts += np.bincount(readings.index, minlength=len(roster))
            self.stale = True

    def readings(self, roster: Roster) -> Readings:
        """All that it holds, in time order."""
        if len(self.parts) != 1 or self.stale:
            parts = self.parts or [Readings.empty()]
            index, time, value = (
                np.concatenate(c) for c in zip(*((p.index, p.time, p.value) for p in parts), strict=True)
            )
            order = slice(None) if (time[1:] >= time[:-1]).all() else np.argsort(time, kind="stable")
            self.parts = [Readings((), index[order], time[order], value[order])]
        return Readings(roster.catalogue.series, self.parts[0].index, self.parts[0].time, self.parts[0].value)

    def next_time(self, roster: Roster) -> int | None:
        if self.stale and (self.counts.max() >= NEED or len(self.parts) > 256):
            held, size, self.ready = self.readings(roster), NEED * 4096, None
            while self.ready is None and self.counts.max() >= NEED:
                head = held.take(slice(size))
                times = (np.unique(head.time[at]) for at in by_series(head) if len(at) >= NEED)
                self.ready = min((int(own[NEED - 1]) for own in times if len(own) >= NEED), default=None)
                if size >= len(held):
                    break
                size *= 8
            self.stale = False
        return self.ready

    def place(
        self, roster: Roster, groups: list[Group], teach: tuple[int, int] | None
    ) -> list[tuple[Group, list[int]]]:
        """Put the series that are ready, with their peers, in `groups` or in new ones. `teach` is a time and a row count."""
        held, until = self.readings(roster), self.ready or 0
        head = held.take(slice(int(np.searchsorted(held.time, until, "right"))))
        own = {i: at for i, at in enumerate(by_series(head)) if len(at)}
        gaps = {i: cadence(head.time[at]) for i, at in own.items()}
        leader = max(own, key=lambda i: len(np.unique(head.time[own[i]])) if len(own[i]) >= NEED else 0)
        peers = [i for i in own if i == leader or (len(own[i]) >= _FEWEST and gaps[i] <= _SLOWER * gaps[leader])]
        step = roster.settings.step or common_step(np.array([gaps[i] for i in peers]))
        cohort = sorted({*peers, *(i for i in own if roster.own(i).on_change)})
        crowd = len(cohort) + sum(len(group.state.members) for group in groups)
        placed: dict[Group, list[int]] = {}
        for label in dict.fromkeys(roster.own(i).group or "" for i in cohort):
            some = [i for i in cohort if (roster.own(i).group or "") == label]
            for part in [some] if label else _related(head, some, Axis(step, 0), until):
                group = _host(roster, groups, label, part, step)
                if not group:
                    times = head.time[np.concatenate([own[i] for i in part])]
                    axis = Axis(step, origin_for(times, step))
                    position = axis.row(until) + 1
                    taught = (
                        axis.row(teach[0] + teach[1] * (groups[0].axis.step if groups else step)) if teach else position
                    )
                    stagger = len(groups) * 0.618 % 1 / 2
                    name = label or f"group-{len(groups) + 1}"
                    start = position - 1
                    group = Group(
                        GroupState(
                            name,
                            label,
                            axis,
                            crowd,
                            axis.row(times.min()),
                            start,
                            taught,
                            max(position, taught),
                            stagger,
                        ),
                        roster,
                    )
                    groups.append(group)
                kinds = [with_kind(roster.series(i), head.value[own[i]]).kind or "gauge" for i in part]
                given = [roster.own(i).on_change for i in part]
                habits = [reports_on_change(head.time[own[i]], head.value[own[i]]) for i in part]
                group.join(
                    part, kinds, [habit if said is None else said for said, habit in zip(given, habits, strict=True)]
                )
                placed.setdefault(group, []).extend(part)
        return list(placed.items())

    def release(self, gone: NDArray[np.bool_], roster: Roster) -> Readings:
        """Give up the readings of these series."""
        held = self.readings(roster)
        leaving = gone[held.index]
        staying = held.take(~leaving)
        self.parts, self.counts[gone] = [Readings((), staying.index, staying.time, staying.value)], 0
        self.ready, self.stale = None, True
        return held if leaving.all() else held.take(leaving)


def _related(head: Readings, members: list[int], axis: Axis, until: int) -> list[list[int]]:
    if len(members) <= GROUP_SIZE:
        return [members]
    stop = axis.row(until) + 1
    values = bin_readings(head, head.series, axis, stop - NEED, stop)[:, members]
    return [[members[k] for k in part] for part in split([head.series[i].name for i in members], values)]


def _host(roster: Roster, groups: Sequence[Group], label: str, part: list[int], step: int) -> Group | None:
    """The existing group with room and a fitting step that shares most stations with `part`."""
    stations = {station_of(roster.series(i).name) for i in part}
    fitting = [
        group
        for group in groups
        if group.state.label == label
        and (label or len(group.state.members) + len(part) <= GROUP_SIZE)
        and (label or group.axis.step / _FASTER <= step <= group.axis.step * _SLOWER)
    ]
    return max(
        fitting,
        key=lambda group: (
            sum(station_of(roster.series(i).name) in stations for i in group.state.members),
            group.axis.step == step,
        ),
        default=None,
    )
