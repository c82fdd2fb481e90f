"""river's learners: drift detection that brings a refit forward, and the anomaly detectors that a user may add."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.tails import RARE, USUAL, quantiles, tail_limit

_CHUNK = 8
_CHUNKS_KEPT = 64
_RAISED = 1.5
_WARM_UP = 250
_SCORES_KEPT = 2000
_SMOOTHING = 0.1


@dataclass(slots=True)
class Drift:
    """Watches the size of a group's errors, which grows from 1 when the models no longer fit."""

    chunks: list[float] = field(default_factory=list)
    waiting: list[float] = field(default_factory=list)

    def noticed(self, sizes: NDArray[np.float64]) -> bool:
        waiting = np.concatenate([self.waiting, sizes[sizes == sizes]])
        whole = len(waiting) // _CHUNK * _CHUNK
        self.waiting, found = waiting[whole:].tolist(), False
        for size in waiting[:whole].reshape(-1, _CHUNK).mean(axis=1).tolist():
            self.chunks = [*self.chunks[1 - _CHUNKS_KEPT :], size]
            # river takes a second and 100 MB to load, so it is asked only when there is something to look at.
            if sum(self.chunks[-8:]) > 8 * _RAISED and _drifts(self.chunks):
                self.chunks, found = [], True
        return found


def _drifts(sizes: Sequence[float]) -> bool:
    from river.drift import PageHinkley

    detector: Any = PageHinkley(min_instances=4, delta=0.3, threshold=4, mode="up")
    for size in sizes:
        detector.update(size)
        if detector.drift_detected:
            return True
    return False


class RiverWatch:
    """The chosen detectors on one series. Their scores are held to the same budget as the built-in ones."""

    def __init__(self, names: Sequence[str], rate: float) -> None:
        self._models = {name: _detector(name) for name in names}
        self._chance = rate / len(names) / 4
        self._smooth = np.zeros(len(names))
        self._scores: deque[NDArray[np.float64]] = deque(maxlen=_SCORES_KEPT)
        self._middle, self._limit = np.zeros(len(names)), np.full(len(names), np.inf)
        self._last, self._rows = np.nan, 0

    def ratio(self, value: float, learn: bool) -> float:
        """The strongest score as a share of its limit. `value` is standardised."""
        change, self._last = value - self._last, value
        if change != change:
            return 0.0
        x = {"value": value, "change": change}
        scores = []
        for name, model in self._models.items():
            arguments = (None, value) if name == "gaussian" else (x,)
            score = model.score_one(*arguments)
            scores.append(-np.log(max(1 - score, 1e-30)))
            if learn:
                model.learn_one(*arguments)
        self._smooth = self._smooth + _SMOOTHING * (np.array(scores) - self._smooth)
        self._rows += learn
        if learn and self._rows > 2 * _WARM_UP:
            self._scores.append(self._smooth)
            if self._rows % _WARM_UP == 0:
                self._middle, usual, rare = quantiles(np.array(self._scores).T, (0.5, 1 - USUAL, 1 - RARE))
                self._limit = tail_limit(usual - self._middle + 1e-9, rare - self._middle + 1e-9, self._chance)
        return float(((self._smooth - self._middle) / self._limit).max())


def _detector(name: str) -> Any:
    from river import anomaly

    if name == "gaussian":
        return anomaly.GaussianScorer(window_size=_SCORES_KEPT)
    return anomaly.HalfSpaceTrees(window_size=_WARM_UP, limits={"value": (-6, 6), "change": (-6, 6)}, seed=0)
