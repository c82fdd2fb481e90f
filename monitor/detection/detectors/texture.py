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
    "bends",  # the size of the changes of its changes
    "straightness",  # the inverse
    "relative_roughness",  # against its height above the floor, for noise that grows with the level
    "still",  # the inverse of the size of its swings
    "range_wider",  # its distance from its own average of some 128 rows, against its estimate's
    "range_narrower",
    "behind",  # how surely it follows its estimate late
)
_SIGNALS = 16
_STATISTICS = len(_EACH)
_AVERAGES = CHANGE_WIDTH + 6


@vector_kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    change, expected = changes(errors.value, errors.estimate_change, context.step, state)
    for c in range(change.shape[1]):
        rows, last, level, usual, slow_level, slow_usual = state[c, CHANGE_WIDTH:_AVERAGES]
        mean, scale = state[c, _AVERAGES:], 4 / context.spread[c]
        for t in range(len(change)):
            own, other = change[t, c], expected[t, c]
            if np.isnan(own):
                continue
            rows += 1
            value, estimate = errors.value[t, c], errors.estimate[t, c, RECENT]
            quick, slow = 1 / min(rows, 16), 1 / min(rows, 128)
            level, usual = level + quick * (value - level), usual + quick * (estimate - usual)
            slow_level += slow * (value - slow_level)
            slow_usual += slow * (estimate - slow_usual)
            swing, suggested = (value - level) * scale, (estimate - usual) * scale
            away, expected_away = (value - slow_level) * scale, (estimate - slow_usual) * scale
            height = abs(min(estimate, level) - context.low[c]) * scale + 0.8
            signals = (
                abs(own), abs(other), abs(own - last), abs(own - other), own * other, own * own + other * other,
                swing * suggested, swing * swing, suggested * suggested, 1.0,
                min(abs(own), abs(last)) * (own * last < 0), np.sqrt(abs(own)), 4 * abs(own) / height, away * away,
                expected_away * expected_away, swing * expected_away - away * suggested,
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
                far, near = mean[at + 13] + prior, mean[at + 14] + prior
                swings, ranges = np.sqrt(wide / narrow), np.sqrt(far / near)
                numbers = (
                    rough, 1 / rough, calm, rough / calm, calm / rough, bends / rough, rough / bends,
                    (1.02 - together) / (1.02 + together), (1.02 - alike) / (1.02 + alike),
                    swings, 1 / swings, mean[at + 3] + prior,
                    mean[at + 10] + 0.3 * prior + 0.03, steady, 1 / steady, bends, 1 / bends, mean[at + 12] + prior,
                    1 / np.sqrt(wide), ranges, 1 / ranges,
                    max(mean[at + 15], 0.0) / np.sqrt((wide + narrow) * (far + near)) + 0.02,
                )  # fmt: skip
                for i in range(_STATISTICS):
                    out[t, c, to + i] = numbers[i]
        for k, number in enumerate((rows, last, level, usual, slow_level, slow_usual)):
            state[c, CHANGE_WIDTH + k] = number


DETECTOR = Detector(
    "texture",
    tuple(f"{name}_{span}" for span in _SPANS for name in _EACH),
    _AVERAGES + _SIGNALS * len(_SPANS),
    _measure,
)
