"""Judging one group's rows in order, and opening and closing its alerts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from connectors.times import WEEK
from monitor.alerts.alert import Alert, Mark
from monitor.alerts.cases import Cases
from monitor.alerts.finding import Finding
from monitor.detectors.blame import LOOK_BACK, blame
from monitor.detectors.channels import pardon
from monitor.detectors.evidence import Evidence, Memory, weigh
from monitor.detectors.online import RiverWatch
from monitor.detectors.reference import Reference, Rows, error_sizes
from monitor.detectors.rules import Rules
from monitor.engine.history import History
from monitor.engine.roster import Roster
from monitor.grid.axis import local_clock

_IMPOSSIBLE = 10.0  # the score of a reading outside its range


@dataclass(frozen=True, slots=True)
class Judged:
    """Consecutive rows of one group; a column per member, NaN where there is nothing."""

    members: Sequence[int]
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
    fresh_from: list[int] = field(default_factory=list)
    """For each member, the row before which its values are forgotten, because a change was accepted."""
    accepted: list[Mark] = field(default_factory=list)


class Judge:
    def __init__(self, roster: Roster, history: History, members: list[int], verdicts: Verdicts) -> None:
        self._roster, self._history, self._members, self.verdicts = roster, history, members, verdicts
        self.axis = history.axis
        self.rate = roster.settings.alerts.budget / 100 * self.axis.step / WEEK
        self._rules = roster.rules(members)
        self._river: dict[int, RiverWatch] = {}

    def widen(self) -> None:
        self._rules = self._roster.rules(self._members)
        self.verdicts.fresh_from += [-(2**62)] * (len(self._members) - len(self.verdicts.fresh_from))

    def adopt(self, reference: Reference) -> None:
        verdicts = self.verdicts
        old = verdicts.reference
        verdicts.memory = verdicts.memory.moved(old, reference) if old and verdicts.memory else Memory.fresh(reference)
        verdicts.reference = reference

    def values(self, start: int, stop: int) -> NDArray[np.float64]:
        """The rows, without maintenance and without what came before an accepted change."""
        values = self._history.values.read(start, stop)
        for mark in self._roster.marks:
            first, last = self.axis.row(mark.start), stop if mark.end is None else self.axis.row(mark.end - 1) + 1
            if mark.action == "ignore" and first < stop and last > start:
                values[max(first - start, 0) : last - start, self._roster.marked(mark)[self._members]] = np.nan
        if max(self.verdicts.fresh_from) > start:
            values[np.arange(start, stop)[:, None] < self.verdicts.fresh_from] = np.nan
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
            changes += self._clear(j, stop, self.axis.time(row))
        while finding := self._finding(row, judged, evidence):
            changes += cases.accuse(finding, [self._roster.series(i) for i in self._members], row, self.axis)
        return judged

    def _rows(self, reference: Reference, start: int, stop: int) -> Rows:
        first, count = start - reference.depth, len(reference.have)
        values = self.values(first, stop)
        impossible = self._rules.impossible(values)
        values[impossible] = np.nan
        trusted = ~self.verdicts.cases.faulty(first, stop, values.shape[1])
        clock = local_clock(self.axis.times(first, stop), self._roster.settings.timezone)
        return Rows(values[:, :count], trusted[:, :count], clock, reference.depth)

    def _weigh(self, start: int, stop: int) -> tuple[Judged, Evidence | None]:
        reference, memory = self.verdicts.reference, self.verdicts.memory
        watched = self.values(start, stop)
        band, score = np.full((3, *watched.shape), np.nan), np.full(watched.shape, np.nan)
        oddness = score.copy()
        unrest, misfit, evidence = np.zeros(len(watched)), np.full(len(watched), np.nan), None
        firing = self.verdicts.cases.firing(len(self._members))
        if reference and memory:
            count = len(reference.have)
            rules = self._rules if count == len(self._members) else self._roster.rules(self._members[:count])
            evidence = weigh(reference, self._rows(reference, start, stop), rules, firing[:count], memory)
            band[:, :, :count], score[:, :count], unrest = evidence.band, evidence.score, evidence.unrest
            oddness[:, :count] = evidence.oddness
            sizes = error_sizes(evidence.errors.streams)
            counted = (sizes == sizes) & ~firing[reference.features.series] & (reference.misfit > 0)
            misfit = np.where(counted, sizes, 0).sum(axis=1) / (counted * reference.misfit).sum(axis=1)
            if self._roster.settings.alerts.river:
                score[0, :count] = np.maximum(score[0, :count], self._river_scores(reference, evidence, firing))
        self._mark_impossible(score, watched, self._rules)
        return Judged(self._members, self.axis.times(start, stop), band, score, unrest, oddness, misfit), evidence

    def _mark_impossible(self, score: NDArray[np.float64], values: NDArray[np.float64], rules: Rules) -> None:
        for case in self.verdicts.cases.open:
            if case.shape == "range":  # which needs no model to clear
                own = np.ix_(range(len(score)), case.suspects)
                score[own] = np.where(np.isnan(score[own]), 0 * values[own], score[own])
        score[rules.impossible(values)] = _IMPOSSIBLE

    def _river_scores(self, reference: Reference, evidence: Evidence, firing: NDArray[np.bool_]) -> list[float]:
        errors, scores = evidence.errors, []
        for j, value in enumerate(
            ((errors.observed[0] - errors.usual[0]) / reference.scatter)[reference.features.first]
        ):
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
        if (
            not len(impossible)
            and evidence
            and reference
            and memory
            and (evidence.score[-1, over[over < len(reference.have)]] >= 1).any()
        ):
            rows = self._rows(reference, row + 1 - LOOK_BACK, row + 1)
            finding = blame(reference, rows, evidence, firing[: len(reference.have)], memory)
            judged.score[-1, : len(reference.have)] = evidence.score[-1]
            return finding
        j = int(impossible[0] if len(impossible) else over[0])
        return Finding(j, "range" if len(impossible) else "river", 1, float(observed[j]), float(judged.band[0, -1, j]))

    def _clear(self, j: int, row: int, time: int) -> list[Alert]:
        reference, memory = self.verdicts.reference, self.verdicts.memory
        if reference and memory:
            pardon(memory.means, reference.features.series == j)
        return self.verdicts.cases.clear(j, row, time)

    def follow_marks(self, time: int, row: int, changes: list[Alert]) -> bool:
        """Carry out the marks in force at `time`; `row` is the next to be judged. True if a refit must follow."""
        verdicts, cases, relearn = self.verdicts, self.verdicts.cases, False
        for mark in self._roster.marks:
            over = mark in verdicts.accepted if mark.action == "accept" else mark.end is not None and mark.end <= time
            if mark.start > time or over:
                continue
            marked = np.flatnonzero(self._roster.marked(mark)[self._members]).tolist()
            if mark.action == "accept" and marked:
                verdicts.accepted.append(mark)
                for j, onset in self._accepted(mark, marked).items():
                    verdicts.fresh_from[j], relearn = onset, True
                    cases.faults = [fault for fault in cases.faults if fault.series != j]
                    changes += self._clear(j, row, time) if j in cases.calm else []
            elif mark.action == "ignore":
                for j in [j for j in marked if j in cases.calm]:
                    changes += self._clear(j, row, time)
        return relearn

    def _accepted(self, mark: Mark, marked: list[int]) -> dict[int, int]:
        """The series whose change `mark` accepts, with the row at which each one's new normal began."""
        onsets = {
            j: case.start + 1
            for case in self.verdicts.cases.open
            if case.alert.since <= mark.start
            for j in case.suspects
            if j in marked or self._roster.catalogue.position[case.alert.series] in [self._members[k] for k in marked]
        }
        # A pattern accepts only what is alerting; a series named outright starts afresh in any case.
        named = [j for j in marked if self._roster.series(self._members[j]).name == mark.match]
        return dict.fromkeys(named, self.axis.row(mark.start)) | onsets

    def described(self) -> list[Series]:
        return [self._roster.series(i) for i in self._members]
