"""A series' course, small enough for a cell of a table."""

import numpy as np

from monitor.engine.views import Trace

_COLUMNS, _HEIGHT = 48, 20


def spark(trace: Trace | None, steps: int) -> str:
    """An SVG path through the extremes of the last `steps` steps, in a box 48 wide and 20 high. It may be empty."""
    values = trace.observed[-steps:] if trace else np.empty(0)
    if not np.isfinite(values).any():
        return ""
    values = np.clip(values.astype(np.float64), -1e300, 1e300)
    starts = np.arange(_COLUMNS) * len(values) // _COLUMNS
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    x = np.flatnonzero(np.isfinite(low + high))
    bottom, top = np.nanmin(low), np.nanmax(high)
    y = ((top - np.c_[low, high][x]) / (top - bottom) if top > bottom else np.full((len(x), 2), 0.5)) * _HEIGHT
    joined = (np.diff(x, prepend=-_COLUMNS) <= 3).tolist()
    points = zip(joined, x.tolist(), y.round().astype(int).tolist(), strict=True)
    return "".join(f"{'L' if on else 'M'}{at} {a}V{b}" for on, at, (a, b) in points)
