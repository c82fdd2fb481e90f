"""How often series report, and the grid step that suits them."""

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.times import DAY, HOUR, MINUTE, SECOND, WEEK

_ROUND_STEPS = np.array(
    [1, 2, 5, 10, 20, 50, 100, 200, 250, 500]
    + [n * SECOND for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [n * MINUTE for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK]
)


def by_series(readings: Readings) -> list[NDArray[np.intp]]:
    """For each series, the positions of its readings in time order."""
    order = np.lexsort((readings.time, readings.index))
    counts = np.bincount(readings.index, minlength=len(readings.series))
    return np.split(order, np.cumsum(counts)[:-1]) if len(counts) else []


def cadence(time: NDArray[np.int64]) -> float:
    """The usual gap between sorted times, NaN if there is none. A burst of repeats counts as one report."""
    gaps = np.sort(np.diff(time))
    # Readings that shared a coarse stamp are set a millisecond apart.
    gaps = gaps[gaps > (100 * np.count_nonzero(gaps > 1) > len(gaps))]
    if not len(gaps):
        return np.nan
    gaps = gaps[gaps * 50 >= gaps[(len(gaps) - 1) * 3 // 4]]
    return float(gaps[(len(gaps) - 1) // 2])


def cadences(readings: Readings) -> NDArray[np.float64]:
    return np.array([cadence(readings.time[own]) for own in by_series(readings)], np.float64)


def step_for(gap: float) -> int:
    """The round step near `gap` that readings this far apart will fill; `gap` itself if none is near."""
    fitting = _ROUND_STEPS[(0.93 * gap <= _ROUND_STEPS) & (1.35 * gap >= _ROUND_STEPS)]
    return int(fitting[np.abs(fitting - gap).argmin()]) if len(fitting) else max(1, round(gap))


def common_step(gaps: NDArray[np.float64]) -> int:
    """The step that at least half of the series with these cadences can fill."""
    known = np.sort(gaps[np.isfinite(gaps)])
    return step_for(known[len(known) // 2]) if len(known) else MINUTE


def origin_for(time: NDArray[np.int64], step: int) -> int:
    """Where steps begin: on the readings' own beat if nearly all share one, else on the round time."""
    phases, counts = np.unique(time % step, return_counts=True)
    return int(phases[counts.argmax()]) if len(time) > 1 and counts.max() >= 0.9 * len(time) else 0
