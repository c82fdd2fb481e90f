"""The one score: the odds of a fault, given a channel's inputs, as they have stood over its latest rows.

Its weights are the plain arrays in `score.npz`, made by `benchmarks/scoring/train.py`.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from monitor.detection.trees import Trees
from monitor.jit import kernel
from monitor.tuning import (
    CALIBRATED_STEPS,
    EVIDENCE_FLOOR,
    EVIDENCE_ROWS,
    LEAST_SLOW_HEIGHT,
    LOG_ODDS_A_UNIT,
    PLAIN_EVIDENCE,
    SLOW_EVIDENCE_ROWS,
    SLOW_EVIDENCE_SHARE,
    SLOW_LATEST_SHARE,
    SOUND_LOG_ODDS,
    STEP_POWER,
)

PARTS = ("watched", "huge", "in_alert")


@dataclass(frozen=True, slots=True)
class Weights:
    watched: Trees
    """Whether a fault has begun."""
    huge: Trees
    """The same for faults of many spreads, which are too rare to teach the first trees without dulling them."""
    in_alert: Trees
    """Whether it still lasts. A larger error never makes them less sure."""
    threshold: float
    """The log-odds at which an alert fires, at a budget of 1 and the usual step."""
    slope: float
    """By how much they fall for each factor of e in the false alerts allowed per row."""

    @staticmethod
    def load(path: Path) -> "Weights":
        with np.load(path) as arrays:
            parts = {part: Trees(*(arrays[f"{part}.{key}"] for key in Trees._fields)) for part in PARTS}
            return Weights(**parts, threshold=float(arrays["threshold"]), slope=float(arrays["slope"]))

    def threshold_at(self, budget: float, step: int) -> float:
        """The budget is per week, so a series with a shorter step is allowed fewer false alerts per row."""
        shortest, usual, longest = CALIBRATED_STEPS
        allowed = budget * (min(max(step, shortest), longest) / usual) ** STEP_POWER
        return self.threshold - self.slope * float(np.log(allowed))


@cache
def weights() -> Weights:
    return Weights.load(Path(__file__).with_suffix(".npz"))


@kernel
def lasting(
    excess: NDArray[np.float64], in_alert: NDArray[np.bool_], threshold: float, means: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Of the log-odds above the threshold, by row and channel, the part that has lasted.

    Sound sensors often look odd for a few rows, so what counts are two running `means`, which are moved on. The quick
    one must reach the threshold, and only far stronger evidence counts at once. The slow one is for drifts, which look
    only a little odd but for days, and it need go only part of the way. Both are kept as heights above their floors.
    """
    out, height = np.empty(excess.shape), max(threshold - SOUND_LOG_ODDS, LEAST_SLOW_HEIGHT)
    spared = (1 - SLOW_EVIDENCE_SHARE) * height
    for t in range(len(excess)):
        for c in range(len(means)):
            out[t, c] = now = excess[t, c]
            if not in_alert[c] and not np.isnan(now):
                means[c, 0] += (max(now - EVIDENCE_FLOOR, 0.0) - means[c, 0]) / EVIDENCE_ROWS
                means[c, 1] += (max(now + height, 0.0) - means[c, 1]) / SLOW_EVIDENCE_ROWS
                # Neither mean alerts on a series that looks right again.
                quick = min(means[c, 0] + EVIDENCE_FLOOR, now)
                slow = min(means[c, 1] - height + spared, now + SLOW_LATEST_SHARE * spared)
                out[t, c] = max(now - PLAIN_EVIDENCE, quick, slow)
    return out


def as_score(excess: NDArray[np.float64]) -> NDArray[np.float64]:
    """From near 0 upwards. An alert takes 1."""
    return np.log1p(np.expm1(1) * np.exp(np.minimum(excess / LOG_ODDS_A_UNIT, 50)))
