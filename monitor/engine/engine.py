"""The engine that the daemon and the backtest both drive."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from connectors.readings import Readings
from connectors.series import Series
from connectors.times import HOUR, SECOND, WEEK
from monitor.alerts.alert import Alert, Mark
from monitor.detectors.reference import Reference
from monitor.engine import saving
from monitor.engine.describe import Describer
from monitor.engine.group import Group, GroupState
from monitor.engine.judge import Judged
from monitor.engine.nursery import Nursery
from monitor.engine.orphans import Orphans
from monitor.engine.placing import place
from monitor.engine.refit import Refit
from monitor.engine.roster import Roster
from monitor.engine.settings import EngineSettings
from monitor.engine.views import Snapshot, Trace
from monitor.grid.binning import in_time_order
from monitor.silence.monitor import SilenceMonitor, SilenceState

_WORK = 200_000  # values judged in one call of `advance`
_STRAYS = 5000
_REQUESTS = 8  # refits handed out at once, since each holds a copy of its window
_LULL, _LONGEST_HOLD = 2 * SECOND, 30 * SECOND  # a burst of history is let in whole before it is judged


@dataclass(slots=True)
class _State:
    layout: str
    """The settings that decide the groups."""
    series: tuple[Series, ...] = ()
    groups: list[GroupState] = field(default_factory=list)
    nursery: Nursery = field(default_factory=Nursery)
    presence: SilenceState = field(default_factory=SilenceState)
    orphans: list[Alert] = field(default_factory=list)
    """Open alerts from before a restart that no group has taken on yet."""


class Engine:
    """Call `add`, then `advance` until it is no longer `busy`, running its `requests` and giving them to `apply`.

    The alerts depend on the readings alone, not on how they are cut into calls or on how long a refit takes.
    """

    def __init__(self, settings: EngineSettings, saved: bytes | None = None, open_alerts: Iterable[Alert] = ()) -> None:
        """`open_alerts` may be newer than `saved`. Raises ValueError if `saved` is of no use."""
        grouping = [
            (one.match, one.group, one.on_change) for one in settings.series if one.group or one.on_change is not None
        ]
        layout = repr([settings.step, grouping])
        self._state: _State = saving.load(saved) if saved else _State(layout)
        if self._state.layout != layout:
            raise ValueError("the step or the groups have changed")
        self.roster = Roster(settings, self._state.series)
        self.presence = SilenceMonitor(self.roster, self._state.presence)
        self.groups = [Group(state, self.roster) for state in self._state.groups]
        self.busy = False
        self.teach: tuple[int, int] | None = None
        """A time, and how many rows from it only teach."""
        self.record: Callable[[Group, Judged], None] | None = None
        self._home, self._place = np.empty(0, np.int64), np.empty(0, np.int32)
        self._changes: list[Alert] = []
        self._asked: dict[str, Refit] = {}
        self._burst = (0, 0)
        self._now: int | None = None
        self._refits = self._failed = self._swept = 0
        self._describer = Describer(self.roster, self.presence, self.groups, self._state.nursery)
        self._orphans = Orphans(self._state.orphans, self.roster, self.presence, self._home_of)
        known = {alert.key for alert in self.open_alerts}
        self._state.orphans += [alert for alert in open_alerts if alert.key not in known]
        names = {name: Series(name) for alert in self._state.orphans for name in alert.members or [alert.series]}
        self.add(Readings.from_rows(list(names.values()), np.empty(0, np.int64), np.empty((0, len(names)))), None)
        self._settle()

    def windows(self) -> dict[int, list[str]]:
        """The series whose stored readings a restored engine wants again, by the time from which it wants them."""
        needs: dict[int, list[str]] = {}
        for group in sorted(self.groups, key=lambda group: group.axis.time(group.span()[0])):
            start, slack = group.axis.time(group.span()[0]), group.window * group.axis.step // 4
            start = next((earlier for earlier in needs if start - earlier <= slack), start)
            needs.setdefault(start, []).extend(self.roster.catalogue.series[i].name for i in group.state.members)
        return needs

    @property
    def reached(self) -> int | None:
        """How far its foremost group has come. From there on, it wants all stored readings in time order."""
        return max((group.axis.time(group.state.position) for group in self.groups), default=None)

    @property
    def lookback(self) -> int:
        """How much history is of use to an engine that starts afresh."""
        return self.roster.settings.model.window or 4096 * (self.roster.settings.step or WEEK // 168)

    @property
    def open_alerts(self) -> tuple[Alert, ...]:
        cases = [case.alert for group in self.groups for case in group.state.verdicts.cases.open]
        return (*cases, *self.presence.open_alerts, *self._state.orphans)

    def replaying(self, alert: Alert) -> bool:
        """Whether the alert's group is still in history, so that the alert may be long over."""
        if not (group := self._home_of(alert)) or self._now is None:
            return False
        usual = 2 * self.presence.timings.longest_gap[group.state.members].max() + 20 * group.axis.step + 60 * SECOND
        return group.backlog() > 16 or self._now - group.axis.time(group.state.position) > usual

    def set_marks(self, marks: Sequence[Mark]) -> None:
        self.roster.marks = tuple(marks)

    def set_online(self, online: Mapping[str, bool]) -> None:
        self.presence.set_online(online)

    def set_source_down(self, down: bool) -> None:
        self.presence.source_down = down

    def resume(self, now: int) -> None:
        """Say that nobody was listening until `now`, so that the quiet before it is no sensor's fault."""
        self.presence.resume(now)

    def add(self, readings: Readings, now: int | None) -> None:
        """Take readings in any order. `now` is when they arrived; None for history, taken to have come on time."""
        readings = in_time_order(self.roster.catalogue.adopt(readings.good()))
        if grown := len(self.roster) - len(self._home):
            self._home = np.pad(self._home, (0, grown), constant_values=-1)
            self._place = np.pad(self._place, (0, grown))
        if now is not None and len(readings):
            age, lag = now - readings.time, np.pad(self.presence.timings.lag, (0, grown))[readings.index]
            going_on = now < self._burst[1]
            if (age > (0 if going_on else 2 * lag) + 10 * SECOND).any():
                self._burst = (self._burst[0] if going_on else now, now + _LULL)
        self._changes += self.presence.hear(readings, now)
        homeless = self._home[readings.index] < 0
        self._state.nursery.add(readings if homeless.all() else readings.take(homeless))
        self._hand_out(readings.take(~homeless), counted=now is not None)

    def _hand_out(self, readings: Readings, counted: bool) -> None:
        homes = self._home[readings.index]
        order = np.argsort(homes.astype(np.int16), kind="stable") if len(self.groups) > 1 else slice(None)
        places, time, value = self._place[readings.index[order]], readings.time[order], readings.value[order]
        ends = np.cumsum(np.bincount(homes, minlength=len(self.groups))).tolist()
        for group, start, stop in zip(self.groups, [0, *ends], ends, strict=False):
            if stop > start:
                group.add(Readings((), places[start:stop], time[start:stop], value[start:stop]), counted)

    def advance(self, now: int | None) -> list[Alert]:
        """Judge the rows that are complete at `now` (None: all), and return the alerts that fired or resolved."""
        self._now, self.busy = now, False
        self._changes += self._orphans.hand_over(now)
        if now is not None:
            self._changes += self.presence.check(now)
            if self._state.orphans and self._state.nursery.next_time() is None:
                self._changes += self._orphans.dismiss(now)
            if abs(now - self._swept) > HOUR / 4 and not self._state.orphans:
                self._forget_passers_by(now)
        if now is None or now >= min(self._burst[1], self._burst[0] + _LONGEST_HOLD):
            self._judge(now)
        changes, self._changes = self._changes, []
        return changes

    def _judge(self, now: int | None) -> None:
        complete = None if now is None else self.presence.complete_until(now)
        ready, work = self._state.nursery.next_time(), 0
        for group in self.groups:
            until = 2**61 if complete is None else complete[group.state.members].min() - _slack(group.axis.step)
            # No group passes the moment at which new series may join it, or the onset of an alert that it must adopt.
            onsets = self._orphans.onsets(group)
            group.limit = group.axis.row(min(until, 2**61 if ready is None else ready, *onsets))
            while work < _WORK and (done := group.advance(self._changes, self.record)):
                work += done
            if now is not None and not group.waiting and not group.backlog():
                work += _WORK * group.follow_marks(now, self._changes)
        self.busy = work >= _WORK or bool(self._orphans.adoptable())
        settled = not any(group.waiting or group.backlog() for group in self.groups)
        if ready is not None and settled and (now is None or now > ready + _LULL):
            self._admit(ready)

    def _admit(self, until: int) -> None:
        nursery = self._state.nursery
        place(nursery.readings(), until, self.roster, self.groups, self.teach)
        self._settle()
        self._hand_out(nursery.release(self._home >= 0), counted=False)
        self.busy = True

    def _forget_passers_by(self, now: int) -> None:
        """Drop series that went quiet before they had a group: after a week, or an hour if there are very many."""
        self._swept, strays = now, (self._home < 0) & ~self.presence.timings.silent
        quiet = now - self.presence.timings.heard
        keep = ~strays | (quiet < (HOUR if strays.sum() > _STRAYS else WEEK)) | np.isinf(quiet)
        if not keep.all():
            number = (np.cumsum(keep) - 1).astype(np.int32)
            self._state.nursery.renumber(keep, number)
            self.presence.renumber(keep, number)
            self.roster.renumber(keep)
            for group in self.groups:
                group.state.members[:] = number[group.state.members].tolist()
            self._home, self._place = self._home[keep], self._place[keep]

    def _settle(self) -> None:
        for home, group in enumerate(self.groups):
            self._home[group.state.members] = home
            self._place[group.state.members] = np.arange(len(group.state.members))

    def _home_of(self, alert: Alert) -> Group | None:
        at = self.roster.catalogue.position.get(alert.series)
        return None if at is None or alert.kind == "silent" or self._home[at] < 0 else self.groups[self._home[at]]

    def requests(self) -> list[Refit]:
        """The refits that groups are waiting for and that have not been handed out yet."""
        waiting = [group for group in self.groups if group.waiting and group.state.name not in self._asked]
        new = {group.state.name: group.request() for group in waiting[: _REQUESTS - len(self._asked)]}
        self._asked |= new
        return list(new.values())

    def apply(self, refit: Refit, result: Reference | None) -> None:
        """`result` is what `refit.run()` gave, or None if it failed: the last good models then stay."""
        if self._asked.get(refit.group) is refit:
            del self._asked[refit.group]
            next(group for group in self.groups if group.state.name == refit.group).apply(result)
            self._refits, self._failed = self._refits + bool(result), self._failed + (not result)
            self.busy = True

    def snapshot(self) -> Snapshot:
        return self._describer.snapshot(self.open_alerts, self._now, self._refits, self._failed)

    def trace(self, name: str) -> Trace | None:
        at = self.roster.catalogue.position.get(name)
        if at is None:
            return None
        return self._describer.trace(at, self.groups[self._home[at]] if self._home[at] >= 0 else None)

    def save(self) -> bytes:
        self._state.series = self.roster.catalogue.series
        self._state.groups = [group.saved() for group in self.groups]
        return saving.dump(self._state)


def _slack(step: int) -> int:
    """How long a finished step waits for stragglers."""
    return min(max(step // 4, SECOND), 15 * SECOND)
