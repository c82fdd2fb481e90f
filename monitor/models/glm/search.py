"""The greedy search for the columns that shorten a target's description, on a Gram matrix alone.

Gains and costs are in nats. A column's gain is the log-likelihood that it adds to a least-squares fit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel, vector_kernel
from monitor.models.glm.gram import Gram

FORCED = -1e30
"""As a cost: take the column unless others already span it. An infinite cost rules a column out."""

_SPANNED = 1e-9  # a column with less of its variance left adds only rounding error
_EXACT = 1e-7  # nor is a fit ever believed to be closer than this


class Selection(NamedTuple):
    """A row per target, with the columns in the order they were chosen."""

    column: NDArray[np.int64]
    """Padded with -1."""
    coefficient: NDArray[np.float64]
    gain: NDArray[np.float64]


def search(
    gram: Gram,
    targets: NDArray[np.int64],
    costs: NDArray[np.float64],
    rows: NDArray[np.float64],
    limits: NDArray[np.int64],
) -> Selection:
    """For each target, with its row of `costs`: add the best column while one pays, then drop those that no longer do.

    Where no single column pays, two adjacent lags of a series may: its change can predict what its level does not.
    """
    size = len(targets), limits.max(initial=0)
    found = Selection(np.full(size, -1), np.zeros(size), np.zeros(size))
    _search(gram, targets, costs, rows, limits, *found)
    return found


@vector_kernel
def _search(
    gram: Gram,
    targets: NDArray[np.int64],
    costs: NDArray[np.float64],
    readings: NDArray[np.float64],
    limits: NDArray[np.int64],
    columns: NDArray[np.int64],
    betas: NDArray[np.float64],
    gained: NDArray[np.float64],
) -> None:
    blocks, overhang = gram.blocks, gram.overhang
    q, m, most = blocks.shape[1], costs.shape[1], columns.shape[1]
    cross, floor, factor = np.empty(m), np.empty(m), np.empty((most, m))
    chosen, loading = np.empty(most, np.int64), np.empty(most)
    for n in range(len(targets)):
        target, cost, rows, limit = targets[n], costs[n], readings[n], limits[n]
        # All three are kept net of the chosen columns, by one step of a Cholesky factorisation per choice.
        variance, adjacent = gram.variance.copy(), gram.adjacent.copy()
        _column(blocks, overhang, target, cross)
        for c in range(m):
            floor[c] = _SPANNED * variance[c] + 1e-200 if cost[c] < np.inf and c != target else np.inf
        left, least = cross[target], _EXACT * cross[target] + 1e-200

        k, partner = 0, -1
        while k < limit:
            best, partner = partner, -1
            if best < 0:
                best, partner = _best(variance, adjacent, cross, floor, cost, left + least, rows, q, k + 1 < limit)
            if best < 0:
                break
            row = factor[k]
            _column(blocks, overhang, best, row)
            for j in range(k):
                weight = factor[j, best]
                for c in range(m):
                    row[c] -= weight * factor[j, c]
            scale = 1 / np.sqrt(variance[best])
            chosen[k], loading[k], floor[best] = best, cross[best] * scale, np.inf
            for c in range(m):
                row[c] *= scale
                variance[c] -= row[c] ** 2
                cross[c] -= row[c] * loading[k]
            earlier = row[q:]
            for c in range(m - q):
                adjacent[c] -= row[c] * earlier[c]
            left = max(left - loading[k] ** 2, 0.0)
            k += 1

        lower, term_cost, coefficients = np.zeros((k, k)), np.empty(k), np.empty(k)
        for i in range(k):
            term_cost[i] = cost[chosen[i]]
            for j in range(i + 1):
                lower[i, j] = factor[j, chosen[i]]
        covariance = inverse_from_factor(lower)
        for i in range(k - 1, -1, -1):
            coefficients[i] = loading[i]
            for j in range(i + 1, k):
                coefficients[i] -= lower[j, i] * coefficients[j]
            coefficients[i] /= lower[i, i]
        gains = prune(coefficients, covariance, (left + least) / max(rows - k, 1.0), term_cost)
        kept = 0
        for i in range(k):
            if gains[i] >= 0:
                columns[n, kept], betas[n, kept], gained[n, kept] = chosen[i], coefficients[i], gains[i]
                kept += 1


@vector_kernel
def _column(blocks: NDArray[np.float64], overhang: NDArray[np.float64], column: int, out: NDArray[np.float64]) -> None:
    q = blocks.shape[1]
    own, i = column // q, column % q
    for lag in range(len(blocks)):
        part = out[lag * q :]
        for j in range(q):
            part[j] = blocks[lag - own, i, j] if lag >= own else blocks[own - lag, j, i]
    for e in range(len(overhang)):
        weight = overhang[e, column]
        for c in range(len(out) if weight else 0):
            out[c] -= weight * overhang[e, c]


@kernel
def _best(
    variance: NDArray[np.float64],
    adjacent: NDArray[np.float64],
    cross: NDArray[np.float64],
    floor: NDArray[np.float64],
    cost: NDArray[np.float64],
    left: float,
    rows: float,
    q: int,
    pairs: bool,
) -> tuple[int, int]:
    """The column, or failing that the pair, that saves most; -1 for none."""
    best, most = -1, 0.0
    for c in range(len(cost)):
        # The gain -rows/2 log(1 - share) is below rows/2 share/(1 - share), which spares most logarithms.
        explained, total = cross[c] ** 2, variance[c] * left
        if 0.5 * rows * explained >= (cost[c] + most) * abs(total - explained) and variance[c] > floor[c]:
            if cost[c] < FORCED / 4:
                return c, -1
            saved = -0.5 * rows * np.log(max(1 - explained / total, _EXACT)) - cost[c]
            if saved > most:
                best, most = c, saved
    if best >= 0 or not pairs:
        return best, -1
    for c in range(len(cost) - q):
        d = c + q
        joint = variance[c] * variance[d] - adjacent[c] ** 2
        if variance[c] > floor[c] and joint > floor[d] * variance[c]:
            explained = (
                cross[c] ** 2 * variance[d] + cross[d] ** 2 * variance[c] - 2 * cross[c] * cross[d] * adjacent[c]
            )
            saved = 0.5 * rows * explained / (joint * left) - cost[c] - cost[d]
            if saved > most:
                best, most = c, saved
    return best, best + q if best >= 0 else -1


@kernel
def inverse_from_factor(lower: NDArray[np.float64]) -> NDArray[np.float64]:
    """The inverse of a matrix, from its lower Cholesky factor."""
    k = len(lower)
    half, inverse = np.zeros((k, k)), np.zeros((k, k))
    for i in range(k):
        half[i, i] = 1.0
        for h in range(i):
            for j in range(h + 1):
                half[i, j] -= lower[i, h] * half[h, j]
        for j in range(i + 1):
            half[i, j] /= lower[i, i]
        for a in range(i + 1):
            for b in range(i + 1):
                inverse[a, b] += half[i, a] * half[i, b]
    return inverse


@kernel
def prune(
    coefficients: NDArray[np.float64], covariance: NDArray[np.float64], dispersion: float, cost: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Drop the terms that gain less than they cost, worst first, updating the others in place.

    Returns each term's gain given the rest, -1 where it was dropped. The likelihood is taken as quadratic.
    """
    k = len(coefficients)
    gains = np.zeros(k)
    while True:
        worst, lost = -1, 0.0
        for i in range(k):
            if gains[i] >= 0:
                gains[i] = 0.5 * coefficients[i] ** 2 / (dispersion * covariance[i, i]) if covariance[i, i] > 0 else 0.0
                if cost[i] - gains[i] > lost:
                    worst, lost = i, cost[i] - gains[i]
        if worst < 0:
            return gains
        gains[worst] = -1.0
        for i in range(k):
            if gains[i] >= 0 and covariance[worst, worst] > 0:
                share = covariance[i, worst] / covariance[worst, worst]
                coefficients[i] -= share * coefficients[worst]
                for j in range(k):
                    covariance[i, j] -= share * covariance[worst, j]
        coefficients[worst] = 0.0
