"""Gram matrices: all that a search for predictors needs to know of the data."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""`map`, or a thread pool's."""


class Gram(NamedTuple):
    """The Gram matrix of q series at lags 0 to d, whose column `lag * q + i` is series i at that lag.

    It is held as d + 1 blocks instead of (d + 1)², since products depend only on the difference of two lags, once the
    few rows that hang over either end of the window are taken off.
    """

    blocks: NDArray[np.float64]
    """`blocks[k, i, j]` sums series i times series j, k steps earlier."""
    overhang: NDArray[np.float64]
    variance: NDArray[np.float64]
    """The diagonal."""
    adjacent: NDArray[np.float64]
    """Each column's product with the same series one lag further back."""

    @staticmethod
    def of(blocks: NDArray[np.float64], overhang: NDArray[np.float64]) -> "Gram":
        q, lags = blocks.shape[1], len(blocks) - 1
        variance = np.tile(blocks[0].diagonal(), lags + 1) - (overhang**2).sum(axis=0)
        beyond = (overhang[:, : lags * q] * overhang[:, q:]).sum(axis=0)
        adjacent = np.tile(blocks[min(lags, 1)].diagonal(), lags) - beyond
        return Gram(blocks, overhang, variance, adjacent)

    @staticmethod
    def plain(matrix: NDArray[np.floating]) -> "Gram":
        """Without lags."""
        blocks = np.ascontiguousarray(matrix[None], np.float64)
        return Gram(blocks, np.empty((0, len(matrix))), blocks[0].diagonal().copy(), np.empty(0))

    def dense(self) -> NDArray[np.float64]:
        lags = range(len(self.blocks))
        whole = np.block([[self.blocks[b - a] if b >= a else self.blocks[a - b].T for b in lags] for a in lags])
        whole -= self.overhang.T @ self.overhang
        return whole


def lagged_gram(series: NDArray[np.float64], lags: int, mapper: Mapper = map) -> Gram:
    """Over the steps from `lags` on, of a matrix with a row per series and no gaps."""
    q, n = series.shape
    blocks = np.empty((lags + 1, q, q))

    def multiply(task: tuple[int, slice, slice]) -> None:
        lag, rows, columns = task
        np.matmul(series[rows, lag:], series[columns, : n - lag].T, out=blocks[lag, rows, columns])
        if not lag and rows != columns:
            blocks[0, columns, rows] = blocks[0, rows, columns].T

    # Large products go in pieces that two or more threads can share evenly. The one at lag 0 is symmetric.
    whole, top, bottom = slice(0, q), slice(0, q // 2), slice(q // 2, q)
    tasks = [(lag, whole, whole) for lag in range(lags + 1)]
    if q > 256:
        tasks = [(lag, rows, whole) for lag in range(1, lags + 1) for rows in (top, bottom)]
        tasks += [(0, top, bottom), (0, top, top), (0, bottom, bottom)]
    list(mapper(multiply, tasks))
    steps = np.r_[0:lags, n : n + lags][:, None] - np.arange(lags + 1)
    inside, overhang = (steps >= 0) & (steps < n), np.zeros((*steps.shape, q))
    overhang[inside] = series.T[steps[inside]]
    return Gram.of(blocks, overhang.reshape(2 * lags, (lags + 1) * q))
