"""What each statistic has been in a channel's healthy past. Statistics are logarithms here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel
from monitor.models.neighbours.memory import fading
from monitor.models.neighbours.references import OLD
from monitor.tuning import (
    FIRST_DAYS,
    FIRST_ERRORS,
    FURTHEST_PEAK,
    LATELY,
    LEAST_PEAK_DEVIATION,
    LONGEST_BLOCK,
    REFERENCE_ENDS,
    REFERENCE_ENDS_WHEN_YOUNG,
    REFERENCE_STARTS,
    SCORED_EVERY,
)

_TOTAL, _PEAKS, _SQUARED_PEAKS, _RECORD = range(4)


class Norms(NamedTuple):
    """By channel and statistic. They leave out the latest days, so that a slow fault does not raise its own bar."""

    rows: NDArray[np.float64]
    """By channel alone."""
    mean: NDArray[np.float32]
    record: NDArray[np.float32]
    usual_peak: NDArray[np.float32]
    peak_deviation: NDArray[np.float32]
    """The mean and the standard deviation of the blocks' peaks, which one event cannot raise much."""
    lately: NDArray[np.float32]
    """The mean peak of the latest blocks, which are left out of the rest."""


@dataclass(frozen=True, slots=True)
class Tally:
    """The statistics of the healthy rows of one or more blocks."""

    start: int
    stop: int
    count: NDArray[np.float32]
    """By channel. Where it is 0, the channel's sums are blank."""
    sums: NDArray[np.float32]
    """By channel, part and statistic. The parts are the sums over the rows of the statistic, of its peak in the row's
    block, and of that peak's square; and then the highest peak."""

    @staticmethod
    def blank(start: int, channels: int, statistics: int) -> "Tally":
        sums = np.zeros((channels, 4, statistics), np.float32)
        sums[:, _RECORD] = -99
        return Tally(start, start, np.zeros(channels, np.float32), sums)

    def widened(self, channels: int) -> "Tally":
        more = Tally.blank(0, channels - len(self.count), self.sums.shape[2])
        return replace(self, count=np.append(self.count, more.count), sums=np.concatenate([self.sums, more.sums]))

    def without(self, channels: NDArray[np.intp]) -> "Tally":
        count, sums = self.count.copy(), self.sums.copy()
        count[channels], sums[channels] = 0, Tally.blank(0, 1, sums.shape[2]).sums
        return replace(self, count=count, sums=sums)

    def after(self, statistics: NDArray[np.float32], channel: NDArray[np.int64]) -> "Tally":
        """The block under way with these further samples. Those whose `channel` is negative are left out."""
        count, sums = self.count.copy(), self.sums.copy()
        _add(statistics, channel, count, sums)
        return Tally(self.start, self.stop, count, sums)

    def closed(self, stop: int, norms: Norms) -> "Tally":
        """The block as it ends. A peak far beyond `norms` counts as less, since it may be a fault that was missed."""
        sums = self.sums.copy()
        peak = np.fmin(sums[:, _RECORD], norms.usual_peak + FURTHEST_PEAK * norms.peak_deviation)
        sums[:, _PEAKS] = peak * self.count[:, None]
        sums[:, _SQUARED_PEAKS] = peak * sums[:, _PEAKS]
        return replace(self, stop=stop, sums=sums)


def pooled(a: Tally, b: Tally) -> Tally:
    sums = a.sums + b.sums
    sums[:, _RECORD] = np.maximum(a.sums[:, _RECORD], b.sums[:, _RECORD])
    return Tally(a.start, b.stop, a.count + b.count, sums)


def without_first_errors(tallies: Sequence[Tally], life: NDArray[np.float64], now: int, day: float) -> list[Tally]:
    """They must go before they are pooled with better ones, or they would be each channel's records for good."""
    settled = np.minimum(FIRST_ERRORS * life, max(FIRST_DAYS * day, LONGEST_BLOCK))
    lived = np.array([one.start for one in tallies])[:, None] - (now - life)
    early = (lived >= 0) & (lived < settled)
    found = (np.flatnonzero(own * one.count) for one, own in zip(tallies, early, strict=True))
    return [one.without(channels) if len(channels) else one for one, channels in zip(tallies, found, strict=True)]


def norms_of(tallies: Sequence[Tally], since: NDArray[np.int64], now: int, day: float) -> Norms:
    """`since` is the row from which each channel counts, and `day` is in rows."""
    start, stop = np.array([(one.start, one.stop) for one in tallies]).T
    count = np.array([one.count for one in tallies]) * (start[:, None] >= since)
    rows, found = _norms(now - (start + stop) / 2, count, np.array([one.sums for one in tallies]), day)
    return Norms(rows, *found)


@vector_kernel
def _add(
    statistics: NDArray[np.float32], channel: NDArray[np.int64], count: NDArray[np.float32], sums: NDArray[np.float32]
) -> None:
    for at, c in enumerate(channel):
        if c >= 0:
            count[c] += SCORED_EVERY
            own, total, record = statistics[at], sums[c, _TOTAL], sums[c, _RECORD]
            for s in range(len(own)):
                total[s] += np.float32(SCORED_EVERY) * own[s]
            for s in range(len(own)):
                record[s] = own[s] if own[s] > record[s] else record[s]


@vector_kernel
def _norms(
    age: NDArray[np.float64], count: NDArray[np.float32], sums: NDArray[np.float32], day: float
) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    blocks, q, _, width = sums.shape
    rows, out = np.zeros(q), np.zeros((5, q, width), np.float32)
    for c in range(q):
        mean, record, usual, deviation = out[0, c], out[1, c], out[2, c], out[3, c]
        lately, weights = out[4, c], np.float32(0)
        for block in range(blocks):
            weight, own = np.float32(fading(age[block], LATELY) * (count[block, c] > 0)), sums[block, c]
            rows[c], weights = rows[c] + count[block, c], weights + weight * count[block, c]
            for s in range(width):
                lately[s] += weight * own[_PEAKS, s]
        for s in range(width):
            lately[s] /= weights
        weights, earlier, passing = np.float32(0), 0.0, True
        for block in range(blocks):
            share, earlier = 1 - (earlier + count[block, c] / 2) / rows[c], earlier + count[block, c]
            if not count[block, c] or (
                age[block] < REFERENCE_ENDS[OLD] * day and share < REFERENCE_ENDS_WHEN_YOUNG[OLD]
            ):
                continue
            weight, own = np.float32(fading(age[block], REFERENCE_STARTS[OLD] * day)), sums[block, c]
            # The record starts afresh after a block that is very old.
            if passing:
                record[:] = -np.inf
            passing = float(weight) < 0.5
            weights += weight * count[block, c]
            for s in range(width):
                mean[s] += weight * own[_TOTAL, s]
                usual[s] += weight * own[_PEAKS, s]
                deviation[s] += weight * own[_SQUARED_PEAKS, s]
                record[s] = max(record[s], own[_RECORD, s])
        for s in range(width):
            mean[s], usual[s] = mean[s] / weights, usual[s] / weights
            deviation[s] = np.sqrt(abs(deviation[s] / weights - usual[s] ** 2) + LEAST_PEAK_DEVIATION**2)
    return rows, out
