"""Examples for the score, gathered by running the real engine over networks with planted faults.

No trained score takes part. An alert opens when a series' statistics break their records by enough, which is drawn at
random, whether or not the series is faulty. It closes some time after the truth. So the examples show series in every
state in which the score will meet them.
"""

from dataclasses import dataclass
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scoring.faults import SLOW, Fault
from scoring.networks import Network

from monitor.alerts.transitions import advance
from monitor.detection import score
from monitor.detection.detectors import STATISTICS
from monitor.detection.inputs import IN_ALERT
from monitor.detection.scorer import GroupScorer
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.jit import vector_kernel

HEALTHY, UNKNOWN = -1, -2
_COUNT = len(STATISTICS)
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


class Weighted(NamedTuple):
    examples: Examples
    healthy: float
    faulty: float
    """What its healthy and its faulty examples count for."""


class _NoWeights(score.Weights):
    def __init__(self) -> None:
        pass

    def threshold_at(self, budget: float, step: int) -> float:
        return 0.0


def gather(network: Network, faults: list[Fault], rng: np.random.Generator) -> Examples:
    rows, count = shape = network.values.shape
    label, age = np.where(network.broken, UNKNOWN, HEALTHY), np.zeros(shape, np.int32)
    repaired = np.zeros(shape, bool)
    # For each row, the evidence that opens an alert there, and the row at which that alert would end.
    stretches = (rows // 100 + 1, count)
    needed = np.repeat(np.where(rng.random(stretches) < 0.06, 8 * 6 ** rng.random(stretches), np.inf), 100, 0)[:rows]
    needed[rng.random(shape) < 3e-5] = -1  # an alert for nothing, as after a restart or from another detector
    needed[1:][needed[:-1] < 0] = -1
    until = np.arange(rows)[:, None] + (10 * 200 ** rng.random(shape)).astype(int)
    for k, fault in enumerate(faults):
        j, length, own = fault.series, fault.stop - fault.plain_from, slice(fault.start, fault.stop)
        label[fault.start : fault.stop + _LAG, j] = UNKNOWN
        label[fault.plain_from : fault.stop, j], age[fault.plain_from : fault.stop, j] = k, np.arange(length)
        repaired[fault.stop : fault.stop + 40, j] = True
        latest = min(0.9 * length, 250 if rng.random() < 0.7 else 700)
        early = 4 * max(latest / 4, 1) ** rng.random() if fault.kind == "gross" or rng.random() < 0.4 else latest
        delay = length * min(rng.uniform(0.1, 1.4), 0.9) if fault.kind in SLOW else early
        needed[own, j], until[own, j] = 3 * 6 ** rng.random(), fault.stop + int(8 * 40 ** rng.random())
        needed[fault.start : fault.plain_from + int(delay), j] = np.inf
    for fault in faults:
        earlier = until[: fault.start, fault.series]
        np.minimum(earlier, fault.start - 20, out=earlier)
    ends = np.zeros(count, int)
    parts: list[tuple] = []
    refits: list[np.ndarray] = []

    class Recorder(GroupScorer):
        def _place(self, start: int, length: int) -> tuple:
            first = (self._settings.axis.time(start) - network.start) // network.step
            columns = np.array([network.names.index(one.name) for one in self.model.series])[self._owner]
            return slice(first, first + length), columns

        def distrust(self, series: int, onset: int, row: int) -> None:
            super().distrust(series, onset, row)
            here, columns = self._place(row, 1)
            j = columns[self.model.encoding.first[series]]
            ends[j] = until[here.start, j]

        def log_odds(self, inputs: np.ndarray, start: int) -> np.ndarray:
            here = self._place(start, len(inputs))
            self.inputs = inputs
            self.excess = _excess(inputs, self.refit_inputs)
            lasting = np.arange(here[0].start, here[0].stop)[:, None] < ends[here[1]]
            wrong = np.where(inputs[:, :, IN_ALERT], lasting, self.excess > needed[here])
            return np.where(wrong, 30.0, -30.0) + 0 * inputs[:, :, 0]

        def keep(self, scores, start, faulty, views) -> None:
            super().keep(scores, start, faulty, views)
            inputs, here = self.inputs, self._place(start, len(self.inputs))
            in_alert = inputs[:, :, IN_ALERT] > 0
            # Rows that break records are the ones that the score could get wrong, so more of them are kept.
            chance = np.minimum(0.006 + 0.015 * self.excess + 0.1 * repaired[here], 0.3)
            chance = np.where(label[here] >= 0, np.clip(12 / (age[here] + 1), 0.06, 1), chance)
            chance = np.where(in_alert, 0.05 + 0.15 * repaired[here], chance)
            usable = self.watched & (label[here] != UNKNOWN) & np.isfinite(inputs[:, :, 0] + self.refit_inputs.sum(1))
            usable &= in_alert | ~faulty[:, self._owner]
            t, c = np.nonzero(usable & (rng.random(chance.shape) < chance))
            used, which = np.unique(c, return_inverse=True)
            parts.append(
                (
                    np.nan_to_num(inputs[t, c]).astype(np.float16), sum(map(len, refits)) + which, label[here][t, c],
                    age[here][t, c], 1 / chance[t, c],
                )
            )  # fmt: skip
            refits.append(self.refit_inputs[used].astype(np.float16))

    # These alerts are many, and end when they are told to.
    with (
        patch("monitor.alerts.lifecycle.RELAPSE", 0),
        patch("monitor.alerts.transitions.advance", _advance),
        patch("monitor.engine.group.GroupScorer", Recorder),
        patch.object(score, "weights", _NoWeights),
    ):
        replay(network.readings(), EngineSettings.model_construct(step=network.step))
    columns = map(np.concatenate, zip(*parts, strict=True))
    return Examples(*columns, by_refit=np.concatenate(refits), kinds=[one.kind for one in faults])


def _advance(counters: np.ndarray, start: int, day: int, *rest: np.ndarray) -> tuple:
    return advance(counters, start, 0, *rest)


@vector_kernel
def _excess(by_row: np.ndarray, by_refit: np.ndarray) -> np.ndarray:
    """By row and channel, the sum of how far its statistics are beyond their records."""
    out = np.zeros(by_row.shape[:2], np.float32)
    for t in range(len(out)):
        for c in range(out.shape[1]):
            total = np.float32(0)
            for s in range(_COUNT):
                beyond = by_row[t, c, s] - by_refit[c, s]
                total += beyond if beyond > 0 else np.float32(0)
            out[t, c] = total
    return out
