"""Which station a file is from, for files whose columns have the same names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath

from connectors.readings import Readings

ROTATED = r"(?:[-_.](?:\d{1,3}|\d{4}-?\d\d-?\d\d[-_T\d]*|\d{10}|old|bak|backup))*(?:\.gz)?"
"""What rotation adds to a file's name."""
TABLE_SUFFIX = rf"\.(?:csv|tsv|txt|dat|log|rdb|jsonl?|ndjson|parquet|pq){ROTATED}"
_SUFFIX = re.compile(rf"(?i){TABLE_SUFFIX}$|\.gz$")
_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
_PERIOD = re.compile(
    r"(?i)(?<!\d)(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])"
    r"(?:[-_.]?[0-3]\d(?:[-_T ]?[0-2]\d(?:[-_.:]?[0-5]\d){0,2}Z?)?)?(?!\d)"
    r"|(?<!\d)(?:\d\d?[-_.]\d\d?[-_.]20\d\d|1[5-9]\d{8}(?:\d{3})?)(?!\d)"
    r"|(?<![a-z\d])20(?:1[5-9]|[23]\d)(?:[-_]?[wq]\d\d?)?(?!\d)"
    rf"|(?<![a-z])(?:{_MONTHS})(?![a-z])| ?\(\d+\)"
    r"|(?<![a-z])(?:(?:batch|part|chunk|export|upload|drop|day|week)[-_ ]?\d+|(?:data|log|file)[-_ ]?0\d{2,})"
)


def stem_of(path: PurePath) -> str:
    return _SUFFIX.sub("", path.name) or path.name


def undated(text: str) -> str:
    """A name without the dates and counters that tell one station's files apart: `north` for `north_2026-03-10`."""
    return re.sub(r"([-_. ])[-_. ]+", r"\1", _PERIOD.sub("", text)).strip("-_. ")


def with_prefix(readings: Readings, prefix: str) -> Readings:
    if not prefix:
        return readings
    return replace(readings, series=tuple(replace(one, name=f"{prefix}/{one.name}") for one in readings.series))


_LABELS: tuple[Callable[[PurePath], str], ...] = (
    lambda path: undated(stem_of(path)),
    lambda path: undated(path.parent.name),
    lambda path: f"{undated(path.parent.name)}/{undated(stem_of(path))}".strip("/"),
    stem_of,
    lambda path: f"{path.parent.name}/{stem_of(path)}",
)


def station_prefixes(paths: Sequence[PurePath], parts: Sequence[Readings]) -> list[str]:
    """A prefix for each file. Files that share series' names get one, unless they are one station's, end to end."""
    holders = defaultdict(list)
    for at, part in enumerate(parts):
        for one in part.series:
            holders[one.name].append(at)
    shared = {tuple(files) for files in holders.values() if len(files) > 1}
    if not shared:
        return [""] * len(paths)
    spans = [(int(part.time.min()), int(part.time.max())) if len(part) else (0, 0) for part in parts]

    def clashes(labels: Sequence[str]) -> Iterator[tuple[int, ...]]:
        for files in shared:
            order = sorted(files, key=lambda at: (labels[at], spans[at]))
            if any(labels[a] == labels[b] and _differ(paths, parts, spans, a, b) for a, b in pairwise(order)):
                yield files

    clashing = {at for files in clashes([""] * len(paths)) for at in files}
    for label in (*_LABELS, str) if clashing else ():
        labels = [label(path) if at in clashing else "" for at, path in enumerate(paths)]
        if all(labels[at] for at in clashing) and not any(clashes(labels)):
            return labels
    return [""] * len(paths)


def _differ(paths: Sequence[PurePath], parts: Sequence[Readings], spans: list[tuple[int, int]], a: int, b: int) -> bool:
    """Whether two files cover the same time, and are not two downloads of the same station."""
    (start_a, end_a), (start_b, end_b) = spans[a], spans[b]
    overlap = min(end_a, end_b) - max(start_a, start_b)
    if overlap < 0 or 10 * overlap < min(end_a - start_a, end_b - start_b):
        return False
    if paths[a].parent != paths[b].parent or undated(stem_of(paths[a])) != undated(stem_of(paths[b])):
        return True
    first, second = (_at(parts[at], max(start_a, start_b)) for at in (a, b))
    return any(first[name] != second[name] for name in first.keys() & second.keys())


def _at(readings: Readings, time: int) -> dict[str, float]:
    own = readings.take(readings.time == time)
    return {
        own.series[at].name: value for at, value in zip(own.index, own.value, strict=True) if not own.series[at].states
    }
