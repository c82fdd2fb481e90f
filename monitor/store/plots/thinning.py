"""Choosing the rows of a trace that a plot needs. Each is a real step, so a readout never shows a made-up value."""

import numpy as np
from numpy.typing import NDArray

from monitor.engine.views import Trace
from monitor.store.plots.traces import join_traces, readings_trace, take_rows


def plottable(trace: Trace, width: int, keep: NDArray[np.bool_] | None = None) -> Trace:
    """Thinned to stretches of `width` ms, with an empty row wherever the line must break. Rows in `keep` all stay."""
    longest = longest_spacing(trace)
    read = trace.time[np.isfinite(trace.observed)]
    # Between the usual readings of a slow series, empty steps are no gap.
    around = np.diff(read, prepend=-np.inf, append=np.inf)[np.searchsorted(read, trace.time)]
    useful = np.isfinite(trace.observed) | ((around > longest) & ~(np.isnan(trace.expected) & np.isnan(trace.score)))
    trace = thinned(take_rows(trace, useful), width, None if keep is None else keep[useful])
    gaps = np.flatnonzero(np.diff(trace.time) > max(longest, 2 * width))
    return join_traces([trace, readings_trace(trace.time[gaps] + int(longest / 1.5), np.full(len(gaps), np.nan))])


def longest_spacing(trace: Trace) -> float:
    """The longest time between two readings that is no gap."""
    read = trace.time[np.isfinite(trace.observed)]
    spacing = np.diff(read if len(read) > 10 else trace.time)
    return 1.5 * float(np.quantile(spacing, 0.8, method="lower")) if len(spacing) else 0


def thinned(trace: Trace, width: int, keep: NDArray[np.bool_] | None = None) -> Trace:
    """Of each `width` ms: the lowest and highest reading, a flagged one, and the top score if it would alert."""
    stretch = trace.time // max(width, 1)
    starts = np.flatnonzero(np.diff(stretch, prepend=stretch[:1] - 1))
    if 2 * len(starts) >= len(stretch):
        return trace
    lengths = np.diff(starts, append=len(stretch))

    def top(values: np.ndarray) -> NDArray[np.intp]:
        rows = np.flatnonzero(values == np.repeat(np.fmax.reduceat(values, starts), lengths))
        return rows[np.diff(stretch[rows], prepend=stretch[0] - 1) != 0]

    unread = np.repeat(~np.logical_or.reduceat(np.isfinite(trace.observed), starts), lengths)
    chosen = np.zeros(len(stretch), bool) if keep is None else keep.copy()
    flag = np.zeros(len(stretch)) if trace.flag is None else trace.flag
    for values in (
        trace.observed,
        -trace.observed,
        np.where(flag > 0, 1, np.nan),
        np.where(unread | (trace.score >= 1), np.fmax(trace.score, 0), np.nan),
    ):
        chosen[top(values)] = True
    return take_rows(trace, chosen)
