"""Runs of one value, and what the series should have done meanwhile: a frozen logger or a dead probe."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import kernel
from monitor.models.neighbours.references import RECENT

_NAMES = (
    "run", "resting_run", "run_surprise", "estimate_moved_in_run", "error_in_run", "repeat_share",
    "flat_run", "estimate_moved_in_flat_run", "error_in_flat_run",
)  # fmt: skip
_FLAT = 0.06  # spreads from its first value, within which a run is flat


@kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    for c in range(errors.value.shape[1]):
        moved, furthest, total, share, first, flat, swung, flat_total = state[c]
        surprise = -np.log(context.repeats[c])
        for t in range(len(errors.value)):
            value, run = errors.value[t, c], errors.run[t, c]
            error = (value - errors.estimate[t, c, RECENT]) / errors.deviation[t, c, RECENT]
            if np.isnan(error):
                continue
            # A quantity may rest at an end of its range, as humidity does in fog, for as long as it is pushed there.
            end = 1.0 if value >= context.high[c] else -1.0 if value <= context.low[c] else 0.0
            if run:
                moved += errors.estimate_change[t, c] / context.spread[c]
                furthest = max(furthest, -end * moved if end else abs(moved))
                total += min(max(end * error, 0.0) if end else abs(error), 10.0)
            else:
                moved = furthest = total = 0.0
            share += ((run > 0) - share) / 48
            if flat and abs(value - first) < _FLAT * context.spread[c]:
                flat, flat_total = flat + 1, flat_total + min(abs(error), 10.0)
                swung += abs(errors.estimate_change[t, c]) / context.spread[c]
            else:
                first, flat, swung, flat_total = value, 1.0, 0.0, 0.0
            at = errors.sample[t, c]
            if at >= 0:
                inside = end == 0
                numbers = (
                    run * inside, run * (1 - inside), run * inside * surprise, 10 * furthest, total, 20 * share,
                    flat / 2, 5 * swung, flat_total / 2,
                )  # fmt: skip
                for k, number in enumerate(numbers):
                    out[at, k] = number + 1
        for k, number in enumerate((moved, furthest, total, share, first, flat, swung, flat_total)):
            state[c, k] = number


DETECTOR = Detector("repeats", _NAMES, 8, _measure)
