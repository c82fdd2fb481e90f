"""From records and settings to the finished clustering."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice

import numpy as np
import polars as pl

from connectors.core.exceptions import InputError
from connectors.core.times import DAY
from monitor.analysis.clustering.columns.attributes import (
    IDENTIFIER,
    Attribute,
    Category,
    bounded,
    infer_attributes,
    numbers,
    plain,
    texts,
)
from monitor.analysis.clustering.columns.encoded import NOISE, Labels
from monitor.analysis.clustering.columns.hierarchy import Hierarchy, fold
from monitor.analysis.clustering.columns.preparation import is_prepared, prepare
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.descriptions.agreement import agreement, category_utility
from monitor.analysis.clustering.descriptions.outliers import Oddity, odd_periods, odd_records
from monitor.analysis.clustering.descriptions.stable_ids import Previous, profile, stable_ids
from monitor.analysis.clustering.descriptions.traits import TraitFinder, sentence
from monitor.analysis.clustering.mdl.clicot import Mapper
from monitor.analysis.clustering.records.periods import as_described, from_usual, is_relative, measured_numbers
from monitor.analysis.clustering.records.record_set import Records
from monitor.analysis.clustering.result import Cluster, Clustering, Join, Outlier, names_of
from monitor.analysis.clustering.searches.modes import find_modes
from monitor.analysis.clustering.searches.station_groups import group_stations, group_traits
from monitor.analysis.clustering.searches.table_search import Found, find_clusters, with_code_lengths
from monitor.analysis.clustering.subsets import sample_rows
from monitor.config.clustering import ClusterSettings

_DESCRIBED = 5000
_LISTED = 20
_MOST_OUTLIERS = 100
_FIRST_RUN = Previous({}, 0, None)


def analyse(
    records: Records,
    settings: ClusterSettings,
    hierarchies: Mapping[str, Hierarchy],
    truth: str | None = None,
    previous: Previous | None = None,
    run: Mapper = map,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Clustering:
    whole = bounded(records.frame)
    if not whole.height:
        raise InputError("there are no records to cluster")
    truth = _column(whole, truth, "--truth") if truth else None
    if truth and not whole[truth].count():
        raise InputError(f"--truth: column {truth!r} is blank")
    strata = whole[_column(whole, settings.stratify, "--stratify")] if settings.stratify else None
    ignored = {_column(whole, name, "--ignore") for name in settings.ignore} | ({truth} if truth else set())
    hierarchies = {**records.hierarchies, **{_column(whole, a, "hierarchy"): b for a, b in hierarchies.items()}}
    columns = {**records.columns, **{_column(whole, a, "--type"): b for a, b in settings.columns.items()}}
    described = whole[:, [name not in ignored for name in whole.columns]]
    frame = described[:, [name not in (*records.context, *records.checked) for name in described.columns]]
    if not frame.width:
        raise InputError("no column is left to cluster on")

    settings = settings.model_copy(update={"columns": columns})
    found, tree = _search(records, frame, settings, hierarchies, strata, run, progress)
    shown = as_described(records, described)
    sample = shown[sample_rows(whole.height, _DESCRIBED)]
    attributes, aside = found.attributes, dict(found.aside)
    if records.kind != "rows" or is_prepared(settings):
        attributes = infer_attributes(
            sample[:, [name not in records.checked for name in sample.columns]], columns, hierarchies
        )[0]
    if tree or records.kind == "periods":
        attributes = [one for one in attributes if not (isinstance(one, Category) and one.of_blanks)]
    names = records.names if records.names is not None else _identifier(frame, aside)

    groups = [np.flatnonzero(found.labels == label) for label in range(found.labels.max() + 1)]
    members = [shown[rows[sample_rows(len(rows), _DESCRIBED)]] for rows in groups]
    used = sorted({one.name for one in attributes})
    profiles = [profile(some[used]) for some in members]
    spans = {
        one.name: float(np.ptp(numbers(one.drop_nulls()))) for one in sample if one.dtype.is_numeric() and one.count()
    }
    previous = previous or _FIRST_RUN
    ids, moved = stable_ids(found.labels, names, profiles, spans, previous)
    labels = np.array([*ids, NOISE])[found.labels]

    switches = [name for name in records.switches if name in frame.columns]
    finder = TraitFinder(attributes, sample, switches, measured_numbers(records, shown) if is_relative(records) else ())
    clusters = []
    for id, rows, some, typical in zip(ids, groups, members, profiles, strict=True):
        traits = finder.traits(some)
        if tree:
            traits = [*group_traits(_measured(records, frame), records.movements, labels == id), *traits]
        clusters.append(
            Cluster(
                id,
                len(rows),
                sentence(traits, switches, records.context),
                names_of(names, rows[:_LISTED]),
                traits,
                typical,
            )
        )
    scores = {}
    aside |= {name: f"always {frame[name].drop_nulls()[0]}" for name in switches if aside.get(name) == "constant"}
    if truth:
        scores = agreement(labels, whole[truth]) | {"category_utility": category_utility(labels, shown, attributes)}
    per_value = found.bits / np.maximum(sum(column.is_not_null().to_numpy() for column in frame), 1)
    bits = found.bits if records.kind == "rows" else per_value
    if records.kind == "periods":
        odd = odd_periods(records, described, found.labels)
    else:
        odd = odd_records(frame, [one for one in attributes if one.name in frame.columns], found.labels, per_value)
    return Clustering(
        kind=records.kind,
        labels=labels,
        bits=bits,
        names=names,
        method=found.method,
        clusters=clusters,
        outliers=_outliers(odd, records, names, labels, bits),
        tree=tree,
        moved=moved.select("record", "from", "to").to_dicts(),
        next_id=max(previous.next_id, max(ids) + 1),
        lengths=found.lengths,
        attributes=attributes,
        set_aside=dict(sorted((aside | dict.fromkeys(ignored, "ignored")).items())),
        agreement=scores,
        notes=[*records.notes, *_notes(found, settings, hierarchies, attributes)],
    )


def _search(
    records: Records,
    frame: pl.DataFrame,
    settings: ClusterSettings,
    hierarchies: Mapping[str, Hierarchy],
    strata: pl.Series | None,
    run: Mapper,
    progress: Callable[[float], None],
) -> tuple[Found, list[Join]]:
    """Stations, periods and readings have searches of their own, unless a setting asks for the one for tables."""
    if records.kind == "periods":
        frame = from_usual(records, frame, scaled=True)
    as_table = settings.method != "auto" or is_prepared(settings) or settings.sample or settings.stratify
    as_table = as_table or any(name in records.measured for name in settings.columns.keys() - records.columns.keys())
    measured = _measured(records, frame)
    if records.movements and measured.width and not as_table:
        labels, tree = group_stations(measured, records.movements, settings.clusters)
        return with_code_lengths(frame, labels, "tree", settings, hierarchies), tree
    if records.kind in ("periods", "readings") and measured.width and not as_table:
        straight = measured[:, [name not in records.columns for name in measured.columns]]
        switches = [name for name in records.switches if name in straight.columns]
        labels = find_modes(straight if straight.width else measured, switches, records.stations, settings.clusters)
        return with_code_lengths(frame, labels, "modes", settings, hierarchies), []
    prepared = prepare(frame, settings, hierarchies, strata)
    found = find_clusters(prepared.frame, prepared.settings, hierarchies, strata, run, progress)
    return replace(found, aside=found.aside | prepared.aside), []


def _measured(records: Records, frame: pl.DataFrame) -> pl.DataFrame:
    return frame[:, [name in records.measured for name in frame.columns]]


def _column(frame: pl.DataFrame, name: str, asker: str) -> str:
    """The column that the user means, whatever its case."""
    spelled = {fold(column): column for column in frame.columns}
    if name in frame.columns or fold(name) in spelled:
        return name if name in frame.columns else spelled[fold(name)]
    near = get_close_matches(name, frame.columns, 1)
    hint = f"did you mean {near[0]!r}?" if near else f"the columns are {', '.join(map(repr, frame.columns[:12]))}"
    raise InputError(f"{asker}: there is no column {name!r}; {hint}")


def _identifier(frame: pl.DataFrame, aside: Mapping[str, str]) -> pl.Series | None:
    for column in frame:
        if aside.get(column.name) == IDENTIFIER and column.drop_nulls().n_unique() == frame.height:
            return texts(column)
    return None


def _outliers(
    odd: Iterable[Oddity], records: Records, names: pl.Series | None, labels: Labels, bits: Floats
) -> list[Outlier]:
    """Each odd record once, by its oddest column. Of one series' odd readings on one day, the oddest stands for all."""
    oddest: dict[int, Oddity] = {}
    for one in sorted(odd, key=lambda one: (-round(one.excess, 6), one.row)):
        oddest.setdefault(one.row, one)
    if records.kind == "readings" and records.spans and records.stations is not None:
        first: dict[object, Oddity] = {}
        for row, one in oddest.items():
            first.setdefault((records.stations[row], one.column, records.spans.clock[row] // DAY), one)
        oddest = {one.row: one for one in first.values()}
    outliers = []
    for row, one in islice(oddest.items(), _MOST_OUTLIERS):
        value, usual = (
            cell if isinstance(cell, str) else float(cell) for cell in (records.frame[row, one.column], one.usual)
        )
        title = name = names_of(names, np.array([row]))[0]
        if records.spans and records.stations is not None:
            title = f"{records.stations[row]} {records.spans.text(records.spans.clock[row])}".strip()
        outliers.append(
            Outlier(
                record=name,
                title=title,
                cluster=int(labels[row]),
                bits=round(float(bits[row]), 1),
                reason=f"{one.column} {plain(value)}, usually {plain(usual)}",
                column=one.column,
                value=value,
                usual=usual,
                row=row,
            )
        )
    return outliers


def _notes(
    found: Found, settings: ClusterSettings, hierarchies: Mapping[str, Hierarchy], attributes: list[Attribute]
) -> list[str]:
    notes, count = [], found.labels.max() + 1
    if settings.clusters and count < settings.clusters:
        notes.append(f"{settings.clusters} clusters were asked for, but the records are of only {count} distinct kinds")
    elif not found.attributes:
        notes.append("no column tells the records apart, so they are one cluster")
    elif count == 1 and not settings.clusters:
        why = "no grouping describes the records more briefly" if found.lengths else "no clear gap parts the records"
        notes.append(f"{why}, so they are one cluster; --clusters N forces a grouping")
    if found.factor:
        notes.append(f"{found.factor} shifts the numbers alike in every cluster, so it does not split them")
    if found.learned_from < len(found.labels):
        notes.append(f"the clusters were learned from {found.learned_from:,} records, and all were then labelled")
    for one in attributes:
        if isinstance(one, Category) and not one.of_blanks and hierarchies.get(one.name):
            loose = [label for label, above in zip(one.labels, one.concepts, strict=True) if not above]
            notes += [f"the hierarchy of {one.name} has no concept for {', '.join(loose[:5])}"] * bool(loose)
    return notes
