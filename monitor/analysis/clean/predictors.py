"""The columns from which a channel is estimated: the calendar, and the other channels before and after each row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel, vector_kernel
from monitor.models.neighbours.columns import CALENDAR, DAILY, SMOOTHING, calendar
from monitor.tuning import DAILY_CYCLE_AFTER, WEEKEND_AFTER

FORMS = 7
"""A channel's columns: itself, a row earlier and later, and at two speeds smoothed forwards and backwards."""
_MOST_COLUMNS = 32


class Fitted(NamedTuple):
    estimate: NDArray[np.float64]
    gains: NDArray[np.float64]
    """Per channel, what a lasting change of 1 in it adds to the estimate."""


class Predictors:
    """A row per column, in whole segments of whole blocks.

    Only movement within blocks counts, so that neither a drift nor a shared trend bends a fit.
    """

    def __init__(
        self,
        filled: NDArray[np.float64],
        clock: NDArray[np.int64],
        day: float,
        *,
        block: int,
        blocks: int,
        carry: float,
    ) -> None:
        """`filled` has a row per channel, without gaps. `carry` of the row before is taken off each row."""
        self.channels, self.rows = filled.shape
        self._block, self.segment, self._carry = block, block * blocks, carry
        padded = -(-self.rows // self.segment) * self.segment
        self._columns = np.zeros((FORMS * self.channels + CALENDAR + 1, padded), np.float32)  # and the target
        cycles = DAILY * (self.rows >= DAILY_CYCLE_AFTER * day) if self.rows < WEEKEND_AFTER * day else CALENDAR
        self.cycles = FORMS * self.channels + np.arange(cycles)
        self._columns[self.cycles, : self.rows] = calendar(clock).T[:cycles]
        for c, values in enumerate(filled):
            self.update(c, values)

    def update(self, c: int, values: NDArray[np.float64]) -> None:
        _write_forms(values, self._columns[FORMS * c : FORMS * (c + 1)])

    def products(self) -> NDArray[np.float64]:
        """The Gram matrix of the channels' columns, less what the calendar explains."""
        size, stride = len(self._columns), 16 * self.segment
        gram = np.zeros((size, size))
        for start in range(0, self.rows, stride):
            part = np.ascontiguousarray(self._columns[:, start : start + stride])
            real = np.arange(part.shape[1]) < self.rows - start
            moves = _within_blocks(part, np.arange(size), real, self._block, self._carry)
            gram += moves @ moves.T
        own, cycles = slice(FORMS * self.channels), self.cycles
        among = gram[np.ix_(cycles, cycles)] + np.eye(len(cycles))
        return gram[own, own] - gram[own, cycles] @ np.linalg.solve(among, gram[cycles, own])

    def grams(self, values: NDArray[np.float64], chosen: NDArray[np.int64]) -> NDArray[np.float64]:
        """Each segment's Gram matrix of the chosen columns and, last, of `values`, over the rows that have one.

        A wild segment, such as that of a flood or of a fault that was not found, counts for no more than a lively one.
        """
        read, count = np.zeros(self._columns.shape[1], bool), self._columns.shape[1] // self.segment
        read[: self.rows] = ~np.isnan(values)
        self._columns[-1, : self.rows] = np.where(read[: self.rows], values, 0)
        moves = _within_blocks(self._columns, np.append(chosen, len(self._columns) - 1), read, self._block, self._carry)
        parts = moves.reshape(len(moves), count, -1).transpose(1, 0, 2)
        grams, rows = (parts @ parts.mT).astype(np.float64), read.reshape(count, -1).sum(axis=1) + 1
        first = ridge_fit(np.tensordot(_tamed(grams[:, -1, -1] / rows), grams, 1), np.full(len(chosen), 0.01))
        error = np.append(-first, 1)
        return grams * _tamed(np.maximum(grams @ error @ error, 0) / rows)[:, None, None]

    def combine(self, chosen: NDArray[np.int64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """By segment, set of `weights` and row: the weighted sum of the chosen columns."""
        count = self._columns.shape[1] // self.segment
        each = np.broadcast_to(weights, (count, *weights.shape[-2:])).astype(np.float32, order="C")
        return _combine(self._columns, chosen, each).astype(np.float64)

    def gains(self, chosen: NDArray[np.int64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
        owner = np.minimum(chosen // FORMS, self.channels)
        return np.bincount(owner, weights, self.channels + 1)[:-1].astype(np.float64)


def _tamed(variances: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights that bring each of `variances` down to twice their median."""
    lively = 2 * np.median(variances[variances > 0]) if variances.any() else 1.0
    return lively / np.maximum(variances, lively)


def ridge_fit(gram: NDArray[np.float64], ridge: NDArray[np.float64]) -> NDArray[np.float64]:
    """The regression of the last column on the others, each with the share `ridge` added to its variance."""
    left = gram[:-1, :-1] + np.diag(ridge * gram.diagonal()[:-1] + 1e-9)
    return np.linalg.solve(left, gram[:-1, -1]).astype(np.float64)


@kernel
def _write_forms(values: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    n = len(values)
    for t in range(out.shape[1]):
        out[0, t], out[1, t] = values[min(t, n - 1)], values[min(max(t - 1, 0), n - 1)]
        out[2, t] = values[min(t + 1, n - 1)]
    for k, speed in enumerate(SMOOTHING[1:]):
        forwards, backwards, last = values[0], values[-1], out.shape[1] - 1
        for t in range(last + 1):
            forwards += speed * (out[0, t] - forwards)
            backwards += speed * (out[0, last - t] - backwards)
            out[3 + 2 * k, t], out[4 + 2 * k, last - t] = forwards, backwards


@vector_kernel
def _within_blocks(
    columns: NDArray[np.float32], chosen: NDArray[np.int64], read: NDArray[np.bool_], block: int, carry: float
) -> NDArray[np.float32]:
    """Each column less `carry` of the row before and its block's mean or, without `carry`, its straight line.

    It is 0 unless both rows were read.
    """
    out, keep = np.empty((len(chosen), len(read)), np.float32), np.float32(carry)
    single, paired, place = np.empty(block, np.float32), np.zeros(block, np.float32), np.empty(block, np.float32)
    for start in range(0, len(read), block):
        for t in range(block):
            single[t], paired[t] = read[start + t], t > 0 and read[start + t] and read[start + t - 1]
        single[0] = 0
        # A series that is slower than the grid has no two rows in a row, and is fitted by its levels.
        weight, own = (paired, keep) if paired.sum() > single.sum() / 2 else (single, np.float32(0))
        count, middle, squares = weight.sum() + 1e-9, 0.0, 1e-9
        for t in range(block):
            middle += t * weight[t] / count
        for t in range(block):
            place[t] = (t - middle) * weight[t]
            squares += place[t] ** 2
        for k in range(len(chosen)):
            source, target = columns[chosen[k], start : start + block], out[k, start : start + block]
            total = moment = target[0] = np.float32(0)
            for t in range(block - 1):
                change = (source[t + 1] - own * source[t]) * weight[t + 1]
                target[t + 1], total, moment = change, total + change, moment + change * place[t + 1]
            mean, slope = np.float32(total / count), np.float32(0 if carry else moment / squares)
            for t in range(block):
                target[t] -= mean * weight[t] + slope * place[t]
    return out


@vector_kernel
def _combine(
    columns: NDArray[np.float32], chosen: NDArray[np.int64], weights: NDArray[np.float32]
) -> NDArray[np.float32]:
    """By segment, set of `weights` and row: the weighted sum of the chosen columns."""
    count, length = len(weights), columns.shape[1] // len(weights)
    out = np.zeros((count, weights.shape[1], length), np.float32)
    for s in range(count):
        for k in range(len(chosen)):
            source = columns[chosen[k], s * length : (s + 1) * length]
            for i in range(weights.shape[1]):
                weight, target = weights[s, i, k], out[s, i]
                for t in range(length):
                    target[t] += weight * source[t]
    return out


@kernel
def select(
    gram: NDArray[np.float64], target: int, trust: NDArray[np.float64], ridge: NDArray[np.float64], needed: float
) -> tuple[NDArray[np.int64], float]:
    """Forward selection: the columns that each explain at least the share `needed` of what the earlier ones left.

    Each column counts as if the share `ridge` of its variance were added as noise. Also returns the share left.
    """
    size, left, count = len(gram), gram[target, target], 0
    chosen, factors = np.empty(_MOST_COLUMNS, np.int64), np.empty((_MOST_COLUMNS, size))
    variance, shared = np.empty(size), gram[target].copy()
    for a in range(size):
        variance[a] = gram[a, a] * (1.0001 + ridge[a]) + 1e-9
    while count < _MOST_COLUMNS:
        best, most = -1, max(needed * left, 1e-7 * gram[target, target])
        for a in range(size):
            if trust[a] * shared[a] ** 2 / variance[a] > most:
                best, most = a, trust[a] * shared[a] ** 2 / variance[a]
        if best < 0:
            break
        root = np.sqrt(variance[best])
        explained = shared[best] / root
        for a in range(size):
            factor = gram[best, a]
            for earlier in range(count):
                factor -= factors[earlier, best] * factors[earlier, a]
            factors[count, a] = factor = factor / root
            variance[a], shared[a] = max(variance[a] - factor**2, 1e-9), shared[a] - explained * factor
        chosen[count], variance[best], left, count = best, np.inf, left - explained**2, count + 1
    return chosen[:count], left / (gram[target, target] + 1e-30)
