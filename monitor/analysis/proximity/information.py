"""Entropy, mutual information and the maximal information coefficient. All in bits."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]

_MOST_ROWS = 12
_CUTS = 48


def entropy(counts: Floats) -> float:
    return float(special.entr(counts / counts.sum()).sum() / np.log(2))


def mutual_information(counts: Floats) -> float:
    """Of the two attributes whose pairs of values are counted in a table."""
    return max(entropy(counts.sum(axis=0)) + entropy(counts.sum(axis=1)) - entropy(counts), 0.0)


def levels(values: Floats, most: int) -> NDArray[np.intp]:
    """The rank of each distinct value or, if there are more than `most`, of its bin of equal frequency."""
    distinct, rank, count = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= most:
        return rank
    middle = np.cumsum(count) - count / 2
    return np.unique((middle * most / len(values)).astype(np.intp), return_inverse=True)[1][rank]


def cross_table(a: NDArray[np.intp], b: NDArray[np.intp]) -> Floats:
    width = b.max() + 1
    return np.bincount(a * width + b, minlength=(a.max() + 1) * width).reshape(-1, width).astype(float)


def maximal_information(x: Floats, y: Floats) -> float:
    """The most mutual information that a grid of up to n^0.6 cells captures, as a share of what it could.

    As in the usual approximation, one axis is cut at equal frequencies and the other optimally, both ways round.
    """
    cells, best = max(len(x) ** 0.6, 4), 0.0
    for a, b in ((x, y), (y, x)):
        fine = levels(a, _CUTS)
        for rows in range(2, min(int(cells / 2), _MOST_ROWS) + 1):
            found = _best_cuts(cross_table(fine, levels(b, rows)), min(int(cells / rows), _CUTS // 2))
            best = max(best, *(bits / np.log2(min(rows, columns)) for columns, bits in enumerate(found, 2)))
    return min(float(best), 1.0)


def _best_cuts(counts: Floats, most: int) -> list[float]:
    """The mutual information when the table's rows are joined in the best 2, 3 ... `most` runs."""
    running = np.vstack([np.zeros(counts.shape[1]), np.cumsum(counts, axis=0)]) / counts.sum()
    run = np.maximum(running - running[:, None], 0)
    left = (special.entr(run).sum(axis=2) - special.entr(run.sum(axis=2))) / np.log(2)
    left[np.tril_indices(len(left), -1)] = np.inf
    least, found = left[0], []
    for _ in range(most - 1):
        least = (least[:, None] + left).min(axis=0)
        found.append(float(left[0, -1] - least[-1]))
    return found
