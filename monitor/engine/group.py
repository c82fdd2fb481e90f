"""Series that share a step and are modelled together: their progress through time, their refits and their alerts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.series import Kind, Series
from monitor.alerts import transitions
from monitor.alerts.alert import Alert, Mark
from monitor.alerts.lifecycle import AlertState, GroupAlerts
from monitor.detection.attribution import finding, misled, suspicion
from monitor.detection.expectations import ScorerSettings
from monitor.detection.flags import FROZEN
from monitor.detection.learner import Learner
from monitor.detection.model import GroupModel, TrainingWindow
from monitor.detection.scorer import GroupScorer, Scores
from monitor.detection.state import ScorerState
from monitor.engine.history import BLOCK, History
from monitor.engine.marks import FreshStart, GroupMarks
from monitor.engine.refit import Refit, rows_until_refit, unmodelled, window_rows, worth_a_refit
from monitor.engine.roster import Roster
from monitor.engine.views import FLAG_REASONS, Scored
from monitor.grid.axis import Axis, local_clock
from monitor.models.data.identity import identified
from monitor.tuning import NEED, RELEASE


@dataclass(slots=True)
class GroupState:
    """What a group must remember across a restart. Its rows come back from the store."""

    name: str
    label: str
    """The `group` that its series were given in the settings, if any."""
    axis: Axis
    crowd: int
    """How many series there were in all when it was formed, which sets the default window."""
    width: int
    """How many series it began with, which also sets the default window."""
    first: int
    """The row of its oldest reading."""
    position: int
    """The next row to be scored."""
    teach_until: int
    due: int
    """The row from which its Granger models are to be learned again."""
    fitted: int = -(2**62)
    """The row at which that last happened."""
    members: list[int] = field(default_factory=list)
    kinds: list[Kind] = field(default_factory=list)
    on_change: list[bool] = field(default_factory=list)
    held: list[float] = field(default_factory=list)
    """With on-change series, the window's first row when it was saved: they may have no later reading."""
    others: list[int] = field(default_factory=list)
    """The places of the series for which another tier answers. See `tiers`."""
    scorer: ScorerState = field(default_factory=ScorerState)
    alerts: AlertState = field(default_factory=AlertState)
    marks: dict[Mark, list[FreshStart]] = field(default_factory=dict)


class Group:
    def __init__(self, state: GroupState, roster: Roster) -> None:
        self.state, self.axis, self._roster = state, state.axis, roster
        self.window = window_rows(roster.settings.model, self.axis.step, state.crowd, state.width)
        self.history = History(self.axis, self.window, state.crowd, state.position)
        self._marks = GroupMarks(roster, state.members, self.axis, state.marks)
        self._meet_members()
        if state.held:
            start, stop = self.span()
            self.history.values.write(start, np.tile(np.where(state.on_change, state.held, np.nan), (stop - start, 1)))
        self.limit = state.position
        """Rows before this one are complete."""
        self.waiting = self.failing = False
        """For a refit, before which no row is scored; and whether the last one failed."""
        self.late, self.flagged = 0, np.zeros(len(FLAG_REASONS), np.int64)
        self._unlearned = 0

    def _meet_members(self) -> None:
        state, settings = self.state, self._roster.settings
        self.history.widen(len(state.members))
        self._rules = self._roster.rules(state.members)
        own = ScorerSettings(
            axis=self.axis,
            timezone=settings.timezone,
            budget=settings.alerts.budget,
            river=settings.alerts.river,
            retention=self._roster.retention // self.axis.step,
        )
        with np.errstate(all="ignore"):
            self.learner = Learner(state.scorer, own, self._rules)
        self.scorer = GroupScorer(self.learner)
        self.alerts = GroupAlerts(state.alerts, self.axis, self._described())

    def _described(self) -> list[Series]:
        known = identified([self._roster.series(i) for i in self.state.members])
        return [replace(one, kind=kind) for one, kind in zip(known, self.state.kinds, strict=True)]

    def join(self, members: Sequence[int], kinds: Sequence[Kind], on_change: Sequence[bool]) -> None:
        state = self.state
        state.members += members
        state.kinds += kinds
        state.on_change += on_change
        self._meet_members()
        self._refit_soon()

    def add(self, readings: Readings, counted: bool) -> None:
        """Take in readings numbered by their place in the group."""
        state = self.state
        rows, places = self.history.sort_in(readings, state.kinds, np.array(state.on_change))
        state.first = int(rows.min(initial=state.first))
        if counted and len(rows):
            late = int(np.count_nonzero(self.answers[places]))
            self.late, self._unlearned = self.late + late, self._unlearned + late
            if self._unlearned > 0.2 * min(self.window, state.position - state.first) * len(state.members):
                self._learn_late_readings()

    def _learn_late_readings(self) -> None:
        """Much has come late. If the window still holds all that was ever learned, it is learned over again."""
        state, self._unlearned = self.state, 0
        blocks = state.scorer.moments
        if blocks and blocks[0].start >= self.span()[0] and not state.alerts.open and not self.waiting:
            state.scorer, state.teach_until = ScorerState(), max(state.teach_until, state.position)
            self._meet_members()
        self._refit_soon()

    def _refit_soon(self) -> None:
        self.state.due = min(self.state.due, max(self.state.position, self.history.closed))
        self.state.scorer.block_end = min(self.state.scorer.block_end, self.state.due)

    @property
    def answers(self) -> NDArray[np.bool_]:
        """For which of its series this tier's word counts."""
        mask = np.ones(len(self.state.members), bool)
        mask[self.state.others] = False
        return mask

    def own_alerts(self, alerts: Iterable[Alert]) -> list[Alert]:
        others = {self.alerts.series[j].name for j in self.state.others}
        return [alert for alert in alerts if alert.series not in others]

    def backlog(self) -> int:
        """The complete rows that wait to be scored."""
        queued = self.history.queued()
        newest = min(queued[1] + 1, self.limit) if queued and queued[0] < self.limit else self.history.closed
        return max(newest - self.state.position, 0)

    def span(self) -> tuple[int, int]:
        """The rows of the window."""
        state = self.state
        return min(max(state.first, state.position - self.window), state.position - 2), state.position

    def values(self, start: int, stop: int) -> NDArray[np.float64]:
        """The rows, without maintenance."""
        return self._marks.blank(self.history.values.read(start, stop), start)

    def healthy(self, start: int, stop: int) -> NDArray[np.float64]:
        """`values` without known faults, and without what came before a fresh start."""
        values = self.values(start, stop)
        earlier = np.arange(start, stop)[:, None] < self._marks.fresh_from()[0]
        return np.where(self.alerts.faulty(start, stop) | self._rules.outside_range(values) | earlier, np.nan, values)

    def rows_learned(self) -> NDArray[np.int64]:
        """How many healthy rows each series has in the window, since it last started afresh."""
        start, stop = self.span()
        counted = np.arange(start, stop)[:, None] >= self._marks.fresh_from()[1]
        return (np.isfinite(self.healthy(start, stop)) & counted).sum(axis=0)

    def advance(self, record: Callable[[Scored], None] | None) -> tuple[int, list[Alert]]:
        """Score the next rows, if there are any and no refit is due. Returns the work done and the alerts' changes."""
        state, history = self.state, self.history
        changes = self._end_block() if not self.waiting and state.position >= state.scorer.block_end else []
        if self.waiting or not self.backlog():
            return 0, changes
        queued, now = history.queued(), self.axis.time(state.position)
        gap = queued[0] - state.position if queued and state.position == history.closed else 0
        gap *= gap > BLOCK  # a long one is skipped, but not the marks in it
        for time in sorted([now, *(at for at in self._marks.starts() if now < at <= now + gap * self.axis.step)]):
            changes += self.follow_marks(time)
        if gap:
            state.position = history.closed = state.position + gap
            if state.scorer.model:
                self.learner.skip()
        if state.position >= state.scorer.block_end:
            return 1, changes
        start = state.position
        cuts = [state.scorer.block_end, start + BLOCK, self.limit, state.teach_until, history.closed]
        cuts += [self.axis.row(time - 1) + 1 for time in self._marks.starts()]
        stop = min(cut for cut in cuts if cut > start)
        if start == history.closed:
            stop = history.close(stop, state.kinds, np.array(state.on_change))
        if state.scorer.model:
            with np.errstate(all="ignore"):
                stop, found = self._score(start, stop, record)
            changes += found
        state.position = stop
        return (stop - start) * len(state.members), self.own_alerts(changes)

    def _score(self, start: int, stop: int, record: Callable[[Scored], None] | None) -> tuple[int, list[Alert]]:
        """Score rows up to the first that changes an alert, and so who is believed. Returns their end."""
        scorer, alerts, depth = self.scorer, self.alerts, self.scorer.depth
        values, faulty = self.values(start - depth, stop), alerts.faulty(start - depth, stop)
        views = {j: one.view for j, one in alerts.findings.items()}
        scores = scorer.score(values, faulty, start, views)
        observed, (band, score, flag) = values[depth:], self._shown(scores, start)
        # The copy of a series in alert is covered by that alert.
        excused = self._rules.excused(observed - band[0]) | (faulty[depth:] & ~alerts.in_alert)
        repeats = observed == values[depth - 1 : -1]
        count, due = transitions.advance(
            alerts.counters, start, alerts.day, score, excused, observed - band[0], repeats, flag == FROZEN
        )
        if start + count < stop:
            stop, observed = start + count, observed[:count]
            scores = scorer.score(values[: depth + count], faulty[: depth + count], start, views)
            band, score, flag = band[:, :count], score[:count], flag[:count]
        scorer.keep(scores, start, faulty[depth : depth + count], views)
        alerts.refresh(stop - 1, np.where(score >= RELEASE, observed, np.nan), band)
        changes = self._change(due, scores, stop - 1, observed[-1], band[:, -1]) if due.any() else []
        for ring, rows in zip((*self.history.results, self.history.flags), (*band, score, flag), strict=True):
            ring.write(start, rows)
        own = self.answers
        self.flagged += np.bincount(flag[:, own].ravel(), minlength=len(FLAG_REASONS))
        if record:
            names = tuple(one.name for one, answers in zip(alerts.series, own.tolist(), strict=True) if answers)
            expected, low, high = band[:, :, own]
            record(
                Scored(
                    names=names, step=self.axis.step, time=self.axis.times(start, stop), expected=expected, low=low,
                    high=high, observed=self.history.values.read(start, stop)[:, own], score=score[:, own],
                    flag=flag[:, own], misfit=scores.misfit * (start >= self.state.teach_until),
                )
            )  # fmt: skip
        return stop, changes

    def _shown(self, scores: Scores, start: int) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.uint8]]:
        """The band, score and flag of every member. Rows that only teach have no band or score."""
        shape, known = (len(scores.score), len(self.state.members)), scores.score.shape[1]
        band, score, flag = np.full((3, *shape), np.nan), np.full(shape, np.nan), np.zeros(shape, np.uint8)
        flag[:, :known] = scores.flag
        if start >= self.state.teach_until:
            band[:, :, :known], score[:, :known] = scores.band, scores.score
        return band, score, flag

    def _change(
        self, due: NDArray[np.int64], scores: Scores, row: int, observed: NDArray[np.float64], band: NDArray[np.float64]
    ) -> list[Alert]:
        """Carry out the transitions that are `due` at `row`, the last of `scores`. The likeliest liar goes first.

        Moves the row's `band` to the reference on which each new alert rests.
        """
        learner, alerts, time, changes = self.learner, self.alerts, self.axis.time(row), []
        for j in np.flatnonzero(due == transitions.CLEARS).tolist():
            changes += self._close(j, row + 1, time, "")
        firing = np.flatnonzero((due == transitions.FIRES) | (due == transitions.WORSENS))
        suspect = np.where(alerts.in_alert[: scores.score.shape[1]], np.nan, suspicion(learner, scores))
        for j in firing[np.argsort(-np.nan_to_num(suspect[firing], nan=np.inf), kind="stable")].tolist():
            found = finding(learner, scores, j, row, int(alerts.counters[j]["rising"]))
            if alerts.in_alert[j]:
                onset = (
                    row + 1 - int(alerts.counters[j]["graver"] + scores.errors.run[-1, learner.model.channels([j])[0]])
                )
                found = replace(found, onset=max(found.onset, onset), view=alerts.findings[j].view)
                changes += alerts.close(j, row, time, "superseded")
            elif np.isnan(suspect[j]) or any(suspect[k] > suspect[j] for k in found.witnesses):
                continue  # a witness is the likelier liar, and is confirmed or cleared by the next row
            else:
                band[:, j] += learner.expectations.shift(scores.errors.estimate[-1], j, found.view)
            changes += alerts.open(found, row, observed[j], band[0, j], learner.expectations.spread(j))
            for k in (j, *found.copies):
                learner.distrust(k, found.onset, row)
            learner.restart(
                others := [*(k for k in misled(learner, scores, j) if not alerts.in_alert[k]), *found.copies]
            )
            suspect[[j, *others]] = np.nan
        return changes

    def _close(self, j: int, row: int, time: int, ended_by: str) -> list[Alert]:
        if self.state.scorer.model:
            self.learner.restart([j, *self.alerts.findings[j].copies])
        return self.alerts.close(j, row, time, ended_by)

    def follow_marks(self, time: int) -> list[Alert]:
        """Carry out the marks in force at `time`."""
        state, alerts, changes = self.state, self.alerts, []
        if not self._roster.marks and not state.marks:
            return []
        onsets = {j: one.onset for j, one in alerts.findings.items()}
        ended, renewed = self._marks.carry_out(time, state.position, onsets)
        ended |= {j: "ignore" for j in self._marks.ignored(time) if j in onsets}
        for j in sorted(ended, key=list(onsets).index, reverse=True):  # so that no alert is handed on just to end
            # Rows that are still on their way show the same fault, and must not raise it again.
            changes += self._close(j, max(state.position, self.axis.row(time)), time, ended[j])
        state.alerts.faults = [fault for fault in state.alerts.faults if ended.get(fault.series) != "accept"]
        if renewed:
            self._refit_soon()
            if state.scorer.model:
                self.learner.restart(renewed)
        return self.own_alerts(changes)

    def _end_block(self) -> list[Alert]:
        """Learn from the block that ends here, and then refit the references or wait for new Granger models."""
        state, row, model = self.state, self.state.position, self.state.scorer.model
        if not model:
            self.waiting = row >= state.due and np.isfinite(self.healthy(*self.span())).sum(axis=0).max() >= NEED
            state.scorer.block_end = state.due if row < state.due else row + (not self.waiting) * NEED // 10
            return []
        start = state.scorer.tally.start
        with np.errstate(all="ignore"):
            self.learner.learn(row, self.alerts.faulty(start, min(row, start + BLOCK)))
        self.alerts.forget_before(row - self.window)
        lacking = unmodelled(model, len(state.members)) if row > state.fitted else {}
        values = self.healthy(max(state.fitted, row - self.window), row) if lacking else np.empty(0)
        self.waiting = row >= state.due or any(worth_a_refit(values[:, j], need) for j, need in lacking.items())
        if not self.waiting:
            self._refit_references()
        return self.own_alerts(self.alerts.hand_on(row))

    def _refit_references(self) -> None:
        with np.errstate(all="ignore"):
            self.learner.refit(self.state.position, self._marks.fresh_from()[1], self.alerts.in_alert)
        if self._roster.settings.model.refit_every:
            self.state.scorer.block_end = min(self.state.scorer.block_end, max(self.state.due, self.state.position + 1))

    def request(self) -> Refit:
        state, settings, (start, stop) = self.state, self._roster.settings, self.span()
        model, own = state.scorer.model, [self._roster.own(i) for i in state.members]
        series = identified([self._roster.series(i) for i in state.members])
        for j in self.alerts.findings:
            series[j] = replace(series[j], kind=state.kinds[j])
        # The graph changes slowly, and is not seen while history is being scored.
        redraw = not model or len(model.series) < len(series) or self.backlog() <= self.window // 2
        window = TrainingWindow(
            values=self.healthy(start, stop),
            clock=local_clock(self.axis.times(start, stop), settings.timezone),
            series=tuple(series),
            settings=settings.model,
            families={one.name: given.family for one, given in zip(series, own, strict=True) if given.family},
            previous=model,
            redraw=redraw,
        )
        return Refit(state.name, window)

    def apply(self, model: GroupModel | None) -> None:
        """Go on with `model`, or with the last one if the refit failed. The first one goes over its own window."""
        state, (start, stop) = self.state, self.span()
        self.waiting, self.failing, state.fitted, self._unlearned = False, not model, stop, 0
        wait = rows_until_refit(self._roster.settings.model, self.axis.step, self.window, stop - start)
        state.due = stop + (wait if model else min(wait, NEED // 4))
        if model:
            if not state.scorer.model:
                state.position, state.teach_until = start, max(state.teach_until, stop)
            state.kinds[: len(model.series)] = [one.kind or "gauge" for one in model.series]
            self.alerts.series = self._described()
            self.learner.adopt(model, state.position, list(self.alerts.findings))
        if state.scorer.model:
            self._refit_references()

    def saved(self) -> GroupState:
        """A refit that is under way is asked for again after a restart."""
        state, first = self.state, self.span()[0]
        held = self.history.values.read(first, first + 1)[0].tolist() if any(state.on_change) else []
        return replace(state, held=held, due=state.position if self.waiting else state.due)
