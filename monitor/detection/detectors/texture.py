"""How a series moves, beside how its estimate does: noise, sluggishness, a wrong gain and a wrong clock."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.changes import CHANGE_WIDTH, changes
from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import vector_kernel
from monitor.models.neighbours.references import RECENT

_SPANS = (6, 24, 96)
# Norms keep only the highest that a statistic has been, so one that matters on both sides comes with its inverse.
_EACH = (
    "roughness",  # the size of its changes, from their roots, which a few large ones cannot raise
    "smoothness",
    "bends",  # the size of the changes of its changes
    "straightness",
    "zigzag",  # the bends against the changes
    "glide",
    "rougher_than_estimate",
    "smoother_than_estimate",
    "swings_wider",  # its distance from its own average of some 16 rows, against its estimate's
    "swings_narrower",
    "range_wider",  # the same for some 128 rows
    "range_narrower",
    "estimate_roughness",
    "error_roughness",
    "reversals",  # the size of the changes that undo the one before
    "stillness",  # the inverse of the size of its swings
    "changes_disagree",  # the correlation of its changes with its estimate's, as odds against
    "swings_disagree",
)
_SIGNALS = 14
_STATISTICS = len(_EACH)
_AVERAGES = CHANGE_WIDTH + 6


@vector_kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    change, expected = changes(errors.value, errors.estimate_change, context.step, state)
    for c in range(change.shape[1]):
        rows, last, level, usual, slow_level, slow_usual = state[c, CHANGE_WIDTH:_AVERAGES]
        scale = 4 / context.spread[c]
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
            signals = (
                1.0, abs(own), abs(other), abs(own - last), abs(own - other), np.sqrt(abs(own)),
                min(abs(own), abs(last)) * (own * last < 0), own * other, own * own + other * other,
                swing * suggested, swing * swing, suggested * suggested,
                ((value - slow_level) * scale) ** 2, ((estimate - slow_usual) * scale) ** 2,
            )  # fmt: skip
            last = own
            for k in range(len(_SPANS)):
                rate, mean = 1 / min(rows + 2, _SPANS[k]), state[c, _AVERAGES + _SIGNALS * k :]
                for i in range(_SIGNALS):
                    mean[i] += rate * (signals[i] - mean[i])
                numbers = _statistics(mean)
                for i in range(_STATISTICS):
                    out[t, c, _STATISTICS * k + i] = numbers[i]
        for k, number in enumerate((rows, last, level, usual, slow_level, slow_usual)):
            state[c, CHANGE_WIDTH + k] = number


@vector_kernel
def _statistics(mean: NDArray[np.float64]) -> tuple[float, ...]:
    """From the averages of the signals. What a fresh average lacks of its weight counts as usual steps."""
    prior = 1.02 - mean[0]
    steps, estimate_steps, bends = mean[1] + prior, mean[2] + prior, mean[3] + 1.4 * prior
    roughness, changes_together, changes_size = (mean[5] + 0.8 * prior + 0.1) ** 2, 2 * mean[7], mean[8] + prior
    swings, estimate_swings = np.sqrt(mean[10] + prior / 4), np.sqrt(mean[11] + prior / 4)
    ranges = np.sqrt((mean[12] + prior) / (mean[13] + prior))
    return (
        roughness, 1 / roughness, bends, 1 / bends, bends / steps, steps / bends,
        steps / estimate_steps, estimate_steps / steps, swings / estimate_swings, estimate_swings / swings,
        ranges, 1 / ranges, estimate_steps, mean[4] + prior, mean[6] + 0.3 * prior + 0.03, 1 / swings,
        (1.02 * changes_size - changes_together) / (1.02 * changes_size + changes_together),
        (1.02 * swings * estimate_swings - mean[9]) / (1.02 * swings * estimate_swings + mean[9]),
    )  # fmt: skip


DETECTOR = Detector(
    "texture",
    tuple(f"{name}_{span}" for span in _SPANS for name in _EACH),
    _AVERAGES + _SIGNALS * len(_SPANS),
    _measure,
)
