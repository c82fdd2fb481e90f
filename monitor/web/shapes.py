"""SVG paths for series of any length. Many steps share a column, which keeps their extremes, so no spike is lost."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from monitor.web.axes import SIZE, Axis

Values = NDArray[np.floating]


def line(time: NDArray[np.int64], values: Values, x: Axis, y: Axis, columns: int) -> str:
    """A line that breaks at gaps. A reading between two gaps is a dot."""
    across, down = x.place(time), _place(values, y)
    if len(time) > 2 * columns:
        starts = _starts(len(time), columns)
        top, bottom = np.fmin.reduceat(down, starts), np.fmax.reduceat(down, starts)
        # Enter each column at the extreme nearer to its first step, or a slope would become a saw.
        falling = ~(down[starts] - top > bottom - down[starts])
        down = np.column_stack([np.where(falling, top, bottom), np.where(falling, bottom, top)]).ravel()
        across = np.column_stack([across[starts], across[(starts + np.append(starts[1:], len(time))) // 2]]).ravel()
    return "".join(_path(across[run], down[run]) for run in _runs(np.isfinite(down)))


def band(time: NDArray[np.int64], low: Values, high: Values, x: Axis, y: Axis, columns: int) -> str:
    starts = _starts(len(time), columns)
    across = x.place(time[starts])
    top, bottom = np.fmin.reduceat(_place(high, y), starts), np.fmax.reduceat(_place(low, y), starts)
    return "".join(
        _path(np.append(across[run], across[run][::-1]), np.append(top[run], bottom[run][::-1])) + "z"
        for run in _runs(np.isfinite(top + bottom))
    )


def _place(values: Values, y: Axis) -> NDArray[np.float64]:
    """What lies beyond the axis is drawn just outside the plot."""
    with np.errstate(over="ignore"):
        return np.clip(y.place(values), -0.05 * SIZE, 1.05 * SIZE)


def _starts(rows: int, columns: int) -> NDArray[np.intp]:
    return np.arange(0, rows, max(1, -(-rows // columns)))


def _runs(present: NDArray[np.bool_]) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(present, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def _path(across: Values, down: Values) -> str:
    points = np.rint(np.column_stack([across, down])).astype(int)
    moves = " ".join(map(str, (points[1:] - points[:-1]).ravel().tolist())).replace(" -", "-")
    return f"M{points[0, 0]} {points[0, 1]}l{moves or '0 0'}"
