"""Examples for the score, gathered by running the real engine over networks with planted faults.

No trained score takes part. Alerts are opened and closed from the truth, at random moments and now and then wrongly, so
that the examples show series in every state in which the score will meet them.
"""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
from scoring.faults import SLOW, Fault
from scoring.networks import Network

from monitor.detection import score
from monitor.detection.detectors import STATISTICS
from monitor.detection.scorer import GroupScorer
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings

HEALTHY, UNKNOWN = -1, -2
_LAG = 4  # rows after a repair in which nobody could know of it


@dataclass
class Examples:
    """An entry per example, but for `by_refit`, in which `refit` gives each one's row."""

    by_row: np.ndarray
    refit: np.ndarray
    fault: np.ndarray
    """Its number, or `HEALTHY`."""
    age: np.ndarray
    """Rows since the fault became plain."""
    weight: np.ndarray
    """The rows that it stands for."""
    by_refit: np.ndarray
    kinds: list[str]
    """Of each fault."""


class _NoWeights(score.Weights):
    def __init__(self) -> None:
        object.__setattr__(self, "threshold", np.zeros(3))


def gather(network: Network, faults: list[Fault], rng: np.random.Generator) -> Examples:
    shape = network.values.shape
    label, age = np.where(network.broken, UNKNOWN, HEALTHY), np.zeros(shape, np.int32)
    alerting, repaired = np.zeros(shape, bool), np.zeros(shape, bool)
    for k, fault in enumerate(faults):
        j, length = fault.series, fault.stop - fault.plain_from
        label[fault.start : fault.stop + _LAG, j] = UNKNOWN
        label[fault.plain_from : fault.stop, j], age[fault.plain_from : fault.stop, j] = k, np.arange(length)
        repaired[fault.stop : fault.stop + 40, j] = True
        if rng.random() < 0.85 or fault.kind in ("gross", "dead", "noise", "stuck", "loose"):
            slow, latest = fault.kind in SLOW, min(0.9 * length, 250)
            early = 4 * max(latest / 4, 1) ** rng.random() if fault.kind == "gross" or rng.random() < 0.4 else latest
            delay = length * min(rng.uniform(0.2, 1.6), 0.9) if slow else early
            alerting[fault.plain_from + int(delay) : fault.stop + int(60 * rng.random() ** 2), j] = True
    parts: list[tuple] = []
    refits: list[np.ndarray] = []

    class Recorder(GroupScorer):
        def _place(self, start: int, count: int) -> tuple:
            first = (self._settings.axis.time(start) - network.start) // network.step
            columns = np.array([network.names.index(one.name) for one in self.model.series])[self._owner]
            return slice(first, first + count), columns

        def output(self, inputs: np.ndarray, start: int) -> np.ndarray:
            self.inputs = inputs
            return np.where(alerting[self._place(start, len(inputs))], 30.0, -30.0) + 0 * inputs[:, :, 0]

        def keep(self, scores, start, faulty, views) -> None:
            super().keep(scores, start, faulty, views)
            inputs, here = self.inputs, self._place(start, len(self.inputs))
            beyond = (scores.statistics > self.state.norms.peak + 0.05)[:, :, :-1].sum(axis=2)
            # Rows that break records are the ones that the score could get wrong, so more of them are kept.
            chance = np.minimum(0.008 + (beyond / len(STATISTICS) * 5) ** 2 + 0.15 * repaired[here], 0.5)
            chance = np.where(inputs[:, :, score.IN_ALERT] > 0, np.clip(chance, 0.04, 0.15), chance)
            chance = np.where(label[here] >= 0, np.clip(16 / (age[here] + 1), 0.1, 1), chance)
            usable = (
                self.watched
                & (label[here] != UNKNOWN)
                & np.isfinite(inputs.sum(axis=2) + self.refit_inputs.sum(axis=1))
            )
            usable &= ~(faulty[:, self._owner] & (inputs[:, :, score.IN_ALERT] == 0))
            t, c = np.nonzero(usable & (rng.random(chance.shape) < chance))
            used, which = np.unique(c, return_inverse=True)
            known = sum(map(len, refits))
            refits.append(self.refit_inputs[used].astype(np.float16))
            parts.append(
                (inputs[t, c].astype(np.float16), known + which, label[here][t, c], age[here][t, c], 1 / chance[t, c])
            )
            wrong = (label[here][-1] == HEALTHY) & (
                rng.random(len(self._owner)) < len(inputs) * (1e-5 + 1.5e-3 * (beyond[-1] > 12))
            )
            for j in here[1][wrong & ~faulty[-1, self._owner]]:
                rows = slice(here[0].stop, here[0].stop + int(10 * 250 ** rng.random()))
                alerting[rows, j] |= np.cumprod(label[rows, j] == HEALTHY, dtype=bool)

    # The oracle's alerts are many, and would be taken for one fault that comes and goes.
    with (
        patch("monitor.alerts.lifecycle.RELAPSE", 0),
        patch("monitor.engine.group.GroupScorer", Recorder),
        patch.object(score, "weights", _NoWeights),
    ):
        replay(network.readings(), EngineSettings.model_construct(step=network.step))
    columns = map(np.concatenate, zip(*parts, strict=True))
    return Examples(*columns, by_refit=np.concatenate(refits), kinds=[fault.kind for fault in faults])
