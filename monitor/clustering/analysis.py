"""From records and settings to the finished clustering."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches

import numpy as np
import polars as pl

from connectors.errors import InputError
from monitor.clustering.agreement import agreement, category_utility
from monitor.clustering.attributes import IDENTIFIER, Attribute, Category, infer_attributes, plain, texts
from monitor.clustering.clicot import Mapper
from monitor.clustering.hierarchy import Hierarchy, fold
from monitor.clustering.identity import Previous, profile, stable_ids
from monitor.clustering.preparation import prepare
from monitor.clustering.records import Records
from monitor.clustering.result import Cluster, Clustering, Outlier
from monitor.clustering.search import Found, find_clusters
from monitor.clustering.settings import ClusterSettings
from monitor.clustering.table import NOISE, Labels
from monitor.clustering.traits import Portraits, sentence
from monitor.preprocess.sampling import sample_rows

_PORTRAYED = 5000
_LISTED = 20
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
    whole = records.frame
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
    frame = described[:, [name not in records.context for name in described.columns]]
    if not frame.width:
        raise InputError("no column is left to cluster on")

    prepared = prepare(frame, settings.model_copy(update={"columns": columns}), hierarchies, strata)
    found = find_clusters(prepared.frame, prepared.settings, hierarchies, strata, run, progress)
    sample = described[sample_rows(whole.height, _PORTRAYED)]
    attributes, aside = found.attributes, found.aside | prepared.aside
    if prepared.frame is not frame or records.context:
        attributes = infer_attributes(sample, columns, hierarchies)[0]
    names = records.names if records.names is not None else _identifier(frame, aside)

    groups = [np.flatnonzero(found.labels == label) for label in range(found.labels.max() + 1)]
    members = [described[rows[sample_rows(len(rows), _PORTRAYED)]] for rows in groups]
    used = sorted({one.name for one in attributes})
    profiles = [profile(some[used]) for some in members]
    spans = {
        one.name: float(np.ptp(one.drop_nulls().to_numpy())) for one in sample if one.dtype.is_numeric() and one.count()
    }
    previous = previous or _FIRST_RUN
    ids, moved = stable_ids(found.labels, names, profiles, spans, previous)
    labels = np.array([*ids, NOISE])[found.labels]

    portraits, clusters = Portraits(attributes, sample), []
    for id, rows, some, typical in zip(ids, groups, members, profiles, strict=True):
        traits = portraits.traits(some)
        clusters.append(Cluster(id, len(rows), sentence(traits), _names(names, rows[:_LISTED]), traits, typical))
    scores = {}
    if truth:
        scores = agreement(labels, whole[truth]) | {"category_utility": category_utility(labels, described, attributes)}
    return Clustering(
        labels=labels,
        bits=found.bits,
        names=names,
        method=found.method,
        clusters=clusters,
        outliers=_outliers(found, labels, names, described, portraits, members),
        moved=moved.select("record", "from", "to").to_dicts(),
        next_id=max(previous.next_id, max(ids) + 1),
        lengths=found.lengths,
        attributes=attributes,
        set_aside=dict(sorted((aside | dict.fromkeys(ignored, "ignored")).items())),
        agreement=scores,
        notes=[*records.notes, *_notes(found, settings, hierarchies, attributes)],
    )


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


def _names(names: pl.Series | None, rows: Labels) -> list[str]:
    return [f"row {row + 1}" for row in rows] if names is None else names[rows].to_list()


def _outliers(
    found: Found,
    labels: Labels,
    names: pl.Series | None,
    frame: pl.DataFrame,
    portraits: Portraits,
    members: list[pl.DataFrame],
) -> list[Outlier]:
    """The costliest records: a twentieth of them at most."""
    count = min(_LISTED, -(-len(labels) // 20)) if np.ptp(found.bits) > 1e-6 else 0
    rows = np.argsort(-np.round(found.bits, 6), kind="stable")[:count]
    peers = {label: portraits.schema.encode(members[label]) for label in set(found.labels[rows]) - {NOISE}}
    outliers = []
    for row, name in zip(rows.tolist(), _names(names, rows), strict=True):
        column = portraits.oddest(frame.slice(row, 1), peers.get(found.labels[row], portraits.whole))
        reason = f"{column} {plain(frame[row, column])}" if column else ""
        outliers.append(Outlier(name, int(labels[row]), round(float(found.bits[row]), 1), reason))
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
        notes.append("no grouping describes the records more briefly than one cluster; --clusters N forces one")
    if found.factor:
        notes.append(f"{found.factor} shifts the numbers alike in every cluster, so it does not split them")
    if found.learned_from < len(found.labels):
        notes.append(f"the clusters were learned from {found.learned_from:,} records, and all were then labelled")
    for one in attributes:
        if isinstance(one, Category) and not one.of_blanks and hierarchies.get(one.name):
            loose = [label for label, above in zip(one.labels, one.concepts, strict=True) if not above]
            notes += [f"the hierarchy of {one.name} has no concept for {', '.join(loose[:5])}"] * bool(loose)
    return notes
