"""All of some history on one grid, for the batch jobs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import format_duration, iso
from monitor.grid.axis import Axis, local_clock
from monitor.grid.binning import bin_readings, hold, in_time_order
from monitor.grid.cadence import by_series, cadence, common_step, origin_for
from monitor.grid.habits import reports_on_change
from monitor.grid.strays import only_series, without_huge_values, without_strays
from monitor.models.data.kinds import infer_kind
from monitor.models.settings import MAX_LAGS

MAX_CELLS = 500_000_000
_SMALL = 10_000_000  # cells: a table up to this size keeps every series
_CELLS_A_READING = 32
_FEW = 32  # readings: a series with fewer has no say in the step
_SHORT = 100_000  # rows: a table up to this length keeps every empty row
_LONGEST_GAP = MAX_LAGS + 1  # rows: so that no lag reaches across a gap that was shortened


@dataclass(frozen=True, slots=True)
class Table:
    series: tuple[Series, ...]
    """Each with its kind settled."""
    time: NDArray[np.int64]
    """A step apart, except that a table that would be mostly empty rows has its long gaps shortened."""
    clock: NDArray[np.int64]
    """Local wall time."""
    values: NDArray[np.float64]
    step: int
    notes: tuple[str, ...] = ()
    """What was left out."""


def with_kind(series: Series, values: NDArray[np.float64]) -> Series:
    """`series` with a kind: its own, or the one that its readings in time order suggest."""
    if series.kind:
        return series
    return replace(series, kind="state" if series.states else infer_kind(values, series.name, series.unit))


def check_size(first: int, last: int, step: int, series: int) -> None:
    if ((last - first) // step + 1) * series > MAX_CELLS:
        raise InputError(
            f"{series} series from {iso(first)} to {iso(last)} at a step of {format_duration(step)} make more than "
            f"{MAX_CELLS:,} values: check the first and last times, or choose a longer step or a shorter period"
        )


def to_table(readings: Readings, step: int | None = None, timezone: str = "UTC", around: str = "") -> Table:
    """Its size follows the number of readings, not the span of their times or the number of short-lived series.

    If series must be left out for that, the one named `around` stays, and the table covers the time that it does.
    """
    readings, huge = without_huge_values(readings.good())
    readings, strays = without_strays(in_time_order(readings))
    if not len(readings):
        raise InputError(": ".join(["there are no readings", *huge]))
    counts = np.bincount(readings.index, minlength=len(readings.series))
    lasting = counts >= min(_FEW, counts.max())
    own = by_series(readings)
    step = step or common_step(np.array([cadence(readings.time[own[j]]) for j in np.flatnonzero(lasting)]))
    axis = Axis(step, origin_for(readings.time[:: max(1, len(readings) // 10_000)], step))
    most, brief = max(_SMALL, _CELLS_A_READING * len(readings)), list[str]()
    if _cells(readings, axis, len(counts)) > most:
        readings, brief = _lasting_part(readings, axis, most, around)
        own = by_series(readings)
    filled, gaps = _layout(readings.time, axis)
    if (int(gaps.sum()) + 1) * len(own) > min(max(MAX_CELLS // 5, 4 * len(readings)), MAX_CELLS):
        raise InputError(
            f"{len(own):,} series of {gaps.sum() + 1:,} steps of {format_duration(step)} are too many for their "
            f"{len(readings):,} readings: choose a longer step or a shorter period"
        )
    series = tuple(with_kind(one, readings.value[at]) for one, at in zip(readings.series, own, strict=True))
    # Each filled row moves up by the empty rows that were cut before it.
    places = np.concatenate([[0], np.cumsum(gaps)])
    cut = filled - places
    moved = readings.time - step * cut[np.searchsorted(filled, axis.rows(readings.time))]
    values = bin_readings(replace(readings, time=moved), [one.kind for one in series], axis, 0, int(places[-1]) + 1)
    held = [j for j, at in enumerate(own) if reports_on_change(readings.time[at], readings.value[at])]
    values[:, held] = hold(values[:, held], np.full(len(held), np.nan))
    time = axis.times(0, len(values)) + step * np.repeat(cut, np.append(gaps, 1))
    return Table(series, time, local_clock(time, timezone), values, step, (*huge, *strays, *brief))


def _layout(time: NDArray[np.int64], axis: Axis) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows that these sorted times fill, and how far each is from the next in the table."""
    rows = axis.rows(time)
    filled = rows[np.append(True, rows[1:] != rows[:-1])]
    gaps = np.diff(filled)
    shortened = np.minimum(gaps, _LONGEST_GAP)
    return filled, shortened if gaps.sum() > max(4 * shortened.sum(), _SHORT) else gaps


def _cells(readings: Readings, axis: Axis, series: int) -> int:
    return (int(_layout(readings.time, axis)[1].sum()) + 1) * series


def _lasting_part(readings: Readings, axis: Axis, most: int, around: str) -> tuple[Readings, list[str]]:
    """Without the series that fill few rows, and then without more of the emptiest until `most` cells suffice."""
    asked = np.array([f"/{one.name}".casefold().endswith(f"/{around}".casefold()) for one in readings.series])
    asked &= bool(around)
    if len(times := readings.time[asked[readings.index]]):
        readings = readings.take((readings.time > times[0] - axis.step) & (readings.time < times[-1] + axis.step))
    rows = axis.rows(readings.time)
    fills = np.array([np.count_nonzero(np.diff(rows[at])) + bool(len(at)) for at in by_series(readings)])
    order = np.lexsort((-fills, ~asked))
    count = int(np.count_nonzero(asked | (fills >= max(fills.max() / _CELLS_A_READING, min(_FEW, fills.max())))))
    count = max(count, 2 if asked.any() else 1)
    while True:
        kept = np.isin(np.arange(len(fills)), order[:count])
        if count <= 2 or _cells(readings.take(kept[readings.index]), axis, count) <= most:
            return (readings, []) if kept.all() else only_series(readings, kept)
        count = count * 3 // 4
