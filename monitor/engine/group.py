"""Series that share a step and are modelled together: their progress through time, and their refits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from connectors.readings import Readings
from connectors.series import Kind
from monitor.alerts.alert import Alert
from monitor.alerts.faults import find_habits
from monitor.detectors.learning import Lesson
from monitor.detectors.online import Drift
from monitor.detectors.reference import NEED, Reference
from monitor.engine.history import BLOCK, History
from monitor.engine.judge import Judge, Judged, Verdicts
from monitor.engine.refit import Refit, rows_until_refit, window_rows
from monitor.engine.review import review, reviews
from monitor.engine.roster import Roster
from monitor.grid.axis import Axis, local_clock

_SHORT_BLOCK = 32
_STEADY = 1.1


@dataclass(slots=True)
class GroupState:
    """What a group must remember across a restart. Its rows come back from the store."""

    name: str
    label: str
    """The `group` that its series were given in the settings, if any."""
    axis: Axis
    crowd: int
    """How many series there were in all when it was formed, which sets the default window."""
    first: int
    """The row of its oldest reading."""
    position: int
    """The next row to be judged."""
    teach_until: int
    due: int
    """The row before which it is next refitted."""
    stagger: float
    """The share by which its waits are cut until its window is full, so that groups do not refit together."""
    width: int
    """How many series it began with, which also sets the default window."""
    drawn: int = -(2**62)
    """The row at which its graph was last drawn."""
    strain: float = 0.0
    """How far its errors since the last fit have been above `_STEADY`, summed."""
    drift: Drift = field(default_factory=Drift)
    members: list[int] = field(default_factory=list)
    kinds: list[Kind] = field(default_factory=list)
    on_change: list[bool] = field(default_factory=list)
    held: list[float] = field(default_factory=list)
    """With on-change series, the window's first row when it was saved: they may have no later reading."""
    verdicts: Verdicts = field(default_factory=Verdicts)


class Group:
    def __init__(self, state: GroupState, roster: Roster) -> None:
        self.state, self.axis, self._roster = state, state.axis, roster
        self.window = window_rows(roster.settings.model, self.axis.step, state.crowd, state.width)
        self.history = History(self.axis, self.window, state.position)
        self.history.widen(len(state.members))
        if state.held:
            start, stop = self.span()
            self.history.values.write(start, np.tile(np.where(state.on_change, state.held, np.nan), (stop - start, 1)))
        self.judge = Judge(roster, self.history, state.members, state.verdicts)
        self.limit = state.position
        """Rows before this one are complete."""
        self.waiting = False
        """For a refit, before which no row is judged."""
        self.late = 0
        self._closed = state.position  # rows before this one are in the window, judged or not
        self._block, self._unlearned = BLOCK, 0

    def join(self, members: Sequence[int], kinds: Sequence[Kind], on_change: Sequence[bool]) -> None:
        state = self.state
        state.members += members
        state.kinds += kinds
        state.on_change += on_change
        self.history.widen(len(members))
        self.judge.widen()
        self._refit_soon()

    def add(self, readings: Readings, counted: bool) -> None:
        """Take in readings numbered by their place in the group. Much late data brings the next refit forward."""
        state = self.state
        filled = self.history.sort_in(readings, self._closed, state.kinds, np.array(state.on_change))
        if len(filled):
            state.first = min(state.first, int(filled.min()))
        if counted:
            self.late += len(filled)
            self._unlearned += len(filled)
            if self._unlearned > 0.2 * min(self.window, state.position - state.first) * len(state.members):
                self._refit_soon()

    def _refit_soon(self) -> None:
        self.state.due = min(self.state.due, max(self.state.position, self.state.teach_until))

    def backlog(self) -> int:
        """The complete rows that wait to be judged."""
        queued = self.history.queued()
        newest = min(queued[1] + 1, self.limit) if queued and queued[0] < self.limit else self._closed
        return max(newest - self.state.position, 0)

    def advance(self, changes: list[Alert], record: Callable[["Group", Judged], None] | None) -> int:
        """Judge the next block of rows, if there is one and no refit is due. Returns the number of values."""
        state = self.state
        self.waiting = self.waiting or (state.position >= state.due and self._can_learn())
        if self.waiting or not self.backlog():
            return 0
        queued, now = self.history.queued(), self.axis.time(state.position)
        gap = queued[0] - state.position if queued and state.position == self._closed else 0
        gap *= gap > BLOCK  # a long one is skipped, but not the marks in it
        within = [mark.start for mark in self._roster.marks if now < mark.start <= now + gap * self.axis.step]
        if any(self.follow_marks(time, changes) for time in sorted([now, *within])):
            return 1
        if gap:
            state.position = self._closed = state.position + gap
            state.due += gap if state.due > state.teach_until else 0
        start, stop = self._next_block()
        if start < state.teach_until:
            state.position = stop
            return (stop - start) * len(state.members)
        cases, suspects = state.verdicts.cases, set(state.verdicts.cases.calm)
        with np.errstate(all="ignore"):
            judged = self.judge.judge(start, stop, changes)
            state.position = start + len(judged.time)
            habits = [find_habits(cases.ended(j), self.axis, self.span()[0]) for j in suspects - set(cases.calm)]
            if review(self.judge, self.window, state.position, changes) or any(habits):
                self._refit_soon()
        # Rows after a change of alerts are judged twice, so blocks stay short while changes are frequent.
        self._block = _SHORT_BLOCK if state.position < stop else min(2 * self._block, BLOCK)
        for ring, rows in zip(self.history.results, (*judged.band, judged.score), strict=True):
            ring.write(start, rows)
        state.strain += float(np.nansum(judged.misfit - _STEADY))
        if state.verdicts.reference and state.drift.noticed(judged.misfit):
            state.due = min(state.due, (start // BLOCK + 1) * BLOCK)
        if record:
            record(self, judged)
        return judged.score.size

    def _next_block(self) -> tuple[int, int]:
        """Blocks end at the same rows however readings arrive, wherever that could change a result."""
        state = self.state
        start = state.position
        marks = [self.axis.row(mark.start - 1) + 1 for mark in self._roster.marks]
        cuts = [(start // BLOCK + 1) * BLOCK, start + self._block, self.limit, state.due, state.teach_until, *marks]
        cuts += [row for row, _ in reviews(self.judge, self.window)]
        stop = min(cut for cut in cuts if cut > start)
        if start == self._closed:
            self._closed = self.history.close(start, stop, state.kinds, np.array(state.on_change))
        return start, min(stop, self._closed)

    def follow_marks(self, time: int, changes: list[Alert]) -> bool:
        """True if they call for a refit."""
        relearn = bool(self._roster.marks) and self.judge.follow_marks(time, self.state.position, changes)
        if relearn:
            self._refit_soon()
        return relearn

    def saved(self) -> GroupState:
        """A refit that is under way is asked for again after a restart."""
        state, first = self.state, self.span()[0]
        held = self.history.values.read(first, first + 1)[0].tolist() if any(state.on_change) else []
        return replace(state, held=held, due=state.position if self.waiting else state.due)

    def span(self) -> tuple[int, int]:
        """The rows of the window."""
        return min(
            max(self.state.first, self.state.position - self.window), self.state.position - 2
        ), self.state.position

    def _can_learn(self) -> bool:
        """Whether a refit has enough to go on. Either way, the one after it is planned."""
        state = self.state
        seen = np.isfinite(self.judge.healthy(*self.span()))
        wait = rows_until_refit(self._roster.settings.model, self.axis.step, self.window, seen, state.strain < 0)
        state.due = state.position + max(round(wait * (1 - state.stagger)), 1)
        state.stagger, self._unlearned = state.stagger * (len(seen) < self.window), 0
        state.strain = 0.0
        state.verdicts.cases.forget_before(state.position - self.window, self.axis)
        return bool(state.verdicts.reference or seen.sum(axis=0).max() >= NEED)

    def request(self) -> Refit:
        state, settings, (start, stop) = self.state, self._roster.settings, self.span()
        firing = state.verdicts.cases.firing(len(state.members))
        series = self.judge.described()
        for j in np.flatnonzero(firing):
            series[j] = replace(series[j], kind=state.kinds[j])
        families = {
            one.name: family
            for one, i in zip(series, state.members, strict=True)
            if (family := self._roster.own(i).family)
        }
        clock = local_clock(self.axis.times(start, stop), settings.timezone)
        # Drawing the graph costs as much as the rest. It changes slowly, and is not seen while history is being judged.
        reference, current = state.verdicts.reference, stop + self.backlog() <= state.due + self.window // 2
        redraw = (
            not reference or len(reference.have) < len(series) or (current and 2 * (stop - state.drawn) >= stop - start)
        )
        state.drawn = stop if redraw else state.drawn
        lesson = Lesson(
            self.judge.healthy(start, stop), clock, tuple(series), settings.model, families, self.judge.rate,
            np.array(state.on_change), firing, reference, redraw,
            any(case.shape == "link" for case in state.verdicts.cases.open),
        )  # fmt: skip
        return Refit(state.name, lesson)

    def apply(self, reference: Reference | None) -> None:
        self.waiting = False
        if reference:
            self.judge.adopt(reference)
            self.state.kinds[: len(reference.have)] = reference.features.kinds
