"""The background that a table is coded against, and the grouping from which the search starts.

One regression on the whole explains away groups that differ in many numbers, and no single split
can pay for undoing that. So backgrounds fitted within some first groupings compete with the plain one.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from monitor.analysis.clustering.columns.encoded import EncodedTable, Labels
from monitor.analysis.clustering.mdl.clicot import Mapper, clicot, merge
from monitor.analysis.clustering.mdl.coding import TableCoding, renumber
from monitor.analysis.clustering.mdl.mixtures import settle
from monitor.analysis.clustering.mdl.shapes import describe
from monitor.analysis.clustering.mdl.splits import best_split, seeded, start_points

_SMALL = 1000
_COUNTS = (2, 3, 4, 5, 6, 8, 12, 20, 32)
_SEARCHED = 2
_FEW = 30
_ENOUGH = 16
"""A search that reaches this many clusters is not stuck, so starts are compared there and only the best goes on."""
_HALVED = 3
_HALVING_ROUNDS = 4

Start = tuple[TableCoding, Labels]


def choose_coding(table: EncodedTable, run: Mapper = map) -> Start:
    plain = TableCoding(table)
    whole = plain, np.zeros(len(table), np.intp)
    small = len(table) <= _SMALL
    mostly_numbers = table.x.shape[1] > max(2, table.codes.shape[1])
    if not small and not mostly_numbers:
        return whole

    def bits(start: Start) -> float:
        return round(start[0].labelled_bits(table, start[1]), 3)

    random = np.random.default_rng(0)
    views = [start_points(table)]
    if table.schema.numbers:
        views.append(start_points(replace(table, x=plain.gaussians.residuals(table))))
    most = min(len(table) // 2, max(8, 640 // (table.x.shape[1] + 1)))  # many groups of many numbers are slow to fit
    seeds = [
        seeded(points, count, random)
        for count, points in product(_COUNTS if small else _COUNTS[3::2], views)
        if count <= most
    ]
    pooled = sorted(run(partial(_pool, table), seeds), key=bits)[: _SEARCHED if small else 1]
    starts = [whole, *pooled, *((plain, labels) for _, labels in pooled)]
    best = min(run(partial(_search_from, table), starts), key=partial(_blended_bits, table))
    # The background fitted within a cluster hides that it is two, so halvings are tried with the background refitted.
    for _ in range(_HALVING_ROUNDS if small and mostly_numbers and len(table) >= _FEW else 0):
        tried = min(run(partial(_pool, table), _halvings(table, best)), key=bits)
        tried = _search_from(table, tried)
        if _blended_bits(table, tried) > _blended_bits(table, best) - 1:
            break
        best = tried
    return best


def _blended_bits(table: EncodedTable, start: Start) -> float:
    return round(describe(table, start[0], start[1], start[1]).bits, 3)


def _halvings(table: EncodedTable, start: Start) -> Iterator[Labels]:
    """The grouping with one of its largest clusters cut in two."""
    labels = np.maximum(start[1], 0)
    for cluster in np.argsort(-np.bincount(labels), kind="stable")[:_HALVED]:
        rows = np.flatnonzero(labels == cluster)
        halved = labels.copy()
        halved[rows[best_split(start[0], table.take(rows), two_way=True).labels > 0]] = labels.max() + 1
        yield renumber(halved)


def _pool(table: EncodedTable, labels: Labels) -> Start:
    """Alternate fitting the background within the groups and regrouping."""
    for _ in range(4):
        coding, before = TableCoding(table, labels), labels
        labels = renumber(settle(table, coding, labels, steps=1).fit.costs.argmin(axis=0))
        labels = merge(table, coding, labels) if labels.max() >= 4 else labels
        if (labels == before).all():
            break
    return coding, labels


def _search_from(table: EncodedTable, start: Start) -> Start:
    return start[0], renumber(clicot(table, *start, enough=_ENOUGH).labels)
