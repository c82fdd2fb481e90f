"""Each series' lasting faults, from their onsets to their ends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.coded import Coded
from monitor.analysis.clean.filling import Filled, interpolated, trust_in
from monitor.analysis.clean.panels import Panel
from monitor.analysis.clean.search.classifier import log_odds
from monitor.analysis.clean.search.evidence import measures, unrest
from monitor.analysis.clean.search.levels import LevelRegression
from monitor.analysis.clean.search.stretches import (
    SHORTEST,
    TESTS,
    Comparison,
    Stretch,
    compare,
    stretches,
    typical,
    without_baseline,
    without_steps,
)
from monitor.analysis.clean.smoother import bridge, local_mean
from monitor.tuning import FEWEST_CHANGES, NEED, SHORTEST_DAY

_ROUNDS = 2  # a fault that is taken out no longer hides, or seems to cause, another
_LEAST_ODDS = -0.5  # a stretch counts as a fault only as far as it matches one, so that even odds would be strict
_LONG_ODDS = 0.7  # more for each factor of e over four days: the seasons can do much in a long stretch,
_PLAIN_JUMP = 10.0  # but they do not end it in a jump of so many usual steps, as a repair does
_WHOLE_ODDS = 0.7  # for each factor of e in length, among rivals: a part of a fault looks as faulty as all of it
_COPY = 0.9999
_RELATED = 6


@dataclass(frozen=True, slots=True)
class Suspect:
    series: int
    stretch: Stretch
    measures: NDArray[np.float64]
    jump: float
    """At its end or, if it has none yet, at its start."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Searched:
    """Series are given by their place in the panel, and have a row each."""

    faults: dict[int, list[Stretch]]
    judged: list[int]
    """The series that were searched."""
    estimates: NDArray[np.float64]
    """The values, with rough estimates in their gaps and faults."""
    gains: NDArray[np.float64]
    """What a lasting change of 1 in each channel adds to a series' estimate."""
    allowed: NDArray[np.bool_]
    """For each channel, which may be its witnesses."""
    day: int
    """In rows."""


class FaultSearch:
    """Compares each series with its witnesses, by one regression that leaves out known faults."""

    def __init__(self, panel: Panel, coded: Coded, values: NDArray[np.float64]) -> None:
        self._panel, self._coded, self._values, self.channels = panel, coded, values, coded.encode(values)
        spreads, owner = np.nan_to_num(np.nanstd(self.channels, axis=1)), coded.encoding.series
        self.channel = [int(np.argmax((1 + spreads) * (owner == j))) for j in range(len(panel.records))]
        """By series, the channel that is searched: of an angle's or a state's, the one that varies most."""
        self.day = int(max(min(panel.day, 288, len(panel.clock) / 30), SHORTEST_DAY))
        filled, read = interpolated(self.channels), (~np.isnan(self.channels)).sum(axis=1)
        self._filled, changes = filled, np.diff(filled)
        moving = np.count_nonzero(changes, axis=1) >= FEWEST_CHANGES
        changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-12
        self._closeness = np.abs(changes @ changes.T)
        # A copy would vouch for its original's faults.
        self._allowed = allowed = coded.by_channel(panel.allowed()) & (self._closeness < _COPY)
        trust, credibility = trust_in(self.channels, allowed) * (read >= NEED), coded.by_channel(panel.credibility())
        self._regression = LevelRegression(filled, panel.clock, (panel.day, self.day), trust, credibility)
        self._closeness *= allowed
        self.judged = [j for j, c in enumerate(self.channel) if read[c] >= NEED and moving[c]]
        self.gains = np.zeros((len(filled), len(filled)))
        self.expected: dict[int, NDArray[np.float64]] = {}
        """By series, in the units of its channel."""
        self._unrest: dict[int, NDArray[np.float32]] = {}
        self._found: dict[int, list[Stretch]] = {j: [] for j in range(len(panel.records))}
        # A straight line across a witness' long gap, or its step at a visit, would make the others seem to stray.
        for j in self.judged:
            read_rows = np.flatnonzero(~np.isnan(self.channels[self.channel[j]]))
            if np.diff(read_rows, prepend=-1, append=len(panel.clock)).max() > self.day / 2 or self._marked(j):
                self._leave_out(j)

    def _marked(self, j: int) -> list[int]:
        return [self._panel.row(mark.start) for mark in self._panel.records[j].marks if mark.action != "ignore"]

    def _fit(self, j: int) -> None:
        """Fit again without the rows that stand out, so that a fault that is not yet known bends the fit less."""
        c = self.channel[j]
        fitted = self._regression.fit(c, self.channels[c])
        error = without_baseline(self.channels[c] - fitted.estimate, self.day)
        sizes = local_mean(np.abs(error), self.day / 8)
        if (far := sizes > 2.5 * typical(sizes)).mean() > 0.01:
            fitted = self._regression.fit(c, np.where(far, np.nan, self.channels[c]))
        self.expected[j], self.gains[c] = fitted

    def _compare(self, j: int) -> Comparison:
        return compare(self.channels[self.channel[j]], self.expected[j], self.day, self._marked(j))

    def suspects(self, series: Sequence[int]) -> list[Suspect]:
        compared, found = {}, []
        for j in series:
            self._fit(j)
            compared[j] = self._compare(j)
            self._unrest[j] = unrest(compared[j])
        for j, own in compared.items():
            closest = sorted(self._unrest, key=lambda k: -self._closeness[self.channel[j], self.channel[k]])
            others = [self._unrest[k] for k in closest if k != j][:_RELATED]
            spans = stretches(own, [*self._marked(j), len(own.value)])
            spans = [one for one in spans if np.isfinite(own.value[one.start : one.stop]).sum() >= SHORTEST]
            edges = [one.stop if one.stop < len(own.jump) else one.start for one in spans]
            jumps = [own.jump[max(row - 1, 0) : row + 2].max() for row in edges]
            found += [Suspect(j, *each) for each in zip(spans, measures(own, spans, others), jumps, strict=True)]
        return found

    def run(self) -> Searched:
        due = self.judged
        for _ in range(_ROUNDS):
            suspects = self.suspects(due)
            if not suspects:
                break
            odds = log_odds(np.array([one.measures for one in suspects]))
            days = np.array([one.stretch.stop - one.stretch.start for one in suspects]) / self.day
            unrepaired = np.array([one.jump < _PLAIN_JUMP for one in suspects])
            needed = _LEAST_ODDS + _LONG_ODDS * np.log(np.maximum(days / 4, 1)) * unrepaired
            order = np.argsort(-odds - _WHOLE_ODDS * np.log(days), kind="stable")
            likely = (suspects[k] for k in order if odds[k] > needed[k])
            taken, due = self._take([one for one in likely if self._admissible(one)])
            for j in {one.series for one in taken}:
                self._leave_out(j)
        bands = self._coded.decode(Filled(self._filled, np.zeros(self._filled.shape)), self._values)
        return Searched(
            faults={j: apart(own) for j, own in self._found.items()},
            judged=self.judged,
            estimates=np.array([band.estimate for band in bands]),
            gains=self.gains[self.channel],
            allowed=self._allowed,
            day=self.day,
        )

    def _admissible(self, suspect: Suspect) -> bool:
        known = any(_shared(suspect.stretch, one) > 0.1 for one in self._found[suspect.series])
        return not known and not excused(self._panel, suspect.series, suspect.stretch)

    def _take(self, suspects: Sequence[Suspect]) -> tuple[list[Suspect], list[int]]:
        """Those of `suspects`, likeliest first, that no likelier one explains; and the series to look at again."""
        taken: list[Suspect] = []
        again = set()
        for one in suspects:
            c = self.channel[one.series]
            rivals = [other.series for other in taken if _shared(one.stretch, other.stretch) > 0.1]
            if one.series in rivals:
                if sum(_shared(one.stretch, other) for other in self._found[one.series]) < 0.7:
                    again.add(one.series)  # the fault may be longer than what was taken
                continue
            if any(abs(self.gains[c, self.channel[k]]) + abs(self.gains[self.channel[k], c]) > 0.1 for k in rivals):
                again.add(one.series)
            else:
                taken.append(one)
                self._found[one.series].append(one.stretch)
        return taken, sorted(again)

    def _leave_out(self, j: int) -> None:
        """Have series `j`'s estimate stand in for it in its gaps and its faults, without its marked steps."""
        c = self.channel[j]
        for one in self._found[j]:
            self.channels[c, one.start : one.stop] = np.nan
        if not np.isnan(self.channels[c]).all():
            self._fit(j)
            errors = bridge(self.channels[c] - self.expected[j]).mean
            self._filled[c] = self.expected[j] + without_steps(errors, self._marked(j), self.day)
            self._regression.predictors.update(c, self._filled[c])


def excused(panel: Panel, j: int, stretch: Stretch) -> bool:
    """Whether it was accepted, began with a visit, or ended with one that measured it or moved the sensor."""
    start, stop = stretch.start - SHORTEST, stretch.stop
    for mark in panel.records[j].marks:
        row, visit = panel.row(mark.start), mark.action == "visit"
        if (
            (mark.action == "accept" and start <= row <= stop + SHORTEST)
            or (visit and start <= row < stop - SHORTEST and stretch.test != TESTS.index("ramp"))
            or (visit and abs(row - stop) <= SHORTEST and (mark.offset is not None or mark.visit_kind == "moved"))
        ):
            return True
    return False


def _shared(one: Stretch, other: Stretch) -> float:
    """The share of `one` that lies in `other`."""
    return max(min(one.stop, other.stop) - max(one.start, other.start), 0) / max(one.stop - one.start, 1)


def apart(found: Sequence[Stretch]) -> list[Stretch]:
    """In time order and without overlaps. One that lies inside another is part of it."""
    kept: list[Stretch] = []
    for one in sorted(found, key=lambda one: (one.start, -one.stop)):
        if (start := max(one.start, kept[-1].stop if kept else 0)) < one.stop:
            kept.append(one._replace(start=start))
    return kept
