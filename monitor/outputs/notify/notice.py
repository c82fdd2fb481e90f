"""What is sent about an alert, whichever way it goes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from connectors.core.times import iso
from monitor.alerts.alert import Alert
from monitor.outputs.page_paths import alert_path

DEAF = "deaf"
"""The kind of the notice that the daemon cannot do its job. Its `series` is the host's name."""
DROPPED = "dropped"
"""The `ended_by` of an alert that the engine no longer knows."""
NAMES_SHOWN = 20

Key = tuple[str, str, int]

_ENDINGS = {
    "": "it is back to normal",
    "ignore": "it was marked to be ignored, and may still be faulty",
    "accept": "the change was accepted as its new normal",
    "visit": "a visit to it was recorded",
    "superseded": "a graver alert replaced this one",
    DROPPED: "it is no longer watched, and may still be faulty",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    series: str
    kind: str
    fired: int
    summary: str
    page: str = ""
    """The path of the page that shows it."""
    resolved: int | None = None
    ended_by: str = ""
    details: Mapping[str, str] = field(default_factory=dict)
    missed: bool = False
    """It ended before this destination had heard of it."""

    @property
    def key(self) -> Key:
        return self.series, self.kind, self.fired

    @property
    def ending(self) -> str:
        """Why it ended, as a clause about its series."""
        return _ENDINGS[self.ended_by]


def sensor_notice(alert: Alert) -> Notice:
    def amount(value: float | None) -> str:
        return "" if value is None else f"{value:.6g} {alert.unit}".strip()

    details = {
        "since": iso(alert.since),
        "observed": amount(alert.observed),
        "expected": amount(alert.expected),
        "witnesses": listed(alert.witnesses),
        "links": listed(alert.links),
        "members": listed(alert.members),
    }
    return Notice(
        series=alert.series,
        kind=alert.kind,
        fired=alert.fired,
        summary=alert.summary,
        page=alert_path(alert),
        resolved=alert.resolved,
        ended_by=alert.ended_by,
        details={name: text for name, text in details.items() if text},
    )


def trial_notice(series: str, now: int) -> Notice:
    summary = "This is a trial alert from grangerd. Nothing is wrong."
    return Notice(series=series, kind="test", fired=now, summary=summary)


def listed(names: tuple[str, ...], shown: int = NAMES_SHOWN) -> str:
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more > 0 else "")
