"""The JSON API. Times are ISO 8601 in UTC, and a missing number is null."""

from collections import Counter
from math import isfinite
from typing import Any, get_args

import numpy as np

from connectors.times import SECOND, iso
from monitor.alerts.alert import Alert
from monitor.engine.views import SeriesView, State
from monitor.web.headline import headline
from monitor.web.reply import Query, Refused, whole
from monitor.web.search import concerns, find_series, known_series
from monitor.web.view import DaemonView

MAX_ALERTS = 10_000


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
        raise Refused(400, "state must be firing, resolved or all")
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
    one = known_series(view.snapshot(), query.get("name", ""))
    steps = view.trace(one.name)
    content: dict[str, Any] = {"series": series_json(one), "time": [iso(when) for when in steps.time] if steps else []}
    for column in ("observed", "expected", "low", "high", "score"):
        values = getattr(steps, column) if steps else np.empty(0)
        # By way of text, so that single precision shows no digits that it does not have.
        content[column] = [_number(float(value)) for value in values.astype(str)]
    return content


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
        raise Refused(404, "nothing has been clustered yet")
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
        "witnesses": one.witnesses,
        "states": one.states,
    }


def _number(value: float) -> float | None:
    return float(value) if isfinite(value) else None


def _time(when: int | None) -> str | None:
    return None if when is None else iso(when)
