"""The engine that the daemon and the backtest both drive."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from io import BufferedIOBase

import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE, SECOND, WEEK
from monitor.alerts.alert import Alert, Mark
from monitor.alerts.limits import Bound
from monitor.alerts.silence.monitor import SilenceMonitor, SilenceState
from monitor.detection.model import GroupModel
from monitor.engine import saving
from monitor.engine.alarms import Alarms
from monitor.engine.describe import Describer
from monitor.engine.group import Group, GroupState
from monitor.engine.pending import PendingSeries
from monitor.engine.placing import place
from monitor.engine.refit import Refit
from monitor.engine.restored import RestoredAlerts
from monitor.engine.roster import Roster
from monitor.engine.settings import EngineSettings
from monitor.engine.tiers import Tiers, complete_until
from monitor.engine.views import Scored, Snapshot, Trace
from monitor.grid.binning import in_time_order

_WORK = 200_000  # values judged in one call of `advance`
_LAG_BOUND = 5 * MINUTE
_MOST_UNGROUPED = 5000
_REQUESTS = 8  # refits handed out at once, since each holds a copy of its window
_LULL, _LONGEST_HOLD = 2 * SECOND, 30 * SECOND  # a burst of history is let in whole before it is judged
_OLD = 10 * SECOND


@dataclass(slots=True)
class _State:
    layout: str
    """The settings that decide the groups."""
    series: tuple[Series, ...] = ()
    groups: list[list[GroupState]] = field(default_factory=list)
    """Each one's tiers."""
    bounds: list[Bound] = field(default_factory=list)
    pending: PendingSeries = field(default_factory=PendingSeries)
    silence: SilenceState = field(default_factory=SilenceState)
    restored: list[Alert] = field(default_factory=list)
    """Open alerts from before a restart that no group has taken on yet."""


class Engine:
    """Call `add`, then `advance` until it is no longer `busy`, running its `requests` and giving them to `apply`.

    The alerts depend on the readings alone, not on how they are cut into calls or on how long a refit takes.
    """

    def __init__(
        self,
        settings: EngineSettings,
        saved: bytes | BufferedIOBase | None = None,
        open_alerts: Iterable[Alert] = (),
        retention: int = 400 * DAY,
    ) -> None:
        """`open_alerts` may be newer than `saved`. Nothing older than `retention` is remembered.

        Raises ValueError if `saved` is of no use.
        """
        grouping = [
            (one.match, one.group, one.on_change) for one in settings.series if one.group or one.on_change is not None
        ]
        layout = repr([settings.step, grouping])
        self._state: _State = saving.load(saved) if saved else _State(layout)
        if self._state.layout != layout:
            raise ValueError("the step or the groups have changed")
        self.roster = Roster(settings, self._state.series, retention)
        self.silence = SilenceMonitor(self.roster, self._state.silence)
        self.tiers = [Tiers(states, self.roster) for states in self._state.groups]
        self._alarms = Alarms(self._state.bounds, self.roster)
        self.busy = False
        self.teach: tuple[int, int] | None = None
        """A time, and how many rows from it only teach."""
        self.record: Callable[[Scored], None] | None = None
        self._home, self._place = np.empty(0, np.int64), np.empty(0, np.int32)
        """For each series, its position in `tiers` (-1 while it has no group), and its place among the members."""
        self._changes: list[Alert] = []
        self._asked: dict[str, Refit] = {}
        self._burst = (0, 0)
        """When the latest burst of old readings began, and when it counts as over."""
        self._now: int | None = None
        self._behind_since: int | None = None
        self._refits = self._failed = self._swept = 0
        self._describer = Describer(self.roster, self.silence, self.tiers, self._state.pending)
        self._restored = RestoredAlerts(self._state.restored, self.roster, self.silence, self._home_of)
        known = {alert.key for alert in self.open_alerts}
        self._state.restored += [one for one in open_alerts if one.key not in known and not self._alarms.adopt(one)]
        waiting = (*self._state.restored, *self._alarms.open_alerts)
        names = {name: Series(name) for alert in waiting for name in alert.covered}
        self.add(Readings.from_rows(list(names.values()), np.empty(0, np.int64), np.empty((0, len(names)))), None)
        self._index_members()

    @property
    def groups(self) -> list[Group]:
        return [group for tiers in self.tiers for group in tiers.groups]

    def windows(self) -> dict[int, list[str]]:
        """The series whose stored readings a restored engine wants again, by the time from which it wants them."""
        needs: dict[int, list[str]] = {}
        last_tiers = (min(tiers.groups, key=Group.span) for tiers in self.tiers)
        for group in sorted(last_tiers, key=lambda group: group.axis.time(group.span()[0])):
            start, slack = group.axis.time(group.span()[0]), group.window * group.axis.step // 4
            start = next((earlier for earlier in needs if start - earlier <= slack), start)
            needs.setdefault(start, []).extend(self.roster.catalogue.series[i].name for i in group.state.members)
        return needs

    @property
    def reached(self) -> int | None:
        """How far its foremost group has come. From there on, it wants all stored readings in time order."""
        return max((group.axis.time(group.state.position) for group in self.groups), default=None)

    @property
    def open_alerts(self) -> tuple[Alert, ...]:
        found = [one for group in self.groups for one in group.own_alerts(own.alert for own in group.state.alerts.open)]
        return (*found, *self._alarms.open_alerts, *self.silence.open_alerts, *self._state.restored)

    def replaying(self, alert: Alert) -> bool:
        """Whether the alert's group is still in history, so that the alert may be long over."""
        if not (group := self._home_of(alert)) or self._now is None:
            return False
        # A logger may upload as seldom as daily. A longer wait was an outage, and says nothing of its habits.
        wait = min(2 * self.silence.timings.longest_gap[group.state.members].max(), 1.5 * DAY)
        usual = wait + 20 * group.axis.step + 60 * SECOND
        late = self.silence.timings.lag[group.state.members].max() if group.state.others else 0
        return group.backlog() > 16 or self._now - group.axis.time(group.state.position) > usual + late

    def set_marks(self, marks: Sequence[Mark]) -> None:
        self.roster.marks = tuple(marks)

    def set_online(self, online: Mapping[str, bool | None]) -> None:
        self.silence.set_online(online)

    def set_source_down(self, down: bool) -> None:
        self.silence.source_down = down

    def resume(self, now: int) -> None:
        """Say that nobody was listening until `now`, so that the quiet before it is no sensor's fault."""
        self.silence.resume(now)

    def add(self, readings: Readings, now: int | None) -> None:
        """Take readings in any order. `now` is when they arrived; None for history, taken to have come on time."""
        readings = in_time_order(self.roster.catalogue.adopt(readings.good()))
        if grown := len(self.roster) - len(self._home):
            self._home = np.pad(self._home, (0, grown), constant_values=-1)
            self._place = np.pad(self._place, (0, grown))
        if now is not None and len(readings):
            self._note_burst(readings, now, grown)
        self._changes += [*self.silence.hear(readings, now), *self._alarms.check(readings)]
        ungrouped = self._home[readings.index] < 0
        self._state.pending.add(readings if ungrouped.all() else readings.take(ungrouped))
        self._hand_out(readings.take(~ungrouped), counted=now is not None)

    def _note_burst(self, readings: Readings, now: int, new_series: int) -> None:
        """Unusually old readings begin a burst. Old ones keep it going, unless their series is always that late."""
        timings, age = self.silence.timings, now - readings.time
        lag, skew = (np.pad(one, (0, new_series))[readings.index] for one in (timings.lag, timings.skew))
        if now < self._burst[1]:
            if ((age > _OLD) & (np.abs(age - skew) > _OLD)).any():
                self._burst = (self._burst[0], now + _LULL)
        elif (age > 2 * lag + _OLD).any():
            self._burst = (now, now + _LULL)

    def _hand_out(self, readings: Readings, counted: bool) -> None:
        homes = self._home[readings.index]
        order = np.argsort(homes.astype(np.int16), kind="stable") if len(self.tiers) > 1 else slice(None)
        places, time, value = self._place[readings.index[order]], readings.time[order], readings.value[order]
        ends = np.cumsum(np.bincount(homes, minlength=len(self.tiers))).tolist()
        for group, start, stop in zip(self.tiers, [0, *ends], ends, strict=False):
            if stop > start:
                group.add(Readings((), places[start:stop], time[start:stop], value[start:stop]), counted)

    def advance(self, now: int | None, until: int = 2**61, late_from: int = 2**61) -> list[Alert]:
        """Score the rows that are complete at `now`, and return the alerts that fired or resolved.

        With no `now` the readings are history, and are complete up to `until`. From `late_from` on, those of a late
        series may be yet to come, so a group goes only as far as all its series have been heard.
        """
        self._now, self.busy = now, False
        self._changes += self._restored.hand_over(now)
        if now is not None:
            self._changes += [*self.silence.check(now), *self._alarms.follow(now)]
            if self._state.restored and self._state.pending.next_time() is None:
                self._changes += self._restored.dismiss(now)
            if abs(now - self._swept) > HOUR / 4 and not self._state.restored:
                self._forget_transient_series(now)
        if now is None or now >= min(self._burst[1], self._burst[0] + _LONGEST_HOLD):
            self._score(now, until, late_from)
        changes, self._changes = self._changes, []
        return changes

    def _score(self, now: int | None, until: int, late_from: int) -> None:
        if now is not None:
            complete = complete_until(self.silence.timings, now)
            for tiers in self.tiers:
                tiers.wait(complete, self.silence.timings.newest, now)
        ready, work, groups = self._state.pending.next_time(), 0, self.groups
        firsts = {tiers.first for tiers in self.tiers}  # a later tier's readings are not complete where history ends
        for group in groups:
            end = until if until <= late_from else min(until, int(max(late_from, self._heard_until(group))))
            # No group passes the moment at which new series may join it, or the onset of an alert that it must adopt.
            stop = group.axis.row(min(end, end if ready is None else ready, *self._restored.onsets(group)))
            group.limit = stop if now is None and group in firsts else min(stop, group.limit)
            done = 1
            while done and work < _WORK:
                done, changes = group.advance(self.record)
                work, self._changes = work + done, self._changes + changes
            if now is not None and not group.waiting and not group.backlog():
                self._changes += group.follow_marks(now)
                work += _WORK * (group.state.position >= group.state.scorer.block_end)
        self.busy = work >= _WORK or bool(self._restored.adoptable())
        settled = not any(group.waiting or group.backlog() for group in groups)
        self._behind_since = None if settled else self._behind_since or now
        if ready is not None and settled and (ready < until if now is None else now > ready + _LULL):
            self._admit(ready)

    def _heard_until(self, group: Group) -> float:
        return float(self.silence.timings.newest[group.state.members].min())

    def _admit(self, until: int) -> None:
        pending = self._state.pending
        place(pending.readings(), until, self.roster, self.tiers, self.teach)
        self._index_members()
        self._hand_out(pending.release(self._home >= 0), counted=False)
        self.busy = True

    def _forget_transient_series(self, now: int) -> None:
        """Drop series that went quiet before they had a group: after a week, or an hour if there are very many."""
        self._swept, ungrouped = now, (self._home < 0) & ~self.silence.timings.silent
        quiet = now - self.silence.timings.heard
        keep = ~ungrouped | (quiet < (HOUR if ungrouped.sum() > _MOST_UNGROUPED else WEEK)) | np.isinf(quiet)
        if not keep.all():
            number = (np.cumsum(keep) - 1).astype(np.int32)
            self._state.pending.renumber(keep, number)
            self.silence.renumber(keep, number)
            self.roster.renumber(keep)
            for group in self.groups:
                group.state.members[:] = number[group.state.members].tolist()
            self._home, self._place = self._home[keep], self._place[keep]

    def _index_members(self) -> None:
        for home, tiers in enumerate(self.tiers):
            self._home[tiers.members], self._place[tiers.members] = home, np.arange(len(tiers.members))

    def _home_of(self, alert: Alert) -> Group | None:
        at = self.roster.catalogue.position.get(alert.series)
        return None if at is None or alert.kind in ("silent", "limit") else self._group_of(at)

    def _group_of(self, i: int) -> Group | None:
        return self.tiers[self._home[i]].answering(self._place[i]) if self._home[i] >= 0 else None

    def requests(self) -> list[Refit]:
        """The refits that groups are waiting for and that have not been handed out yet."""
        waiting = [group for group in self.groups if group.waiting and group.state.name not in self._asked]
        new = {group.state.name: group.request() for group in waiting[: _REQUESTS - len(self._asked)]}
        self._asked |= new
        return list(new.values())

    def apply(self, refit: Refit, result: GroupModel | None) -> None:
        """`result` is what `refit.run()` gave, or None if it failed: the last good models then stay."""
        if self._asked.get(refit.group) is refit:
            del self._asked[refit.group]
            next(group for group in self.groups if group.state.name == refit.group).apply(result)
            self._refits, self._failed = self._refits + bool(result), self._failed + (not result)
            self.busy = True

    @property
    def _lag(self) -> int:
        return max((self._now or 0) - self._behind_since, 0) if self._behind_since else 0

    @property
    def troubled(self) -> bool:
        """Whether a snapshot, which costs far more, may show too long a lag or unwatched series."""
        failing = any(group.failing for group in self.groups)
        return self._lag > _LAG_BOUND or failing or any(tiers.too_late for tiers in self.tiers)

    def snapshot(self) -> Snapshot:
        counts = {"refits": self._refits, "failed_refits": self._failed, "lag": self._lag, "lag_bound": _LAG_BOUND}
        return replace(self._describer.snapshot(self._now), alerts=self.open_alerts, **counts)  # type: ignore[arg-type]

    def trace(self, name: str) -> Trace | None:
        at = self.roster.catalogue.position.get(name)
        if at is None:
            return None
        return self._describer.trace(at, self._group_of(at))

    def save(self) -> bytes:
        return b"".join(self.save_in_parts())

    def save_in_parts(self) -> list[bytes | memoryview]:
        """Most of them are the engine's own memory. They can be written out while it goes on."""
        self._state.series = self.roster.catalogue.series
        self._state.groups = [[group.saved() for group in tiers.groups] for tiers in self.tiers]
        return saving.dump(self._state)
