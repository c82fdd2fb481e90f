"""The metrics of each series and link, written as text directly: a sample object each would take most of a scrape."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isfinite
from operator import attrgetter

from connectors.core.times import SECOND
from monitor.engine.views import Link, SeriesView, Snapshot
from monitor.outputs.clock_skew import is_skewed

LINKS_PER_SERIES = 3

_NUMBERS = (
    ("value", "value", "The latest observation, in the series' unit; absent while it is silent."),
    ("expected", "expected", "What the model expected of the latest observation."),
    ("expected_low", "low", "The lower edge of the expected band."),
    ("expected_high", "high", "The upper edge of the expected band."),
    ("score", "score", "The evidence against the series; an alert takes 1."),
    ("offset", "offset", "How far the series now reads above its baseline, in its unit."),
)


def series_lines(snapshot: Snapshot, most: int) -> bytes:
    """At most `most` series, those with an alert first."""
    series: Sequence[SeriesView] = snapshot.series
    if len(series) > most:
        alerting = {name for alert in snapshot.alerts for name in alert.remaining}
        series = sorted(series, key=lambda one: one.name not in alerting)[:most]
    quoted = {one.name: _quote(one.name) for one in series}
    return "".join([*_series(series, quoted), *_links(snapshot.links, quoted)]).encode()


def _series(series: Sequence[SeriesView], quoted: Mapping[str, str]) -> Iterator[str]:
    labels = [f"series={quoted[one.name]}" for one in series]
    for name, field, meaning in _NUMBERS:
        values = map(attrgetter(field), series)
        samples = [f"{label}}} {value:.12g}" for label, value in zip(labels, values, strict=True) if isfinite(value)]
        yield _gauge(f"series_{name}", meaning, samples)
    named = list(zip(labels, series, strict=True))
    yield _gauge(
        "series_last_seen_timestamp_seconds",
        "The time of the latest reading.",
        [f"{label}}} {one.last_seen / SECOND}" for label, one in named if one.last_seen is not None],
    )
    yield _gauge(
        "series_skew_seconds",
        "How far the times of its readings are behind their arrival; absent while they agree.",
        [f"{label}}} {one.skew / SECOND}" for label, one in named if is_skewed(one)],
    )
    yield _gauge(
        "series_state",
        "1 for the state that a series is in: watched, learning, silent or set_aside.",
        [f'{label},state="{one.state}"}} 1' for label, one in named],
    )


def _links(links: Iterable[Link], quoted: Mapping[str, str]) -> Iterator[str]:
    """A few links into each series, broken ones first, each pair at its strongest lag."""
    kept: dict[str, Link] = {}
    taken: Counter[str] = Counter()
    for link in sorted(links, key=lambda link: (not link.broken, -link.strength)):
        if taken[link.target] < LINKS_PER_SERIES and link.target in quoted and link.source in quoted:
            labels = f"series={quoted[link.target]},predictor={quoted[link.source]}"
            if labels not in kept and isfinite(link.strength):
                kept[labels] = link
                taken[link.target] += 1
    strengths = [f"{labels}}} {link.strength:.4g}" for labels, link in kept.items()]
    yield _gauge("link_strength", "How strongly the predictor predicts the series.", strengths)
    broken = [f"{labels}}} 1" for labels, link in kept.items() if link.broken]
    yield _gauge("link_broken", "1 while a link does not hold.", broken)


def _gauge(name: str, meaning: str, samples: list[str]) -> str:
    """Each of `samples` is a line from after its opening brace."""
    head = f"# HELP grangerd_{name} {meaning}\n# TYPE grangerd_{name} gauge"
    return f"\ngrangerd_{name}{{".join([head, *samples]) + "\n"


def _quote(label: str) -> str:
    valid = label.encode(errors="backslashreplace").decode()
    return '"' + valid.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") + '"'
