"""A backtest as one page, which works offline and stays under 10 MB however long the history is."""

from collections import Counter
from collections.abc import Sequence

from connectors.core.times import WEEK
from monitor.alerts.alert import Mark
from monitor.engine.views import Backtest
from monitor.outputs.web.lookup import suspects
from monitor.outputs.web.pages import render
from monitor.outputs.web.plots.embedded import MAX_BYTES, Plotted, embedded
from monitor.outputs.web.plots.graph_drawing import draw_graph
from monitor.outputs.web.plots.relations import predictors
from monitor.outputs.web.plots.spark import spark
from monitor.outputs.web.plots.timeline import lanes, periods

MAX_ALERTS = 1000
MAX_SERIES = 500
_PLOT_DATA = "<!-- plot data -->"


def scored_span(result: Backtest) -> tuple[int, int]:
    """The stretch in which alerts could fire. It is empty if no series came to be watched."""
    end = int(result.time[-1]) + _step(result)
    return min(max(result.taught_until, int(result.time[0])), end), end


def alerts_per_week(result: Backtest) -> float | None:
    """None where less than a day was scored, which says little about a week."""
    start, end = scored_span(result)
    return len(result.alerts) * WEEK / (end - start) if 7 * (end - start) >= WEEK else None


def unwatched(result: Backtest) -> str:
    """A warning if no alert could have fired for want of history, so that none is not taken for good news."""
    start, end = scored_span(result)
    learning = [one for one in result.snapshot.series if one.state == "learning"]
    if start == end and all(one.have >= one.need for one in learning):
        return "All the history went to teaching, so no alert could fire."
    if learning:
        return (
            f"{len(learning):,} of {len(result.snapshot.series):,} series had not learned enough to be watched by the "
            f"end. For example, {learning[0].name}: {learning[0].reason}"
        )
    return ""


def backtest_report(
    result: Backtest,
    title: str,
    budget: float,
    notes: Sequence[str] = (),
    *,
    zone: str = "UTC",
    marks: Sequence[Mark] = (),
) -> str:
    series = {one.name: one for one in result.snapshot.series}
    start, end = scored_span(result)
    period, edges, x = periods(int(result.time[0]), end, zone)
    counts = Counter(name for alert in result.alerts for name in alert.covered)
    # Where there are too many, silences give way first, and then the briefest.
    ranked = sorted(
        enumerate(result.alerts, 1),
        key=lambda pair: (pair[1].kind == "silent", pair[1].since - (pair[1].resolved or end)),
    )
    shown = dict(sorted(ranked[:MAX_ALERTS]))
    listed = sorted(series.values(), key=lambda one: (-counts[one.name], one.name.casefold()))[:MAX_SERIES]
    anchors = {one.name: f"#series-{number}" for number, one in enumerate(listed, 1)}
    page = render(
        "backtest.html",
        zone,
        title=title,
        notes=notes,
        budget=budget,
        result=result,
        start=start,
        now=end,
        step=_step(result),
        weekly=alerts_per_week(result),
        unwatched=unwatched(result),
        alerted=len(suspects(result.alerts)),
        shown=shown,
        marks=marks,
        counts=counts,
        timeline={"x": x, "period": period, "edges": edges, "lanes": lanes(shown)},
        anchors=anchors,
        rows=[(one, spark(result.traces.get(one.name), len(result.time))) for one in listed],
        predictors=predictors(result.snapshot, anchors),
        drawing=draw_graph(result.snapshot, [name for name, _ in counts.most_common()]),
    )
    wanted = {*anchors, *(name for alert in shown.values() for name in (alert.covered[0], *alert.witnesses))}
    plotted = {
        name: Plotted(result.traces[name], one.unit, one.states)
        for name, one in series.items()
        if name in wanted and name in result.traces
    }
    room = max(MAX_BYTES - len(page.encode(errors="replace")), MAX_BYTES // 5)
    return page.replace(_PLOT_DATA, embedded(plotted, list(shown.values()), marks, room), 1)


def _step(result: Backtest) -> int:
    return int(result.time[1] - result.time[0]) if len(result.time) > 1 else 0
