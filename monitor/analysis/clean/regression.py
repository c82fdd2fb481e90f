"""A channel's estimate from the calendar and the other channels, before and after each row.

Unlike the daemon's references, these regressions look both ways in time, and their coefficients follow the seasons.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel, vector_kernel
from monitor.models.neighbours.columns import CALENDAR, DAILY, SMOOTHING, calendar
from monitor.tuning import DAILY_CYCLE_AFTER, WEEKEND_AFTER

FORMS = 7
"""A channel's columns: itself, a row earlier and later, and at two speeds smoothed forwards and backwards."""
_MOST_COLUMNS = 32
_CARRY = 0.7  # of the row before, taken off each row: errors last, so changes say more than levels
_BLOCKS_A_SEGMENT = 3
_NEXT_SEGMENT = 0.6  # the weight of a segment in its neighbour's coefficients
_ALL_SEGMENTS = 4.0  # and that of the whole record, in segments
_RIDGE = 0.01
_CHANCE = 10  # a column must explain this many rows' worth of the variance


class Fitted(NamedTuple):
    estimate: NDArray[np.float64]
    gains: NDArray[np.float64]
    """Per channel, what a lasting change of 1 in it adds to the estimate."""


class Predictors:
    """The columns of a group's regressions, a row each, in whole segments of whole blocks."""

    def __init__(self, filled: NDArray[np.float64], clock: NDArray[np.int64], day: float, levels: int = 0) -> None:
        """`filled` has a row per channel, without gaps. Fits are to changes, or to `levels` over so many rows."""
        self.channels, self.rows = filled.shape
        self._block = levels or int(min(max(day, 48), 288)) * 2
        self._segment, self._carry = levels or _BLOCKS_A_SEGMENT * self._block, 0.0 if levels else _CARRY
        self._chance = _CHANCE * (10 if levels else 1)
        padded = -(-self.rows // self._segment) * self._segment
        self._columns = np.zeros((FORMS * self.channels + CALENDAR + 1, padded), np.float32)  # and the target
        cycles = DAILY * (self.rows >= DAILY_CYCLE_AFTER * day) if self.rows < WEEKEND_AFTER * day else CALENDAR
        self._cycles = FORMS * self.channels + np.arange(cycles)
        self._columns[self._cycles, : self.rows] = calendar(clock).T[:cycles]
        for c, values in enumerate(filled):
            self.update(c, values)

    def update(self, c: int, values: NDArray[np.float64]) -> None:
        _write_forms(values, self._columns[FORMS * c : FORMS * (c + 1)])

    def choose(self, trust: NDArray[np.float64], read: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        """Each channel's columns. `trust[c, k]` is 0 to 1 for `k` as a witness of `c`; `read` counts c's rows."""
        size, stride = len(self._columns), 16 * self._segment
        gram = np.zeros((size, size))
        for start in range(0, self.rows, stride):
            part = np.ascontiguousarray(self._columns[:, start : start + stride])
            changes = _changes(
                part, np.arange(size), np.arange(part.shape[1]) < self.rows - start, self._block, self._carry
            )
            gram += changes @ changes.T
        own, cycles = slice(FORMS * self.channels), self._cycles
        among = gram[np.ix_(cycles, cycles)] + np.eye(len(cycles))
        rest = gram[own, own] - gram[own, cycles] @ np.linalg.solve(among, gram[cycles, own])
        return [
            np.r_[_select(rest, FORMS * c, np.repeat(trust[c], FORMS), self._chance / max(read[c], 1)), cycles]
            for c in range(self.channels)
        ]

    def fit(self, values: NDArray[np.float64], chosen: NDArray[np.int64], *, seasonal: bool = True) -> Fitted:
        """Regress `values`, which has gaps. Unless `seasonal`, one set of coefficients serves the whole record."""
        size, count = len(chosen), self._columns.shape[1] // self._segment
        read = np.zeros(self._columns.shape[1], bool)
        read[: self.rows] = ~np.isnan(values)
        self._columns[-1, : self.rows] = np.where(read[: self.rows], values, 0)
        changes = _changes(self._columns, np.r_[chosen, len(self._columns) - 1], read, self._block, self._carry)
        parts = changes.reshape(size + 1, count, -1).transpose(1, 0, 2)
        grams = (parts @ parts.mT).astype(np.float64)
        # A wild stretch, such as a flood or a fault that was not found, counts for no more than a lively one.
        overall, rows = np.zeros(size), read.reshape(count, -1).sum(axis=1) + 1
        for _ in range(2 if seasonal else 3):
            left = np.maximum(grams @ np.r_[-overall, 1] @ np.r_[-overall, 1], 0) / rows
            lively = 2 * np.median(left[left > 0]) if left.any() else 1.0
            weighted = grams * (lively / np.maximum(left, lively))[:, None, None]
            whole = weighted.mean(axis=0)
            overall = _solve(whole[None], int(read.sum()))[0]
        gains = np.bincount(np.minimum(chosen // FORMS, self.channels), overall, self.channels + 1)[:-1].astype(
            np.float64
        )
        if not seasonal or count < 3:
            return Fitted(
                _combine(self._columns, chosen, np.tile(overall.astype(np.float32), (count, 1, 1)))
                .ravel()[: self.rows]
                .astype(np.float64),
                gains,
            )
        weights = _solve(_with_neighbours(weighted) + _ALL_SEGMENTS * whole, int(min(read.sum(), 4 * self._segment)))
        return Fitted(_blend(self._columns, chosen, weights.astype(np.float32))[: self.rows], gains)


def _solve(grams: NDArray[np.float64], rows: int) -> NDArray[np.float64]:
    """Ridge regressions of the last column on the others, the stiffer the more they leave unexplained."""
    size, own = grams.shape[1] - 1, np.arange(grams.shape[1] - 1)

    def solved(matrices: NDArray[np.float64], ridge: float) -> NDArray[np.float64]:
        left = matrices[:, :size, :size].copy()
        left[:, own, own] += ridge * (left[:, own, own] + whole[own, own]) / 2 + 1e-9
        return np.linalg.solve(left, matrices[:, :size, size:])[:, :, 0].astype(np.float64)

    whole = grams.mean(axis=0)
    unexplained = 1 - solved(whole[None], 1e-4)[0] @ whole[:size, size] / (whole[size, size] + 1e-30)
    return solved(grams, (_RIDGE + size / max(rows, 1)) * max(unexplained, 0) + 1e-5)


def _with_neighbours(grams: NDArray[np.float64]) -> NDArray[np.float64]:
    before, after = grams.copy(), grams.copy()
    for k in range(1, len(grams)):
        before[k] += _NEXT_SEGMENT * before[k - 1]
        after[-1 - k] += _NEXT_SEGMENT * after[-k]
    return before + after - grams


def _blend(
    columns: NDArray[np.float32], chosen: NDArray[np.int64], weights: NDArray[np.float32]
) -> NDArray[np.float64]:
    """The estimate by `weights` that pass evenly from one segment's middle to the next."""
    count = len(weights)
    near = weights[np.clip(np.arange(count)[:, None] + np.arange(-1, 2), 0, count - 1)]
    estimates = _combine(columns, chosen, near).astype(np.float64)
    # Each segment's intercept makes it agree with the one before, over the rows that they share.
    halves = estimates.reshape(count, 3, 2, -1).mean(axis=3)
    apart = halves[:-1, 1, 1] - halves[:-1, 2, 1] + halves[1:, 0, 0] - halves[1:, 1, 0]
    intercepts = np.r_[0, 0, np.cumsum(apart / 2), apart.sum() / 2]
    estimates += np.lib.stride_tricks.sliding_window_view(intercepts, 3)[:, :, None]
    place = np.linspace(-0.5, 0.5, estimates.shape[2], endpoint=False)
    shares = np.array([np.maximum(-place, 0), 1 - np.abs(place), np.maximum(place, 0)])
    return (estimates * shares).sum(axis=1).ravel()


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
def _changes(
    columns: NDArray[np.float32], chosen: NDArray[np.int64], read: NDArray[np.bool_], block: int, carry: float
) -> NDArray[np.float32]:
    """Each column less its block's mean, and less `carry` of the row before. 0 unless both rows were read."""
    out, keep = np.empty((len(chosen), len(read)), np.float32), np.float32(carry)
    single, paired = np.empty(block, np.float32), np.zeros(block, np.float32)
    for start in range(0, len(read), block):
        count, pairs = 1e-9, 0
        for t in range(block):
            single[t], paired[t] = read[start + t], t > 0 and read[start + t] and read[start + t - 1]
            count, pairs = count + single[t], pairs + (paired[t] > 0)
        # A series that is slower than the grid has no two rows in a row, and is fitted by its levels.
        weight, own = (paired, keep) if pairs > count / 2 else (single, np.float32(0))
        for k in range(len(chosen)):
            source, target = columns[chosen[k], start : start + block], out[k, start : start + block]
            total = np.float32(0)
            for t in range(block):
                total += source[t] * single[t]
            mean = np.float32(total / count * (1 - own))
            target[0] = 0
            for t in range(block - 1):
                target[t + 1] = (source[t + 1] - own * source[t] - mean) * weight[t + 1]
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
def _select(gram: NDArray[np.float64], target: int, trust: NDArray[np.float64], needed: float) -> NDArray[np.int64]:
    """Forward selection: the columns that each explain at least the share `needed` of what the earlier ones left."""
    size, left, count = len(gram), gram[target, target], 0
    chosen, factors = np.empty(_MOST_COLUMNS, np.int64), np.empty((_MOST_COLUMNS, size))
    variance, shared = np.empty(size), gram[target].copy()
    for a in range(size):
        variance[a] = gram[a, a] * 1.0001 + 1e-9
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
    return chosen[:count]
