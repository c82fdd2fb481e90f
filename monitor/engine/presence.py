"""Which series are heard from, which are silent, and up to when the readings are complete."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from connectors.readings import Readings
from connectors.times import SECOND
from monitor.alerts.alert import Alert
from monitor.alerts.outages import Outage, Outages
from monitor.detectors.silence import CADENCE, DUE, FIXED, HEARD, LAG, LONGEST, REGULARITY, SEEN, Rhythms
from monitor.engine.roster import Roster

_OFFLINE_GRACE = 60 * SECOND  # a device that says it is offline may only be reconnecting
_RECHECK = 600 * SECOND


@dataclass(slots=True)
class PresenceState:
    rhythms: Rhythms = field(default_factory=Rhythms)
    outages: Outages = field(default_factory=Outages)
    online: dict[str, bool] = field(default_factory=dict)


class Presence:
    def __init__(self, roster: Roster, state: PresenceState) -> None:
        self._roster, self.state, self.rhythms = roster, state, state.rhythms
        self.source_down = False
        self._known = 0
        self._offline: list[str] = []
        self._meet()

    def _meet(self) -> None:
        self.rhythms.grow(len(self._roster))
        for i in range(self._known, len(self._roster)):
            own = self._roster.own(i)
            self.rhythms.table[FIXED, i] = own.silent_after or (np.inf if own.on_change else 0)
        self._known = len(self._roster)

    def renumber(self, keep: NDArray[np.bool_], number: NDArray[np.int32]) -> None:
        rhythms = self.rhythms
        rhythms.table, rhythms.silent, self._known = (
            rhythms.table.compress(keep, axis=1),
            rhythms.silent[keep],
            int(keep.sum()),
        )
        for outage in self.state.outages.open:
            outage.members = [int(number[i]) for i in outage.members if keep[i]]

    def hear(self, readings: Readings, now: int | None, changes: list[Alert]) -> None:
        """`readings` are in time order and numbered by the roster."""
        if self._known < len(self._roster):
            self._meet()
        if now is None and len(readings):
            first, last = readings.time[[0, -1]]
            for time in sorted({mark.start for mark in self._roster.marks if first < mark.start <= last}):
                cut = int(np.searchsorted(readings.time, time))
                self._hear(readings.take(slice(cut)), None, changes)
                self.check(time, changes)
                readings = readings.take(slice(cut, None))
        self._hear(readings, now, changes)

    def _hear(self, readings: Readings, now: int | None, changes: list[Alert]) -> None:
        at = 0
        while at < len(readings):
            at = self.rhythms.hear(readings.index, readings.time, at, now)
            if now is None:
                changes += self.state.outages.end(self.rhythms, int(readings.time[max(at - 1, 0)]))
                self._notice(int(readings.time[min(at, len(readings) - 1)]), changes)
        if now is not None and self.state.outages.open:
            changes += self.state.outages.end(self.rhythms, now)

    def set_online(self, online: Mapping[str, bool]) -> None:
        self._offline += [device for device, up in online.items() if not up and self.state.online.get(device, True)]
        self.state.online |= online

    def says_online(self, i: int) -> bool | None:
        name = self._roster.catalogue.series[i].name
        while name and name not in self.state.online:
            name = name.rpartition("/")[0]
        return self.state.online.get(name)

    def resume(self, now: int) -> None:
        self.rhythms.postpone(~self.rhythms.silent, now)

    def check(self, now: int, changes: list[Alert]) -> None:
        table = self.rhythms.table
        if self._offline:
            prefixes, self._offline = tuple(device + "/" for device in self._offline), []
            for i, one in enumerate(self._roster.catalogue.series):
                if (
                    (one.name + "/").startswith(prefixes)
                    and not self.rhythms.silent[i]
                    and table[FIXED, i] in (0, np.inf)
                ):
                    table[DUE, i] = min(table[DUE, i], now + _OFFLINE_GRACE)
        self._notice(now, changes)
        if self._roster.marks and self.state.outages.open:
            changes += self.state.outages.end(self.rhythms, now, self._excuse(now))

    def _excuse(self, now: int) -> NDArray[np.bool_]:
        """The series that marks take out of their outages. Accepted ones are retired; ignored ones start afresh."""
        fired = np.full(len(self._roster), np.inf)
        for outage in self.state.outages.open:
            fired[outage.members] = outage.alert.fired
        alerting = self.rhythms.silent & (fired < np.inf)
        retired = np.zeros(len(fired), bool)
        for mark in self._roster.marks:
            if mark.action == "accept" and mark.start <= now:
                # A pattern accepts only what was alerting by then.
                meant = (fired <= mark.start) | (mark.match in self._roster.catalogue.position)
                retired |= alerting & meant & self._roster.marked(mark) & (self.rhythms.table[HEARD] < mark.start)
        ignored = alerting & ~retired & (self._roster.ignored_until(now) > now)
        self.rhythms.postpone(ignored, now)
        return retired | ignored

    def _notice(self, now: int, changes: list[Alert]) -> None:
        """Raise the silences that began before `now`."""
        table = self.rhythms.table
        while len(self.rhythms.silent) and (due := table[DUE].min()) < now:
            first = int(table[DUE].argmin())
            ignored = self._roster.ignored_until(due)
            if ignored[first] > due:
                self.rhythms.postpone(np.array([first]), min(ignored[first], max(now, due + _RECHECK)))
            elif (
                table[REGULARITY, first] <= 0.6
                and not table[FIXED, first]
                and self.says_online(first)
                and not self.source_down
            ):
                self.rhythms.postpone(np.array([first]), now)
            else:
                changes += self.state.outages.begin(
                    self.rhythms, self._roster.catalogue.series, ignored > due, self.source_down
                )

    def adopt(self, alert: Alert, members: Sequence[int]) -> None:
        """Carry on with an outage that began after the state was saved."""
        table = self.rhythms.table
        still = [i for i in members if table[SEEN, i] <= alert.fired]
        self.rhythms.silent[still], table[DUE, still] = True, np.inf
        self.state.outages.open.append(
            Outage(alert, list(members), alert.since, float(table[CADENCE, members].max(initial=0)))
        )

    def complete_until(self, now: int) -> NDArray[np.float64]:
        """For each series, the time before which no more readings are expected.

        One that delivers late or in batches is waited for, as long as it keeps to its rhythm.
        """
        seen, heard, cadence, longest, lag = self.rhythms.table[[SEEN, HEARD, CADENCE, LONGEST, LAG]]
        awaited = (now < heard + 1.5 * np.maximum(longest, cadence) + 10 * SECOND) & ~self.rhythms.silent
        return np.where(awaited, np.minimum(np.maximum(seen + cadence, now - 1.5 * lag), now), now)
