"""Which readings of a delivery are kept, and as which series."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings, recode
from connectors.core.series import SWITCH, Series
from connectors.core.times import EARLIEST_SET, iso
from monitor.ingest.naming import Naming, writable
from monitor.ingest.series_cap import SeriesCap
from monitor.ingest.settings import IngestSettings
from monitor.ingest.tally import Refusals
from monitor.store.format.rows import span
from monitor.store.series_lookup import used_series
from monitor.store.writer import Store

MAX_STATES = 256


@dataclass(slots=True)
class _Route:
    """What was decided for a series as its source describes it. It holds until that changes, or until `expires`."""

    given: Series
    name: str = ""
    """Under which it is kept, if it is."""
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
        self._former = store.renames()
        self._claimed = set(self._former.values())
        self.renames: dict[str, str] = {}
        """Not yet in the store."""
        leases = store.leases()
        gone = [name for name in leases if self.naming.stored_alias(name) != name or not self.naming.selected(name)]
        self.cap = SeriesCap({name: leases[name] for name in leases.keys() - gone}, settings)
        self.cap.changes |= dict.fromkeys(gone)

    def screen(self, readings: Readings, now: int, running_time: int, refusals: Refusals) -> Readings:
        """The readings to keep, listing only their own series. The others are added to `refusals`."""
        if not len(readings):
            return Readings.empty()
        readings = _dated_within(readings, now + self._settings.max_ahead, refusals)
        used, index = used_series(readings)
        routes = self._route(used, index, readings.time, running_time)
        kept: dict[str, Series] = {}
        plain = True
        for route in routes:
            if route.name:
                kept[route.name] = self._series[route.name]
            if route.codes or route.reason:
                plain = False
        screened = Readings(tuple(kept.values()), index, readings.time, readings.value, readings.bad)
        return screened if plain and len(kept) == len(routes) else _rerouted(screened, routes, refusals)

    def _route(self, used: list[Series], index: NDArray[np.int32], time: NDArray[np.int64], now: int) -> list[_Route]:
        most = 2 * self._settings.max_series
        if len(self._series) > most or len(self._routes) > most + 50_000:
            self._routes.clear()
            self._series.clear()
        routes: list[_Route] = []
        pending = []
        for given in used:
            route = self._routes.get(given.name)
            if route is None or route.expires <= now or (route.given is not given and route.given != given):
                route = _Route(given)
                pending.append(len(routes))
            routes.append(route)
        if pending:
            first = np.full(len(routes), np.iinfo(np.int64).max)
            last = np.zeros(len(routes), np.int64)
            np.minimum.at(first, index, time)
            np.maximum.at(last, index, time)
            self._claim_former_names([used[i] for i in pending], used)
            # Series with a place renew it first, so that no new one takes the place of another in the same delivery.
            for i in sorted(pending, key=lambda i: self._name(used[i]) not in self.cap.leases):
                routes[i] = self._decide(used[i], int(first[i]), int(last[i]), now)
                if routes[i].reason not in ("series_cap", "bad_name"):
                    self._routes[used[i].name] = routes[i]
        return routes

    def _claim_former_names(self, series: list[Series], beside: list[Series]) -> None:
        """A series that is new under its name takes over the stored one that it used to be, unless another has."""
        if claimants := [one for one in series if one.former_name and one.name not in self._former]:
            in_use = {one.name for one in beside}
            for one in claimants:
                free = one.former_name not in in_use and one.former_name not in self._claimed
                if free and self._is_stored(one.former_name) and writable(one.name) and not self._is_stored(one.name):
                    self._former[one.name] = self.renames[one.name] = one.former_name
                    self._claimed.add(one.former_name)

    def _is_stored(self, name: str) -> bool:
        return writable(name) and bool(self._store.series(self.naming.alias(name)) or self._store.series(name))

    def _name(self, given: Series) -> str:
        """Under which it is kept. An alias of its present name wins over a former name that has none."""
        name = self.naming.alias(given.name)
        if (former := self._former.get(given.name)) is None:
            return name
        return name if name != given.name and self.naming.alias(former) == former else self.naming.alias(former)

    def _decide(self, given: Series, first: int, last: int, now: int) -> _Route:
        if not given.name or not writable(given.name):
            return _Route(given, reason="bad_name")
        if not self.naming.selected(name := self._name(given)):
            return _Route(given, reason="excluded")
        unit, device, quantity = (text if writable(text) else "" for text in (given.unit, given.device, given.quantity))
        new, old = self._of_one_type(Series(name, unit, given.kind, given.states, device, quantity))
        if new.name not in self.cap.leases and not self.cap.admit(new.name, first, last, now):
            return _Route(given, reason="series_cap")
        position = {state: i for i, state in enumerate(old.states)}
        for state in new.states:
            if len(position) < MAX_STATES and writable(state):
                position.setdefault(state, len(position))
        if new.states and not position:
            return _Route(given, expires=now, reason="too_many_states")
        kept = self._series[new.name] = replace(old.updated(new), states=tuple(position))
        route = _Route(given, kept.name, self.cap.renew(new.name, now))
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


def _dated_within(readings: Readings, latest: int, refusals: Refusals) -> Readings:
    """The others are counted in `refusals`."""
    first, last = span(readings.time)
    if first >= EARLIEST_SET and last <= latest:
        return readings
    unset, ahead = readings.time < EARLIEST_SET, readings.time > latest
    for reason, wrong in (("clock_unset", unset), ("clock_ahead", ahead)):
        name, when = readings.series[readings.index[wrong.argmax()]].name, int(readings.time[wrong.argmax()])
        refusals.add(reason, int(wrong.sum()), f"{name} at {iso(when) if abs(when) < 6 * 10**13 else when}")
    return readings.take(~(unset | ahead))


def _rerouted(readings: Readings, routes: list[_Route], refusals: Refusals) -> Readings:
    """Follow the routes, which the readings' index counts: to their series and states, or to `refusals`."""
    position = {one.name: i for i, one in enumerate(readings.series)}
    index = np.array([position.get(route.name, -1) for route in routes], np.int32)[readings.index]
    value = recode(readings.value, readings.index, {i: route.codes for i, route in enumerate(routes) if route.codes})
    routed = Readings(readings.series, index, readings.time, value, readings.bad)
    if not any(doubtful := [bool(route.reason) for route in routes]):
        return routed
    refused = np.array(doubtful)[readings.index] & ((index < 0) | (value < 0))
    for route, count in zip(routes, np.bincount(readings.index[refused]).tolist(), strict=False):
        refusals.add(route.reason, count, route.given.name)
    return routed.take(~refused)
