"""What each page shows: its template, and the values for it. The rows are bounded, however many series there are."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from monitor.alerts.alert import Alert
from monitor.engine.views import SeriesView, Snapshot
from monitor.outputs.clock_skew import is_skewed
from monitor.outputs.view import DaemonView
from monitor.outputs.web.lookup import (
    FILTERS,
    by_urgency,
    concerns,
    find_series,
    known_series,
    marks_on,
    searcher,
    suspects,
)
from monitor.outputs.web.messages import Query, RequestError, instant, whole
from monitor.outputs.web.plots.graph_drawing import draw_graph, draw_neighbours
from monitor.outputs.web.plots.relations import followers, predictors
from monitor.outputs.web.plots.spark import spark

ROWS = 100
PAST_ALERTS = 10_000
_PLOTTED_ALERTS = 3

Content = tuple[str, dict[str, Any]]


def overview(view: DaemonView, snapshot: Snapshot, query: Query) -> Content:
    firing, alerting = _newest_first(snapshot.alerts), suspects(snapshot.alerts)
    focus = [alert.series for alert in firing if alert.series in alerting][:_PLOTTED_ALERTS]
    return "overview.html", {
        "states": Counter(one.state for one in snapshot.series),
        "plotted": firing[:_PLOTTED_ALERTS],
        "unplotted": firing[_PLOTTED_ALERTS : _PLOTTED_ALERTS + 10],
        "rows": _with_sparks(view, by_urgency(snapshot.series, alerting)[:8]),
        "alerting": alerting,
        "skewed": sorted(filter(is_skewed, snapshot.series), key=lambda one: -abs(one.skew)),
        "past": view.past_alerts(None, 5),
        "marks": view.archive.marks(),
        "drawing": draw_graph(snapshot, focus, fill=len(snapshot.series) <= 24),
    }


def alerts(view: DaemonView, snapshot: Snapshot, query: Query) -> Content:
    found, past = searcher(query.get("q", "")), view.past_alerts(None, PAST_ALERTS)
    every = [*_newest_first(snapshot.alerts), *past]
    shown, pagination = _page_of(
        [one for one in every if found(" ".join([one.kind, one.summary, *one.members]))], query
    )
    return "alerts.html", {
        "q": query.get("q", ""),
        "firing": [alert for alert in shown if alert.resolved is None],
        "past": [alert for alert in shown if alert.resolved is not None],
        "marks": view.archive.marks(),
        "pagination": pagination,
        "cut_at": PAST_ALERTS if len(past) == PAST_ALERTS else 0,
    }


def alert(view: DaemonView, snapshot: Snapshot, query: Query) -> Content:
    """One alert, open or past, at its own period."""
    name = query.get("series", "")
    key = name, query.get("kind"), instant(query.get("fired"), "fired", "UTC")
    found = next((one for one in snapshot.alerts if one.key == key), None)
    found = found or next((one for one in view.past_alerts(name, PAST_ALERTS) if one.key == key), None)
    if found is None:
        raise RequestError(404, "there is no such alert; it may be older than the store's retention")
    marks = view.archive.marks()
    near = {mark for one in found.covered[:ROWS] for mark in marks_on(marks, one)}
    during = [
        mark for mark in near if (mark.end or mark.start) >= found.since and mark.start <= (found.resolved or 2**62)
    ]
    return "alert.html", {"alert": found, "marks": marks, "during": sorted(during, key=lambda mark: -mark.start)[:ROWS]}


def series(view: DaemonView, snapshot: Snapshot, query: Query) -> Content:
    """One series by `name`, or else the list."""
    if "name" in query:
        return _one_series(view, snapshot, query)
    words, state, alerting = query.get("q", ""), query.get("state", ""), suspects(snapshot.alerts)
    found = find_series(snapshot, words, state)
    shown, pagination = _page_of(by_urgency(found, alerting) if query.get("sort") == "score" else found, query)
    return "series_list.html", {
        "q": words,
        "state": state,
        "sort": query.get("sort", ""),
        "filters": FILTERS,
        "rows": _with_sparks(view, shown),
        "alerting": alerting,
        "pagination": pagination,
    }


def graph(view: DaemonView, snapshot: Snapshot, query: Query) -> Content:
    words, alerting = query.get("q", "").strip(), suspects(snapshot.alerts)
    found = [one.name for one in sorted(find_series(snapshot, words), key=lambda one: one.name not in alerting)]
    shown, pagination = _page_of(found, query, ROWS // 4)
    return "graph.html", {
        "q": words,
        "drawing": draw_neighbours(snapshot, shown) if words else draw_graph(snapshot, sorted(alerting)),
        "predictors": predictors(snapshot, dict.fromkeys(shown)),
        "alerting": alerting,
        "pagination": pagination,
    }


def marks(view: DaemonView, snapshot: Snapshot, query: Query) -> Content:
    found = searcher(query.get("q", ""))
    chosen = [one for one in view.archive.marks() if found(f"{one.action} {one.match} {one.author} {one.note}")]
    shown, pagination = _page_of(sorted(chosen, key=lambda mark: -mark.start), query)
    return "marks.html", {"q": query.get("q", ""), "shown": shown, "pagination": pagination}


def clusters(view: DaemonView, snapshot: Snapshot, query: Query) -> Content:
    return "clusters.html", {"rows": ROWS, "result": view.clusters()}


def _one_series(view: DaemonView, snapshot: Snapshot, query: Query) -> Content:
    one = known_series(view, snapshot, query["name"])
    firing = [alert for alert in snapshot.alerts if concerns(alert, one.name)]
    named = [name for alert in firing for name in (alert.series, *alert.witnesses) if alert.kind != "silent"]
    past, pagination = _page_of(view.past_alerts(one.name, PAST_ALERTS), query)
    marks = view.archive.marks()
    return "series.html", {
        "one": one,
        "alerting": suspects(snapshot.alerts),
        "firing": firing,
        "witnesses": [name for name in dict.fromkeys(named or one.witnesses[:4]) if name != one.name],
        "past": past,
        "pagination": pagination,
        "marks": marks,
        "own_marks": sorted(marks_on(marks, one.name), key=lambda mark: -mark.start)[:ROWS],
        "predictors": predictors(snapshot, [one.name])[one.name],
        "followers": followers(snapshot, one.name),
        "drawing": draw_neighbours(snapshot, [one.name]),
    }


def _newest_first(alerts: Sequence[Alert]) -> list[Alert]:
    return sorted(alerts, key=lambda alert: -alert.fired)


def _with_sparks(view: DaemonView, series: Sequence[SeriesView]) -> list[tuple[SeriesView, str]]:
    return [(one, spark(view.trace(one.name), 240)) for one in series]


def _page_of(rows: Sequence[Any], query: Query, size: int = ROWS) -> tuple[Sequence[Any], dict[str, object]]:
    """The rows of the page asked for, and what the pagination shows."""
    pages = max(1, -(-len(rows) // size))
    page = min(max(whole(query, "page", 1), 1), pages)
    shown = rows[(page - 1) * size : page * size]

    def link(to: int) -> str:
        return "?" + urlencode({**query, "page": to}) if 1 <= to <= pages else ""

    first = (page - 1) * size + 1
    return shown, {
        "first": first,
        "last": first + len(shown) - 1,
        "total": len(rows),
        "previous": link(page - 1),
        "next": link(page + 1),
    }
