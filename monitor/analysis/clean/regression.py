"""Regressions for filling gaps. Unlike the daemon's, they look both ways in time, and follow the seasons."""

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.predictors import FORMS, Fitted, Predictors, ridge_fit, select

_CARRY = 0.6  # errors last, so changes say more than levels
_BLOCKS_A_SEGMENT = 2
_NEXT_SEGMENT = 0.6  # the weight of a segment in its neighbour's coefficients
_ALL_SEGMENTS = 2.0  # and that of the whole record, in segments
_RIDGE = 0.03
_CHANCE = 20  # a column must explain this many rows' worth of the variance


class SeasonalRegression:
    """Each channel on the columns that best explain its changes, with coefficients that move from week to week."""

    def __init__(
        self, filled: NDArray[np.float64], clock: NDArray[np.int64], day: float, trust: NDArray[np.float64]
    ) -> None:
        """`filled` has a row per channel, without gaps. `trust[c, k]` is 0 to 1 for `k` as a witness of `c`."""
        block = 2 * int(min(max(day, 48), 288))
        self.predictors = Predictors(filled, clock, day, block=block, blocks=_BLOCKS_A_SEGMENT, carry=_CARRY)
        self._products, self._trust = self.predictors.products(), trust

    def fit(self, c: int, values: NDArray[np.float64]) -> Fitted:
        """`values` are channel `c`'s, with their gaps."""
        own, read, trust = self.predictors, int((~np.isnan(values)).sum()), np.repeat(self._trust[c], FORMS)
        chosen = np.append(select(self._products, FORMS * c, trust, 0 * trust, _CHANCE / read)[0], own.cycles)
        grams = own.grams(values, chosen)
        whole = grams.mean(axis=0)
        overall = _solve(whole[None], read)
        if len(grams) < 3:
            estimate = own.combine(chosen, overall).ravel()
        else:
            weights = _solve(_with_neighbours(grams) + _ALL_SEGMENTS * whole, min(read, 4 * own.segment))
            near = np.clip(np.arange(len(grams))[:, None] + np.arange(-1, 2), 0, len(grams) - 1)
            estimate = _blend(own.combine(chosen, weights[near]))
        return Fitted(estimate[: own.rows], own.gains(chosen, overall[0]))


def _solve(grams: NDArray[np.float64], rows: int) -> NDArray[np.float64]:
    """Ridge regressions of the last column on the others, the stiffer the more they leave unexplained."""
    size, own, whole = grams.shape[1] - 1, np.arange(grams.shape[1] - 1), grams.mean(axis=0)
    unexplained = 1 - ridge_fit(whole, np.full(size, 1e-4)) @ whole[:size, size] / (whole[size, size] + 1e-30)
    ridge, left = (_RIDGE + size / rows) * max(unexplained, 0) + 1e-5, grams[:, :size, :size].copy()
    left[:, own, own] += ridge * (left[:, own, own] + whole[own, own]) / 2 + 1e-9
    return np.linalg.solve(left, grams[:, :size, size:])[:, :, 0].astype(np.float64)


def _with_neighbours(grams: NDArray[np.float64]) -> NDArray[np.float64]:
    before, after = grams.copy(), grams.copy()
    for k in range(1, len(grams)):
        before[k] += _NEXT_SEGMENT * before[k - 1]
        after[-1 - k] += _NEXT_SEGMENT * after[-k]
    return before + after - grams


def _blend(estimates: NDArray[np.float64]) -> NDArray[np.float64]:
    """One estimate, from each segment's by the weights of the segment before, its own, and those of the one after."""
    # Each segment's intercept makes it agree with the one before, over the rows that they share.
    halves = estimates.reshape(len(estimates), 3, 2, -1).mean(axis=3)
    apart = halves[:-1, 1, 1] - halves[:-1, 2, 1] + halves[1:, 0, 0] - halves[1:, 1, 0]
    intercepts = np.r_[0, 0, np.cumsum(apart / 2), apart.sum() / 2]
    joined = estimates + np.lib.stride_tricks.sliding_window_view(intercepts, 3)[:, :, None]
    place = np.linspace(-0.5, 0.5, estimates.shape[2], endpoint=False)
    shares = np.array([np.maximum(-place, 0), 1 - np.abs(place), np.maximum(place, 0)])
    return (joined * shares).sum(axis=1).ravel()
