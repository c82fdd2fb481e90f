"""Many alerts at a glance: the periods that they are counted in, and a lane for each series."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from connectors.core.times import DAY, HOUR, MINUTE, SECOND, WEEK
from monitor.alerts.alert import Alert
from monitor.outputs.web.axes import PlotAxis

MAX_LANES = 60
_PERIODS = (
    (52 * WEEK, "year", 8, "%Y"),
    (WEEK, "week", 4, "%-d %b"),
    (DAY, "day", 3, "%-d %b"),
    (HOUR, "hour", 3, "%H:%M"),
    (MINUTE, "minute", 0, "%H:%M"),
)
"""Each with the number of them that the history must span, and the form of its labels."""


def periods(start: int, end: int, zone: str) -> tuple[str, list[int], PlotAxis]:
    """A period's name, the starts of those from `start` to past `end` by the zone's clock, and an axis for them."""
    length, name, form = next((n, name, form) for n, name, least, form in _PERIODS if end - start >= least * n)
    moment = datetime.fromtimestamp(start // SECOND, ZoneInfo(zone)).replace(second=0)
    moment = moment.replace(**dict.fromkeys(["minute"] * (length >= HOUR) + ["hour"] * (length >= DAY), 0))  # type: ignore[arg-type]
    moment -= timedelta(days=moment.weekday() * (length >= WEEK))
    edges: dict[int, str] = {}
    while not edges or next(reversed(edges)) <= end:
        edges[round(moment.timestamp() * SECOND)] = moment.strftime(form)
        moment += timedelta(milliseconds=length)
    inside = [(when, label) for when, label in edges.items() if start <= when < end]
    return name, list(edges), PlotAxis(start, max(end, start + 1), inside[:: len(inside) // 7 + 1])


def lanes(alerts: Mapping[int, Alert]) -> list[tuple[str, list[int]]]:
    """The numbers of the alerts that cover each of the series with the most. The rest share a lane without a name."""
    counts = Counter(name for alert in alerts.values() for name in alert.covered)
    busiest = {name for name, _ in counts.most_common(MAX_LANES)}
    found: dict[str, list[int]] = defaultdict(list)
    for number, alert in alerts.items():
        for lane in {name if name in busiest else "" for name in alert.covered}:
            found[lane].append(number)
    return sorted(found.items(), key=lambda lane: (not lane[0], lane[0].casefold()))
