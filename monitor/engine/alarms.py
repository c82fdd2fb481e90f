"""The plain alarms of all series: their `limits` and `range`, checked as readings arrive."""

from functools import partial

import numpy as np

from connectors.core.readings import Readings
from monitor.alerts.alert import Alert, AlertKind
from monitor.alerts.limits import Bound
from monitor.engine.roster import Roster


class Alarms:
    def __init__(self, bounds: list[Bound], roster: Roster) -> None:
        self._bounds, self._roster = bounds, roster
        self._wanted = any(one.limits or one.range for one in roster.settings.series)
        bounds[:] = [one for one in bounds if self._ends(one)]
        self._by_key = {(one.series, one.kind): one for one in bounds}

    @property
    def open_alerts(self) -> list[Alert]:
        return [one.alert for one in self._bounds if one.alert]

    def _ends(self, bound: Bound) -> tuple[float, float] | None:
        own = self._roster.settings.for_series(bound.series)
        return own.limits if bound.kind == "limit" else own.range

    def _bound(self, name: str, kind: AlertKind) -> Bound:
        if (name, kind) not in self._by_key:
            self._bounds.append(self._by_key.setdefault((name, kind), Bound(name, kind)))
        return self._by_key[name, kind]

    def adopt(self, alert: Alert) -> bool:
        """Carry on with an alert from before a restart, if it is a plain alarm. One without limits is dropped."""
        ends = self._ends(Bound(alert.series, alert.kind)) if alert.kind in ("limit", "univariate") else None
        if ends and alert.observed is not None and not ends[0] <= alert.observed <= ends[1]:
            bound = self._bound(alert.series, alert.kind)
            bound.alert, bound.newest, bound.back_for = alert, max(bound.newest, alert.updated or alert.fired), 0
            return True
        return alert.kind == "limit"

    def check(self, readings: Readings) -> list[Alert]:
        """`readings` are in time order and numbered by the roster."""
        if not self._wanted or not len(readings):
            return []
        roster, changes, order = self._roster, [], np.argsort(readings.index, kind="stable")
        numbers, starts = np.unique(readings.index[order], return_index=True)
        for i, at in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True):
            own, series = roster.own(i), roster.series(i)
            if own.range:
                changes += self._bound(series.name, "univariate").check(
                    readings.take(at), series, own.range, partial(self._ignored, i)
                )
                at = at[(readings.value[at] >= own.range[0]) & (readings.value[at] <= own.range[1])]
            if own.limits:
                changes += self._bound(series.name, "limit").check(
                    readings.take(at), series, own.limits, partial(self._ignored, i)
                )
        return changes

    def _ignored(self, i: int, time: int) -> bool:
        return bool(self._roster.marks) and self._roster.ignored_until(time)[i] > time

    def follow(self, now: int) -> list[Alert]:
        """Resolve the alarms that time or a mark has ended."""
        changes = []
        for bound in self._bounds:
            changes += bound.clear_by(now)
            at = self._roster.catalogue.position.get(bound.series)
            if bound.alert and at is not None and (action := self._roster.answer(at, bound.alert.since, now)):
                changes += bound.end(now, action)
        return changes
