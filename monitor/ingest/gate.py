"""Which readings of a delivery are kept, and as which series."""

from dataclasses import dataclass, replace

import numpy as np

from connectors.readings import Readings, recode
from connectors.series import SWITCH, Series
from connectors.times import EARLIEST_SET, iso
from monitor.ingest.naming import Naming, writable
from monitor.ingest.roster import Roster
from monitor.ingest.settings import IngestSettings
from monitor.ingest.tally import Refusals
from monitor.store.names import used_series
from monitor.store.writer import Store

MAX_STATES = 256


@dataclass(slots=True)
class _Route:
    """What was decided for a series as its source describes it. It holds until that changes, or until `expires`."""

    given: Series
    kept: Series | None
    expires: float = np.inf
    reason: str = ""
    codes: list[int] | None = None
    """For text states, where the store has them at other positions: those, with -1 for a state that is refused."""


class Gate:
    """Not thread-safe. It takes for granted that what it lets through gets stored: otherwise make a new one."""

    def __init__(self, store: Store, settings: IngestSettings) -> None:
        self.naming = Naming(settings)
        self._store, self._settings = store, settings
        self._routes: dict[str, _Route] = {}
        self._series: dict[str, Series] = {}
        leases = store.leases()
        gone = [name for name in leases if self.naming.stored_alias(name) != name or not self.naming.selected(name)]
        self.roster = Roster({name: leases[name] for name in leases.keys() - gone}, settings)
        self.roster.changes |= dict.fromkeys(gone)

    def screen(self, readings: Readings, now: int, refusals: Refusals) -> Readings:
        """The readings to keep, listing only their own series. The others are added to `refusals`."""
        readings = self._possible(readings, now, refusals)
        if not len(readings):
            return Readings.empty()
        used, index = used_series(readings)
        readings = Readings(tuple(used), index, readings.time, readings.value)
        routes = self._route(readings)
        kept: dict[str, int] = {}
        target = [kept.setdefault(route.kept.name, len(kept)) if route.kept else -1 for route in routes]
        value = recode(readings.value, index, {i: route.codes for i, route in enumerate(routes) if route.codes})
        keep = np.ones(len(readings), bool)
        if doubtful := [i for i, route in enumerate(routes) if route.reason]:
            partly = np.array([bool(route.reason) for route in routes])
            keep = ~(partly[index] & ((np.array(target)[index] < 0) | (value < 0)))
            counts = np.bincount(index[~keep], minlength=len(routes))
            for i in doubtful:
                refusals.add(routes[i].reason, int(counts[i]), used[i].name)
        series = tuple(map(self._series.__getitem__, kept))
        screened = Readings(series, np.array(target, np.int32)[index], readings.time, value)
        return screened.take(keep) if doubtful else screened

    def _possible(self, readings: Readings, now: int, refusals: Refusals) -> Readings:
        unset, ahead = readings.time < EARLIEST_SET, readings.time > now + self._settings.max_ahead
        for reason, wrong in (("clock_unset", unset), ("clock_ahead", ahead)):
            if wrong.any():
                name, when = readings.series[readings.index[wrong.argmax()]].name, int(readings.time[wrong.argmax()])
                refusals.add(reason, int(wrong.sum()), f"{name} at {iso(when) if abs(when) < 6 * 10**13 else when}")
        return readings.take(~(unset | ahead)) if unset.any() or ahead.any() else readings

    def _route(self, readings: Readings) -> list[_Route]:
        now = self._store.running_time()
        if len(self._routes) > 2 * self._settings.max_series + 50_000:
            self._routes.clear()
        if len(self._series) > 2 * self._settings.max_series:
            self._routes.clear()
            self._series.clear()
        routes, pending = [], []
        for i, given in enumerate(readings.series):
            route = self._routes.get(given.name)
            if route is None or route.expires <= now or (route.given is not given and route.given != given):
                route = _Route(given, None)
                pending.append(i)
            routes.append(route)
        if pending:
            first = np.full(len(routes), np.iinfo(np.int64).max)
            last = np.zeros(len(routes), np.int64)
            np.minimum.at(first, readings.index, readings.time)
            np.maximum.at(last, readings.index, readings.time)
            # Holders renew first, so that no newcomer takes the place of a series in the same delivery.
            for i in sorted(
                pending, key=lambda i: self.naming.alias(readings.series[i].name) not in self.roster.leases
            ):
                routes[i] = self._decide(readings.series[i], int(first[i]), int(last[i]), now)
                if routes[i].reason not in ("series_cap", "bad_name"):
                    self._routes[readings.series[i].name] = routes[i]
        return routes

    def _decide(self, given: Series, first: int, last: int, now: int) -> _Route:
        if not given.name or not writable(given.name):
            return _Route(given, None, reason="bad_name")
        if not self.naming.selected(name := self.naming.alias(given.name)):
            return _Route(given, None, reason="excluded")
        new, old = self._of_one_type(replace(given, name=name, unit=given.unit if writable(given.unit) else ""))
        if new.name not in self.roster.leases and not self.roster.admit(new.name, first, last, now):
            return _Route(given, None, reason="series_cap")
        position = {state: i for i, state in enumerate(old.states)}
        for state in new.states:
            if len(position) < MAX_STATES and writable(state):
                position.setdefault(state, len(position))
        if new.states and not position:
            return _Route(given, None, now, "too_many_states")
        kept = self._series[new.name] = Series(new.name, new.unit or old.unit, new.kind or old.kind, tuple(position))
        route = _Route(given, kept, self.roster.renew(new.name, now))
        if kept.states[: len(new.states)] != new.states:
            route.codes = [position.get(state, -1) for state in new.states]
            route.reason = "too_many_states" if -1 in route.codes else ""
        return route

    def _of_one_type(self, new: Series) -> tuple[Series, Series]:
        """`new` as it can be stored, and what is known under that name.

        A series is numbers or text for good. The other type goes to a series beside it, so that neither is lost. A
        switch that later reports further states is the exception: its 0 and 1 become the states off and on.
        """
        while old := self._series.get(new.name) or self._store.series(new.name):
            if bool(old.states) == bool(new.states):
                return new, old
            if old.kind == "binary" and new.states[:2] == SWITCH:
                return replace(new, kind="state"), replace(old, states=SWITCH)
            if new.kind == "binary" and old.states[:2] == SWITCH:
                return replace(new, kind="state", states=SWITCH), old
            new = replace(new, name=f"{new.name}/{'text' if new.states else 'value'}")
        return new, Series(new.name)
