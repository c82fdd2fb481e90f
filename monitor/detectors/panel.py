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
    x, pull = np.zeros(TERMS), np.zeros(TERMS)
    absent, corner = np.zeros(TERMS, np.int64), np.zeros((TERMS, TERMS + 1))
    for j in range(len(column)):
        size = 1
        while size < TERMS and column[j, size] >= 0:
            size += 1
        matrix = precision[j]
        x[:] = 0.0
        for t in range(out.shape[1]):
            m = 0
            for k in range(1, size):
                c, row = column[j, k], start + t - lag[j, k]
                value = (own[row, c] if c == j else trusted[row, c]) - centre[j, k]
                if np.isnan(value):
                    absent[m], value = k, 0.0
                    m += 1
                x[k] = value
            distance = 0.0
            for a in range(size if m or discord else 1):
                total = 0.0
                for b in range(TERMS):
                    total += matrix[a, b] * x[b]
                pull[a] = total
                distance += total * x[a]
            towards, certainty = pull[0], matrix[0, 0]
            if m:
                absent[m] = 0
                for a in range(m + 1):
                    corner[a, m + 1] = pull[absent[a]]
                    for b in range(m + 1):
                        corner[a, b] = matrix[absent[a], absent[b]]
                distance -= eliminate(corner, m + 1, m)
                towards, certainty = corner[m, m + 1], corner[m, m]
            distance -= towards * towards / certainty
            out[0, t, j] = centre[j, 0] - towards / certainty
            out[1, t, j] = np.sqrt(matrix[0, 0] / certainty)
            out[2, t, j] = (max(distance, 0.0) + 2) / (size - m + 1) if discord else 1.0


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
