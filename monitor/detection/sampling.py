"""The readings at which a channel is scored. Its detectors take in every reading, but their averages move slowly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.tuning import SCORED_EVERY

SKIPPED, UNREAD = -1, -2


class Samples(NamedTuple):
    """The readings that are scored, numbered channel by channel."""

    number: NDArray[np.int64]
    """By row and channel; `SKIPPED` for any other reading, and `UNREAD` where there is none."""
    row: NDArray[np.int64]
    channel: NDArray[np.int64]
    """By number."""


@kernel
def sample(read: NDArray[np.bool_], urgent: NDArray[np.bool_], wait: NDArray[np.float64]) -> Samples:
    """Every few readings, and all that are `urgent`. Moves `wait` on, which has the readings still to be skipped."""
    number, count = np.empty(read.shape, np.int64), 0
    row, channel = np.empty(read.size, np.int64), np.empty(read.size, np.int64)
    for c in range(len(wait)):
        for t in range(len(read)):
            if not read[t, c]:
                number[t, c] = UNREAD
            elif wait[c] and not urgent[t, c]:
                number[t, c], wait[c] = SKIPPED, wait[c] - 1
            else:
                number[t, c], row[count], channel[count], wait[c] = count, t, c, SCORED_EVERY - 1
                count += 1
    return Samples(number, row[:count], channel[:count])


@kernel
def held(values: NDArray[np.float32], number: NDArray[np.int64], last: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each reading by row and channel, the value of its channel's latest sample. Moves `last` on."""
    out = np.empty(number.shape)
    for t in range(len(number)):
        for c in range(len(last)):
            if number[t, c] >= 0:
                last[c] = values[number[t, c]]
            out[t, c] = np.nan if number[t, c] == UNREAD else last[c]
    return out
