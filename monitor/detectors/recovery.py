"""Telling when a fault is over: not while its sensor is still far off, and not anew when the sensor jumps back."""

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.channels import SLOWEST, SPIKE
from monitor.jit import kernel

PEAK = 2
"""How far off it has been at most, as a multiple of what keeps an alert open."""

_AFTERMATH = 256  # rows


def fresh_recovery(columns: int) -> NDArray[np.float64]:
    """The size of each column's last level error, its rows of aftermath left, and the `PEAK` of its fault."""
    return np.zeros((3, columns))


@kernel
def temper(
    channels: NDArray[np.float32],
    level: NDArray[np.float64],
    limits: NDArray[np.float64],
    firing: NDArray[np.bool_],
    state: NDArray[np.float64],
) -> None:
    """Correct the `channels` of columns that are `firing` or just were, by their `level` errors. Moves `state` on."""
    last, after, peak = state[0], state[1], state[PEAK]
    for j in range(len(firing)):
        far = max(3, 0.3 * min(limits[0, SLOWEST, j], limits[1, SLOWEST, j]))
        for t in range(len(level)):
            size = abs(level[t, j])
            if after[j] and size < last[j] / 2:
                channels[t, SPIKE, j] = 0
            if firing[j] and size > far:  # the slower channels may not have caught up yet
                channels[t, SLOWEST, j] = max(channels[t, SLOWEST, j], 0.9)
            peak[j] = np.fmax(peak[j], min(size, last[j]) / far) if firing[j] else 0
            after[j] = _AFTERMATH if firing[j] else max(after[j] - 1, 0)
            last[j] = last[j] if np.isnan(size) else size
