"""Finding series and alerts in a snapshot."""

from collections.abc import Callable, Iterable
from math import isfinite
from typing import get_args

from monitor.alerts.alert import Alert
from monitor.engine.settings import matches
from monitor.engine.views import SeriesView, Snapshot, State
from monitor.web.reply import Refused

FILTERS = ("alerting", *get_args(State))
_URGENCY = {"silent": 0, "watched": 1, "learning": 2, "set_aside": 3}


def searcher(words: str) -> Callable[[str], bool]:
    """A test that a text holds all of `words`, in any case. A word may use `*` and `?`."""
    wanted = words.casefold().split()

    def found(text: str) -> bool:
        text = text.casefold()
        return all(matches(f"*{word}*", text) if "*" in word or "?" in word else word in text for word in wanted)

    return found


def find_series(snapshot: Snapshot, words: str = "", state: str = "") -> list[SeriesView]:
    """In the order of their names."""
    if state and state not in FILTERS:
        raise Refused(400, f"state must be one of {', '.join(FILTERS)}")
    found, alerting = searcher(words), suspects(snapshot.alerts)
    chosen = (
        one
        for one in snapshot.series
        if (one.name in alerting if state == "alerting" else state in ("", one.state)) and found(one.name)
    )
    return sorted(chosen, key=lambda one: one.name.casefold())


def by_urgency(series: Iterable[SeriesView], alerting: set[str]) -> list[SeriesView]:
    """Suspects, then the silent, then the watched by falling score, then the rest."""
    return sorted(
        series,
        key=lambda one: (one.name not in alerting, _URGENCY[one.state], -one.score if isfinite(one.score) else 0),
    )


def known_series(snapshot: Snapshot, name: str) -> SeriesView:
    for one in snapshot.series:
        if one.name == name:
            return one
    raise Refused(404, f"there is no series named “{name}”")


def suspects(alerts: Iterable[Alert]) -> set[str]:
    """The series that are blamed for what they report. Silence is a state of its own."""
    return {alert.series for alert in alerts if alert.kind != "silent"}


def concerns(alert: Alert, name: str) -> bool:
    return name == alert.series or name in alert.members
