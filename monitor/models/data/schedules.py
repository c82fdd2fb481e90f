"""Cycles with edges too sharp for harmonics, as timers and opening hours make: a mean for each time of day."""

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import DAY, SECOND, WEEK

MAX_SLOTS = 288
"""In a day."""

# Which days share a profile, from the epoch's Thursday on: all; workdays and weekends; none.
_DAY_TYPES = np.array([[0, 0, 0, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0, 0], [0, 1, 2, 3, 4, 5, 6]])


def slot_of(clock: NDArray[np.int64], slots: int) -> NDArray[np.int64]:
    """Which of a week's `slots` each time falls in. A time rounded down a little counts as on the dot."""
    return (clock + SECOND) % WEEK * slots // WEEK


def slots_for(step: float) -> int:
    return 7 * int(min(max(round(DAY / step), 1), MAX_SLOTS))


def best_schedule(
    centred: NDArray[np.float64], slot: NDArray[np.int64], slots: int, rival: NDArray[np.float64], parameters: int
) -> NDArray[np.float64] | None:
    """A value for each slot of the week, if that predicts the series better than the `rival` curve does."""
    seen, daily = ~np.isnan(centred), slots // 7
    best, shortest = None, _length(centred - rival, parameters)
    for types in _DAY_TYPES:
        shared = (types[:, None] * daily + np.arange(daily)).ravel()
        counts = np.bincount(shared[slot[seen]], minlength=shared.max() + 1)
        if np.mean(counts >= 2) < 0.9:
            break
        sums, known = np.bincount(shared[slot[seen]], centred[seen], len(counts)), np.flatnonzero(counts)
        table = np.interp(shared, known, sums[known] / counts[known])
        if (length := _length(centred - table[slot], len(known))) < shortest:
            best, shortest = table, length
    return best


def _length(residual: NDArray[np.float64], parameters: int) -> float:
    """The log of the error left by a first-order autoregression, as cross-validation would find it."""
    both = ~np.isnan(residual[1:] + residual[:-1])
    now, before = residual[1:][both], residual[:-1][both]
    error = float(now @ now - (now @ before) ** 2 / (before @ before + 1e-200))
    return float(np.log(max(error, 1e-200)) - 2 * np.log(max(1 - parameters / max(len(now), 1), 1e-9)))
