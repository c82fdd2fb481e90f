"""Plots of one series over time. `plots.html` draws them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from monitor.alerts.alert import Alert
from monitor.engine.views import SeriesView, Trace
from monitor.web import shapes
from monitor.web.axes import Axis, time_axis, value_axis
from monitor.web.formats import reading

Traces = Callable[[str], Trace | None]


@dataclass(frozen=True, slots=True)
class Chart:
    """Paths are in the axes' places."""

    name: str
    x: Axis
    y: Axis
    observed: str
    expected: str = ""
    band: str = ""
    alerts: Sequence[Alert] = ()


@dataclass(frozen=True, slots=True)
class Evidence:
    """A series against its expectation, above its witnesses."""

    chart: Chart
    witnesses: Sequence[Chart]


def cut(trace: Trace, start: float, end: float) -> Trace:
    rows = slice(np.searchsorted(trace.time, int(start)), np.searchsorted(trace.time, int(end), "right"))
    columns = (getattr(trace, field.name) for field in fields(Trace))
    return Trace(*(None if column is None else column[rows] for column in columns))


def series_chart(one: SeriesView, trace: Trace, x: Axis, alerts: Iterable[Alert], columns: int) -> Chart | None:
    """Observed against expected, or None if there is neither."""
    trace = cut(trace, x.start, x.end)
    if (extent := _extent(trace.observed, trace.expected)) is None:
        return None
    # A wide band may stretch the axis, but not so far as to flatten the readings.
    (least, most), (low, high) = extent, _extent(trace.low, trace.high) or extent
    room = (most - least) / 2 or high - low
    y = _axis(one, min(least, max(low, least - room)), max(most, min(high, most + room)), 5)
    return Chart(
        one.name,
        x,
        y,
        shapes.line(trace.time, trace.observed, x, y, columns),
        shapes.line(trace.time, trace.expected, x, y, columns),
        shapes.band(trace.time, trace.low, trace.high, x, y, columns),
        _within(alerts, x),
    )


def plain_chart(one: SeriesView, trace: Trace | None, x: Axis, columns: int) -> Chart | None:
    """The observations alone."""
    trace = trace and cut(trace, x.start, x.end)
    if not trace or (extent := _extent(trace.observed)) is None:
        return None
    y = _axis(one, *extent, 1)
    if not one.states:
        y = replace(y, marks=[(value, reading(value)) for value in set(extent)])
    return Chart(one.name, x, y, shapes.line(trace.time, trace.observed, x, y, columns))


def spark(one: SeriesView, trace: Trace | None, steps: int) -> Chart | None:
    """The last `steps` observations, for a cell of a table."""
    if trace is None or not len(trace.time):
        return None
    start, end = int(trace.time[-steps:][0]), int(trace.time[-1])
    return plain_chart(one, trace, Axis(start, max(end, start + 1), ()), 60)


def score_chart(time: np.ndarray, score: np.ndarray, x: Axis, alerts: Iterable[Alert] = ()) -> Chart:
    """Scores up to three times what an alert takes. The threshold stands in place of the expectation."""
    y = Axis(3.15, -0.1, [(0, "0"), (1, "1"), (2, "2"), (3, "3+")])
    threshold = shapes.line(np.array([x.start, x.end]), np.ones(2), x, y, 2)
    return Chart("Score", x, y, shapes.line(time, np.minimum(score, 3), x, y, 500), threshold, "", _within(alerts, x))


def evidence(
    chart: Chart | None, witnesses: Sequence[str], series: Mapping[str, SeriesView], traces: Traces, columns: int
) -> Evidence | None:
    if chart is None:
        return None
    strips = [plain_chart(series[name], traces(name), chart.x, columns) for name in witnesses if name in series]
    return Evidence(chart, [strip for strip in strips if strip])


def alert_evidence(alert: Alert, series: Mapping[str, SeriesView], traces: Traces, columns: int) -> Evidence | None:
    """The alert's period, with what led up to it. Series that fell silent together are shown by the first."""
    one = series.get(alert.series) or series.get(alert.members[0] if alert.members else "")
    trace = traces(one.name) if one else None
    if one is None or trace is None or not len(trace.time):
        return None
    first, last = int(trace.time[0]), int(trace.time[-1])
    if alert.resolved is None:
        last = max(last, alert.fired)
    end = last if alert.resolved is None else alert.resolved
    margin = max(end - alert.since, 40 * one.step)
    x = time_axis(max(first, alert.since - 2 * margin), min(last, end + margin))
    return evidence(
        series_chart(one, trace, x, [alert], columns), alert.witnesses[:2], series, traces, columns * 3 // 4
    )


def _axis(one: SeriesView, low: float, high: float, ticks: int) -> Axis:
    if one.states:
        last = len(one.states) - 1
        return Axis(last + 0.3, -0.3, list(enumerate(one.states))[:: 1 + last // (ticks + 2)])
    return value_axis(low, high, ticks=ticks)


def _extent(*columns: np.ndarray) -> tuple[float, float] | None:
    values = np.concatenate(columns)
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if len(values) else None


def _within(alerts: Iterable[Alert], x: Axis) -> list[Alert]:
    return [one for one in alerts if one.since <= x.end and (one.resolved is None or one.resolved >= x.start)]
