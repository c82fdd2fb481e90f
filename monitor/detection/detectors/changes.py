"""A channel's change from one reading to the next, beside the change that its witnesses suggest."""

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.tuning import LONGEST_GAP

CHANGE_WIDTH = 3
"""At the start of a channel's state: its last value, its estimate's change since then, and the rows since then."""


@kernel
def changes(
    value: NDArray[np.float64], moved: NDArray[np.float64], step: NDArray[np.float64], state: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Both by row and channel, in the channel's usual steps: NaN without a reading, and 0 after a long gap."""
    own, expected = np.empty(value.shape), np.empty(value.shape)
    for t in range(len(value)):
        for c in range(value.shape[1]):
            state[c, 1] += 0.0 if np.isnan(moved[t, c]) else moved[t, c]
            gap = state[c, 2]
            if np.isnan(value[t, c] + moved[t, c]):
                own[t, c], state[c, 2] = np.nan, gap + (gap > 0)
                continue
            size = 1 / (step[c] * np.sqrt(max(gap - 3, 1.0))) if 0 < gap <= LONGEST_GAP else 0.0
            own[t, c] = min(max((value[t, c] - state[c, 0]) * size, -1e3), 1e3)
            expected[t, c] = min(max(state[c, 1] * size, -1e3), 1e3)
            state[c, 0], state[c, 1], state[c, 2] = value[t, c], 0.0, 1.0
    return own, expected
