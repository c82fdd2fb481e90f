"""Series side by side on one grid, so that each can be compared with the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.times import DAY, format_duration, iso
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.clean.records import Record
from monitor.engine.settings import EngineSettings, matches
from monitor.grid.axis import Axis, local_clock
from monitor.grid.binning import bin_readings, hold
from monitor.grid.cadence import origin_for
from monitor.grid.groups import GROUP_SIZE, split
from monitor.models.neighbours.witnesses import ALIKE, BARRED, RELATED, REQUIRED, STRANGER

MAX_STEPS = 50_000_000
"""Over all series, the missed ones included."""
_SLOWEST_WITNESS = 12  # times the step


@dataclass(frozen=True, slots=True)
class Panel:
    records: tuple[Record, ...]
    own: NDArray[np.bool_]
    """The series that are judged here. The others have another step, and only bear witness."""
    axis: Axis
    first: int
    clock: NDArray[np.int64]
    """Local wall time."""

    @property
    def time(self) -> NDArray[np.int64]:
        return self.axis.times(self.first, self.first + len(self.clock))

    @property
    def day(self) -> float:
        """In rows."""
        return DAY / self.axis.step

    def rows(self, time: NDArray[np.int64]) -> NDArray[np.int64]:
        return (self.axis.rows(time) - self.first).clip(0, len(self.clock) - 1)

    def row(self, time: int) -> int:
        return min(max(self.axis.row(time) - self.first, 0), len(self.clock))

    def values(self, also: Reason = Reason.NONE) -> NDArray[np.float64]:
        """A row per series of its believed readings and those flagged `also`, less their measured offsets."""
        out = np.empty((len(self.records), len(self.clock)))
        for j, one in enumerate(self.records):
            kept = (one.reason <= Reason.TOO_FEW) | (one.reason == Reason.VISIT) | (one.reason == also)
            own = Readings((), np.zeros(kept.sum(), np.int32), one.time[kept], (one.value - one.measured)[kept])
            column = bin_readings(own, [one.series.kind], self.axis, self.first, self.first + len(self.clock))
            if one.on_change:
                column = hold(column, np.full(1, np.nan))
                column[self.rows(one.time[~kept])] = np.nan
            out[j] = column[:, 0]
        return out

    def credibility(self) -> NDArray[np.int8]:
        """For each series, how credible each other is as its witness, in the daemon's grades."""
        series, grade = [one.series for one in self.records], np.full((len(self.records),) * 2, STRANGER, np.int8)
        for labels, own in (([one.device for one in series], RELATED), ([one.quantity for one in series], ALIKE)):
            grade[np.equal.outer(labels, labels) & (np.array(labels) != "")] = own
        for j, one in enumerate(self.records):
            if (given := one.settings.witnesses) is not None:
                grade[j] = np.where([any(matches(name, it.name) for name in given) for it in series], REQUIRED, BARRED)
        np.fill_diagonal(grade, BARRED)
        return grade

    def allowed(self) -> NDArray[np.bool_]:
        return self.credibility() != BARRED


def panels_of(records: Sequence[Record], settings: EngineSettings) -> Iterator[Panel]:
    """Each series is judged in one panel: with its `group`, and at about its own step."""
    first, last = min(int(one.time[0]) for one in records), max(int(one.time[-1]) for one in records)
    _check_size(records, first, last)
    for label in dict.fromkeys(one.settings.group for one in records):
        group = sorted((one for one in records if one.settings.group == label), key=lambda one: one.series.name)
        waiting = group
        while waiting:
            step = settings.step or min(one.step for one in [one for one in waiting if not one.on_change] or waiting)
            own = [one for one in waiting if settings.step or one.step < 1.9 * step or one.on_change]
            names = {one.series.name for one in own}
            waiting = [one for one in waiting if one.series.name not in names]
            others = [one for one in group if one.series.name not in names and one.step <= _SLOWEST_WITNESS * step]
            _check_size([replace(one, step=step) for one in own], first, last)
            axis = Axis(step, _origin(own, step))
            start = axis.row(first)
            clock = local_clock(axis.times(start, axis.row(last) + 1), settings.timezone)
            others = others[: max(MAX_STEPS // 10 // len(clock) - len(own), 0)]
            whole = Panel((*own, *others), np.arange(len(own) + len(others)) < len(own), axis, start, clock)
            yield from (part for part in _parts(whole) if part.own.any())


def _origin(records: Sequence[Record], step: int) -> int:
    """Where steps begin. Readings that scatter about a beat fall in the middle of them, and so each in its own."""
    time = np.concatenate([one.time[:: len(one.time) // 200 + 1] for one in records])
    origin, beat = origin_for(time, step), np.exp(2j * np.pi * (time % step) / step).mean()
    exact = np.mean(time % step == origin) >= 0.9
    return origin if exact or abs(beat) < 0.5 else round((np.angle(beat) / (2 * np.pi) + 0.5) * step) % step


def _check_size(records: Sequence[Record], first: int, last: int) -> None:
    if sum((last - first) // one.step for one in records) > MAX_STEPS:
        step = format_duration(min(one.step for one in records))
        raise InputError(
            f"from {iso(first)} to {iso(last)}, at steps from {step}, the series have more than {MAX_STEPS:,} steps: "
            "check the first and last times, or take a period at a time"
        )


def _parts(panel: Panel) -> list[Panel]:
    if len(panel.records) <= GROUP_SIZE:
        return [panel]
    given = [j for j, one in enumerate(panel.records) if one.settings.witnesses is not None]
    pairs = [(given[j], k) for j, k in np.argwhere(panel.allowed()[given]).tolist()] if given else []
    middle = max(len(panel.clock) // 2 - 1000, 0)
    sample = replace(panel, first=panel.first + middle, clock=panel.clock[middle : middle + 2000]).values()
    parts = split([one.series for one in panel.records], sample.T, pairs)
    return [replace(panel, records=tuple(panel.records[j] for j in part), own=panel.own[part]) for part in parts]
