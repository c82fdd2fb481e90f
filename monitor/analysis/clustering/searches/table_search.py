"""Clustering a table of any length: the clusters are learned on a sample, then every record is labelled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from monitor.analysis.clustering.columns.attributes import MAX_COLUMNS, Attribute, Category, infer_attributes
from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels, Schema
from monitor.analysis.clustering.columns.hierarchy import Hierarchy
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.clicot import Mapper, clicot
from monitor.analysis.clustering.mdl.coding import TableCoding, blend, cheapest, renumber
from monitor.analysis.clustering.mdl.methods import Candidate, candidates
from monitor.analysis.clustering.mdl.neighbours import nearest, numbers_only
from monitor.analysis.clustering.mdl.shifts import without_factor
from monitor.analysis.clustering.mdl.starts import choose_coding
from monitor.analysis.clustering.subsets import sample_rows
from monitor.config.clustering import ClusterSettings, Method

_SAMPLE = 2000
_NARROW_SAMPLE = 10_000  # the gaps between shapes show only in many records, and few attributes make those cheap
_NARROW = 4
_CHUNK = 10_000


@dataclass(frozen=True, kw_only=True)
class Found:
    labels: Labels
    """The largest cluster is 0."""
    bits: Floats
    """What each record costs."""
    method: str
    lengths: Mapping[str, float]
    """Bits per sampled record, for each method tried and for no clusters at all."""
    learned_from: int
    attributes: list[Attribute]
    aside: dict[str, str]
    factor: str | None = None
    """The category whose shifts were taken out of the numbers."""


def find_clusters(
    frame: pl.DataFrame,
    settings: ClusterSettings,
    hierarchies: Mapping[str, Hierarchy],
    strata: pl.Series | None = None,
    run: Mapper = map,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Found:
    n = frame.height
    rows = sample_rows(n, max(settings.sample or 0, _NARROW_SAMPLE), strata)
    attributes, aside = infer_attributes(frame[rows], settings.columns, hierarchies)
    if not attributes:
        method: Method = "clicot" if settings.method == "auto" else settings.method
        return Found(
            labels=np.zeros(n, np.intp),
            bits=np.zeros(n),
            method=method,
            lengths={},
            learned_from=n,
            attributes=attributes,
            aside=aside,
        )
    if len({one.name for one in attributes}) > MAX_COLUMNS:
        raise InputError(f"more than {MAX_COLUMNS} columns are left to cluster on: use --ignore or --pca")
    schema = Schema.of(attributes)
    rows = sample_rows(n, settings.sample or (_NARROW_SAMPLE if len(attributes) <= _NARROW else _SAMPLE), strata)
    table = schema.encode(frame[rows])
    order = _content_order(table)
    table, rows = table.take(order), rows[order]
    progress(0.05)
    coding, start = choose_coding(table, run)
    found = candidates(table, coding, start, settings.method, settings.clusters, run)
    lengths = {str(one.method): one.description.bits / len(table) for one in reversed(found)}
    lengths["one cluster"] = _unclustered_bits(table) / len(table)
    chosen = found[0]
    free = settings.method in ("auto", "clicot") and not settings.clusters and chosen.view is None
    if free and (adjusted := without_factor(table, chosen.description)):
        table, coding, description = adjusted
        schema, chosen = table.schema, Candidate("clicot", description)
        lengths["clicot"] = description.bits / len(table)
    searched = 0.05 + 0.95 * 200_000 / (200_000 + n)
    progress(searched)

    labels, bits = np.empty(n, np.intp), np.empty(n)
    starts = range(0, n, _CHUNK)
    assigned = run(partial(_assign, schema, coding, chosen), [frame.slice(at, _CHUNK) for at in starts])
    for at, (some_labels, some_bits) in zip(starts, assigned, strict=True):
        labels[at : at + _CHUNK], bits[at : at + _CHUNK] = some_labels, some_bits
        progress(searched + (1 - searched) * min(at + _CHUNK, n) / n)
    labels[rows] = chosen.description.labels
    if n > len(table) and settings.clusters is None:
        labels, bits = _with_rare_clusters(frame, schema, coding, labels, bits)
    factor = schema.categories[schema.factor[0]].name if schema.factor else None
    return Found(
        labels=_by_size(labels),
        bits=bits,
        method=chosen.method,
        lengths=lengths,
        learned_from=len(table),
        attributes=attributes,
        aside=aside,
        factor=factor,
    )


def with_code_lengths(
    frame: pl.DataFrame, labels: Labels, method: str, settings: ClusterSettings, hierarchies: Mapping[str, Hierarchy]
) -> Found:
    """Clusters that were found in another way, with what each record costs in its own."""
    labels, rows = _by_size(labels), sample_rows(frame.height, _SAMPLE)
    attributes, aside = infer_attributes(
        frame[sample_rows(frame.height, _NARROW_SAMPLE)], settings.columns, hierarchies
    )
    bits = np.zeros(frame.height)
    # That a station lacks a sensor says nothing of its readings.
    if coded := [one for one in attributes if not (isinstance(one, Category) and one.of_blanks)][:MAX_COLUMNS]:
        schema = Schema.of(coded)
        coding = TableCoding(table := schema.encode(frame[rows]))
        clusters, _ = coding.fit_labels(table, renumber(labels[rows]))
        for at in range(0, frame.height, _CHUNK):
            some = schema.encode(frame.slice(at, _CHUNK))
            costs = coding.all_costs(some, clusters, coding.records)
            bits[at : at + _CHUNK] = (blend(costs)[0] + some.precision_cost) / np.log(2)
    return Found(
        labels=labels,
        bits=bits,
        method=method,
        lengths={},
        learned_from=frame.height,
        attributes=attributes,
        aside=aside,
    )


def _content_order(table: EncodedTable) -> NDArray[np.intp]:
    """A shuffle that does not depend on the order in which the records came."""
    ordered = np.lexsort(np.vstack([table.codes.T, table.width.T > 0, table.x.T]))
    return ordered[np.random.default_rng(0).permutation(len(table))]


def _unclustered_bits(table: EncodedTable) -> float:
    return TableCoding(table).labelled_bits(table, np.zeros(len(table), np.intp))


def _assign(schema: Schema, coding: TableCoding, chosen: Candidate, frame: pl.DataFrame) -> tuple[Labels, Floats]:
    """Each record's label and its cost in bits."""
    table, description = schema.encode(frame), chosen.description
    costs = coding.all_costs(table, description.parts, coding.records)
    bits = (blend(costs)[0] + table.precision_cost) / np.log(2)
    if chosen.view is None:
        return cheapest(description.cluster_costs(costs)), bits
    distance, index = nearest(table if chosen.view.schema.categories else numbers_only(table), chosen.view, 1)
    astray = (cheapest(costs) == NOISE) & (distance[:, 0] > 1)
    return np.where(astray, NOISE, description.labels[index[:, 0]]), bits


def _with_rare_clusters(
    frame: pl.DataFrame, schema: Schema, coding: TableCoding, labels: Labels, bits: Floats
) -> tuple[Labels, Floats]:
    """A group too rare for the sample ends up as noise. Search the noise of the whole table for such groups."""
    noise = np.flatnonzero(labels == NOISE)
    if len(noise) < 20:
        return labels, bits
    table = schema.encode(frame[noise[sample_rows(len(noise), _SAMPLE)]])
    rare = clicot(table, coding).fit.clusters
    # Membership is left out of both sides: what counts is whether the group is much tighter than noise.
    alone = coding.costs(table, rare) - coding.membership(rare.size)[:, None]
    saving = coding.noise_costs(table, coding.records) - alone
    mine = alone.argmin(axis=0) == np.arange(len(alone))[:, None]
    kept = (mine.sum(axis=1) >= 10) & (
        (np.maximum(saving, 0) * mine).sum(axis=1) > 2 * mine.sum(axis=1) + rare.model_length
    )
    first, labels, bits = labels.max() + 1, labels.copy(), bits.copy()
    for rows in np.array_split(noise, 1 + len(noise) // _CHUNK) if kept.any() else ():
        some = schema.encode(frame[rows])
        costs = (coding.costs(some, rare) - coding.membership(rare.size)[:, None])[kept]
        found = cheapest(np.vstack([costs, coding.noise_costs(some, coding.records)]))
        share = rare.size[kept][found] / len(table) * len(noise) / len(labels)
        labels[rows] = np.where(found == NOISE, NOISE, first + found)
        own_bits = (costs.min(axis=0) + some.precision_cost - np.log(share)) / np.log(2)
        bits[rows] = np.where(found == NOISE, bits[rows], own_bits)
    return labels, bits


def _by_size(labels: Labels) -> Labels:
    labels = renumber(labels)
    rank = np.argsort(np.argsort(-np.bincount(labels[labels != NOISE]), kind="stable"))
    return np.r_[rank, NOISE][labels]
