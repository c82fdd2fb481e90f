"""Plain alarms on single readings, which need no model: a value outside a series' `limits` or its possible `range`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from monitor.alerts.alert import Alert, AlertKind
from monitor.alerts.wording import describe_limit
from monitor.tuning import LIMIT_CLEARS_AFTER, ROWS_TO_CLEAR, SHORTEST_ALERT


@dataclass(slots=True)
class Bound:
    """One series' pair of bounds, and how it stands against them."""

    series: str
    kind: AlertKind
    """`limit`, or `univariate` for its range."""
    newest: int = -(2**62)
    alert: Alert | None = None
    back_since: int = 0
    back_for: int = 0
    """Readings in a row."""

    def check(
        self, readings: Readings, series: Series, ends: tuple[float, float], excused: Callable[[int], bool]
    ) -> list[Alert]:
        """Take in the series' readings, in time order. Those at `excused` times do not alert."""
        fresh = readings.take(readings.time > self.newest)
        outside = (fresh.value < ends[0]) | (fresh.value > ends[1])
        self.newest, changes, at = int(fresh.time.max(initial=self.newest)), [], 0
        crossings = np.flatnonzero(outside)
        while at < len(fresh):
            if not self.alert:
                if (next_out := np.searchsorted(crossings, at)) == len(crossings):
                    break
                at = int(crossings[next_out])
            time, value = int(fresh.time[at]), float(fresh.value[at])
            changes += self.clear_by(time)
            if not outside[at]:
                self.back_since, self.back_for = self.back_since if self.back_for else time, self.back_for + 1
                changes += self.clear_by(time)
            elif not excused(time):
                changes += self._note(series, time, value, ends)
            at += 1
        return changes

    def _note(self, series: Series, time: int, value: float, ends: tuple[float, float]) -> list[Alert]:
        old, self.back_for = self.alert, 0
        alert = old or Alert(
            series=series.name,
            kind=self.kind,
            fired=time,
            since=time,
            resolved=None,
            observed=None,
            expected=None,
            unit=series.unit,
            witnesses=(),
            links=(),
            members=(),
            summary="",
        )
        alert = replace(alert, observed=value, updated=time)
        self.alert = replace(alert, summary=describe_limit(alert, series, ends))
        return [] if old else [self.alert]

    def clear_by(self, time: int) -> list[Alert]:
        """Resolve the alert if, by `time`, the readings have been inside for long enough."""
        if not self.alert or not self.back_for:
            return []
        due = self.back_since + LIMIT_CLEARS_AFTER
        if self.back_for >= ROWS_TO_CLEAR:
            due = min(due, max(time, self.alert.fired + SHORTEST_ALERT))
        return self.end(due) if due <= time else []

    def end(self, time: int, ended_by: str = "") -> list[Alert]:
        alert, self.alert = self.alert, None
        return [replace(alert, resolved=max(time, alert.fired), ended_by=ended_by)] if alert else []
