"""Cutting and joining traces."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.engine.views import Trace


def readings_trace(time: NDArray[np.int64], values: NDArray[np.floating]) -> Trace:
    """Readings of which nothing was expected."""
    nothing = np.full(len(time), np.nan)
    return Trace(time, values, nothing, nothing, nothing, nothing)


def take_rows(trace: Trace, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> Trace:
    return Trace(*(column[rows] for column in columns_of(trace)))


def between(trace: Trace, start: int, end: int) -> Trace:
    """Both ends are included."""
    return take_rows(trace, slice(np.searchsorted(trace.time, start), np.searchsorted(trace.time, end, "right")))


def join_traces(traces: Sequence[Trace]) -> Trace:
    """In time order. Of rows with one time, the first that has an expectation stays, or else the first reading."""
    parts = [columns_of(one) for one in traces or [readings_trace(np.empty(0, np.int64), np.empty(0))]]
    whole = Trace(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
    if (whole.time[1:] > whole.time[:-1]).all():
        return whole
    order = np.lexsort((np.isnan(whole.observed), np.isnan(whole.expected), whole.time))
    return take_rows(whole, order[np.unique(whole.time[order], return_index=True)[1]])


def columns_of(trace: Trace) -> tuple[np.ndarray, ...]:
    flag = np.zeros(len(trace.time), np.uint8) if trace.flag is None else trace.flag
    return trace.time, trace.observed, trace.expected, trace.low, trace.high, trace.score, flag
