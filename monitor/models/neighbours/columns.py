"""The columns of the regressions: the calendar, then each channel as it is and smoothed twice."""

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import DAY
from monitor.jit import kernel

DAILY, CALENDAR = 6, 11
"""Three daily harmonics; then the weekend, with two of its own."""

SMOOTHING = (1.0, 1 / 4, 1 / 24)
"""How fast each of a channel's columns follows it. The slower ones stand for delays and for inertia."""
EACH = len(SMOOTHING)


@kernel
def calendar(clock: NDArray[np.int64]) -> NDArray[np.float64]:
    """A row per local wall time."""
    out = np.empty((len(clock), CALENDAR))
    for t in range(len(clock)):
        angle, weekend = 2 * np.pi * (clock[t] % DAY) / DAY, (clock[t] // DAY + 3) % 7 >= 5
        cosine, sine = np.cos(angle), np.sin(angle)
        out[t, 0], out[t, 1], out[t, DAILY] = cosine, sine, weekend
        for k in range(2, DAILY, 2):
            out[t, k] = out[t, k - 2] * cosine - out[t, k - 1] * sine
            out[t, k + 1] = out[t, k - 1] * cosine + out[t, k - 2] * sine
        for k in range(DAILY + 1, CALENDAR):
            out[t, k] = weekend * out[t, k - DAILY - 1]
    return out


@kernel
def follow(smoothed: NDArray[np.float64], c: int, value: float) -> None:
    """Move channel `c`'s columns on by a row. They start at its first value."""
    for k in range(EACH):
        old = smoothed[c, k]
        smoothed[c, k] = value if np.isnan(old) else old + SMOOTHING[k] * (value - old)
