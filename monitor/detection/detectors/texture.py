"""How a series moves, beside how its estimate does: noise, sluggishness, a wrong gain and a wrong clock."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.changes import CHANGE_WIDTH, changes
from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import vector_kernel
from monitor.models.neighbours.references import RECENT

_SPANS = (6, 24, 96)
_EACH = (
    "roughness",  # the size of its changes
    "smoothness",  # the inverse, so that the record is kept on both sides
    "estimate_roughness",
    "rougher_than_estimate",
    "smoother_than_estimate",
    "zigzag",  # the size of the changes of its changes, against that of its changes
    "glide",  # the inverse
    "changes_disagree",  # the correlation of its changes with its estimate's, as odds against
    "swings_disagree",  # the same for its swings about its own average of some 16 rows
    "swings_wider",
    "swings_narrower",
    "error_roughness",
    "reversals",  # the size of the changes that undo the one before
    "steady_roughness",  # from the roots of its changes, which a few large ones cannot raise
    "steady_smoothness",
    "lagging",  # how surely its error is against the estimate's swing
)
_SIGNALS = 14
_STATISTICS = len(_EACH)
_AVERAGES = CHANGE_WIDTH + 4


@vector_kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    change, expected = changes(errors.value, errors.estimate_change, context.step, state)
    for c in range(change.shape[1]):
        rows, last, level, usual = state[c, CHANGE_WIDTH:_AVERAGES]
        mean, scale = state[c, _AVERAGES:], 4 / context.spread[c]
        for t in range(len(change)):
            own, other = change[t, c], expected[t, c]
            if np.isnan(own):
                continue
            rows += 1
            level += (errors.value[t, c] - level) / min(rows, 16)
            usual += (errors.estimate[t, c, RECENT] - usual) / min(rows, 16)
            swing, suggested = (errors.value[t, c] - level) * scale, (errors.estimate[t, c, RECENT] - usual) * scale
            error = (errors.value[t, c] - errors.estimate[t, c, RECENT]) * scale
            signals = (
                abs(own), abs(other), abs(own - last), abs(own - other), own * other, own * own + other * other,
                swing * suggested, swing * swing, suggested * suggested, 1.0,
                min(abs(own), abs(last)) * (own * last < 0), np.sqrt(abs(own)), -error * suggested, error * error,
            )  # fmt: skip
            last = own
            for k in range(len(_SPANS)):
                rate, at, to = 1 / min(rows + 2, _SPANS[k]), _SIGNALS * k, _STATISTICS * k
                for i in range(_SIGNALS):
                    mean[at + i] += rate * (signals[i] - mean[at + i])
                # What a fresh average lacks of its weight counts as usual steps.
                prior = 1.02 - mean[at + 9]
                rough, calm, bends = mean[at] + prior, mean[at + 1] + prior, mean[at + 2] + 1.4 * prior
                steady = (mean[at + 11] + 0.8 * prior + 0.1) ** 2
                wide, narrow = mean[at + 7] + prior / 4, mean[at + 8] + prior / 4
                together, alike = 2 * mean[at + 4] / (mean[at + 5] + prior), mean[at + 6] / np.sqrt(wide * narrow)
                numbers = (
                    rough, 1 / rough, calm, rough / calm, calm / rough, bends / rough, rough / bends,
                    (1.02 - together) / (1.02 + together), (1.02 - alike) / (1.02 + alike),
                    np.sqrt(wide / narrow), np.sqrt(narrow / wide), mean[at + 3] + prior,
                    mean[at + 10] + 0.3 * prior + 0.03, steady, 1 / steady,
                    1.05 + mean[at + 12] / np.sqrt((mean[at + 13] + prior / 4) * narrow),
                )  # fmt: skip
                for i in range(_STATISTICS):
                    out[t, c, to + i] = numbers[i]
        for k, number in enumerate((rows, last, level, usual)):
            state[c, CHANGE_WIDTH + k] = number


DETECTOR = Detector(
    "texture",
    tuple(f"{name}_{span}" for span in _SPANS for name in _EACH),
    _AVERAGES + _SIGNALS * len(_SPANS),
    _measure,
)
