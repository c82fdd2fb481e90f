"""Steps in a series' own readings, which are plain to see in a smooth series however poor its estimate is."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.changes import CHANGE_WIDTH, changes
from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import kernel
from monitor.models.neighbours.references import RECENT

_NAMES = (
    "step",  # the most abrupt of late: its size against the changes before it and the one after
    "step_kept",  # times the share of it that is still in the error
    "step_in_spreads",
    "restless_rows",  # since it last hardly moved for a few rows
    "quiet_rows",  # since it last made a usual step
)
_FADE = 1 - 1 / 64


@kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    change, _ = changes(errors.value, errors.estimate_change, context.step, state)
    for c in range(change.shape[1]):
        last, rough, earlier, error, abrupt, size, before, quick, restless, quiet = state[c, CHANGE_WIDTH:]
        for t in range(len(change)):
            move = change[t, c]
            if np.isnan(move):
                continue
            abrupt, new = abrupt * _FADE, abs(last) / (rough + abs(move) / 2 + 0.3)
            if new > abrupt:
                abrupt, size, before = new, last, earlier
            now = (errors.value[t, c] - errors.estimate[t, c, RECENT]) / context.step[c]
            earlier, error = error, error + (now - error) / 3
            rough, last = rough + (abs(last) - rough) / 10, move
            quick += (abs(move) - quick) / 4
            restless, quiet = (restless + 1) * (quick > 0.35), (quiet + 1) * (abs(move) < 0.8)
            at = errors.sample[t, c]
            if at >= 0:
                share = min(max((error - before) / size, 0.0), 1.0) if size else 0.0
                spreads = abs(size) * share * context.step[c] / context.spread[c]
                numbers = (abrupt, abrupt * share, 8 * spreads, restless / 8, quiet / 8)
                for k, number in enumerate(numbers):
                    out[at, k] = number + 0.5
        for k, number in enumerate((last, rough, earlier, error, abrupt, size, before, quick, restless, quiet)):
            state[c, CHANGE_WIDTH + k] = number


DETECTOR = Detector("steps", _NAMES, CHANGE_WIDTH + 10, _measure)
