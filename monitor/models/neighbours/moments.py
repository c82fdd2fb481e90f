"""Sufficient statistics: all that any regression between a group's columns needs to know of some rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel, vector_kernel
from monitor.models.neighbours.columns import CALENDAR, EACH, follow
from monitor.tuning import FURTHEST_ROW


@dataclass(frozen=True, slots=True)
class Moments:
    start: int
    stop: int
    rows: float
    """The sum of the rows' weights."""
    mean: NDArray[np.float64]
    products: NDArray[np.float32]
    """Of the columns less their means, summed: the lower triangle, row by row."""
    seen: NDArray[np.float64]
    """Per channel, the share of the rows in which it was read and believed. In the others an estimate stood in."""

    def widened(self, channels: int) -> "Moments":
        columns = CALENDAR + EACH * channels
        return replace(
            self,
            mean=np.pad(self.mean, (0, columns - len(self.mean))),
            products=np.pad(self.products, (0, columns * (columns + 1) // 2 - len(self.products))),
            seen=np.pad(self.seen, (0, channels - len(self.seen))),
        )


def summarise(
    start: int,
    value: NDArray[np.float64],
    estimate: NDArray[np.float64],
    doubt: NDArray[np.float64],
    calendar: NDArray[np.float64],
    smoothed: NDArray[np.float64],
    previous: Moments | None,
    spread: NDArray[np.float64],
) -> tuple[Moments, NDArray[np.float64]]:
    """The moments of rows from `start`, and `smoothed` after them. Matrices have a column per channel.

    Where `value` is NaN its `estimate` stands in, whose error has the variance `doubt`: one step of the EM algorithm.
    `spread` is each channel's standard deviation; 0 leaves it out of the rows' weights.
    """
    smoothed = smoothed.copy()
    usual = previous.mean[CALENDAR::EACH].copy() if previous else np.zeros(len(spread))
    centred, mean, rows, seen, missing = _columns(value, estimate, doubt, calendar, smoothed, usual, spread)
    return Moments(start, start + len(value), rows, mean, _packed(centred.T @ centred, missing), seen), smoothed


def merged(a: Moments, b: Moments) -> Moments:
    rows = a.rows + b.rows
    share, apart = b.rows / rows, b.mean - a.mean
    products = _pooled(a.products, b.products, apart, a.rows * share)
    return Moments(a.start, b.stop, rows, a.mean + share * apart, products, a.seen + share * (b.seen - a.seen))


@vector_kernel
def _columns(
    value: NDArray[np.float64],
    estimate: NDArray[np.float64],
    doubt: NDArray[np.float64],
    calendar: NDArray[np.float64],
    smoothed: NDArray[np.float64],
    usual: NDArray[np.float64],
    spread: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64], float, NDArray[np.float64], NDArray[np.float64]]:
    """The centred and weighted columns, their means, the total weight, the shares seen, and the variance not seen."""
    n, q = value.shape
    x, weight = np.zeros((n, CALENDAR + EACH * q)), np.zeros(n)
    mean, seen, missing, rows = np.zeros(x.shape[1]), np.zeros(q), np.zeros(q), 1e-9
    for t in range(n):
        furthest, read = 0.0, False
        for c in range(q):
            known = estimate[t, c] if np.isnan(value[t, c]) else value[t, c]
            known = smoothed[c, 0] if np.isnan(known) else known
            if not np.isnan(known):
                follow(smoothed, c, known)
                for k in range(EACH):
                    x[t, CALENDAR + EACH * c + k] = smoothed[c, k]
            if spread[c] > 0 and not np.isnan(value[t, c]):
                furthest, read = max(furthest, abs(known - usual[c]) / spread[c]), True
        weight[t] = read / max(furthest / FURTHEST_ROW, 1.0) ** 2
        rows += weight[t]
        for c in range(q):
            if not np.isnan(value[t, c]):
                seen[c] += weight[t]
            elif not np.isnan(doubt[t, c]):
                missing[c] += weight[t] * doubt[t, c]
        for k in range(CALENDAR):
            x[t, k] = calendar[t, k]
        for k in range(x.shape[1]):
            mean[k] += weight[t] * x[t, k]
    for k in range(x.shape[1]):
        mean[k] /= rows
    for c in range(q):
        seen[c] /= rows
    for t in range(n):
        root = np.sqrt(weight[t])
        for k in range(x.shape[1]):
            x[t, k] = root * (x[t, k] - mean[k])
    return x, mean, rows, seen, missing


@kernel
def _packed(square: NDArray[np.float64], missing: NDArray[np.float64]) -> NDArray[np.float32]:
    out, at = np.empty(len(square) * (len(square) + 1) // 2, np.float32), 0
    for a in range(len(square)):
        for b in range(a + 1):
            out[at + b] = square[a, b]
        if a >= CALENDAR:  # an estimate's errors last, so its smoothed columns share them
            c, k = divmod(a - CALENDAR, EACH)
            for b in range(a - k, a + 1):
                out[at + b] += missing[c]
        at += a + 1
    return out


@vector_kernel
def _pooled(
    first: NDArray[np.float32], second: NDArray[np.float32], apart: NDArray[np.float64], weight: float
) -> NDArray[np.float32]:
    out, at = np.empty(len(first), np.float32), 0
    for a in range(len(apart)):
        for b in range(a + 1):
            out[at + b] = first[at + b] + second[at + b] + weight * apart[a] * apart[b]
        at += a + 1
    return out
