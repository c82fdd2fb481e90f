"""The one score: it weighs a channel's statistics against their norms and its witnesses'.

Its weights are the plain arrays in `score.npz`, made by `benchmarks/scoring/train.py`.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import MINUTE
from monitor.detection.classifiers import Perceptron, Trees
from monitor.detection.detectors import LEARNED, STATISTICS
from monitor.detection.norms import Norms
from monitor.jit import vector_kernel
from monitor.tuning import SHORT_STEP_POWER

COMPARED = (
    "recent_3", "recent_size_12", "middle_48", "old_12", "old_slow", "baseline_slow", "usual_48", "jump_held",
    "roughness_24", "error_roughness_24", "forecast_error_32", "link_evidence_32",
)  # fmt: skip
"""The statistics of which the witnesses' largest and mean are inputs too."""
_COMPARED = np.array([STATISTICS.index(name) for name in COMPARED])
_COUNT = len(STATISTICS)
_FAMILIES = np.cumsum([0, *(len(detector.names) for detector in LEARNED)])
_WITNESSED = 2 * _COUNT + 2 * len(LEARNED)
ROW_INPUTS = _WITNESSED + 2 * len(COMPARED) + 4
IN_ALERT, NOTHING = ROW_INPUTS - 2, ROW_INPUTS - 1

_SHORTEST_TAIL = 0.15
_LOG_ODDS_A_UNIT = 3.0
_USUAL_STEP = 15 * MINUTE


@dataclass(frozen=True, slots=True)
class Weights:
    trees: Trees
    perceptron: Perceptron
    threshold: NDArray[np.float32]
    """The log-odds at which an alert fires at the default budget; their fall for each factor of e in the budget; and
    those that count as 1 for a series in alert."""

    @staticmethod
    def load(path: Path) -> "Weights":
        with np.load(path) as arrays:
            trees, perceptron = (
                {key.removeprefix(part): arrays[key] for key in arrays if key.startswith(part)}
                for part in ("trees.", "perceptron.")
            )
            return Weights(Trees(**trees), Perceptron(**perceptron), arrays["threshold"])

    def output(self, by_row: NDArray[np.float32], by_refit: NDArray[np.float32]) -> NDArray[np.float32]:
        """The log-odds of a fault, by row and channel."""
        return (self.trees.output(by_row, by_refit) + self.perceptron.output(by_row, by_refit)) / 2

    def score(
        self, output: NDArray[np.float32], budget: float, step: int, in_alert: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """From near 0 upwards; an alert takes 1. A short step has more rows a week, though not as many more events."""
        threshold = self.threshold[0] - self.threshold[1] * np.log(
            budget * min(step / _USUAL_STEP, 1) ** SHORT_STEP_POWER
        )
        threshold = np.where(in_alert, self.threshold[2], threshold)
        return np.log1p(np.expm1(1) * np.exp(np.minimum((output - threshold) / _LOG_ODDS_A_UNIT, 50)))


@cache
def weights() -> Weights:
    return Weights.load(Path(__file__).with_suffix(".npz"))


def refit_inputs(norms: Norms, facts: NDArray[np.float64]) -> NDArray[np.float32]:
    """A row per channel. `facts` say how old it is and how well it is predicted."""
    return np.concatenate(
        ((norms.peak - norms.mean)[:, :_COUNT], norms.mean[:, :_COUNT], facts), axis=1, dtype=np.float32
    ).clip(-12, 12)


@vector_kernel
def add_rarities(inputs: NDArray[np.float32], usual: NDArray[np.float32], per_tail: NDArray[np.float32]) -> None:
    """Append how far each statistic is above its usual peak (its record is 1), and each detector's most and mean.

    A small excess means much in a series whose peaks are all alike, and little in one that has its wild days.
    """
    rarity = inputs[_COUNT:]
    for s in range(_COUNT):
        excess = max((inputs[s] - usual[s]) * per_tail[s], np.float32(0))
        rarity[s] = excess / (np.float32(1) + np.float32(0.125) * excess)
    for k in range(len(_FAMILIES) - 1):
        most = total = np.float32(0)
        for s in range(_FAMILIES[k], _FAMILIES[k + 1]):
            most, total = max(most, rarity[s]), total + rarity[s]
        rarity[_COUNT + 2 * k], rarity[_COUNT + 2 * k + 1] = most, total / (_FAMILIES[k + 1] - _FAMILIES[k])


@vector_kernel
def row_inputs(
    statistics: NDArray[np.float32],
    mean: NDArray[np.float32],
    peak: NDArray[np.float32],
    usual_peak: NDArray[np.float32],
    witnesses: NDArray[np.int64],
    present: NDArray[np.int64],
    widening: NDArray[np.float64],
    in_alert: NDArray[np.bool_],
) -> NDArray[np.float32]:
    """By row, channel and input: the statistics above their means, their rarities, the witnesses', and its state."""
    n, q = present.shape
    out, width = np.empty((n, q, ROW_INPUTS), np.float32), len(_COMPARED)
    beyond, above = np.empty((q, width), np.float32), np.empty((q, width), np.float32)
    usual, per_tail = usual_peak - mean, np.float32(1) / (np.abs(peak - usual_peak) + np.float32(_SHORTEST_TAIL))
    for t in range(n):
        for c in range(q):
            for s in range(_COUNT):
                out[t, c, s] = statistics[t, c, s] - mean[c, s]
            add_rarities(out[t, c], usual[c], per_tail[c])
            for k in range(width):
                above[c, k] = out[t, c, _COMPARED[k]]
                beyond[c, k] = statistics[t, c, _COMPARED[k]] - peak[c, _COMPARED[k]]
        for c in range(q):
            largest, total, count, suspects = out[t, c, _WITNESSED:], out[t, c, _WITNESSED + width :], 0, 0
            for k in range(width):
                largest[k], total[k] = -2.0, 0.0
            for slot, w in enumerate(witnesses[c]):
                suspects += w >= 0 and in_alert[w]
                if present[t, c] >> slot & 1 and not np.isnan(above[w, 0]):
                    count += 1
                    for k in range(width):
                        largest[k] = beyond[w, k] if beyond[w, k] > largest[k] else largest[k]
                        total[k] += above[w, k]
            for k in range(width):
                total[k] /= max(count, 1)
            out[t, c, IN_ALERT - 2], out[t, c, IN_ALERT - 1] = widening[t, c], suspects > 0
            out[t, c, IN_ALERT], out[t, c, NOTHING] = in_alert[c], 0
    return out
