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
from monitor.detection.inputs import alert_inputs
from monitor.detection.learner import Learner
from monitor.detection.sampling import Samples
from monitor.detection.scorer import GroupScorer
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.jit import vector_kernel
from monitor.tuning import SCORED_EVERY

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
    row: np.ndarray
    series: np.ndarray
    by_refit: np.ndarray
    kinds: list[str]
    """Of each fault."""

    @property
    def in_alert(self) -> np.ndarray:
        return self.by_row[:, -1] > 0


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
    needed[rng.random(shape) < 9e-5] = -1  # an alert for nothing, as after a restart or from another detector
    until = np.arange(rows)[:, None] + (10 * 200 ** rng.random(shape)).astype(int)
    for k, fault in enumerate(faults):
        j, length, own = fault.series, fault.stop - fault.plain_from, slice(fault.start, fault.stop)
        label[fault.start : fault.stop + _LAG, j] = UNKNOWN
        label[fault.plain_from : fault.stop, j], age[fault.plain_from : fault.stop, j] = k, np.arange(length)
        repaired[fault.stop : fault.stop + 40, j] = True
        latest = min(0.9 * length, 250 if rng.random() < 0.7 else 700)
        early = 4 * max(latest / 4, 1) ** rng.random() if fault.kind == "gross" or rng.random() < 0.4 else latest
        delay = length * min(rng.uniform(0.1, 1.4), 0.9) if fault.kind in SLOW else early
        if fault.huge:
            delay = min(delay, 10 * 20 ** rng.random())
        needed[own, j], until[own, j] = 3 * 6 ** rng.random(), fault.stop + int(8 * 40 ** rng.random())
        needed[fault.start : fault.plain_from + int(delay), j] = np.inf
    for fault in faults:
        earlier = until[: fault.start, fault.series]
        np.minimum(earlier, fault.start - 20, out=earlier)
        if fault.huge and rng.random() < 0.25:  # it begins during an alert for nothing
            before = slice(opening := fault.start - int(rng.integers(10, 100)), opening + 6)
            needed[before, fault.series], until[before, fault.series] = -1, until[fault.start, fault.series]
    ends = np.zeros(count, int)
    parts: list[tuple] = []
    refits: list[np.ndarray] = []

    def places(learner: Learner, rows: np.ndarray, channels: np.ndarray) -> tuple:
        """In the network's table."""
        columns = np.array([network.names.index(one.name) for one in learner.model.series])
        first = (learner.settings.axis.time(0) - network.start) // network.step
        return first + rows, columns[learner.model.encoding.series[channels]]

    class TimingAlerts(Learner):
        def distrust(self, series: int, onset: int, row: int) -> None:
            super().distrust(series, onset, row)
            here = places(self, row, self.model.encoding.first[series])
            ends[here[1]] = until[here]

    class Recorder(GroupScorer):
        def log_odds(self, statistics, samples: Samples, in_alert, highest, start: int) -> np.ndarray:
            here, by_refit = (
                places(self.learner, start + samples.row, samples.channel),
                self.learner.expectations.refit_inputs,
            )
            self.in_alert, self.excess = in_alert, _excess(statistics, by_refit, samples.channel)
            self.course = alert_inputs(statistics[in_alert], samples.channel[in_alert], highest)
            wrong = np.where(in_alert, here[0] < ends[here[1]], self.excess > needed[here])
            return np.where(wrong, np.float32(30), np.float32(-30))

        def keep(self, scores, start, faulty, views) -> None:
            super().keep(scores, start, faulty, views)
            in_alert, expected, (_, t, c) = self.in_alert, self.learner.expectations, scores.samples
            here = places(self.learner, start + t, c)
            # Rows that break records are the ones that the score could get wrong, so more of them are kept.
            chance = np.minimum(0.006 + 0.015 * self.excess + 0.1 * repaired[here], 0.3)
            chance = np.where(label[here] >= 0, np.clip(12 / (age[here] + 1), 0.06, 1), chance)
            chance = np.where(in_alert, 0.03 + 0.1 * repaired[here], chance)
            chance = np.minimum(2 * chance, 1)
            usable = (expected.watched & np.isfinite(expected.refit_inputs.sum(axis=1)))[c]
            usable &= (label[here] != UNKNOWN) & (in_alert | ~faulty[t, expected.owner[c]])
            at = np.flatnonzero(usable & (rng.random(chance.shape) < chance))
            used, which = np.unique(c[at], return_inverse=True)
            inputs = np.zeros((len(at), self.course.shape[1]), np.float16)
            inputs[:, :_COUNT] = scores.statistics[at, :_COUNT]
            inputs[in_alert[at]] = self.course[np.cumsum(in_alert)[at[in_alert[at]]] - 1]
            parts.append(
                (
                    inputs, sum(map(len, refits)) + which, label[here][at],
                    age[here][at], SCORED_EVERY / chance[at], here[0][at], here[1][at],
                )
            )  # fmt: skip
            refits.append(expected.refit_inputs[used].astype(np.float16))

    # These alerts are many, and end when they are told to.
    with (
        patch("monitor.alerts.lifecycle.RELAPSE", 0),
        patch("monitor.alerts.transitions.advance", _advance),
        patch("monitor.engine.group.Learner", TimingAlerts),
        patch("monitor.engine.group.GroupScorer", Recorder),
        patch.object(score, "weights", _NoWeights),
    ):
        replay(network.readings(), EngineSettings.model_construct(step=network.step))
    columns = map(np.concatenate, zip(*parts, strict=True))
    return Examples(*columns, by_refit=np.concatenate(refits), kinds=[one.kind for one in faults])


def _advance(counters: np.ndarray, start: int, day: int, *rest: np.ndarray) -> tuple:
    return advance(counters, start, 0, *rest)


@vector_kernel
def _excess(by_row: np.ndarray, by_refit: np.ndarray, channel: np.ndarray) -> np.ndarray:
    """By sample, the sum of how far its statistics are beyond their records."""
    out = np.empty(len(by_row), np.float32)
    for at in range(len(out)):
        total, own, record = np.float32(0), by_row[at], by_refit[channel[at], _COUNT:]
        for s in range(_COUNT):
            total += own[s] - record[s] if own[s] > record[s] else np.float32(0)
        out[at] = total
    return out
