"""A backtest as one page. Its weight depends on the number of alerts, up to a limit, and not on the data."""

from collections import Counter
from collections.abc import Sequence

from connectors.times import WEEK
from monitor.engine.views import Backtest
from monitor.web import charts
from monitor.web.axes import time_axis
from monitor.web.graph_chart import draw_graph
from monitor.web.pages import render
from monitor.web.search import suspects
from monitor.web.timeline import lanes, tally

MAX_PLOTS = 300
MAX_ROWS = 500
_COLUMNS = 45_000
"""The detail that the alerts' plots share."""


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


def backtest_report(result: Backtest, title: str, budget: float, notes: Sequence[str] = ()) -> str:
    series = {one.name: one for one in result.snapshot.series}
    start, end = scored_span(result)
    x = time_axis(result.time[0], end)
    counts = Counter(alert.series for alert in result.alerts)
    numbered = list(enumerate(result.alerts, 1))
    # Where there are too many, silences give way first, and then the briefest.
    ranked = sorted(numbered, key=lambda pair: (pair[1].kind == "silent", pair[1].since - (pair[1].resolved or end)))
    columns = min(max(_COLUMNS // max(len(ranked), 1), _COLUMNS // MAX_PLOTS), 500)
    listed = sorted(series.values(), key=lambda one: (-counts[one.name], one.name.casefold()))[:MAX_ROWS]
    return render(
        "backtest.html",
        title=title,
        notes=notes,
        budget=budget,
        result=result,
        start=start,
        now=end,
        step=_step(result),
        x=x,
        weekly=alerts_per_week(result),
        unwatched=unwatched(result),
        alerted=len(suspects(result.alerts)),
        kinds=Counter(alert.kind for alert in result.alerts),
        counts=counts,
        tally=tally(result.alerts, x),
        lanes=lanes(result.alerts, x),
        score=charts.score_chart(result.time, result.evidence, x),
        plotted={
            n: (alert, charts.alert_evidence(alert, series, result.traces.get, columns))
            for n, alert in sorted(ranked[:MAX_PLOTS])
        },
        rows=[(one, charts.spark(one, result.traces.get(one.name), len(result.time))) for one in listed],
        drawing=draw_graph(result.snapshot, [name for name, _ in counts.most_common()]),
    )


def _step(result: Backtest) -> int:
    return int(result.time[1] - result.time[0]) if len(result.time) > 1 else 0
