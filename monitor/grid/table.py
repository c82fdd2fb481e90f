"""All of some history on one grid, for the batch jobs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.errors import InputError
from connectors.readings import Readings
from connectors.series import Series
from connectors.times import format_duration, iso
from monitor.grid.axis import Axis, local_clock
from monitor.grid.binning import bin_readings, hold, in_time_order
from monitor.grid.cadence import by_series, cadence, common_step, origin_for
from monitor.grid.habits import reports_on_change
from monitor.models.kinds import infer_kind

MAX_CELLS = 500_000_000


@dataclass(frozen=True, slots=True)
class Table:
    series: tuple[Series, ...]
    """Each with its kind settled."""
    time: NDArray[np.int64]
    clock: NDArray[np.int64]
    """Local wall time."""
    values: NDArray[np.float64]
    step: int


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


def to_table(readings: Readings, step: int | None = None, timezone: str = "UTC") -> Table:
    readings = readings.good()
    if not len(readings):
        raise InputError("there are no readings")
    own = by_series(readings)
    series = tuple(with_kind(one, readings.value[at]) for one, at in zip(readings.series, own, strict=True))
    step = step or common_step(np.array([cadence(readings.time[at]) for at in own]))
    axis = Axis(step, origin_for(readings.time[:: max(1, len(readings) // 10_000)], step))
    first, last = int(readings.time.min()), int(readings.time.max())
    check_size(first, last, step, len(series))
    start, stop = axis.row(first), axis.row(last) + 1
    values = bin_readings(in_time_order(readings), [one.kind for one in series], axis, start, stop)
    held = [j for j, at in enumerate(own) if reports_on_change(readings.time[at], readings.value[at])]
    values[:, held] = hold(values[:, held], np.full(len(held), np.nan))
    time = axis.times(start, stop)
    return Table(series, time, local_clock(time, timezone), values, step)
