"""Finding series, alerts and marks."""

from collections.abc import Callable, Iterable
from math import isfinite, nan
from typing import get_args

from monitor.alerts.alert import Alert, Mark
from monitor.engine.settings import matches
from monitor.engine.views import SeriesView, Snapshot, State
from monitor.outputs.view import DaemonView
from monitor.outputs.web.messages import RequestError

FILTERS = ("alerting", *get_args(State))
_URGENCY = {"silent": 0, "watched": 1, "learning": 2, "set_aside": 3}


def searcher(words: str) -> Callable[[str], bool]:
    """A test that a text holds all of `words`, in any case. A word may use `*` and `?`."""
    wanted = words.casefold().split()

    def found(text: str) -> bool:
        text = text.casefold()
        return all(matches(f"*{word}*", text) if _is_pattern(word) else word in text for word in wanted)

    return found


def find_series(snapshot: Snapshot, words: str = "", state: str = "") -> list[SeriesView]:
    """In the order of their names."""
    if state and state not in FILTERS:
        raise RequestError(400, f"state must be one of {', '.join(FILTERS)}")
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


def known_series(view: DaemonView, snapshot: Snapshot, name: str) -> SeriesView:
    """Also one that only the store knows: it may have been left out since, or the daemon may be starting."""
    for one in snapshot.series:
        if one.name == name:
            return one
    for stored in view.archive.series():
        if stored.name == name:
            why = "it is stored, but not watched" if view.status().ready else "grangerd is starting"
            return SeriesView(
                name=name, unit=stored.unit, states=stored.states, state="set_aside", reason=why, family="", group="",
                step=0, have=0, need=0, last_seen=None, witnesses=(),
                value=nan, expected=nan, low=nan, high=nan, score=nan,
            )  # fmt: skip
    raise RequestError(404, f"there is no series named “{name}”")


def suspects(alerts: Iterable[Alert]) -> set[str]:
    """The series that are blamed for what they report. Silence is a state of its own."""
    return {name for alert in alerts if alert.kind != "silent" for name in alert.remaining}


def concerns(alert: Alert, name: str) -> bool:
    return name == alert.series or name in alert.members


def marks_on(marks: Iterable[Mark], name: str) -> list[Mark]:
    return [one for one in marks if one.match == name or (_is_pattern(one.match) and matches(one.match, name))]


def ending_mark(alert: Alert, marks: Iterable[Mark]) -> Mark | None:
    """The mark that ended an alert, unless it has been undone."""
    end = alert.resolved or 0
    alike = [one for one in marks if one.action == alert.ended_by] if alert.ended_by else []
    own = (one for name in (alert.series, *alert.members) for one in marks_on(alike, name))
    timely = (one for one in own if max(one.start, one.end or 0, one.made or 0) >= alert.since)
    return min(timely, key=lambda one: min(abs(one.start - end), abs((one.made or 0) - end)), default=None)


def _is_pattern(text: str) -> bool:
    return "*" in text or "?" in text
