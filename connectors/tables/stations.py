"""Which station a file is from, for files whose columns have the same names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath

import numpy as np

from connectors.core.quantities import quantity_of
from connectors.core.readings import Readings
from connectors.core.times import iso

Span = tuple[int, int]

ROTATED = r"(?:[-_.](?:\d{1,3}|\d{4}-?\d\d-?\d\d[-_T\d]*|\d{10}|old|bak|backup))*(?:\.gz)?"
"""What rotation adds to a file's name."""
TABLE_SUFFIX = rf"\.(?:csv|tsv|txt|dat|log|rdb|jsonl?|ndjson|parquet|pq|xls[xm]){ROTATED}"
_SUFFIX = re.compile(rf"(?i){TABLE_SUFFIX}$|\.gz$")
_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
DATE = re.compile(
    r"(?<!\d)(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])"
    r"(?:[-_.]?[0-3]\d(?:[-_T ]?[0-2]\d(?:[-_.:]?[0-5]\d){0,2}Z?)?)?(?!\d)"
    r"|(?<!\d)(?:\d\d?[-_.]\d\d?[-_.]20\d\d|1[5-9]\d{8}(?:\d{3})?)(?!\d)"
)
_YEAR = r"(?<!\d)(?:19\d\d|20[0-3]\d)(?!\d)"
# These mostly tell one station's files apart, but may as well name a room or a logger.
_SERIAL = re.compile(
    rf"(?i){_YEAR}(?:[-_]?[wq]\d\d?(?!\d))?|(?<![a-z])(?:{_MONTHS})(?![a-z])| ?\(\d+\)"
    r"|(?<![a-z])(?:(?:batch|part|chunk|export|upload|drop|day|week)[-_ ]?\d+|(?:data|log|file)[-_ ]?0\d{2,})"
)


def stem_of(path: PurePath) -> str:
    return _SUFFIX.sub("", path.name) or path.name


def undated(text: str) -> str:
    """A name without its full dates: `north` for `north_2026-03-10`."""
    return re.sub(r"([-_. ])[-_. ]+", r"\1", DATE.sub("", text)).strip("-_. ")


def unnumbered(text: str) -> str:
    """Also without years, months and counters: `north` for `north_2026` and `north (2)`."""
    return undated(_SERIAL.sub("", DATE.sub("", text)))


def is_numbered_like_a_year(name: str, start: int) -> bool:
    """Whether a number in a file's name is well before the year of its first row, as in `room_2001`, and so no year."""
    return any(int(year) < int(iso(start)[:4]) - 1 for year in re.findall(_YEAR, undated(name)))


def with_prefix(readings: Readings, prefix: str) -> Readings:
    """The prefix is the station, and so the device of the series that name none."""
    if not prefix:
        return readings
    series = (
        replace(
            one,
            name=f"{prefix}/{one.name}",
            device=f"{prefix}/{one.device}".rstrip("/"),
            quantity=one.quantity or quantity_of(one.name),
        )
        for one in readings.series
    )
    return replace(readings, series=tuple(series))


def span_of(readings: Readings) -> Span:
    return (int(readings.time.min()), int(readings.time.max())) if len(readings) else (0, 0)


def overlap(one: Span, other: Span) -> Span | None:
    """The time that two files both cover, unless that is only their ends."""
    start, end = max(one[0], other[0]), min(one[1], other[1])
    return (start, end) if 10 * (end - start) >= min(one[1] - one[0], other[1] - other[0]) else None


def disagree(one: Readings, other: Readings, shared: Span) -> bool:
    """Whether two files are not downloads of one station: a series has other values in each, or other times."""
    one, other = (part.take((part.time >= shared[0]) & (part.time <= shared[1])) for part in (one, other))
    places = {series.name: at for at, series in enumerate(other.series) if not series.states}
    pairs = [(at, places[series.name]) for at, series in enumerate(one.series) if series.name in places]
    for mine, theirs in pairs[:50]:
        a, b = one.take(one.index == mine), other.take(other.index == theirs)
        both, at_a, at_b = np.intersect1d(a.time, b.time, return_indices=True)
        fewer = min(len(np.unique(a.time)), len(np.unique(b.time)))
        if 2 * (a.value[at_a] != b.value[at_b]).sum() > len(both) or (fewer >= 3 and 2 * len(both) < fewer):
            return True
    return False


def station_prefixes(paths: Sequence[PurePath], parts: Sequence[Readings]) -> list[str]:
    """A prefix for each file. Files that share series' names get one, unless they are one station's, end to end."""
    files_with = defaultdict(list)
    for at, part in enumerate(parts):
        for one in part.series:
            files_with[one.name].append(at)
    shared = {tuple(files) for files in files_with.values() if len(files) > 1}
    spans, stems = list(map(span_of, parts)), list(map(stem_of, paths))
    families = [(path.parent, unnumbered(stem)) for path, stem in zip(paths, stems, strict=True)]

    def differ(a: int, b: int) -> bool:
        both = overlap(spans[a], spans[b])
        return both is not None and (families[a] != families[b] or disagree(parts[a], parts[b], both))

    def clashing(labels: Sequence[object]) -> Iterator[int]:
        """The files that share series with two of the same label that are of different stations."""
        for files in shared:
            order = sorted(files, key=lambda at: (str(labels[at]), spans[at]))
            wrong = {labels[a] for a, b in pairwise(order) if labels[a] == labels[b] and differ(a, b)}
            yield from (at for at in files if labels[at] in wrong)

    if not (prefixed := set(clashing([""] * len(paths)))):
        return [""] * len(paths)
    # A name keeps its numbers, and then its dates, only where they tell stations apart.
    names = [
        undated(stem) if is_numbered_like_a_year(stem, span[0]) else unnumbered(stem)
        for stem, span in zip(stems, spans, strict=True)
    ]
    for fuller in (undated, str):
        for at in set(clashing([(path.parent, name) for path, name in zip(paths, names, strict=True)])):
            names[at] = fuller(stems[at])
    forms: list[Callable[[PurePath, str], str]] = [
        lambda path, name: name,
        lambda path, name: unnumbered(path.parent.name),
        lambda path, name: f"{unnumbered(path.parent.name)}/{name}".strip("/"),
        lambda path, name: f"{path.parent.name}/{name}".strip("/"),
        lambda path, name: str(path),
    ]
    for form in forms:
        labels = [form(paths[at], names[at]) if at in prefixed else "" for at in range(len(paths))]
        if all(labels[at] for at in prefixed) and not list(clashing(labels)):
            break
    return labels
