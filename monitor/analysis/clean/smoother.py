"""Bridging a gap from both ends: a Kalman smoother for noise plus levels that revert at several speeds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel

_MEMORIES = np.array([2.0, 8.0, 32.0, 160.0, 1600.0])
"""The rows after which each level has forgotten all but 1/e of its past."""
_LEVELS = len(_MEMORIES)
_LAGS = np.array([1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987])
_FEWEST_PAIRS = 8


class Bridged(NamedTuple):
    mean: NDArray[np.float64]
    """The value itself where there is one."""
    variance: NDArray[np.float64]
    """What a reading would vary by about the mean. 0 where there is one."""
    surprise: NDArray[np.float64]
    """Each value's distance from what the earlier ones foretold, in standard deviations. NaN in gaps."""


def bridge(values: NDArray[np.float64], variances: NDArray[np.float64] | None = None) -> Bridged:
    """`values` has NaN in its gaps, and at least one number."""
    centre = float(np.nanmean(values))
    mean, variance, surprise = _smooth(values - centre, fit_variances(values) if variances is None else variances)
    return Bridged(mean + centre, variance, surprise)


@kernel
def fit_variances(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The variance of each level and, last, of the noise: those that best give the usual change over each lag."""
    size = _LEVELS + 1
    gram, aim, own = np.zeros((size, size)), np.zeros(size), np.ones(size)
    for lag in _LAGS:
        total, count = 0.0, 0
        for t in range(lag, len(values), 1 + 2 * (len(values) // 20_000)):
            change = abs(values[t] - values[t - lag])
            if change >= 0:
                total, count = total + change, count + 1
        if total > 0 and (count >= _FEWEST_PAIRS or not aim[0]):
            half = np.pi / 4 * (total / count) ** 2  # the semivariance, from absolute changes so as to be robust
            for a in range(size):
                own[a] = (1 - np.exp(-lag / _MEMORIES[a]) if a < _LEVELS else 1.0) / half
                aim[a] += own[a]
                for b in range(a + 1):
                    gram[a, b] = gram[b, a] = gram[a, b] + own[a] * own[b]
    found = np.full(size, 1e-12)
    for _ in range(400 if aim[0] else 0):  # least squares without negative variances, a coordinate at a time
        for a in range(size):
            rest = aim[a]
            for b in range(size):
                rest -= gram[a, b] * found[b]
            found[a] = max(found[a] + rest / gram[a, a], 1e-12)
    return found


@kernel
def _smooth(
    values: NDArray[np.float64], variances: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Durbin and Koopman's smoother, which needs only a vector from each row of the forward pass."""
    n, keep = len(values), np.exp(-1 / _MEMORIES)
    mean, variance, surprise, shared = np.empty(n), np.empty(n), np.empty(n), np.empty((n, _LEVELS))
    state, spread = np.zeros(_LEVELS), np.zeros((_LEVELS, _LEVELS))
    for a in range(_LEVELS):
        spread[a, a] = variances[a]
    for t in range(n):
        expected, total = 0.0, variances[_LEVELS]
        for a in range(_LEVELS):
            own = 0.0
            for b in range(_LEVELS):
                own += spread[a, b]
            shared[t, a], expected, total = own, expected + state[a], total + own
        mean[t], variance[t], surprise[t] = expected, total, (values[t] - expected) / np.sqrt(total)
        gain, error = (0.0, 0.0) if np.isnan(values[t]) else (1 / total, values[t] - expected)
        for a in range(_LEVELS):
            state[a] = keep[a] * (state[a] + shared[t, a] * gain * error)
            for b in range(_LEVELS):
                spread[a, b] = keep[a] * keep[b] * (spread[a, b] - shared[t, a] * shared[t, b] * gain)
            spread[a, a] += variances[a] * (1 - keep[a] ** 2)
    later, weight, product = np.zeros(_LEVELS), np.zeros((_LEVELS, _LEVELS)), np.empty(_LEVELS)
    for t in range(n - 1, -1, -1):
        shift = known = 0.0
        for a in range(_LEVELS):
            later[a], own = later[a] * keep[a], 0.0
            for b in range(_LEVELS):
                weight[a, b] *= keep[a] * keep[b]
                own += weight[a, b] * shared[t, b]
            product[a], shift, known = own, shift + later[a] * shared[t, a], known + own * shared[t, a]
        if np.isnan(values[t]):
            mean[t], variance[t] = mean[t] + shift, max(variance[t] - known, 0.0)
            continue
        gain = 1 / variance[t]
        for a in range(_LEVELS):
            later[a] += (values[t] - mean[t] - shift) * gain
            for b in range(_LEVELS):
                weight[a, b] += gain * (1 + known * gain - product[a] - product[b])
        mean[t], variance[t] = values[t], 0.0
    return mean, variance, surprise


@kernel
def local_mean(values: NDArray[np.float64], rows: float, prior: float = 1e-9) -> NDArray[np.float64]:
    """The mean around each row, with weights that fall to 1/e in `rows`. `prior` is the weight given to 0."""
    keep, out, weights = np.exp(-1 / rows), np.empty(len(values)), np.empty(len(values))
    total = weight = 0.0
    for t in range(len(values)):
        total, weight = total * keep, weight * keep + 1e-30
        if not np.isnan(values[t]):
            total, weight = total + values[t], weight + 1
        out[t], weights[t] = total, weight
    total = weight = 0.0
    for t in range(len(values) - 1, -1, -1):
        total, weight = total * keep, weight * keep + 1e-30
        out[t] = (out[t] + total) / (weights[t] + weight + prior)
        if not np.isnan(values[t]):
            total, weight = total + values[t], weight + 1
    return out
