"""Judging one group's rows in order, and opening and closing its alerts."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from connectors.times import DAY, WEEK
from monitor.alerts.alert import Alert
from monitor.alerts.cases import RELEASE, Cases
from monitor.alerts.finding import Finding
from monitor.detectors.blame import LOOK_BACK, blame
from monitor.detectors.evidence import Evidence, Memory, weigh
from monitor.detectors.online import RiverWatch
from monitor.detectors.recovery import PEAK
from monitor.detectors.reference import Reference, Rows
from monitor.engine.history import History
from monitor.engine.marks import Accepted, GroupMarks
from monitor.engine.roster import Roster
from monitor.grid.axis import local_clock

_IMPOSSIBLE = 10.0  # the score of a reading outside its range
_PLAIN = 2.0  # the `PEAK` of a fault beyond doubt
_SWITCHED = ("binary", "state", "amount", "count")
_TRIED = 500  # rows, and a day at least


@dataclass(frozen=True, slots=True)
class Judged:
    """Consecutive rows of one group; a column per member, NaN where there is nothing."""

    time: NDArray[np.int64]
    band: NDArray[np.float64]
    """Expected, low and high."""
    score: NDArray[np.float64]
    unrest: NDArray[np.float64]
    oddness: NDArray[np.float64]
    misfit: NDArray[np.float64]
    """Per row, the size of the healthy series' errors against what it was on the window."""


@dataclass(slots=True)
class Verdicts:
    """What a judge must remember across a restart."""

    reference: Reference | None = None
    memory: Memory | None = None
    cases: Cases = field(default_factory=Cases)
    accepted: Accepted = field(default_factory=Accepted)


class Judge:
    def __init__(self, roster: Roster, history: History, members: list[int], verdicts: Verdicts) -> None:
        self._roster, self._history, self._members, self.verdicts = roster, history, members, verdicts
        self.axis = history.axis
        self.rate = roster.settings.alerts.budget / 100 * self.axis.step / WEEK
        self._rules = roster.rules(members)
        self._marks = GroupMarks(roster, members, self.axis, verdicts.accepted)
        self._river: dict[int, RiverWatch] = {}

    def widen(self) -> None:
        self._rules = self._roster.rules(self._members)

    def adopt(self, reference: Reference) -> None:
        verdicts = self.verdicts
        old = verdicts.reference
        verdicts.memory = verdicts.memory.moved(old, reference) if old and verdicts.memory else Memory.fresh(reference)
        verdicts.reference = reference

    def values(self, start: int, stop: int) -> NDArray[np.float64]:
        """The rows, without maintenance and without what came before an accepted change."""
        values = self._history.values.read(start, stop)
        self._marks.blank(values, start)
        return values

    def healthy(self, start: int, stop: int) -> NDArray[np.float64]:
        """`values` without known faults."""
        values = self.values(start, stop)
        values[self.verdicts.cases.faulty(start, stop, values.shape[1]) | self._rules.impossible(values)] = np.nan
        return values

    def judge(self, start: int, stop: int, changes: list[Alert]) -> Judged:
        """Judge rows from `start`, up to the first that changes an alert, and add those changes to `changes`."""
        verdicts, cases = self.verdicts, self.verdicts.cases
        stop = start + 1 if self._roster.settings.alerts.river else stop
        before = verdicts.memory.copy() if verdicts.memory else None
        judged, evidence = self._weigh(start, stop)
        count = cases.quiet_rows(judged.score, start, self.axis)
        if start + count < stop:
            stop, verdicts.memory = start + count, before
            judged, evidence = self._weigh(start, stop)
        row = stop - 1
        for j in cases.pass_rows(judged.score, start, self.axis):
            changes += self.clear(j, stop, self.axis.time(row))
        while finding := self._finding(row, judged, evidence):
            if finding.shape == "excused":
                cases.doubt(finding, row)
            else:
                changes += cases.accuse(finding, self.described(), row, self.axis)
        return judged

    def rows(self, reference: Reference, values: NDArray[np.float64], stop: int) -> Rows:
        """The `values` up to row `stop`, of which the first are context, as far as `reference` knows their series."""
        first, count = stop - len(values), len(reference.have)
        possible = np.where(self._rules.impossible(values), np.nan, values)
        trusted = ~self.verdicts.cases.faulty(first, stop, values.shape[1])
        clock = local_clock(self.axis.times(first, stop), self._roster.settings.timezone)
        return Rows(possible[:, :count], trusted[:, :count], clock, reference.depth)

    def _weigh(self, start: int, stop: int) -> tuple[Judged, Evidence | None]:
        reference, memory = self.verdicts.reference, self.verdicts.memory
        values = self.values(start - (reference.depth if reference else 0), stop)
        watched = values[start - stop :]
        band, score = np.full((3, *watched.shape), np.nan), np.full(watched.shape, np.nan)
        oddness = score.copy()
        unrest, misfit, evidence = np.zeros(len(watched)), np.full(len(watched), np.nan), None
        firing = self.verdicts.cases.firing(len(self._members))
        if reference and memory:
            count = len(reference.have)
            rules = self._rules if count == len(self._members) else self._roster.rules(self._members[:count])
            evidence = weigh(reference, self.rows(reference, values, stop), rules, firing[:count], memory)
            band[:, :, :count], score[:, :count], unrest = evidence.band, evidence.score, evidence.unrest
            oddness[:, :count] = evidence.oddness
            for j in np.flatnonzero(firing[:count] & reference.idles[reference.features.first]).tolist():
                if self.verdicts.cases.current(j).running:
                    score[(watched[:, j] == 0) & (score[:, j] < RELEASE), j] = np.nan
            sizes = np.abs(evidence.errors.observed - evidence.errors.estimate[0]) / evidence.errors.widening
            sizes = np.minimum(sizes / reference.error_size, 4)[:, ~firing[reference.features.series]]
            misfit = np.nansum(sizes, axis=1) / (sizes == sizes).sum(axis=1)
            if self._roster.settings.alerts.river:
                score[0, :count] = np.maximum(score[0, :count], self._river_scores(reference, evidence, firing))
        self._mark_impossible(score, watched)
        return Judged(self.axis.times(start, stop), band, score, unrest, oddness, misfit), evidence

    def _mark_impossible(self, score: NDArray[np.float64], values: NDArray[np.float64]) -> None:
        for case in self.verdicts.cases.open:
            if case.shape == "range":  # which needs no model to clear
                own = np.ix_(range(len(score)), case.suspects)
                score[own] = np.where(np.isnan(score[own]), 0 * values[own], score[own])
        score[self._rules.impossible(values)] = _IMPOSSIBLE

    def _river_scores(self, reference: Reference, evidence: Evidence, firing: NDArray[np.bool_]) -> list[float]:
        away, scores = (evidence.errors.observed[0] - evidence.errors.usual[0]) / reference.scatter, []
        for j, value in enumerate(away[reference.features.first]):
            if j not in self._river:
                self._river[j] = RiverWatch(self._roster.settings.alerts.river, self.rate)
            scores.append(self._river[j].ratio(float(value), learn=not firing[j]))
        return scores

    def _finding(self, row: int, judged: Judged, evidence: Evidence | None) -> Finding | None:
        """What is wrong at `row`, the last one judged, that no open case covers."""
        firing = self.verdicts.cases.firing(len(self._members))
        over = np.flatnonzero((judged.score[-1] >= 1) & ~firing)
        if not len(over):
            return None
        reference, memory, observed = self.verdicts.reference, self.verdicts.memory, self.values(row, row + 1)[0]
        impossible = over[self._rules.impossible(observed)[over]]
        weighed = evidence is not None and bool((evidence.score[-1, over[over < evidence.score.shape[1]]] >= 1).any())
        if weighed and evidence and reference and memory and not len(impossible):
            rows = self.rows(reference, self.values(row + 1 - LOOK_BACK - reference.depth, row + 1), row + 1)
            finding = blame(reference, rows, evidence, firing[: len(reference.have)], memory)
            judged.score[-1, : len(reference.have)] = evidence.score[-1]
            return finding
        j = int(impossible[0] if len(impossible) else over[0])
        return Finding(j, "range" if len(impossible) else "river", 1, float(observed[j]), float(judged.band[0, -1, j]))

    def clear(self, j: int, row: int, time: int) -> list[Alert]:
        reference, memory = self.verdicts.reference, self.verdicts.memory
        if reference and memory:
            own = reference.features.series == j
            memory.means[..., own] = 0
            deep = reference.witnessed[own] & (memory.recovery[PEAK, own] > _PLAIN)
            self.verdicts.cases.current(j).plain = bool(deep.any()) and not self.untried(j)
        return self.verdicts.cases.clear(j, row, time)

    def untried(self, j: int) -> bool:
        """Whether series `j` goes with machines that switch, and may not yet have been learned in all their states."""
        reference = self.verdicts.reference
        if not reference or j >= len(reference.have) or reference.have[j] > max(_TRIED, DAY // self.axis.step):
            return False
        witnesses, kinds = reference.witnesses(j), reference.features.kinds
        return any(kinds[k] in _SWITCHED for k in ([j, *witnesses] if witnesses else range(len(kinds))))

    def follow_marks(self, time: int, row: int, changes: list[Alert]) -> bool:
        """Carry out the marks in force at `time`; `row` is the next to be judged. True if a refit must follow."""
        cases = self.verdicts.cases
        accepted = self._marks.accept(time, cases)
        for j in sorted((accepted | self._marks.ignored(time)) & set(cases.calm) if cases.calm else ()):
            # Rows that are still on their way show the same fault, and must not raise it again.
            stop = row if j in accepted else max(row, self.axis.row(time))
            self.verdicts.accepted.skipped[j] = (row, stop)
            changes += self.clear(j, stop, time)
        cases.faults = [fault for fault in cases.faults if fault.series not in accepted]
        return bool(accepted)

    def described(self) -> list[Series]:
        return [self._roster.series(i) for i in self._members]
