"""Glitches and gaps: what must be dealt with before any model is fitted."""

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel, vector_kernel

REACH = 2
"""For how many steps of a gap the last reading stands in as an input."""

HUGE = 1e37
"""No reading is larger: loggers write the largest float for "no value"."""

_SPIKE = 7.0  # in robust standard deviations of a step


@kernel
def plausible_range(ordered: NDArray[np.float64], counts: bool) -> tuple[float, float]:
    """Far beyond all but the outer 2% of the sorted readings, a value is a glitch or a logger's error code."""
    edge = max(len(ordered) // 50, 1)
    if len(ordered) < 30 or ordered[edge] == ordered[-1 - edge]:
        return -np.inf, np.inf
    low, high = ordered[edge], ordered[-1 - edge]
    margin = (10 if counts else 4) * (high - low)
    return low - margin, high + margin


@vector_kernel
def spikes(z: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Single readings that leave both neighbours by far more than the series ever moves, and come back."""
    n, limit, later, last = len(z), np.inf, z[1:], z[2:]  # views, since `z[t - 1]` does not vectorise
    for _ in range(3):
        total = count = 0.0
        for t in range(len(later)):
            move = (later[t] - z[t]) ** 2
            usual = (move > 0) & (move < limit)  # a coarse sensor stands still most of the time
            total, count = total + (move if usual else 0.0), count + (1.0 if usual else 0.0)
        limit = _SPIKE**2 * total / count if count >= 20 else np.inf
    found = np.zeros(n, np.bool_)
    inner = found[1:]
    for t in range(len(last)):
        up, down = later[t] - z[t], later[t] - last[t]
        inner[t] = (up * down > limit) & ((up - down) ** 2 < up * down / 2)
    return found


@vector_kernel
def bridge(z: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Fill the gaps of centred series, a row each, with the least surprising path of a first-order autoregression.

    Returns the filled series and each one's persistence.
    """
    filled, persistence = z.copy(), np.zeros(len(z))
    n = z.shape[1]
    for i in range(len(z)):
        product, squares, pairs, later = 0.0, 1e-100, 0, z[i, 1:]
        for t in range(len(later)):
            both = not np.isnan(later[t] + z[i, t])
            now, earlier = later[t] if both else 0.0, z[i, t] if both else 0.0
            product, squares, pairs = product + 2 * now * earlier, squares + now**2 + earlier**2, pairs + both
        rho = persistence[i] = min(max(product / squares, 0.0), 0.9999)
        last = -1
        for t in range(0 if 0 < pairs == n - 1 else n + 1):
            if t < n and np.isnan(z[i, t]):
                continue
            if t > last + 1:
                before, after = z[i, last] if last >= 0 else 0.0, z[i, t] if t < n else 0.0
                across = rho ** float(t - last) if last >= 0 and t < n else 0.0
                left = (before - across * after) / (1 - across**2)
                right = (after - across * before) / (1 - across**2)
                for u in range(last + 1, t):
                    left = left * rho if abs(left) > 1e-12 else 0.0
                    filled[i, u] = left
                for u in range(t - 1, last, -1):
                    right = right * rho if abs(right) > 1e-12 else 0.0
                    filled[i, u] += right
            last = t
    return filled, persistence


@kernel
def carry(z: NDArray[np.float64], persistence: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fill the first `REACH` steps of each gap from the past alone."""
    filled = z.copy()
    for i in range(len(z)):
        age = REACH
        for t in range(z.shape[1]):
            age = age + 1 if np.isnan(z[i, t]) else 0
            if 0 < age <= REACH:
                filled[i, t] = persistence[i] * filled[i, t - 1]
    return filled
