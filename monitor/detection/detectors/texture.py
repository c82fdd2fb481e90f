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
    "straightness",  # the inverse of the size of its bends, which are the changes of its changes
    "zigzag",  # the bends against the changes
    "glide",
    "rougher_than_estimate",
    "smoother_than_estimate",
    "swings_wider",  # its distance from its own average of some 16 rows, against its estimate's
    "swings_narrower",
    "range_wider",  # the same for some 128 rows
    "range_narrower",
    "ranges_disagree",
    "estimate_roughness",
    "error_roughness",
    "stillness",  # the inverse of the size of its swings
    "changes_disagree",  # the correlation of its changes with its estimate's, as odds against
    "swings_disagree",
    "swings_behind",  # the area that it sweeps with its estimate, which has one sign when it lags
)
_SIGNALS = 15
_STATISTICS = len(_EACH)
_AVERAGES = CHANGE_WIDTH + 6


@vector_kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    change, expected = changes(errors.value, errors.estimate_change, context.step, state)
    mean, signal = np.empty((len(_SPANS), _SIGNALS)), np.empty(_SIGNALS)
    for c in range(change.shape[1]):
        mean[:] = state[c, _AVERAGES:].reshape(mean.shape)
        rows, last, level, usual, slow_level, slow_usual = state[c, CHANGE_WIDTH:_AVERAGES]
        scale, rate = 4 / context.spread[c], 1 / np.array(_SPANS)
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
            height, estimate_height = (value - slow_level) * scale, (estimate - slow_usual) * scale
            signal[0], signal[1], signal[2], signal[3] = 1.0, abs(own), abs(other), abs(own - last)
            signal[4], signal[5] = abs(own - other), np.sqrt(abs(own))
            signal[6] = swing * estimate_height - suggested * height
            signal[7], signal[8] = own * other, own**2 + other**2
            signal[9], signal[10], signal[11] = swing * suggested, swing**2, suggested**2
            signal[12], signal[13], signal[14] = height**2, estimate_height**2, height * estimate_height
            last, at = own, errors.sample[t, c]
            if rows < _SPANS[-1]:
                for k, span in enumerate(_SPANS):
                    rate[k] = 1 / min(rows + 2, span)
            short, middle, long = rate[0], rate[1], rate[2]  # written out, since a loop over them is far slower
            for i in range(_SIGNALS):
                new = signal[i]
                mean[0, i] += short * (new - mean[0, i])
                mean[1, i] += middle * (new - mean[1, i])
                mean[2, i] += long * (new - mean[2, i])
            for k in range(len(_SPANS) if at >= 0 else 0):
                numbers = _statistics(mean[k])
                for i in range(_STATISTICS):
                    out[at, _STATISTICS * k + i] = numbers[i]
        state[c, _AVERAGES:] = mean.ravel()
        for k, number in enumerate((rows, last, level, usual, slow_level, slow_usual)):
            state[c, CHANGE_WIDTH + k] = number


@vector_kernel
def _statistics(mean: NDArray[np.float64]) -> tuple[float, ...]:
    """From the averages of the signals. What a fresh average lacks of its weight counts as usual steps."""
    prior = 1.02 - mean[0]
    steps, estimate_steps, bends = mean[1] + prior, mean[2] + prior, mean[3] + 1.4 * prior
    roughness, changes_together, changes_size = (mean[5] + 0.8 * prior + 0.1) ** 2, 2 * mean[7], mean[8] + prior
    swings, estimate_swings = np.sqrt(mean[10] + prior / 4), np.sqrt(mean[11] + prior / 4)
    heights, estimate_heights = np.sqrt(mean[12] + prior), np.sqrt(mean[13] + prior)
    area = np.sqrt((mean[10] + mean[11] + prior / 4) * (mean[12] + mean[13] + prior))
    return (
        roughness, 1 / roughness, 1 / bends, bends / steps, steps / bends,
        steps / estimate_steps, estimate_steps / steps, swings / estimate_swings, estimate_swings / swings,
        heights / estimate_heights, estimate_heights / heights,
        (1.02 * heights * estimate_heights - mean[14]) / (1.02 * heights * estimate_heights + mean[14]),
        estimate_steps, mean[4] + prior, 1 / swings,
        (1.02 * changes_size - changes_together) / (1.02 * changes_size + changes_together),
        (1.02 * swings * estimate_swings - mean[9]) / (1.02 * swings * estimate_swings + mean[9]),
        max(mean[6], 0.0) / area + 0.03,
    )  # fmt: skip


DETECTOR = Detector(
    "texture",
    tuple(f"{name}_{span}" for span in _SPANS for name in _EACH),
    _AVERAGES + _SIGNALS * len(_SPANS),
    _measure,
)
