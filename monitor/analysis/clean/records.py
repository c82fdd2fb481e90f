"""Each series' readings in time order, with what can be said of them before any other series is consulted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import MINUTE
from monitor.alerts.alert import Mark
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.clean.single_series import debris, glitches
from monitor.detection.flags import error_codes, impossible
from monitor.engine.marks import period
from monitor.engine.settings import EngineSettings, SeriesSettings, matches
from monitor.grid.cadence import by_series, cadence, step_for
from monitor.grid.habits import reports_on_change
from monitor.grid.table import with_kind
from monitor.models.data.identity import identified

FEWEST_READINGS = 24
"""With fewer, a series is not evaluated, and its gaps are only interpolated."""


@dataclass(frozen=True, slots=True)
class Record:
    series: Series
    """With its kind, device and quantity."""
    settings: SeriesSettings
    marks: tuple[Mark, ...]
    """Those that name it, oldest first."""
    step: int
    on_change: bool
    position: NDArray[np.intp]
    """Of each reading in the input."""
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    measured: NDArray[np.float64]
    """What each reading is too high by, going by the offsets that technicians measured."""
    reason: NDArray[np.uint8]


def records_of(readings: Readings, settings: EngineSettings, marks: Sequence[Mark]) -> list[Record]:
    """For the series that have readings, in their order."""
    present = [(one, at) for one, at in zip(readings.series, by_series(readings), strict=True) if len(at)]
    given = [settings.for_series(one.name) for one, _ in present]
    series = identified([_as_set(one, own) for (one, _), own in zip(present, given, strict=True)])
    gaps = np.array([cadence(readings.time[at]) for _, at in present])
    gaps[np.isnan(gaps)] = np.nanmax(gaps, initial=0) or MINUTE
    records = []
    for one, own, (_, at), gap in zip(series, given, present, gaps, strict=True):
        time, value = readings.time[at], readings.value[at]
        named = tuple(sorted((mark for mark in marks if matches(mark.match, one.name)), key=lambda mark: mark.start))
        reason = _ruled_out(value, own, None if readings.bad is None else readings.bad[at])
        _leave_out(reason, time, [mark for mark in named if mark.action == "ignore"], Reason.IGNORED)
        kept = np.flatnonzero(reason == 0)
        one = with_kind(one, value[kept])
        on_change = reports_on_change(time, value) if own.on_change is None else own.on_change
        reason[kept] = glitches(value[kept], one.kind) if len(kept) >= FEWEST_READINGS else Reason.TOO_FEW
        if one.kind == "gauge":
            reason[debris(value, reason)] = Reason.IMPOSSIBLE
        _leave_out(reason, time, [mark for mark in named if mark.action == "visit"], Reason.VISIT)
        measured = _measured_offsets(time, named) * (one.kind not in ("state", "binary"))
        records.append(
            Record(
                series=one, settings=own, marks=named, step=step_for(gap), on_change=on_change, position=at, time=time,
                value=value, measured=measured, reason=reason,
            )
        )  # fmt: skip
    return records


def _as_set(series: Series, own: SeriesSettings) -> Series:
    return replace(
        series, **{key: given for key in ("kind", "unit", "device", "quantity") if (given := getattr(own, key))}
    )


def _ruled_out(value: NDArray[np.float64], own: SeriesSettings, bad: NDArray[np.bool_] | None) -> NDArray[np.uint8]:
    reason = np.zeros(len(value), np.uint8)
    reason[impossible(value[:, None], error_codes(value[:, None]))[:, 0]] = Reason.IMPOSSIBLE
    if own.range:
        reason[(value < own.range[0]) | (value > own.range[1])] = Reason.RANGE
    if bad is not None:
        reason[bad] = Reason.SOURCE
    return reason


def _leave_out(reason: NDArray[np.uint8], time: NDArray[np.int64], marks: Sequence[Mark], why: Reason) -> None:
    """Write `why` into `reason` for the readings in the marks' periods that have no reason yet."""
    for first, stop in (np.searchsorted(time, times) for mark in marks if (times := period(mark))):
        reason[first:stop][reason[first:stop] == 0] = why


def _measured_offsets(time: NDArray[np.int64], marks: Sequence[Mark]) -> NDArray[np.float64]:
    """An offset grew evenly from the visit before, or else from the first reading."""
    offsets, before = np.zeros(len(time)), int(time[0])
    visits = {
        mark.start: mark for mark in sorted(marks, key=lambda one: one.offset is not None) if mark.action == "visit"
    }
    for k, (at, mark) in enumerate(sorted(visits.items())):
        if mark.offset and (k or at > before):
            rows = slice(*np.searchsorted(time, (before, at)))
            offsets[rows] = mark.offset * (time[rows] - before) / (at - before)
        before = at
    return offsets


def missed_times(record: Record, first: int, last: int) -> NDArray[np.int64]:
    """The steps at which a series sent nothing, in a record from `first` to `last`.

    One that reports only changes misses none. Nor does one miss the time before it was installed.
    """
    time, step = record.time, record.step
    if record.on_change or time[0] == time[-1]:
        return np.empty(0, np.int64)
    gaps = np.diff(time)
    counts = np.maximum(np.rint(gaps / step).astype(np.int64) - 1, 0)
    if np.mean(np.abs(gaps / step - counts - 1)[gaps > step / 50] < 0.25) < 0.7:  # it keeps no beat
        counts[gaps < 4 * np.quantile(gaps, 0.9)] = 0
    late = (time[0] - first) // step
    late *= late <= max(counts.max(), 3)
    counts, starts = np.r_[late, counts, (last - time[-1]) // step], np.r_[time[0] - (late + 1) * step, time]
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(starts, counts) + (within + 1) * step
