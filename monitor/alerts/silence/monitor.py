"""Raising and resolving the `silent` alerts. Methods that take readings or a time return the alerts that changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Catalogue, Readings
from connectors.core.series import Series
from connectors.core.source import GATEWAY
from connectors.core.times import MINUTE, SECOND
from monitor.alerts.alert import Alert, Mark
from monitor.alerts.silence.availability import GRACE, Coverage, DeviceStatus, prefixes_of
from monitor.alerts.silence.outages import Outage, Silence, new_outage, outage_to_join, stopped_with
from monitor.alerts.silence.timings import DOUBTFUL, DOUBTFUL_AT, LIMIT, LIVE_REPORTS, REPLAY_UNTIL, Timings

_RECHECK = 10 * MINUTE
_IN_FLIGHT = 10 * SECOND  # readings may arrive this long after the word that their device is offline
_STREAM_REPORTS = 6
_MOST_STATUSES = 100_000


class KnownSeries(Protocol):
    """The series by number, with the user's settings and marks."""

    catalogue: Catalogue
    marks: tuple[Mark, ...]

    def own(self, i: int) -> Any:
        """The series' settings, of which `silent_after` and `on_change` are used."""

    def marked(self, mark: Mark) -> NDArray[np.bool_]: ...

    def ignored_until(self, time: float) -> NDArray[np.float64]: ...


@dataclass(slots=True)
class SilenceState:
    timings: Timings = field(default_factory=Timings)
    outages: list[Outage] = field(default_factory=list)
    statuses: dict[str, DeviceStatus] = field(default_factory=dict)


class SilenceMonitor:
    def __init__(self, known: KnownSeries, state: SilenceState) -> None:
        self._known, self._state, self.timings = known, state, state.timings
        self.source_down = False
        self.may_be_late_from = inf
        """Until `resume`, history from this time on may lack a late series' readings, and so shows no silence."""
        self._said: dict[str, bool | None] = {}
        self._coverage = Coverage()
        self._next_deadline = -inf
        self.timings.table[LIMIT] = [self._limit(i) for i in range(len(self.timings.silent))]
        self._meet_new_series()

    @property
    def open_alerts(self) -> tuple[Alert, ...]:
        return tuple(outage.alert for outage in self._state.outages)

    def alerting(self) -> set[int]:
        """The series that an open alert covers. One that is silent and not among them was retired."""
        return {i for outage in self._state.outages for i in outage.members}

    def renumber(self, keep: NDArray[np.bool_], number: NDArray[np.int32]) -> None:
        self.timings.keep(keep)
        self._coverage = Coverage()
        for outage in self._state.outages:
            outage.members = [int(number[i]) for i in outage.members if keep[i]]

    def set_online(self, online: Mapping[str, bool | None]) -> None:
        """Takes effect at the next `check`."""
        self._said |= online

    def resume(self, now: int) -> None:
        """Nobody was listening until `now`, so the quiet before it is no sensor's fault."""
        self.may_be_late_from = inf
        np.minimum(self.timings.heard, now, out=self.timings.heard)
        self.timings.postpone(np.flatnonzero(~self.timings.silent), now)
        for status in self._state.statuses.values():
            status.deadline = max(status.deadline, now + GRACE)

    def hear(self, readings: Readings, now: int | None) -> list[Alert]:
        """Take readings in time order, numbered by the catalogue, that arrived at `now` (None: each at its time)."""
        self._meet_new_series()
        if now is not None:
            for prefix, online in self._said.items():
                if online and prefix.endswith(GATEWAY):
                    self.timings.table[REPLAY_UNTIL, self._covered([prefix])] = now + GRACE
            self.timings.hear(readings, 0, now)
            return self._resolve(now)
        changes = []
        first, last = readings.time[[0, -1]] if len(readings) else (0, 0)
        for time in sorted({mark.start for mark in self._known.marks if first < mark.start <= last}):
            cut = int(np.searchsorted(readings.time, time))
            changes += self._hear_history(readings.take(slice(cut))) + self.check(time)
            readings = readings.take(slice(cut, None))
        return changes + self._hear_history(readings)

    def check(self, now: int) -> list[Alert]:
        """Raise the silences that began before `now`, and follow the marks."""
        changes = []
        if self._said:
            self._note_statuses(now)
            changes += self._resolve(now)
        if self._next_deadline < now:
            changes += self._raise_offline(now)
        changes += self._raise_overdue(now)
        if self._known.marks and self._state.outages:
            changes += self._follow_marks(now)
        return changes

    def adopt(self, alert: Alert, members: Sequence[int], now: int) -> list[Alert]:
        """Carry on with an outage that began after the state was saved."""
        timings, which = self.timings, np.array(members, np.intp)
        timings.silence(which[timings.newest[which] <= alert.fired])
        self._state.outages.append(Outage(alert, list(members), alert.since, timings.cadence[which].max(initial=0)))
        return self._resolve(now)

    @property
    def _series(self) -> tuple[Series, ...]:
        return self._known.catalogue.series

    def _limit(self, i: int) -> float:
        own = self._known.own(i)
        return own.silent_after or (inf if own.on_change else 0)

    def _meet_new_series(self) -> None:
        if new := range(len(self.timings.silent), len(self._series)):
            discrete = [one.kind in ("binary", "state") for one in self._series[new.start :]]
            self.timings.grow([self._limit(i) for i in new], discrete)

    def _covered(self, prefixes: Sequence[str]) -> NDArray[np.intp]:
        members = {i for prefix in prefixes for i in self._coverage.members(prefix, self._series)}
        return np.array(sorted(members), np.intp)

    def _hear_history(self, readings: Readings) -> list[Alert]:
        changes, at = [], 0
        while at < len(readings):
            at = self.timings.hear(readings, at, None)
            changes += self._resolve(int(readings.time[max(at - 1, 0)]))
            changes += self._raise_overdue(int(readings.time[min(at, len(readings) - 1)]))
        return changes

    def _note_statuses(self, now: int) -> None:
        self._meet_new_series()
        statuses, said, self._said = self._state.statuses, self._said, {}
        for prefix, online in said.items():
            members, status = self._covered([prefix]), statuses.get(prefix)
            if first := status is None:
                if len(statuses) >= _MOST_STATUSES and not len(members):
                    continue
                status = statuses[prefix] = DeviceStatus(True, now)
            assert status is not None
            # A device that wakes and sleeps between two checks says "offline" twice, with readings in between.
            if not status.online and (online or self._heard_since(members, status.since + _IN_FLIGHT)):
                status.come_online(now)
            if status.online and not online:
                reports = self.timings.table[LIVE_REPORTS, members]
                streamed = (reports * self.timings.cadence[members])[reports >= _STREAM_REPORTS].max(initial=0)
                status.go_offline(now, streamed, gateway=prefix.endswith(GATEWAY), to_sleep=online is None)
                if first and status.asleep and not streamed:  # a retained word, of any age
                    status.excused_until = -inf
                self._next_deadline = min(self._next_deadline, status.deadline)

    def _heard_since(self, members: NDArray[np.intp], time: float) -> bool:
        return bool((self.timings.heard[members] > time).any())

    def _raise_offline(self, now: int) -> list[Alert]:
        """Once one device has been offline for too long, all that are offline without being asleep are one outage."""
        waiting = {prefix: status for prefix, status in self._state.statuses.items() if status.deadline < inf}
        gone, time = [], inf
        for prefix, status in waiting.items():
            if status.deadline < now:
                # Readings since then show that the word was not about these series.
                if not self._heard_since(self._covered([prefix]), status.since + _IN_FLIGHT):
                    gone.append(prefix)
                    time = min(time, status.deadline)
                status.deadline, status.excused_until = inf, -inf
        if gone:
            for prefix, status in waiting.items():
                if status.deadline < now + GRACE - _IN_FLIGHT and not status.asleep:
                    gone.append(prefix)
                    status.deadline, status.excused_until = inf, -inf
        self._next_deadline = min((status.deadline for status in waiting.values()), default=inf)
        covered, timings = self._covered(gone), self.timings
        limit, ignored = timings.table[LIMIT, covered], self._known.ignored_until(now)[covered] > now
        free = ~timings.silent[covered] & ~ignored & ((limit == 0) | (limit == inf)) & (timings.heard[covered] > -inf)
        if not free.any():
            return []
        return self._begin(Silence(covered[free], time, self.source_down, tuple(gone)))

    def _raise_overdue(self, now: int) -> list[Alert]:
        changes, due = [], self.timings.due
        while len(due) and (time := due.min()) < now:
            first = np.array([due.argmin()])
            ignored = self._known.ignored_until(time)
            if ignored[first] > time:
                self.timings.postpone(first, min(ignored[first[0]], max(now, time + _RECHECK)))
            elif time >= self.may_be_late_from and not self._accepted_after(int(first[0]), time):
                due[first] = inf
            elif (until := self._excused_until(int(first[0]), now)) > time:
                due[first] = until
            else:
                members = stopped_with(int(first[0]), self.timings, ignored > time)
                changes += self._begin(Silence(members, time, self.source_down))
        return changes

    def _accepted_after(self, i: int, time: float) -> bool:
        known = self._known
        return any(mark.action == "accept" and mark.start >= time and known.marked(mark)[i] for mark in known.marks)

    def _excused_until(self, i: int, now: int) -> float:
        """Until when the words of its device and gateways keep an overdue series from counting as silent."""
        known = self._state.statuses
        if not known or self.timings.table[LIMIT, i] or self.source_down:
            return -inf
        statuses = {prefix: known[prefix] for prefix in prefixes_of(self._series[i]) if prefix in known}
        if offline := [status for status in statuses.values() if not status.online]:
            return min(max(status.excused_until for status in offline), now + GRACE)
        # A device's own word vouches for an irregular series. A gateway's says nothing of its devices.
        vouched = any(not prefix.endswith(GATEWAY) for prefix in statuses)
        return now + _RECHECK if vouched and not self.timings.regular(np.array([i]))[0] else -inf

    def _begin(self, silence: Silence) -> list[Alert]:
        outages, changes = self._state.outages, []
        self.timings.silence(silence.members)
        covered = set(self._covered(silence.offline).tolist())
        if outage := outage_to_join(silence, outages, self.timings, covered):
            outage.add(silence.members.tolist(), self._series)
        else:
            outages.append(outage := new_outage(silence, outages, self.timings, self._series))
            changes.append(outage.alert)
        outage.offline += silence.offline
        return changes

    def _resolve(self, now: int) -> list[Alert]:
        return [self._end(outage, now) for outage in list(self._state.outages) if self._over(outage)]

    def _over(self, outage: Outage) -> bool:
        timings, members = self.timings, np.array(outage.members, np.intp)
        back = ~timings.silent[members]
        doubtful = (timings.table[DOUBTFUL, members] > 0) & (timings.table[DOUBTFUL_AT, members] > outage.alert.fired)
        # A value that has not changed is believed once another member's has.
        if not len(members) or (back.any() and 2 * (back | doubtful).sum() > len(members)):
            return True
        online = sum(self._state.statuses[prefix].online for prefix in outage.offline)
        return 2 * online > len(outage.offline) and bool((back | doubtful).any() or not timings.regular(members).any())

    def _end(self, outage: Outage, now: int, ended_by: str = "") -> Alert:
        """The members that are still silent get a fresh start, and then alerts of their own."""
        members = np.array(outage.members, np.intp)
        self.timings.postpone(members[self.timings.silent[members]], now)
        self._state.outages.remove(outage)
        return replace(outage.alert, resolved=max(now, outage.alert.fired), ended_by=ended_by)

    def _follow_marks(self, now: int) -> list[Alert]:
        """Marks take series out of their outages. Accepted ones are retired; ignored ones start afresh."""
        known, timings = self._known, self.timings
        fired = np.full(len(timings.silent), inf)
        for outage in self._state.outages:
            fired[outage.members] = outage.alert.fired
        alerting = timings.silent & (fired < inf)
        retired = np.zeros(len(fired), bool)
        for mark in known.marks:
            if mark.action == "accept" and mark.start <= now:
                # A pattern accepts only what was alerting by then.
                meant = (fired <= mark.start) | (mark.match in known.catalogue.position)
                retired |= alerting & meant & known.marked(mark) & (timings.heard < mark.start)
        ignored = alerting & ~retired & (known.ignored_until(now) > now)
        timings.postpone(np.flatnonzero(ignored), now)
        changes = []
        for outage in list(self._state.outages):
            if (dropped := (retired | ignored)[outage.members]).any():
                action = "accept" if retired[outage.members].any() else "ignore"
                outage.members = np.array(outage.members)[~dropped].tolist()
                if self._over(outage):
                    changes.append(self._end(outage, now, action))
        return changes
