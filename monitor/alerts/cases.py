"""The life of a group's alerts: a finding opens or joins a case, and calm closes it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from connectors.times import MINUTE, WEEK
from monitor.alerts.alert import Alert
from monitor.alerts.faults import OPEN, Fault, relapse
from monitor.alerts.finding import Finding
from monitor.alerts.wording import describe, with_companions
from monitor.grid.axis import Axis
from monitor.grid.groups import quantity_of, station_of

RELEASE = 0.7
"""A suspect is cleared after some rows in a row below this score."""

_CALM = 6
_CALM_IF_ERRATIC = 20  # such faults look right now and then
_SHORTEST = MINUTE  # an alert lasts at least this long, so that a scrape sees it
_DOUBT = 64  # rows
_TRAVEL = 12  # rows from one station to the next
_TOGETHER = 3  # rows between the onsets of one event


@dataclass(slots=True)
class Case:
    alert: Alert
    start: int
    suspects: list[int]
    """The series that are still out of line."""
    witnesses: list[int]
    shape: str = ""
    patience: int = _CALM
    """The calm rows in a row that clear a suspect."""


@dataclass(slots=True)
class Cases:
    open: list[Case] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    calm: dict[int, int] = field(default_factory=dict)
    """For each suspect, its calm rows in a row."""

    def firing(self, count: int) -> NDArray[np.bool_]:
        firing = np.zeros(count, bool)
        firing[list(self.calm)] = True
        return firing

    def faulty(self, start: int, stop: int, count: int) -> NDArray[np.bool_]:
        mask = np.zeros((stop - start, count), bool)
        for fault in self.faults:
            if fault.stop > start and not fault.habit:
                mask[max(fault.start - start, 0) : fault.stop - start, fault.series] = True
        return mask

    def forget_before(self, row: int, axis: Axis) -> None:
        self.faults = [fault for fault in self.faults if fault.stop > row - 2 * WEEK // axis.step]

    def ended(self, j: int) -> list[Fault]:
        return [fault for fault in self.faults if fault.series == j and fault.stop != OPEN]

    def current(self, j: int) -> Fault:
        """The fault of a suspect."""
        return next(fault for fault in self.faults if fault.series == j and fault.stop == OPEN)

    def case_of(self, j: int) -> Case:
        return next(case for case in self.open if j in case.suspects)

    def quiet_rows(self, score: NDArray[np.float64], start: int, axis: Axis) -> int:
        """How many of these rows, from row `start`, pass up to and including the first that changes an alert."""
        crossing = np.flatnonzero((score[:, ~self.firing(score.shape[1])] >= 1).any(axis=1))
        count = int(crossing[0]) + 1 if len(crossing) else len(score)
        for case in self.open:
            for j in case.suspects:
                over = np.flatnonzero(self._over(case, self._calm_rows(j, score[:count, j]), start, axis))
                count = int(over[0]) + 1 if len(over) else count
        return count

    def pass_rows(self, score: NDArray[np.float64], start: int, axis: Axis) -> list[int]:
        """Count these rows' calm. Returns the suspects that are cleared by the last one."""
        cleared = []
        for case in self.open:
            for j in case.suspects:
                calm = self._calm_rows(j, score[:, j])
                self.calm[j] = int(calm[-1])
                if self._over(case, calm, start, axis)[-1]:
                    cleared.append(j)
        return cleared

    def _calm_rows(self, j: int, score: NDArray[np.float64]) -> NDArray[np.int64]:
        """A row without a value neither counts nor interrupts."""
        total = self.calm[j] + np.cumsum(score < RELEASE)
        return total - np.maximum.accumulate(np.where(score >= RELEASE, total, 0))

    @staticmethod
    def _over(case: Case, calm: NDArray[np.int64], start: int, axis: Axis) -> NDArray[np.bool_]:
        return (calm >= case.patience) & (axis.times(start, start + len(calm)) >= case.alert.fired + _SHORTEST)

    def accuse(self, finding: Finding, series: Sequence[Series], row: int, axis: Axis) -> list[Alert]:
        """The alert that this finding raises: none if it belongs to an event that has one."""
        j, start = finding.series, row - finding.rows + 1
        name, gap = series[j].name, relapse(self.ended(j), row)
        erratic = finding.likeness == "erratic" or finding.shape == "negative"
        # A series that relapses must stay calm for longer than it did, so that it does not page again and again.
        patience = max(_CALM_IF_ERRATIC * erratic, _CALM + 2 * gap)
        self._suspect(Fault(j, start, likeness=finding.likeness, running=finding.expected > abs(finding.observed) / 5))
        for case in self.open:
            again = name == case.alert.series or (gap and name in case.alert.members)
            if again or self._same_event(case, finding, name, start):
                members = tuple(dict.fromkeys((case.alert.series, *case.alert.members, name)))
                if len(members) > 1:
                    case.alert = replace(
                        case.alert, members=members, summary=with_companions(case.alert.summary, members[1:])
                    )
                case.suspects.append(j)
                case.patience = max(case.patience, patience)
                return []
        witnesses, links = (tuple(series[k].name for k in some) for some in (finding.witnesses, finding.links))
        since, expected = axis.time(start), None if math.isnan(finding.expected) else float(f"{finding.expected:.7g}")
        alert = Alert(
            name, finding.kind, axis.time(row), since, None, finding.observed, expected, series[j].unit, witnesses,
            links, (), describe(finding, series, since),
        )  # fmt: skip
        self.open.append(Case(alert, start, [j], list(finding.witnesses), finding.shape, patience))
        return [alert]

    def _same_event(self, case: Case, finding: Finding, name: str, start: int) -> bool:
        related = (
            station_of(name) == station_of(case.alert.series)
            or finding.series in case.witnesses
            or bool({*finding.witnesses} & {*case.suspects})
            or finding.kind == case.alert.kind == "stuck"
        )
        # What travels, like a flood, takes one station after another the same way.
        last = self.current(case.suspects[-1])
        passed_on = (
            finding.likeness == last.likeness in ("high", "low")
            and quantity_of(name) == quantity_of(case.alert.series)
            and last.series in finding.off
            and abs(start - last.start) <= _TRAVEL
        )
        return passed_on or (related and abs(start - case.start) <= _TOGETHER)

    def doubt(self, finding: Finding, row: int) -> None:
        """For a while, do not believe a series that is off by less than its user wants to hear of."""
        self.faults.append(Fault(finding.series, row - finding.rows + 1, row + _DOUBT))

    def adopt(self, alert: Alert, suspects: Sequence[int], axis: Axis) -> list[Alert]:
        """Carry on with an alert raised before a restart. Returns the older ones on its series, which it ends."""
        start, ended = axis.row(alert.since), []
        for j in suspects:
            ended += self.clear(j, start, alert.since) if j in self.calm else []
            self._suspect(Fault(j, start))
        self.open.append(Case(alert, start, list(suspects), []))
        return ended

    def _suspect(self, fault: Fault) -> None:
        self.calm[fault.series] = 0
        self.faults.append(fault)

    def clear(self, j: int, row: int, time: int) -> list[Alert]:
        """Believe series `j` again from `row`. Returns its alert, resolved at `time`, if no other suspect is left."""
        del self.calm[j]
        self.current(j).stop = row
        case = self.case_of(j)
        case.suspects.remove(j)
        if case.suspects:
            return []
        self.open.remove(case)
        return [replace(case.alert, resolved=max(time, case.alert.fired))]
