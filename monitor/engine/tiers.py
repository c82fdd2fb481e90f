"""How long a group waits for its readings, and what becomes of a series that comes later than that.

A row is scored once every series has delivered it, but no series may hold up the others for longer than a bound. When
one would, the group is copied. The first tier goes on without it. The copy waits longer, has all the same readings and
models, and answers for the late series alone, which is thus judged late but against all its witnesses.
"""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.series import Kind
from connectors.core.times import DAY, SECOND
from monitor.alerts.silence.timings import Timings
from monitor.engine.group import Group, GroupState
from monitor.engine.roster import Roster
from monitor.tuning import LONGEST_WAIT, WAITS


def complete_until(timings: Timings, now: int) -> NDArray[np.float64]:
    """For each series, the time before which no more readings are expected.

    One that delivers late or in batches is waited for, as long as it keeps to its rhythm.
    """
    longest_wait = 1.5 * np.maximum(timings.longest_gap, timings.cadence) + 10 * SECOND
    awaited = (now < timings.heard + longest_wait) & ~timings.silent
    return np.where(
        awaited, np.minimum(np.maximum(timings.newest + timings.cadence, now - 1.5 * timings.lag), now), now
    )


class Tiers:
    def __init__(self, states: Sequence[GroupState], roster: Roster) -> None:
        self._roster = roster
        self.groups = [Group(state, roster) for state in states]
        self.too_late: list[int] = []
        """The series that even the last tier does not wait for."""
        self._needed_at: int | None = None

    @property
    def first(self) -> Group:
        return self.groups[0]

    @property
    def members(self) -> list[int]:
        return self.first.state.members

    def answering(self, place: int) -> Group:
        return next(group for group in self.groups if place not in group.state.others)

    def join(self, members: Sequence[int], kinds: Sequence[Kind], on_change: Sequence[bool]) -> None:
        places = range(len(self.members), len(self.members) + len(members))
        for group in self.groups:
            group.state.others += places if group is not self.first else ()
            group.join(members, kinds, on_change)

    def add(self, readings: Readings, counted: bool) -> None:
        for group in self.groups:
            group.add(readings, counted)

    def wait(self, complete: NDArray[np.float64], newest: NDArray[np.float64], now: int) -> None:
        """Set how far each tier may score, from `complete_until` and the time of each series' newest reading."""
        members, step = np.array(self.members), self.first.axis.step
        complete = complete[members]
        behind = np.minimum(complete, newest[members]).max() - complete
        bounds = [min(wait, LONGEST_WAIT * step) + step for wait in WAITS]
        any_late = behind.max() > bounds[0]
        if self._needed_at is None or any_late:
            self._needed_at = now
        elif len(self.groups) > 1 and now - self._needed_at > DAY:
            self._merge()
        for tier, bound in enumerate(bounds[:-1] if any_late else ()):
            if tier < len(self.groups) and len(late := np.flatnonzero(self.groups[tier].answers & (behind > bound))):
                self._hand_on(tier, late.tolist())
        self.too_late = members[behind > bounds[-1]].tolist() if any_late else []
        until = now - min(max(step // 4, SECOND), 15 * SECOND)  # for stragglers
        for group in self.groups:
            awaited = complete[group.answers & (behind <= bounds[-1])] if any_late or group.state.others else complete
            until = awaited.min(initial=until)
            group.limit = group.axis.row(until)

    def _hand_on(self, tier: int, late: list[int]) -> None:
        group = self.groups[tier]
        if tier + 1 == len(self.groups):
            state = deepcopy(group.state)
            state.name = f"{self.first.state.name}, {'later' if tier else 'late'}"
            state.others, state.held = list(range(len(self.members))), []
            self.groups.append(Group(state, self._roster))
            self.groups[-1].history = deepcopy(group.history)
        later = self.groups[tier + 1].state
        group.state.others, later.others = [*group.state.others, *late], [j for j in later.others if j not in late]

    def _merge(self) -> None:
        """Nothing has been late for a day. The last tier has missed nothing, so it takes over when all is quiet."""
        last, first = self.groups[-1], self.first.state
        if last.state.position >= first.position and not any(
            one.waiting or one.state.alerts.open for one in self.groups
        ):
            last.state.name, last.state.others, self.groups = first.name, [], [last]
