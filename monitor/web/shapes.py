"""SVG paths for series of any length. Many steps share a column, which keeps their extremes, so no spike is lost."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from monitor.web.axes import SIZE, Axis

Values = NDArray[np.floating]

_DENSE = 12
"""With more steps to a column than this, a line through their extremes would show a zigzag that is not there."""


def line(time: NDArray[np.int64], values: Values, x: Axis, y: Axis, columns: int) -> str:
    """A line that breaks at gaps, where a lone reading is a dot. If the steps are very many, their closed outline."""
    if len(time) > _DENSE * columns:
        return band(time, values, values, x, y, columns)
    across, down = x.place(time), _place(values, y)
    if len(time) > 2 * columns:
        kept = _extremes(down, -(-len(time) // columns))
        across, down = across[kept], down[kept]
    return "".join(_path(across[run], down[run]) for run in _runs(np.isfinite(down)))


def band(time: NDArray[np.int64], low: Values, high: Values, x: Axis, y: Axis, columns: int) -> str:
    starts = np.arange(0, len(time), max(1, -(-len(time) // columns)))
    across = x.place(np.add.reduceat(time, starts) / np.diff(starts, append=len(time)))
    top, bottom = np.fmin.reduceat(_place(high, y), starts), np.fmax.reduceat(_place(low, y), starts)
    return "".join(
        _path(np.append(across[run], across[run][::-1]), np.append(top[run], bottom[run][::-1])) + "z"
        for run in _runs(np.isfinite(top + bottom))
    )


def _place(values: Values, y: Axis) -> NDArray[np.float64]:
    """What lies beyond the axis is drawn just outside the plot."""
    with np.errstate(over="ignore"):
        return _bridge(np.clip(y.place(values), -0.05 * SIZE, 1.05 * SIZE))


def _bridge(places: NDArray[np.float64]) -> NDArray[np.float64]:
    """A series that reports less often than the grid's step has no gap between its usual readings."""
    present = np.flatnonzero(~np.isnan(places))
    if len(present) < 10 or (spacing := np.diff(present)).max() == 1:
        return places
    usual = np.repeat(spacing <= 1.5 * np.sort(spacing)[len(spacing) * 4 // 5], spacing)
    rows = np.arange(present[0], present[-1])[usual]
    places[rows] = np.interp(rows, present, places[present])
    return places


def _extremes(places: NDArray[np.float64], size: int) -> NDArray[np.intp]:
    """The rows of the lowest and the highest in each `size` rows, in order."""
    blocks = np.pad(places, (0, -len(places) % size), constant_values=np.nan).reshape(-1, size)
    absent = np.isnan(blocks)
    within = [np.where(absent, np.inf, side).argmin(axis=1) for side in (blocks, -blocks)]
    return np.unique(within + np.arange(0, blocks.size, size))


def _runs(present: NDArray[np.bool_]) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(present, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def _path(across: Values, down: Values) -> str:
    points = np.rint(np.column_stack([across, down])).astype(int)
    moves = " ".join(map(str, (points[1:] - points[:-1]).ravel().tolist())).replace(" -", "-")
    return f"M{points[0, 0]} {points[0, 1]}l{moves or '0 0'}"
