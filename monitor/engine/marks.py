"""What operators' marks mean for one group: rows to leave out, alerts to end, and series to learn anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.alerts.alert import Mark
from monitor.engine.roster import Roster
from monitor.grid.axis import Axis
from monitor.tuning import VISIT

_NEVER = -(2**62)


@dataclass(frozen=True, slots=True)
class FreshStart:
    series: int
    window_from: int
    """The row before which the Granger models may not look."""
    memory_from: int
    """The row before which its references and norms are forgotten."""


def period(mark: Mark) -> tuple[int, int] | None:
    """The times between which a mark has its series left out."""
    if mark.action == "visit":
        return mark.start - VISIT, mark.start + VISIT
    return (mark.start, 2**62 if mark.end is None else mark.end) if mark.action == "ignore" else None


class GroupMarks:
    """Series are given by their place in the group. What a mark did is kept in `done`, and lapses if it is undone."""

    def __init__(self, roster: Roster, members: Sequence[int], axis: Axis, done: dict[Mark, list[FreshStart]]) -> None:
        self._roster, self._members, self._axis, self._done = roster, members, axis, done
        self._known: tuple[tuple[Mark, ...], int, list[tuple[Mark, list[int]]]] = ((), 0, [])

    def _own(self) -> list[tuple[Mark, list[int]]]:
        """The marks that name any of the group's series, each with those."""
        marks, members = self._roster.marks, list(self._members)
        if self._known[:2] != (marks, len(members)):
            covered = [(mark, np.flatnonzero(self._roster.marked(mark)[members]).tolist()) for mark in marks]
            self._known = marks, len(members), [(mark, places) for mark, places in covered if places]
        return self._known[2]

    def starts(self) -> list[int]:
        return [mark.start for mark, _ in self._own()]

    def blank(self, values: NDArray[np.float64], start: int) -> NDArray[np.float64]:
        """Rows from `start` without maintenance."""
        left_out = np.zeros(values.shape, bool)
        for mark, places in self._own():
            if times := period(mark):
                first, last = self._axis.row(times[0]), self._axis.row(times[1] - 1) + 1
                left_out[max(first - start, 0) : max(last - start, 0), places] = True
        return np.where(left_out, np.nan, values)

    def fresh_from(self) -> NDArray[np.int64]:
        """Each series' `window_from` and `memory_from`, in two rows."""
        rows = np.full((2, len(self._members)), _NEVER)
        for one in (one for starts in self._done.values() for one in starts):
            rows[:, one.series] = np.maximum(rows[:, one.series], (one.window_from, one.memory_from))
        return rows

    def ignored(self, time: int) -> list[int]:
        ignoring = ((period(mark), places) for mark, places in self._own() if mark.action == "ignore")
        return [j for times, places in ignoring if times and times[0] <= time < times[1] for j in places]

    def carry_out(self, time: int, row: int, onsets: Mapping[int, int]) -> tuple[dict[int, str], list[int]]:
        """Act on the acceptances and visits that are new at `time`; `row` is the next to be scored.

        `onsets` has the series in alert. Returns those whose alerts end, each with the action that ends it, and those
        whose fresh starts have changed.
        """
        ended: dict[int, str] = {}
        undone = self._done.keys() - {mark for mark, _ in self._own()} if self._done else ()
        changed = [one.series for mark in undone for one in self._done.pop(mark)]
        for mark, places in self._own():
            if mark.action == "ignore" or mark.start > time or mark in self._done:
                continue
            at, starts = self._axis.row(mark.start), []
            for j in places:
                alerting = onsets.get(j, at + 1) <= at
                if alerting:
                    ended[j] = mark.action
                # Rows in an alert were never learned, so the series' memory can only begin after it.
                first = max(row, at) if j in onsets else at
                if mark.action == "accept" and (alerting or mark.match == self._roster.series(self._members[j]).name):
                    starts.append(FreshStart(j, onsets[j] + 1 if alerting else at, first))
                elif mark.action == "visit" and mark.visit_kind != "cleaned":
                    starts.append(FreshStart(j, at if mark.visit_kind in ("replaced", "moved") else _NEVER, first))
            self._done[mark] = starts
            changed += [one.series for one in starts]
        return ended, changed
