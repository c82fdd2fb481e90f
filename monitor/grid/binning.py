"""Several readings in one step become one value; no reading stays a gap."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.series import Kind
from monitor.grid.axis import Axis
from monitor.jit import kernel

_MEAN, _LAST, _DIRECTION = range(3)
_RULES = {"counter": _LAST, "binary": _LAST, "state": _LAST, "count": _LAST, "angle": _DIRECTION}


def in_time_order(readings: Readings) -> Readings:
    if (readings.time[1:] >= readings.time[:-1]).all():
        return readings
    return readings.take(np.argsort(readings.time, kind="stable"))


def merged(parts: Sequence[Readings]) -> Readings:
    """Readings that share one numbering, together and in time order."""
    full = [part for part in parts if len(part)] or [Readings.empty()]
    columns = zip(*((part.index, part.time, part.value) for part in full), strict=True)
    return in_time_order(Readings((), *(np.concatenate(own) if len(own) > 1 else own[0] for own in columns)))


def bin_readings(
    readings: Readings, kinds: Sequence[Kind | None], axis: Axis, start: int, stop: int
) -> NDArray[np.float64]:
    """Rows `start` to `stop`, a column per series, from readings in time order. Of equal times the last counts."""
    rules = np.array([_RULES.get(kind or "", _MEAN) for kind in kinds], np.int64)
    values = np.full((stop - start, len(kinds)), np.nan)
    _bin(readings.index, readings.time, axis.rows(readings.time) - start, readings.value, rules, values)
    return values


@kernel
def _bin(
    column: NDArray[np.int32],
    time: NDArray[np.int64],
    row: NDArray[np.int64],
    value: NDArray[np.float64],
    rules: NDArray[np.int64],
    out: NDArray[np.float64],
) -> None:
    seen = np.full(len(rules), 2**62)
    count, east, north = np.zeros(len(rules)), np.zeros(len(rules)), np.zeros(len(rules))
    for i in range(len(row) - 1, -1, -1):
        r, j, x = row[i], column[i], value[i]
        if r < 0 or r >= len(out) or time[i] == seen[j]:
            continue
        seen[j] = time[i]
        if np.isnan(out[r, j]):
            count[j] = east[j] = north[j] = 0.0
        count[j] += 1
        if rules[j] == _DIRECTION:
            east[j] += np.sin(np.radians(x))
            north[j] += np.cos(np.radians(x))
        if count[j] == 1:
            out[r, j] = x
        elif rules[j] == _MEAN:
            out[r, j] += (x - out[r, j]) / count[j]
        elif rules[j] == _DIRECTION:
            out[r, j] = (np.degrees(np.arctan2(east[j], north[j])) + 360.0) % 360.0


def hold(values: NDArray[np.float64], before: NDArray[np.float64]) -> NDArray[np.float64]:
    """`values` with each gap filled by the last value above it, starting from the row `before`."""
    stacked = np.vstack([before, values])
    source = np.maximum.accumulate(np.where(np.isnan(stacked), 0, np.arange(len(stacked))[:, None]), axis=0)
    return np.take_along_axis(stacked, source, axis=0)[1:]
