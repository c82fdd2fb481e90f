"""The daemon's results as MQTT topics and payloads."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from urllib.parse import quote

from connectors.core.times import iso
from monitor.alerts.alert import Alert
from monitor.engine.views import SeriesView, Snapshot
from monitor.outputs.display import local_times

MAX_LEVELS = 50
"""Of a series' name. Brokers hang up on a topic with too many."""


@dataclass(frozen=True, slots=True)
class Results:
    snapshot: Snapshot
    problems: tuple[str, ...]
    timezone: str = "UTC"


@dataclass(frozen=True, slots=True)
class Topics:
    prefix: str

    @property
    def status(self) -> str:
        return f"{self.prefix}/status"

    @property
    def health(self) -> str:
        return f"{self.prefix}/health"

    @property
    def all_series(self) -> str:
        return f"{self.prefix}/series/#"

    def series(self, name: str) -> str:
        """What a topic cannot hold is percent-encoded, so no two series share one."""
        if not name.isprintable() or any(char in name for char in "+#%"):
            name = "".join(char if char.isprintable() and char not in "+#%" else quote(char) for char in name)
        *levels, rest = name.split("/", MAX_LEVELS)
        return "/".join([self.prefix, "series", *levels, rest.replace("/", "%2F")])


def health_payload(results: Results) -> str:
    problems = results.problems
    return json.dumps({"healthy": not problems, "problems": problems, "alerts": len(results.snapshot.alerts)})


def series_payloads(snapshot: Snapshot, zone: str) -> Iterator[tuple[str, str]]:
    """Each series' name and payload. Where several alerts cover a series, it has the latest."""
    in_order = sorted(snapshot.alerts, key=lambda alert: alert.fired)
    alerts = {name: alert for alert in in_order for name in alert.remaining}
    return ((one.name, _payload(one, alerts.get(one.name), zone)) for one in snapshot.series)


def _payload(series: SeriesView, alert: Alert | None, zone: str) -> str:
    def number(value: float, digits: int = 7) -> float | None:
        return float(f"{value:.{digits}g}") if isfinite(value) else None

    def reading(value: float, digits: int = 7) -> float | str | None:
        if not series.states:
            return number(value, digits)
        return series.states[round(value)] if isfinite(value) and 0 <= round(value) < len(series.states) else None

    payload = {
        "series": series.name,
        "state": series.state,
        "alert": alert and alert.kind,
        "summary": alert and local_times(alert.summary, zone, named=True),
        "value": reading(series.value, 12),
        "expected": reading(series.expected),
        "low": number(series.low),
        "high": number(series.high),
        "offset": number(series.offset, 4),
        "score": number(series.score, 3),
        "unit": series.unit,
        "last_seen": None if series.last_seen is None else iso(series.last_seen),
    }
    return json.dumps(payload)
