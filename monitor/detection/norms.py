"""What each statistic has been in a channel's healthy past. Statistics are logarithms here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel
from monitor.models.neighbours.memory import fading
from monitor.models.neighbours.references import OLD
from monitor.tuning import FIRST_ERRORS, REFERENCE_ENDS, REFERENCE_ENDS_WHEN_YOUNG, REFERENCE_STARTS


@dataclass(frozen=True, slots=True)
class Tally:
    """The statistics of some rows. The axes are the channel and the statistic."""

    start: int
    stop: int
    count: NDArray[np.float32]
    total: NDArray[np.float32]
    peak: NDArray[np.float32]
    peaks: NDArray[np.float32] | None = None
    """In a tally of several blocks, the sum of their peaks, each times its count."""

    @property
    def summed_peaks(self) -> NDArray[np.float32]:
        return np.maximum(self.peak, -99) * self.count[:, None] if self.peaks is None else self.peaks

    @staticmethod
    def blank(start: int, channels: int, statistics: int) -> "Tally":
        total = np.zeros((channels, statistics), np.float32)
        return Tally(start, start, np.zeros(channels, np.float32), total, total - np.inf)

    def widened(self, channels: int) -> "Tally":
        more = Tally.blank(0, channels - len(self.count), self.total.shape[1])
        parts = zip(
            (self.count, self.total, self.peak, self.summed_peaks),
            (more.count, more.total, more.peak, more.total),
            strict=True,
        )
        return Tally(self.start, self.stop, *map(np.concatenate, parts))

    def without(self, channels: NDArray[np.intp]) -> "Tally":
        count, total, peak = self.count.copy(), self.total.copy(), self.peak.copy()
        count[channels], total[channels], peak[channels] = 0, 0, -np.inf
        return Tally(
            self.start, self.stop, count, total, peak, None if self.peaks is None else self.peaks * (count > 0)[:, None]
        )

    def after(self, statistics: NDArray[np.float32], healthy: NDArray[np.bool_]) -> "Tally":
        """With these further rows, for the channels that are `healthy`."""
        parts = self.count.copy(), self.total.copy(), self.peak.copy()
        _add(statistics, healthy, *parts)
        return Tally(self.start, self.stop + len(statistics), *parts)


def pooled(a: Tally, b: Tally) -> Tally:
    return Tally(
        a.start,
        b.stop,
        a.count + b.count,
        a.total + b.total,
        np.maximum(a.peak, b.peak),
        a.summed_peaks + b.summed_peaks,
    )


@dataclass(frozen=True, slots=True)
class Norms:
    """They leave out the latest days, so that a fault which grows slowly does not raise its own bar."""

    rows: NDArray[np.float64]
    mean: NDArray[np.float32]
    peak: NDArray[np.float32]
    usual_peak: NDArray[np.float32]
    """The mean of the blocks' peaks, which one event cannot raise much."""


def norms_of(tallies: Sequence[Tally], since: NDArray[np.int64], now: int, day: float) -> Norms:
    """`since` is the row from which each channel counts, and `day` is in rows."""
    start, stop = np.array([(one.start, one.stop) for one in tallies]).T
    count = np.array([one.count for one in tallies]) * (start[:, None] >= since)
    total, peak = np.array([one.total for one in tallies]), np.array([one.peak for one in tallies])
    peaks = np.array([one.summed_peaks for one in tallies])
    rows, found = _norms(now - (start + stop) / 2, count, total, peak, peaks, day)
    return Norms(rows, *found)


@vector_kernel
def _add(
    statistics: NDArray[np.float32],
    healthy: NDArray[np.bool_],
    count: NDArray[np.float32],
    total: NDArray[np.float32],
    peak: NDArray[np.float32],
) -> None:
    for t in range(len(statistics)):
        for c in range(len(count)):
            if healthy[t, c]:
                count[c] += 1
                for s in range(total.shape[1]):
                    total[c, s] += statistics[t, c, s]
                for s in range(total.shape[1]):
                    peak[c, s] = statistics[t, c, s] if statistics[t, c, s] > peak[c, s] else peak[c, s]


@vector_kernel
def _norms(
    age: NDArray[np.float64],
    count: NDArray[np.float32],
    total: NDArray[np.float32],
    peak: NDArray[np.float32],
    peaks: NDArray[np.float32],
    day: float,
) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    blocks, q, width = total.shape
    rows, out = np.zeros(q), np.zeros((3, q, width), np.float32)
    for c in range(q):
        for block in range(blocks):
            rows[c] += count[block, c]
        weights, earlier, passing = 0.0, 0.0, True
        for block in range(blocks):
            share, earlier = 1 - (earlier + count[block, c] / 2) / rows[c], earlier + count[block, c]
            if not count[block, c] or (
                age[block] < REFERENCE_ENDS[OLD] * day and share < REFERENCE_ENDS_WHEN_YOUNG[OLD]
            ):
                continue
            weight = fading(age[block], REFERENCE_STARTS[OLD] * day)
            # The record starts afresh after a block that is very old, or among the first, when the models knew little.
            if passing:
                out[1, c] = -np.inf
            passing, weights = share > FIRST_ERRORS or weight < 0.5, weights + weight * count[block, c]
            for s in range(width):
                out[0, c, s] += weight * total[block, c, s]
                out[1, c, s] = max(out[1, c, s], peak[block, c, s])
                out[2, c, s] += weight * peaks[block, c, s]
        for s in range(width):
            out[0, c, s], out[2, c, s] = out[0, c, s] / weights, out[2, c, s] / weights
    return rows, out
