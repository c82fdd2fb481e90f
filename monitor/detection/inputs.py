"""What the score is given: a channel's statistics against their norms and its witnesses', and its alert's course."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors import LEARNED, STATISTICS
from monitor.detection.norms import Norms
from monitor.detection.sampling import UNREAD
from monitor.jit import vector_kernel
from monitor.tuning import SCORED_EVERY

COMPARED = (
    "recent_3", "recent_size_12", "middle_48", "old_12", "old_slow", "baseline_slow", "usual_48", "step_kept",
    "largest_change", "glitch_rate", "roughness_24", "smoothness_24", "error_roughness_24", "forecast_error_32",
)  # fmt: skip
"""The statistics that are also compared with the witnesses'."""
_COMPARED = np.array([STATISTICS.index(name) for name in COMPARED])
_ERRORS = np.array([STATISTICS.index(name) for name in ("least_12", "recent_size_12", "recent_3", "old_3")])
_COUNT, _DETECTORS = len(STATISTICS), len(LEARNED)
_FIRSTS = np.cumsum([0, *(len(detector.names) for detector in LEARNED)])

ALERT_WIDTH = 1 + 2 * _DETECTORS + len(_ERRORS)
"""Per channel in alert: the rows that it has lasted, and the highest that some of the inputs have been in them."""

# Where each kind of input begins. First come the statistics above their means, and then each detector's rarities.
_SUMMARIES = _COUNT
_WITNESSED = _SUMMARIES + 2 * _DETECTORS
_PRESENCE = _WITNESSED + 2 * len(COMPARED)
ALERT = _PRESENCE + 2
IN_ALERT = ALERT + ALERT_WIDTH
NOTHING = IN_ALERT + 1
"""Always 0."""


def refit_inputs(norms: Norms, facts: NDArray[np.float64]) -> NDArray[np.float32]:
    """Those that change only at a refit, a row per channel. `facts` say how old it is and how well it is predicted."""
    peaks = (norms.peak_deviation, norms.usual_peak - norms.mean)
    irregularity = [np.add.reduceat(part[:, :_COUNT], _FIRSTS[:-1], axis=1) / np.diff(_FIRSTS) for part in peaks]
    levels = (norms.record - norms.mean, norms.mean, norms.lately - norms.mean)
    parts = (*(own[:, :_COUNT] for own in levels), *irregularity, facts)
    return np.concatenate(parts, axis=1, dtype=np.float32).clip(-12, 12)


@vector_kernel
def row_inputs(
    statistics: NDArray[np.float32],
    number: NDArray[np.int64],
    norms: Norms,
    witnesses: NDArray[np.int64],
    widening: NDArray[np.float64],
    in_alert: NDArray[np.bool_],
    latest: NDArray[np.float32],
    alert: NDArray[np.float64],
) -> NDArray[np.float32]:
    """By sample and input. `widening` is by how much missing witnesses widen the error, by row and channel.

    Moves on each channel's `latest` statistics, and `alert`.
    """
    n, q = number.shape
    out, width = np.empty((len(statistics), NOTHING + 1), np.float32), len(_COMPARED)
    beyond, above = np.empty((q, width), np.float32), np.empty((q, width), np.float32)
    newest, rarity = np.full(q, -1), np.empty(_COUNT, np.float32)
    for t in range(n):
        for c in range(q):
            at = number[t, c]
            if at >= 0 or not t:
                now, newest[c] = statistics[at] if at >= 0 else latest[c], at
                for k in range(width):
                    s = _COMPARED[k]
                    above[c, k], beyond[c, k] = now[s] - norms.mean[c, s], now[s] - norms.record[c, s]
        for c in range(q):
            at = number[t, c]
            if at < 0:
                continue
            own, count, suspects = out[at], 0, 0
            _add_own(own, rarity, statistics[at], norms.mean[c], norms.usual_peak[c], norms.peak_deviation[c])
            largest, total = own[_WITNESSED:], own[_WITNESSED + width :]
            for k in range(width):
                largest[k], total[k] = -2.0, 0.0
            for w in witnesses[c]:
                suspects += w >= 0 and in_alert[w]
                if w >= 0 and not in_alert[w] and number[t, w] != UNREAD and not np.isnan(above[w, 0]):
                    count += 1
                    for k in range(width):
                        largest[k] = beyond[w, k] if beyond[w, k] > largest[k] else largest[k]
                        total[k] += above[w, k]
            for k in range(width):
                total[k] = above[c, k] - total[k] / max(count, 1)
            own[_PRESENCE], own[_PRESENCE + 1] = np.log(widening[t, c]), suspects > 0
            for k in range(ALERT, NOTHING + 1):
                own[k] = 0
            if in_alert[c] and not np.isnan(own[0]):
                _add_alert(own, alert[c])
    for c in range(q):
        for s in range(_COUNT if newest[c] >= 0 else 0):
            latest[c, s] = statistics[newest[c], s]
    return out


@vector_kernel
def _add_own(
    inputs: NDArray[np.float32],
    rarity: NDArray[np.float32],
    statistics: NDArray[np.float32],
    mean: NDArray[np.float32],
    usual_peak: NDArray[np.float32],
    peak_deviation: NDArray[np.float32],
) -> None:
    """Each statistic above its mean, and each detector's largest and mean `rarity`: the deviations above a usual peak.

    A small excess means much in a series whose peaks are all alike, and little in one that has its wild days.
    """
    for s in range(_COUNT):
        inputs[s] = statistics[s] - mean[s]
    for s in range(_COUNT):
        excess = max(statistics[s] - usual_peak[s], np.float32(0))
        rarity[s] = excess / (peak_deviation[s] + np.float32(0.125) * excess)
    for k in range(_DETECTORS):
        most = total = np.float32(0)
        own = rarity[_FIRSTS[k] : _FIRSTS[k + 1]]
        for s in range(len(own)):
            most, total = own[s] if own[s] > most else most, total + own[s]
        inputs[_SUMMARIES + 2 * k], inputs[_SUMMARIES + 2 * k + 1] = most, total / len(own)


@vector_kernel
def _add_alert(inputs: NDArray[np.float32], alert: NDArray[np.float64]) -> None:
    """How long the alert has lasted, and how far what it rests on has fallen from its highest."""
    alert[0] += SCORED_EVERY
    inputs[ALERT], inputs[IN_ALERT] = np.log1p(min(alert[0], 2000) / 16), 1
    for k in range(1, ALERT_WIDTH):
        now = inputs[_SUMMARIES + k - 1 if k <= 2 * _DETECTORS else _ERRORS[k - 1 - 2 * _DETECTORS]]
        alert[k] = max(alert[k], now)
        inputs[ALERT + k] = (alert[k] - now) / (alert[k] + 0.5)
