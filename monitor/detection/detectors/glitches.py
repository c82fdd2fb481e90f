"""Readings that are flagged, and so never scored: they alert if they last, or if the user wants every one to."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import kernel
from monitor.tuning import GLITCH_ALLOWANCE, LONGEST_GLITCH, ROWS_PER_GLITCH


@kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    for c in range(errors.value.shape[1]):
        streak, spent = state[c]
        for t in range(len(errors.value)):
            glitch = errors.glitch[t, c]
            if glitch or not np.isnan(errors.value[t, c]):
                streak = streak + 1 if glitch else 0.0
                spent = min(max(spent - 1 / ROWS_PER_GLITCH, 0.0) + glitch, GLITCH_ALLOWANCE + 1)
                if streak > LONGEST_GLITCH or (glitch and (context.glitches_alert[c] or spent > GLITCH_ALLOWANCE)):
                    out[errors.sample[t, c], 0] = 2.0
        state[c, 0], state[c, 1] = streak, spent


DETECTOR = Detector("glitches", ("glitches",), 2, _measure)
