"""Many alerts at a glance: how many in each week, and on which series."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from connectors.times import DAY, HOUR, MINUTE, MONDAY, WEEK
from monitor.alerts.alert import Alert, AlertKind
from monitor.web.axes import Axis, value_axis

MAX_LANES = 40
_PERIODS = ((52 * WEEK, "year", 8), (WEEK, "week", 4), (DAY, "day", 3), (HOUR, "hour", 3), (MINUTE, "minute", 0))
"""Each with the number of them that the history must span."""


@dataclass(frozen=True, slots=True)
class Bar:
    """One kind's part of a period's stack."""

    kind: str
    start: int
    below: int
    count: int


@dataclass(frozen=True, slots=True)
class Tally:
    period: int
    period_name: str
    y: Axis
    bars: Sequence[Bar]


def tally(alerts: Sequence[Alert], x: Axis) -> Tally:
    """Alerts by the week in which they fired, or by a shorter period in a short history."""
    period, name = next((period, name) for period, name, least in _PERIODS if x.end - x.start >= least * period)
    counts = Counter((alert.fired - (alert.fired - MONDAY) % period, alert.kind) for alert in alerts)
    heights: Counter[int] = Counter()
    bars = []
    for start, kind in sorted(counts, key=lambda key: get_args(AlertKind).index(key[1])):
        bars.append(Bar(kind, start, heights[start], counts[start, kind]))
        heights[start] += counts[start, kind]
    y = value_axis(0, max(heights.values(), default=1), ticks=4, whole=True)
    return Tally(period, name, Axis(y.start, 0, y.marks), bars)


def lanes(alerts: Sequence[Alert], x: Axis) -> list[tuple[str, list[tuple[int, Alert]]]]:
    """A lane of numbered alerts for each series that has the most, and one for the rest.

    Of alerts that would be drawn on top of each other, a lane keeps one.
    """
    busiest = {name for name, _ in Counter(alert.series for alert in alerts).most_common(MAX_LANES)}
    found: dict[str, dict[tuple[int, int], tuple[int, Alert]]] = defaultdict(dict)
    for number, alert in enumerate(alerts, 1):
        place = round(3 * x.percent(alert.since)), round(3 * x.percent(alert.resolved or x.end))
        found[alert.series if alert.series in busiest else ""].setdefault(place, (number, alert))
    names = sorted(found, key=lambda name: (not name, name.casefold()))
    return [(name or "other series", list(found[name].values())) for name in names]
