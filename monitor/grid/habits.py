"""Telling devices that report on a beat from those that report only changes."""

import numpy as np
from numpy.typing import NDArray

from monitor.grid.cadence import cadence


def reports_on_change(time: NDArray[np.int64], value: NDArray[np.float64]) -> bool:
    """Whether readings in time order keep no beat, take few distinct values, and hardly ever repeat the last one."""
    gaps = np.diff(time)
    if np.count_nonzero(gaps) < 8:
        return False
    if np.mean(np.abs(gaps / cadence(time) - 1) < 0.2) > 0.4:
        return False
    return bool(np.mean(np.diff(value)[gaps > 0] == 0) < 0.05 and len(np.unique(value)) < 0.7 * len(value))
