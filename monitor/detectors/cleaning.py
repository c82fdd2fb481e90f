"""A window made fit to learn from: glitches taken out, and gaps filled where only a whole matrix will do."""

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.panel import eliminate
from monitor.detectors.tails import quantiles
from monitor.jit import kernel
from monitor.models.gram import ragged_gram

_SHORT_GAP = 3
_MOST = 0.7


def without_wild(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    """Without the values that lie far outside the bulk of their column, if it has one."""
    low, high = quantiles(columns.T, (0.02, 0.98))
    reach = np.where(high > low, 2 * (high - low), np.inf)
    return np.where((columns < low - reach) | (columns > high + reach), np.nan, columns)


def absentees(columns: NDArray[np.float64]) -> NDArray[np.bool_]:
    """`[a, b]`: whether column b's longest gap exceeds a's by half the window, as a newcomer's does."""
    gaps = np.zeros(columns.shape[1], np.int64)
    for j in np.flatnonzero(np.isnan(columns).any(axis=0)):
        gaps[j] = np.diff(np.flatnonzero(np.isfinite(columns[:, j])), prepend=-1, append=len(columns)).max() - 1
    return gaps - gaps[:, None] > len(columns) / 2


def filled(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each gap bridged if short, and otherwise estimated from the other columns of its row."""
    seen = np.isfinite(columns)
    if seen.all():
        return columns
    count = np.maximum(seen.sum(axis=0), 1)
    mean = np.nansum(columns, axis=0) / count
    size = np.sqrt(np.nansum((columns - mean) ** 2, axis=0) / count) + 1e-150
    correlation = ragged_gram(columns)[0]
    for j in np.flatnonzero(count < _MOST * count.max()):
        # It has seen only part of the range. The fuller column that it follows best says how much.
        k = np.where(_MOST * count > count[j], np.abs(correlation[j]), -1).argmax()
        shared = (columns[seen[:, j] & seen[:, k], k] - mean[k]) / size[k]
        if abs(correlation[j, k]) > 0.5 and shared.std() > 0:
            slope = correlation[j, k] / shared.std()
            mean[j] -= size[j] * slope * shared.mean()
            size[j] *= np.sqrt(1 - correlation[j, k] ** 2 + slope**2)
    scaled = (columns - mean) / size
    _fill(scaled, np.linalg.inv(correlation + 0.003 * np.eye(len(mean))).astype(np.float64))
    return np.where(seen, columns, mean + size * scaled)


@kernel
def _fill(x: NDArray[np.float64], precision: NDArray[np.float64]) -> None:
    n, q = x.shape
    last = np.full(q, -n)
    for t in range(n):
        for j in range(q):
            if not np.isnan(x[t, j]):
                if t - last[j] <= _SHORT_GAP + 1 and last[j] >= 0:
                    for between in range(last[j] + 1, t):
                        x[between, j] = x[t, j] + (x[last[j], j] - x[t, j]) * (t - between) / (t - last[j])
                last[j] = t
    absent, system = np.zeros(q, np.int64), np.zeros((q, q + 1))
    for t in range(n):
        m = 0
        for j in range(q):
            if np.isnan(x[t, j]):
                absent[m], x[t, j] = j, 0.0
                m += 1
        if m == q:
            continue
        for a in range(m):
            system[a, m] = 0.0
            for j in range(q):
                system[a, m] -= precision[absent[a], j] * x[t, j]
            for b in range(a, m):
                system[a, b] = precision[absent[a], absent[b]]
        eliminate(system, m, m)
        for a in range(m - 1, -1, -1):
            for b in range(a + 1, m):
                system[a, m] -= system[a, b] * x[t, absent[b]]
            x[t, absent[a]] = system[a, m] / system[a, a]
