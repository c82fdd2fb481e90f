"""What the score is given beside a channel's statistics: their norms, and the course of its alert."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors import LEARNED, STATISTICS
from monitor.detection.norms import Norms
from monitor.jit import kernel
from monitor.tuning import HUGE_ERROR, SCORED_EVERY

_COUNT = len(STATISTICS)
_FIRSTS = np.cumsum([0, *(len(detector.names) for detector in LEARNED)])
_SIZE, _HUGE = STATISTICS.index("plain_size_12"), np.log(4 * HUGE_ERROR)  # it counts quarters of a spread


def is_huge(statistics: NDArray[np.float32]) -> NDArray[np.bool_]:
    """By sample, whether its error is so large that it may be the start of a huge fault."""
    return np.greater(statistics[:, _SIZE], _HUGE)


def refit_inputs(norms: Norms, facts: NDArray[np.float64]) -> NDArray[np.float32]:
    """Those that change only at a refit, a row per channel. `facts` say how old it is and how well it is predicted.

    Each statistic's mean, record and peak of late come first, and a 0 last.
    """
    levels = (own[:, :_COUNT] for own in (norms.mean, norms.record, norms.lately))
    peaks = (norms.peak_deviation, norms.usual_peak - norms.mean)
    irregularity = [np.add.reduceat(part[:, :_COUNT], _FIRSTS[:-1], axis=1) / np.diff(_FIRSTS) for part in peaks]
    return np.concatenate((*levels, *irregularity, facts, np.zeros((len(facts), 1))), axis=1, dtype=np.float32)


@kernel
def alert_inputs(
    statistics: NDArray[np.float32], channel: NDArray[np.int64], highest: NDArray[np.float32]
) -> NDArray[np.float32]:
    """For samples in alert: their statistics, then each less its `highest` in this alert, and last the alert's age.

    Moves `highest` on, whose last column counts the rows.
    """
    out = np.zeros((len(channel), 2 * _COUNT + 2), np.float32)
    for at, c in enumerate(channel):
        for s in range(_COUNT):
            now = statistics[at, s]
            highest[c, s] = max(highest[c, s], now) if highest[c, _COUNT] else now
            out[at, s], out[at, _COUNT + 1 + s] = now, now - highest[c, s]
        highest[c, _COUNT] += SCORED_EVERY
        out[at, -1] = np.log(highest[c, _COUNT])
    return out
