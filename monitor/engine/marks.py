"""What an operator's marks do to one group: maintenance is blanked, and an accepted change starts a series afresh."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from monitor.alerts.alert import Mark
from monitor.alerts.cases import Cases
from monitor.engine.roster import Roster
from monitor.grid.axis import Axis


@dataclass(slots=True)
class Accepted:
    done: list[Mark] = field(default_factory=list)
    fresh_from: dict[int, int] = field(default_factory=dict)
    """For some members, the row before which their values are forgotten."""
    skipped: dict[int, tuple[int, int]] = field(default_factory=dict)
    """For some members, the rows that had yet to be judged when a mark resolved their alert."""


class GroupMarks:
    def __init__(self, roster: Roster, members: Sequence[int], axis: Axis, accepted: Accepted) -> None:
        self._roster, self._members, self._axis, self._accepted = roster, members, axis, accepted

    def _covered(self, mark: Mark) -> NDArray[np.intp]:
        return np.flatnonzero(self._roster.marked(mark)[list(self._members)])

    def blank(self, values: NDArray[np.float64], start: int) -> None:
        """In rows from `start`, remove maintenance and what came before an accepted change."""
        stop = start + len(values)
        for mark in self._roster.marks:
            first, last = self._axis.row(mark.start), stop if mark.end is None else self._axis.row(mark.end - 1) + 1
            if mark.action == "ignore" and first < stop and last > start:
                values[max(first - start, 0) : last - start, self._covered(mark)] = np.nan
        for j, row in self._accepted.fresh_from.items():
            values[: max(row - start, 0), j] = np.nan
        for j, (first, last) in self._accepted.skipped.items():
            values[max(first - start, 0) : max(last - start, 0), j] = np.nan

    def ignored(self, time: int) -> set[int]:
        return set(np.flatnonzero(self._roster.ignored_until(time)[list(self._members)] > time).tolist())

    def accept(self, time: int, cases: Cases) -> set[int]:
        """Carry out the new `accept` marks that are in force at `time`. Returns the members that start afresh."""
        onsets: dict[int, int] = {}
        for mark in self._roster.marks:
            if mark.action != "accept" or mark.start > time or mark in self._accepted.done:
                continue
            if covered := {self._roster.series(self._members[j]).name: j for j in self._covered(mark).tolist()}:
                self._accepted.done.append(mark)
                # A pattern accepts only what is alerting; a series named outright starts afresh in any case.
                if mark.match in covered:
                    onsets[covered[mark.match]] = self._axis.row(mark.start)
                for case in cases.open:
                    if case.alert.since <= mark.start:
                        named = case.suspects if case.alert.series in covered else covered.values()
                        onsets |= {j: case.start + 1 for j in case.suspects if j in named}
        self._accepted.fresh_from |= onsets
        return set(onsets)
