"""Cycles with edges too sharp for harmonics, as timers and opening hours make: a mean for each time of day."""

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import DAY, SECOND, WEEK
from monitor.jit import vector_kernel

MAX_SLOTS = 288
"""In a day."""

# Which days share a profile, from the epoch's Thursday on: all; workdays and weekends; none.
_DAY_TYPES = np.array([[0, 0, 0, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0, 0], [0, 1, 2, 3, 4, 5, 6]])
_MEMBERS = [np.eye(types.max() + 1)[:, types] for types in _DAY_TYPES]  # a row per profile and a column per day


def slot_of(clock: NDArray[np.int64], slots: int) -> NDArray[np.int64]:
    """Which of a week's `slots` each time falls in. A time rounded down a little counts as on the dot."""
    return (clock + SECOND) % WEEK * slots // WEEK


def slots_for(step: float) -> int:
    return 7 * int(min(max(round(DAY / step), 1), MAX_SLOTS))


def best_schedule(
    centred: NDArray[np.float64], slot: NDArray[np.int64], slots: int, rival: NDArray[np.float64], parameters: int
) -> NDArray[np.float64] | None:
    """A value for each slot of the week, if that predicts the series better than the `rival` curve does."""
    seen = ~np.isnan(centred)
    by_day = [np.bincount(slot, own, slots).reshape(7, -1) for own in (seen, np.where(seen, centred, 0.0))]
    best, shortest = None, _length(centred - rival, parameters)
    for types, members in zip(_DAY_TYPES, _MEMBERS, strict=True):
        counts, sums = ((members @ own).ravel() for own in by_day)
        if np.count_nonzero(counts >= 2) / len(counts) < 0.9:
            break
        means, known = sums / np.maximum(counts, 1), counts.nonzero()[0]
        if len(known) < len(means):
            means = np.interp(np.arange(len(means)), known, means[known])
        table = means.reshape(len(members), -1)[types].ravel()
        if (length := _length(centred - table.take(slot), len(known))) < shortest:
            best, shortest = table, length
    return best


@vector_kernel
def _length(residual: NDArray[np.float64], parameters: int) -> float:
    """The log of the error left by a first-order autoregression, as cross-validation would find it."""
    pairs = squares = products = earlier = 0.0
    later = residual[1:]
    for t in range(len(later)):
        both = not np.isnan(later[t] + residual[t])
        now, before = later[t] if both else 0.0, residual[t] if both else 0.0
        pairs, squares = pairs + (1.0 if both else 0.0), squares + now * now
        products, earlier = products + now * before, earlier + before * before
    error = squares - products * products / (earlier + 1e-200)
    return float(np.log(max(error, 1e-200)) - 2 * np.log(max(1 - parameters / max(pairs, 1.0), 1e-9)))
