"""Jumps that the witnesses do not share, and how much of them has lasted: the onset of most sudden faults."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.changes import CHANGE_WIDTH, changes
from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import kernel
from monitor.models.neighbours.references import MIDDLE, OLD

_NAMES = (
    "jump",  # the largest of late that has lasted, in usual steps
    "jump_held",  # the part of it that has lasted throughout
    "jump_age",
    "jump_against_after",  # in the steps that came after it
    "jump_own",  # the smaller of the series' own change and its error's: it was not a witness that jumped
    "error_before_jump",  # large where the jump is a repair
    "largest_change",  # of late, whether it lasted or not
    "glitch_rate",
)
_FADE = 1 - 1 / 96


@kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    change, expected = changes(errors.value, errors.estimate_change, context.step, state)
    for c in range(change.shape[1]):
        size, held, left, age, after, own, wrong, largest, rate, rough, error = state[c, CHANGE_WIDTH:]
        for t in range(len(change)):
            rate += errors.glitch[t, c] / 24
            if np.isnan(change[t, c]):
                continue
            move = change[t, c] - expected[t, c]
            left, age, held = left + move, age + 1, held * _FADE
            held = min(held, max(left * np.sign(size), 0.0))
            if min(abs(move), 2 * abs(change[t, c])) > held:
                size, held, left, age, after, wrong = move, abs(move), move, 1.0, rough, error
                own = min(abs(move), abs(change[t, c]))
            else:
                after += (abs(move) - after) / min(age, 24)
            rough, rate = rough + (abs(move) - rough) / 12, rate * (1 - 1 / 24)
            largest = max(largest * (1 - 1 / 24), abs(move))
            error = min(
                abs(errors.value[t, c] - errors.estimate[t, c, MIDDLE]) / errors.deviation[t, c, MIDDLE],
                abs(errors.value[t, c] - errors.estimate[t, c, OLD]) / errors.deviation[t, c, OLD],
            )
            at = errors.sample[t, c]
            if at >= 0:
                numbers = (abs(size), held, age, held / (after + 0.2), own, wrong, largest, 30 * rate)
                for k, number in enumerate(numbers):
                    out[at, k] = number + 0.3
        for k, number in enumerate((size, held, left, age, after, own, wrong, largest, rate, rough, error)):
            state[c, CHANGE_WIDTH + k] = number


DETECTOR = Detector("jumps", _NAMES, CHANGE_WIDTH + 11, _measure)
