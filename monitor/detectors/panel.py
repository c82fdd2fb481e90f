"""Virtual sensors: each column estimated from a few witnesses, whichever of them are present.

A column and its witnesses are taken as jointly Gaussian. Keeping their precision matrix, instead of one set of
coefficients, gives the exact estimate and its variance for any subset of witnesses at little cost.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel, vector_kernel

TERMS = 16
"""The column itself, first, and up to 15 witness terms."""

_TILE = 128


@dataclass(frozen=True, slots=True)
class Panel:
    column: NDArray[np.int64]
    """`[q, TERMS]`, padded with -1."""
    lag: NDArray[np.int64]
    centre: NDArray[np.float64]
    precision: NDArray[np.float64]
    """`[q, TERMS, TERMS]`."""

    @property
    def discord(self) -> bool:
        """Only a panel without its columns' own pasts measures how well the witnesses agree."""
        return not (self.column[:, 1:] == self.column[:, :1]).any()

    def estimate(
        self, own: NDArray[np.float64], trusted: NDArray[np.float64], start: int, stop: int
    ) -> NDArray[np.float64]:
        """Three matrices for rows `start` to `stop`: the estimates, how much missing witnesses widen their error, and
        the witnesses' discord (about 1 when they agree as usual).

        A column reads its own past from `own` and other columns from `trusted`.
        """
        out = np.empty((3, stop - start, len(self.column)))
        _estimate(self.column, self.lag, self.centre, self.precision, own, trusted, start, self.discord, out)
        return out

    def shares(self, target: int) -> dict[int, float]:
        """Each witness column's part in the estimate of `target`, largest first."""
        size = np.count_nonzero(self.column[target] >= 0)
        precision, columns = self.precision[target, :size, :size], self.column[target, :size]
        covariance = np.linalg.inv(precision)
        weights = precision[0] / precision[0, 0]
        shares = {}
        for column in {*columns.tolist()} - {target}:
            own = weights * (columns == column)
            shares[column] = float(np.sqrt(max(own @ covariance @ own, 0) / covariance[0, 0]))
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


@vector_kernel
def _estimate(
    column: NDArray[np.int64],
    lag: NDArray[np.int64],
    centre: NDArray[np.float64],
    precision: NDArray[np.float64],
    own: NDArray[np.float64],
    trusted: NDArray[np.float64],
    start: int,
    discord: bool,
    out: NDArray[np.float64],
) -> None:
    """Works on a tile of rows at a time, with a row per column, so that the loops over time vectorise."""
    q, depth, tile = len(column), 0, min(out.shape[1], _TILE)
    for back in lag.ravel():
        depth = max(depth, int(back))
    sources, x, gone = np.empty((2, q, depth + tile)), np.empty((TERMS, tile)), np.zeros(tile, np.int64)
    towards, distance, pull = np.empty(tile), np.empty(tile), np.empty(tile)
    absent, corner = np.zeros(TERMS, np.int64), np.zeros((TERMS, TERMS + 1))
    for first in range(0, out.shape[1], _TILE):
        n = min(tile, out.shape[1] - first)
        for t in range(depth + n):
            for c in range(q):
                row = start + first + t - depth
                sources[0, c, t], sources[1, c, t] = trusted[row, c], own[row, c]
        for j in range(q):
            size, matrix = 1, precision[j]
            for t in range(n):
                gone[t], towards[t], distance[t] = 0, 0.0, 0.0
            while size < TERMS and column[j, size] >= 0:
                c, middle, weight, term = column[j, size], centre[j, size], matrix[0, size], x[size]
                source = sources[int(c == j), c, depth - lag[j, size] :]
                for t in range(n):
                    known = source[t] == source[t]
                    term[t] = source[t] - middle if known else 0.0
                    gone[t] |= 0 if known else 1 << size
                    towards[t] += weight * term[t]
                size += 1
            for a in range(1, size if discord else 0):
                term, weight = x[a], matrix[a, a]
                for t in range(n):
                    pull[t] = weight * term[t]
                for b in range(1, a):
                    other, weight = x[b], 2 * matrix[a, b]
                    for t in range(n):
                        pull[t] += weight * other[t]
                for t in range(n):
                    distance[t] += pull[t] * term[t]
            usual = 1 / matrix[0, 0]
            for t in range(n):
                m, variance, widening = 0, usual, 1.0
                if gone[t]:
                    for k in range(1, size):
                        absent[m] = k
                        m += gone[t] >> k & 1
                    absent[m] = 0
                    for a in range(m + 1):
                        total = 0.0
                        for k in range(1, size):
                            total += matrix[absent[a], k] * x[k, t]
                        corner[a, m + 1] = total
                        for b in range(a, m + 1):
                            corner[a, b] = matrix[absent[a], absent[b]]
                    distance[t] -= eliminate(corner, m + 1, m)
                    towards[t], variance = corner[m, m + 1], 1 / corner[m, m]
                    widening = np.sqrt(variance / usual)
                shift = towards[t] * variance
                out[0, first + t, j], out[1, first + t, j] = centre[j, 0] - shift, widening
                out[2, first + t, j] = (max(distance[t] - towards[t] * shift, 0) + 2) / (size - m + 1) if discord else 1


@kernel
def eliminate(system: NDArray[np.float64], size: int, count: int) -> float:
    """Gaussian elimination of the first `count` unknowns of a symmetric system whose right side is column `size`.

    Works on the upper triangle. Returns the part of the quadratic form that went with them.
    """
    removed = 0.0
    for a in range(count):
        removed += system[a, size] ** 2 / system[a, a]
        for b in range(a + 1, size):
            factor = system[a, b] / system[a, a]
            for c in range(b, size + 1):
                system[b, c] -= factor * system[a, c]
    return removed
