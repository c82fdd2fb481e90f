"""The API's answers on the status, the alerts, the series and the graph."""

from collections import Counter
from math import inf, isfinite
from typing import Any, get_args

from connectors.core.times import SECOND, iso, now
from monitor.alerts.alert import Alert, Mark
from monitor.engine.views import FLAG_REASONS, SeriesView, State
from monitor.outputs.view import DaemonView
from monitor.outputs.web.live.headline import headline
from monitor.outputs.web.lookup import concerns, find_series, known_series, marks_on
from monitor.outputs.web.messages import Query, RequestError, instant, whole
from monitor.store.plots.traces import join_traces

MAX_ALERTS = 10_000
MAX_POINTS = 100_000


def status(view: DaemonView, query: Query) -> dict[str, Any]:
    daemon, snapshot = view.status(), view.snapshot()
    states = Counter(one.state for one in snapshot.series)
    tone, summary = headline(daemon, snapshot)
    return {
        "summary": summary,
        "tone": tone,
        "ready": daemon.ready,
        "problems": daemon.problems,
        "config_ok": daemon.config_ok,
        "started": _time(daemon.started),
        "scored_until": _time(snapshot.scored_until),
        "last_refit": _time(daemon.last_refit),
        "state_dir": daemon.state_dir,
        "store_bytes": daemon.store_bytes,
        "store_damage": daemon.store_damage,
        "backlog": daemon.backlog,
        "lag_seconds": snapshot.lag / SECOND,
        "unwatched": snapshot.unwatched,
        "flagged": snapshot.flagged,
        "timezone": daemon.timezone,
        "alerts": len(snapshot.alerts),
        "series": {state: states[state] for state in get_args(State)},
        "sources": [
            {
                "name": source.name,
                "up": source.health.up,
                "detail": source.health.detail,
                "stored": source.stored,
                "rejected": dict(source.rejected),
                "events": dict(source.health.events),
                "last_reading": _time(source.last_reading),
            }
            for source in daemon.sources
        ],
    }


def alerts(view: DaemonView, query: Query) -> dict[str, Any]:
    name, state = query.get("series"), query.get("state", "firing")
    if state not in ("firing", "resolved", "all"):
        raise RequestError(400, "state must be firing, resolved or all")
    found: list[Alert] = []
    if state != "resolved":
        found += [alert for alert in view.snapshot().alerts if name is None or concerns(alert, name)]
        found.sort(key=lambda alert: -alert.fired)
    if state != "firing":
        found += view.past_alerts(name, whole(query, "limit", 100, MAX_ALERTS))
    return {"alerts": [alert.as_json() for alert in found]}


def series(view: DaemonView, query: Query) -> dict[str, Any]:
    found = find_series(view.snapshot(), query.get("q", ""), query.get("state", ""))
    return {"series": [series_json(one) for one in found]}


def trace(view: DaemonView, query: Query) -> dict[str, Any]:
    """The recent steps or, with `from` or `to`, any stored period."""
    snapshot, zone = view.snapshot(), view.status().timezone
    one = known_series(view, snapshot, query.get("name", ""))
    recent, complete = join_traces([steps] if (steps := view.trace(one.name)) else []), True
    marks = marks_on(view.archive.marks(), one.name)
    known = [*(view.archive.span() or ()), *recent.time[:1].tolist(), *recent.time[-1:].tolist()] or [now()]
    # A plot reaches a silence that goes on, and a mark made since the last reading.
    known += [now()] * (one.state == "silent") + [mark.start for mark in marks if max(known) < mark.start <= now()]
    start, end = (instant(query.get(key), key, zone) for key in ("from", "to"))
    if start is None and end is None:
        steps, (start, end) = recent, recent.time[[0, -1]].tolist() if len(recent.time) else (0, 0)
    else:
        start, end = max(min(known), -(2**62) if start is None else start), max(known) if end is None else end
        points = max(whole(query, "points", 2000, MAX_POINTS), 10)
        steps, complete = view.archive.period(one.name, recent, start, min(end, max(known)), points)
    raised = [*(alert for alert in snapshot.alerts if concerns(alert, one.name)), *view.past_alerts(one.name, 1000)]
    content = {
        "series": series_json(one),
        "stored": [iso(min(known)), iso(max(known))],
        "complete": complete,
        "alerts": [alert.as_json() for alert in raised if alert.since <= end and (alert.resolved or start) >= start],
        "marks": [mark.as_json() for mark in marks if mark.start <= end and _last_moment(mark) >= start],
        "time": [iso(when) for when in steps.time.tolist()],
        "flag": [] if steps.flag is None else steps.flag.tolist(),
        "flag_reasons": FLAG_REASONS,
    }
    for column in ("observed", "expected", "low", "high", "score"):
        # By way of text, so that single precision shows no digits that it does not have.
        values = getattr(steps, column)
        content[column] = list(
            map(_number, (values.astype(str).astype(float) if values.itemsize < 8 else values).tolist())
        )
    return content


def _last_moment(mark: Mark) -> float:
    return mark.end or (inf if mark.action == "ignore" else mark.start)


def graph(view: DaemonView, query: Query) -> dict[str, Any]:
    snapshot = view.snapshot()
    return {
        "series": [{"name": one.name, "family": one.family} for one in snapshot.series],
        "edges": [
            {"source": e.source, "target": e.target, "lag": e.lag, "strength": _number(e.strength), "broken": e.broken}
            for e in snapshot.links
        ],
    }


def clusters(view: DaemonView, query: Query) -> dict[str, Any]:
    if (result := view.clusters()) is None:
        raise RequestError(404, "nothing has been clustered yet")
    return dict(result)


def series_json(one: SeriesView) -> dict[str, Any]:
    return {
        "name": one.name,
        "unit": one.unit,
        "family": one.family,
        "group": one.group,
        "step_seconds": one.step / SECOND,
        "state": one.state,
        "reason": one.reason,
        "have": one.have,
        "need": one.need,
        "last_seen": _time(one.last_seen),
        "value": _number(one.value),
        "expected": _number(one.expected),
        "low": _number(one.low),
        "high": _number(one.high),
        "score": _number(one.score),
        "offset": _number(one.offset),
        "skew_seconds": one.skew / SECOND,
        "witnesses": one.witnesses,
        "states": one.states,
    }


def _number(value: float) -> float | None:
    return float(value) if isfinite(value) else None


def _time(when: int | None) -> str | None:
    return None if when is None else iso(when)
