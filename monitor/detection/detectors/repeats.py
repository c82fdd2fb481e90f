"""Runs of one value, and what the series should have done meanwhile: a frozen logger or a dead probe."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import kernel
from monitor.models.neighbours.references import RECENT

_NAMES = ("run", "resting_run", "run_surprise", "estimate_moved_in_run", "error_in_run", "repeat_share")


@kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    for c in range(errors.value.shape[1]):
        moved, furthest, total, share = state[c]
        surprise = -np.log(context.repeats[c])
        for t in range(len(errors.value)):
            value, run = errors.value[t, c], errors.run[t, c]
            error = (value - errors.estimate[t, c, RECENT]) / errors.deviation[t, c, RECENT]
            if np.isnan(error):
                continue
            if run:
                moved += errors.estimate_change[t, c] / context.spread[c]
                furthest, total = max(furthest, abs(moved)), total + min(abs(error), 10.0)
            else:
                moved = furthest = total = 0.0
            share += ((run > 0) - share) / 48
            inside = context.low[c] < value < context.high[c]
            numbers = (run * inside, run * (1 - inside), run * inside * surprise, 10 * furthest, total, 20 * share)
            for k, number in enumerate(numbers):
                out[t, c, k] = number + 1
        for k, number in enumerate((moved, furthest, total, share)):
            state[c, k] = number


DETECTOR = Detector("repeats", _NAMES, 4, _measure)
