"""A series' course, small enough for a cell of a table."""

import numpy as np

from monitor.engine.views import Trace
from monitor.store.traces import readings_trace
from monitor.web.axes import Axis, value_axis
from monitor.web.plots.thinning import plottable


def spark(trace: Trace | None, steps: int) -> str:
    """An SVG path through the last `steps` steps, in the places of `axes`. Empty if they have no reading."""
    if trace is None or not np.isfinite(trace.observed[-steps:]).any():
        return ""
    time = trace.time[-steps:]
    rows = plottable(readings_trace(time, trace.observed[-steps:]), int(time[-1] - time[0]) // 40)
    read = np.isfinite(rows.observed)
    values = np.clip(rows.observed[read].astype(np.float64), -1e300, 1e300)
    x, y = Axis(time[0], max(time[-1], time[0] + 1), ()), value_axis(values.min(), values.max())
    joined = np.append(False, read[:-1])[read].tolist()
    places = zip(joined, x.place(rows.time[read]).tolist(), y.place(values).tolist(), strict=True)
    return "".join(f"L{a:.0f} {b:.0f}" if on else f"M{a:.0f} {b:.0f}h0" for on, a, b in places)
