"""The daemon's pages. Each shows a bounded number of rows, however many series there are."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from connectors.times import DAY, HOUR, MINUTE, WEEK, now
from monitor.alerts.alert import Alert
from monitor.engine.views import SeriesView, Snapshot
from monitor.web import charts
from monitor.web.axes import time_axis
from monitor.web.graph_chart import draw_graph
from monitor.web.headline import headline
from monitor.web.pages import render
from monitor.web.reply import Query, whole
from monitor.web.search import FILTERS, by_urgency, concerns, find_series, known_series, searcher, suspects
from monitor.web.view import DaemonView

ROWS = 100
PAST_ALERTS = 2000
_PLOTTED_ALERTS = 3
_PERIODS = (5 * MINUTE, HOUR, 6 * HOUR, DAY, WEEK, 30 * DAY)


def overview(view: DaemonView, query: Query) -> str:
    snapshot = view.snapshot()
    firing, alerting = _newest_first(snapshot.alerts), suspects(snapshot.alerts)
    small = len(snapshot.series) <= 24
    return _render(
        "overview.html",
        view,
        snapshot,
        headline=headline(view.status(), snapshot),
        states=Counter(one.state for one in snapshot.series),
        plotted=_plotted(view, snapshot, firing[:_PLOTTED_ALERTS]),
        unplotted=firing[_PLOTTED_ALERTS : _PLOTTED_ALERTS + 10],
        rows=_with_sparks(view, by_urgency(snapshot.series, alerting)[:8]),
        alerting=alerting,
        past=view.past_alerts(None, 5),
        drawing=draw_graph(
            snapshot, [alert.series for alert in firing if alert.series in alerting][:_PLOTTED_ALERTS], fill=small
        ),
    )


def alerts(view: DaemonView, query: Query) -> str:
    snapshot, found = view.snapshot(), searcher(query.get("q", ""))
    every = [*_newest_first(snapshot.alerts), *view.past_alerts(None, PAST_ALERTS)]
    chosen = [alert for alert in every if found(f"{alert.series} {alert.kind} {alert.summary}")]
    shown, pager = _page_of(chosen, query)
    return _render(
        "alerts.html",
        view,
        snapshot,
        q=query.get("q", ""),
        firing=[alert for alert in shown if alert.resolved is None],
        past=[alert for alert in shown if alert.resolved is not None],
        pager=pager,
        cut_at=PAST_ALERTS if len(every) - len(snapshot.alerts) == PAST_ALERTS else 0,
    )


def series(view: DaemonView, query: Query) -> str:
    """One series by `name`, or else the list."""
    snapshot = view.snapshot()
    if "name" in query:
        return _one_series(view, snapshot, query)
    words, state, alerting = query.get("q", ""), query.get("state", ""), suspects(snapshot.alerts)
    found = find_series(snapshot, words, state)
    shown, pager = _page_of(by_urgency(found, alerting) if query.get("sort") == "score" else found, query)
    return _render(
        "series_list.html",
        view,
        snapshot,
        q=words,
        state=state,
        sort=query.get("sort", ""),
        filters=FILTERS,
        rows=_with_sparks(view, shown),
        alerting=alerting,
        pager=pager,
    )


def graph(view: DaemonView, query: Query) -> str:
    snapshot, words = view.snapshot(), query.get("q", "").strip()
    focus = [one.name for one in find_series(snapshot, words)] if words else sorted(suspects(snapshot.alerts))
    return _render(
        "graph.html", view, snapshot, q=words, rows=ROWS, drawing=draw_graph(snapshot, focus, fill=not words)
    )


def clusters(view: DaemonView, query: Query) -> str:
    return _render("latest_clusters.html", view, view.snapshot(), rows=ROWS, result=view.clusters())


def _one_series(view: DaemonView, snapshot: Snapshot, query: Query) -> str:
    one = known_series(snapshot, query["name"])
    firing = [alert for alert in snapshot.alerts if concerns(alert, one.name)]
    past = view.past_alerts(one.name, ROWS)
    trace, shown, score, periods = view.trace(one.name), None, None, []
    if trace and len(trace.time):
        first, last = int(trace.time[0]), int(trace.time[-1])
        periods = [period for period in _PERIODS if 10 * one.step <= period < last - first]
        start = last - whole(query, "last", 0) if "last" in query else whole(query, "from", 0) or first
        end = min(whole(query, "to", 0) or last, last)
        if max(start, first) < end:
            x, every = time_axis(max(start, first), end), [*firing, *past]
            chart = charts.series_chart(one, trace, x, every, 600)
            shown = charts.evidence(chart, one.witnesses[:4], _by_name(snapshot), view.trace, 600)
            visible = charts.cut(trace, x.start, x.end)
            score = charts.score_chart(visible.time, visible.score, x, every)
    links = sorted(
        (link for link in snapshot.links if one.name in (link.source, link.target)), key=lambda e: -e.strength
    )
    return _render(
        "series.html",
        view,
        snapshot,
        one=one,
        alerting=one.name in suspects(firing),
        firing=firing,
        past=past,
        shown=shown,
        score=score,
        periods=periods,
        query=query,
        incoming=[link for link in links if link.target == one.name][:ROWS],
        outgoing=[link for link in links if link.source == one.name][:ROWS],
    )


def _render(template: str, view: DaemonView, snapshot: Snapshot, **context: object) -> str:
    return render(template, status=view.status(), snapshot=snapshot, now=now(), **context)


def _newest_first(alerts: Sequence[Alert]) -> list[Alert]:
    return sorted(alerts, key=lambda alert: -alert.fired)


def _by_name(snapshot: Snapshot) -> dict[str, SeriesView]:
    return {one.name: one for one in snapshot.series}


def _plotted(view: DaemonView, snapshot: Snapshot, alerts: Sequence[Alert]) -> list[tuple[Alert, object]]:
    series = _by_name(snapshot)
    return [(alert, charts.alert_evidence(alert, series, view.trace, 500)) for alert in alerts]


def _with_sparks(view: DaemonView, series: Sequence[SeriesView]) -> list[tuple[SeriesView, charts.Chart | None]]:
    return [(one, charts.spark(one, view.trace(one.name), 240)) for one in series]


def _page_of(rows: Sequence[Any], query: Query) -> tuple[Sequence[Any], dict[str, object]]:
    """The rows of the page asked for, and what the pager shows."""
    pages = max(1, -(-len(rows) // ROWS))
    page = min(max(whole(query, "page", 1), 1), pages)
    shown = rows[(page - 1) * ROWS : page * ROWS]

    def link(to: int) -> str:
        return "?" + urlencode({**query, "page": to}) if 1 <= to <= pages else ""

    first = (page - 1) * ROWS + 1
    return shown, {
        "first": first,
        "last": first + len(shown) - 1,
        "total": len(rows),
        "previous": link(page - 1),
        "next": link(page + 1),
    }
