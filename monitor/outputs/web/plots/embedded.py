"""The data of a report's plots, packed into the page so that it works offline."""

import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np
from markupsafe import Markup

from monitor.alerts.alert import Alert, Mark
from monitor.engine.views import FLAG_REASONS, Trace
from monitor.outputs.web.lookup import marks_on
from monitor.store.plots.packing import pack
from monitor.store.plots.thinning import plottable

MAX_BYTES = 9_000_000
_MOST_ROWS = 120_000  # of one series, so that a phone still draws it at once
_BYTES_A_ROW = 4
_REACH = 120  # steps


@dataclass(frozen=True, slots=True)
class Plotted:
    """A series that a report's plots can show."""

    trace: Trace
    unit: str = ""
    states: Sequence[str] = ()
    flag_reasons: Sequence[str] = FLAG_REASONS
    """What the trace's flags stand for."""


def embedded(
    series: Mapping[str, Plotted], alerts: Sequence[Alert] = (), marks: Sequence[Mark] = (), room: int = MAX_BYTES
) -> Markup:
    """An element that holds all of `series` in about `room` bytes.

    Where that is too little, the traces are thinned, though not around the beginning and the end of an alert.
    """
    raised: dict[str, list[int]] = defaultdict(list)
    moments: dict[str, list[int]] = defaultdict(list)
    for number, alert in enumerate(alerts):
        for name in alert.covered:
            raised[name].append(number)
        for name in (*alert.covered, *alert.witnesses):
            moments[name] += filter(None, (alert.since, alert.fired, alert.updated, alert.resolved))
    numbers = {mark: number for number, mark in enumerate(marks)}
    about = {
        name: {
            "series": {"name": name, "unit": one.unit, "states": one.states},
            "flag_reasons": one.flag_reasons,
            "alerts": raised[name],
            "marks": [numbers[mark] for mark in marks_on(marks, name)],
        }
        for name, one in series.items()
    }
    events = {"alerts": [drawn(alert) for alert in alerts], "marks": [mark.as_json() for mark in marks]}
    room = max(room - len(json.dumps([list(about.values()), events])), room // 10)
    rows = min(room // _BYTES_A_ROW // max(len(series), 1), _MOST_ROWS)
    while True:
        packed = {name: _packed(one.trace, moments[name], rows) for name, one in series.items()}
        if (size := sum(len(text) for text, _ in packed.values())) <= room or rows <= 50:
            break
        rows = int(min(rows, max(len(one.trace.time) for one in series.values())) * 0.95 * room / size)
    listed = [about[name] | {"packed": text, "thinned": thin} for name, (text, thin) in packed.items()]
    content = json.dumps(events | {"series": listed}, separators=(",", ":")).replace("<", "\\u003c")
    return Markup(f'<script type="application/json" id="plot-data">{content}</script>')


def _packed(trace: Trace, moments: Sequence[int], rows: int) -> tuple[str, bool]:
    """Base64, and whether it was thinned. The steps around `moments` get up to a third of the rows."""
    width, keep, rows = 0, np.zeros(len(trace.time), bool), max(rows, 50)
    if len(trace.time) > rows:
        reach = min(rows // (6 * len(moments) + 1), _REACH)
        for row in np.searchsorted(trace.time, moments).tolist():
            keep[max(row - reach, 0) : row + reach + 1] = True
        width = 2 * int(trace.time[-1] - trace.time[0]) // max(rows - int(keep.sum()), rows // 2)
        width = max(width, 3 * int(trace.time[1] - trace.time[0]))
    return b64encode(pack(plottable(trace, width, keep))).decode(), bool(width)


def drawn(alert: Alert) -> dict[str, object]:
    """What a plot draws of an alert."""
    whole = alert.as_json()
    keys = ("series", "kind", "since", "fired", "resolved", "updated", "ended_by", "observed", "expected")
    return {key: value for key in keys if not isinstance(value := whole[key], float) or isfinite(value)}
