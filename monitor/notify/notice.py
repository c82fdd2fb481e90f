"""An alert in the terms of Alertmanager's API."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from connectors.times import iso
from monitor.alerts.alert import Alert

ALERT_NAME = "GrangerdAlert"
NAMES_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Notice:
    labels: Mapping[str, str]
    """Its identity in Alertmanager, so nothing that changes may stand here."""
    annotations: Mapping[str, str]
    link: str
    fired: int
    resolved: int | None = None

    @property
    def identity(self) -> tuple[tuple[str, str], ...]:
        return tuple(sorted(self.labels.items()))

    def as_json(self, labels: Mapping[str, str], now: int, hold: int) -> dict[str, Any]:
        """`labels` are the user's. Times come from readings and may be ahead of `now`, which Alertmanager mistakes."""
        ends = now + hold if self.resolved is None else min(self.resolved, now)
        return {
            "labels": {"severity": "warning", **labels, **self.labels},
            "annotations": self.annotations,
            "startsAt": iso(min(self.fired, now, ends)),
            "endsAt": iso(ends),
            "generatorURL": self.link,
        }


def sensor_notice(alert: Alert, link: str) -> Notice:
    def amount(value: float | None) -> str:
        return "" if value is None else f"{value:.6g} {alert.unit}".strip()

    annotations = {
        "summary": alert.summary,
        "since": iso(alert.since),
        "observed": amount(alert.observed),
        "expected": amount(alert.expected),
        "witnesses": _listed(alert.witnesses),
        "links": _listed(alert.links),
        "members": _listed(alert.members),
        "url": link,
    }
    return Notice(
        {"alertname": ALERT_NAME, "series": alert.series, "kind": alert.kind},
        {name: text for name, text in annotations.items() if text},
        link,
        alert.fired,
        alert.resolved,
    )


def _listed(names: tuple[str, ...]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
