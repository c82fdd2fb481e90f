"""Each channel's estimates, row by row: exact for whichever of its witnesses are there and believed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel
from monitor.models.neighbours.columns import CALENDAR, EACH, follow
from monitor.models.neighbours.references import BASELINE, INPUTS, MIDDLE, OLD, RECENT, USUAL, VIEWS, References
from monitor.tuning import LONGEST_CARRY, LONGEST_GAP, WITNESSES

_TERMS = INPUTS + CALENDAR + 1
_AGE, _ESTIMATE, _LAST = EACH, EACH + 1, EACH + 2
STATE_WIDTH = 2 * EACH + 2
"""Per channel: its columns, the rows since it was last believed, its last estimate, and its columns when it was last
there. All start as NaN."""


@dataclass(frozen=True, slots=True)
class Estimates:
    """The axes are the row, the channel and, where there is one, the view."""

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    """The standard deviation of that view's errors on the rows that it was fitted on."""
    change: NDArray[np.float64]
    """By how much the witnesses moved the recent estimate since the row before."""
    present: NDArray[np.int64]
    """A bit for each witness that took part."""


class Estimator:
    """Keeps each channel's coefficients for the witnesses that it last had, and solves again when they change."""

    def __init__(self, references: References, least: NDArray[np.float64], carry: NDArray[np.float64]) -> None:
        """Per channel, `least` is the smallest deviation, and `carry` how many rows a reading may stand in for."""
        channels = len(least)
        self._fixed = (references.witnesses, references.usable, references.covariance, references.cycles)
        self._ridge, self._least, self._carry = references.ridge, least, np.minimum(carry, LONGEST_CARRY)
        self._present = np.full(channels, (1 << WITNESSES) - 1)
        self._weights, self._deviation = np.zeros((channels, VIEWS, _TERMS)), np.empty((channels, VIEWS))
        _solve_all(self._fixed, self._ridge, least, self._present, self._weights, self._deviation)
        self.gains = self._weights[:, :, :INPUTS].reshape(channels, VIEWS, WITNESSES, EACH).sum(axis=3)
        """Per channel, view and witness, with all present: what a lasting change of 1 in it adds to the estimate."""
        self.deviation = self._deviation.copy()

    def estimate(
        self, believed: NDArray[np.float64], calendar: NDArray[np.float64], state: NDArray[np.float64]
    ) -> Estimates:
        """`believed` is NaN where a channel cannot be a witness. Moves `state` on to the last row."""
        parts = _estimate(
            believed, calendar, state, self._carry, self._fixed, self._ridge, self._least, self._present,
            self._weights, self._deviation,
        )  # fmt: skip
        return Estimates(*parts)


_Fixed = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]]


@vector_kernel
def _solve(
    fixed: _Fixed,
    c: int,
    present: int,
    ridge: float,
    least: NDArray[np.float64],
    weights: NDArray[np.float64],
    deviation: NDArray[np.float64],
) -> None:
    """Ridge regressions of channel `c` on the witnesses in `present`, one for each view."""
    witnesses, usable, covariance, cycles = fixed
    used, lower, beta = np.empty(INPUTS, np.int64), np.empty((INPUTS, INPUTS)), np.empty(INPUTS)
    for view in range(VIEWS):
        age, n = MIDDLE if view == USUAL else view, 0
        own = covariance[c, age]
        for a in range(INPUTS if view != USUAL else 0):
            if (present & usable[c, age]) >> (a // EACH) & 1 and own[a, a] > 0:
                used[n] = a
                n += 1
        for i in range(n):
            a = used[i]
            # A witness that stood still at the time has a ridge too, or its weight would have no bound.
            size = max(own[a - a % EACH, a - a % EACH], own[a, a], least[witnesses[c, a // EACH]] ** 2)
            penalty = ridge * size * (1 + a % EACH)
            for j in range(i + 1):
                rest = float(own[a, used[j]])
                for h in range(j):
                    rest -= lower[i, h] * lower[j, h]
                lower[i, j] = rest * lower[j, j] if j < i else 1 / np.sqrt(max(rest, 0.0) + penalty)
            rest = float(own[INPUTS, a])
            for h in range(i):
                rest -= lower[i, h] * beta[h]
            beta[i] = rest * lower[i, i]
        variance = float(own[INPUTS, INPUTS])
        for i in range(n):
            variance -= beta[i] ** 2
        for i in range(n - 1, -1, -1):
            beta[i] *= lower[i, i]
            for h in range(i):
                beta[h] -= lower[i, h] * beta[i]
        weights[c, view, :INPUTS] = 0.0
        for k in range(CALENDAR + 1):
            weights[c, view, INPUTS + k] = cycles[c, age, INPUTS, k] + 0 * variance
        for i in range(n):
            weights[c, view, used[i]] = beta[i]
            for k in range(CALENDAR + 1):
                weights[c, view, INPUTS + k] -= beta[i] * cycles[c, age, used[i], k]
        deviation[c, view] = np.sqrt(abs(variance) + least[c] ** 2)


@vector_kernel
def _solve_all(
    fixed: _Fixed,
    ridge: NDArray[np.float64],
    least: NDArray[np.float64],
    present: NDArray[np.int64],
    weights: NDArray[np.float64],
    deviation: NDArray[np.float64],
) -> None:
    for c in range(len(ridge)):
        for slot in range(WITNESSES):
            present[c] &= ~((fixed[0][c, slot] < 0) << slot)
        _solve(fixed, c, present[c], ridge[c], least, weights, deviation)


@vector_kernel
def _estimate(
    believed: NDArray[np.float64],
    calendar: NDArray[np.float64],
    state: NDArray[np.float64],
    carry: NDArray[np.float64],
    fixed: _Fixed,
    ridge: NDArray[np.float64],
    least: NDArray[np.float64],
    solved: NDArray[np.int64],
    weights: NDArray[np.float64],
    deviation: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]]:
    n, q = believed.shape
    means, deviations = np.empty((n, q, VIEWS)), np.empty((n, q, VIEWS))
    change, took_part = np.empty((n, q)), np.empty((n, q), np.int64)
    witnesses, there, moved, x = fixed[0], np.empty(q, np.bool_), np.empty((q, EACH)), np.ones(_TERMS)
    for t in range(n):
        for c in range(q):
            value, was_there = believed[t, c], state[c, _AGE] <= LONGEST_GAP
            state[c, _AGE] = state[c, _AGE] + 1 if np.isnan(value) else 0.0
            there[c] = state[c, _AGE] <= carry[c]
            if np.isnan(value):
                value = state[c, 0] if there[c] or np.isnan(state[c, _ESTIMATE]) else state[c, _ESTIMATE]
            follow(state, c, value)
            # A witness that is back from a short gap brings all that it moved meanwhile.
            for k in range(EACH):
                moved[c, k] = state[c, k] - state[c, _LAST + k] if was_there and there[c] else 0.0
                if there[c]:
                    state[c, _LAST + k] = state[c, k]
        for k in range(CALENDAR):
            x[INPUTS + k] = calendar[t, k]
        for c in range(q):
            present = 0
            for slot in range(WITNESSES):
                w = witnesses[c, slot]
                here = w >= 0 and there[w]
                present |= here << slot
                for k in range(EACH):
                    x[EACH * slot + k] = state[w, k] if here else 0.0
            if present != solved[c]:
                solved[c] = present
                _solve(fixed, c, solved[c], ridge[c], least, weights, deviation)
            # All views in one pass over the inputs, which is faster than a pass for each.
            recent = middle = old = baseline = usual = total = 0.0
            for k in range(_TERMS):
                recent, middle = recent + weights[c, RECENT, k] * x[k], middle + weights[c, MIDDLE, k] * x[k]
                old, baseline = old + weights[c, OLD, k] * x[k], baseline + weights[c, BASELINE, k] * x[k]
                usual += weights[c, USUAL, k] * x[k]
            for view, mean in enumerate((recent, middle, old, baseline, usual)):
                means[t, c, view], deviations[t, c, view] = mean, deviation[c, view]
            for slot in range(WITNESSES):
                for k in range(EACH):
                    total += weights[c, RECENT, EACH * slot + k] * moved[witnesses[c, slot], k]
            change[t, c], took_part[t, c], state[c, _ESTIMATE] = total, present, means[t, c, RECENT]
    return means, deviations, change, took_part
