"""ClicoT: split, reassign and merge for as long as the description gets shorter.

Two lengths guide it. The blended one leaves each record's cluster unsaid, so overlap costs nothing and the fit is
unbiased. The labelled one states the cluster, so cutting through a single lump never pays. A split must shorten both.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.mdl.coding import Clusters, Sums, TableCoding, blend, cheapest, memberships, renumber
from monitor.analysis.clustering.mdl.splits import Split, best_split

MAX_CLUSTERS = 64
_ROUNDS = 10

Mapper = Callable[..., Iterable[Any]]
"""`map`, or an executor's."""
Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]


@dataclass(frozen=True)
class Mixture:
    clusters: Clusters
    labels: Labels
    length: float


def clicot(table: EncodedTable, coding: TableCoding, start: Labels | None = None, run: Mapper = map) -> Mixture:
    """The search, from `start` or from one cluster."""
    best = refine(table, coding, np.zeros(len(table), np.intp) if start is None else start)
    failed: list[np.ndarray] = []
    for _ in range(_ROUNDS):
        groups = [np.flatnonzero(best.labels == c) for c in range(best.labels.max() + 1)]
        groups = [rows for rows in groups if not any(_much_the_same(rows, other) for other in failed)]
        splits: list[Split] = list(run(partial(best_split, coding), [table.take(rows) for rows in groups]))
        labels = best.labels.copy()
        for rows, split in sorted(zip(groups, splits, strict=True), key=lambda pair: -pair[1].saving):
            if split.saving > 0 and labels.max() + split.labels.max() < MAX_CLUSTERS:
                labels[rows] = np.where(split.labels > 0, labels.max() + split.labels, labels[rows])
        failed += groups
        if labels.max() == best.labels.max():
            break
        tried = refine(table, coding, labels)
        if tried.length < best.length:
            best = tried
    return best


def _much_the_same(a: np.ndarray, b: np.ndarray) -> bool:
    size = max(len(a), len(b))
    return min(len(a), len(b)) > 0.9 * size and np.isin(a, b, assume_unique=True).sum() > 0.9 * size


def settle(table: EncodedTable, coding: TableCoding, labels: Labels, steps: int = 15) -> Mixture:
    """Alternate re-marking and reassigning until the length stops falling."""
    clusters, _ = coding.fit_labels(table, renumber(labels))
    before = np.inf
    for step in range(steps + 1):
        costs = coding.all_costs(table, clusters)
        cost, member = blend(costs)
        length = float(cost.sum() + clusters.model_length.sum())
        labels = cheapest(costs[:-1] if (costs.argmin(axis=0) == len(costs) - 1).all() else costs)
        used = np.bincount(labels[labels != NOISE], minlength=len(clusters.size)) > 0
        if step == steps or (used.all() and before - length < 0.5 + 1e-3 * len(table)):
            break
        before = length
        clusters = coding.fit(Sums.of(table, member[:-1][used], clusters.gaussians.take(used)))
    return Mixture(clusters, labels, length)


def refine(table: EncodedTable, coding: TableCoding, labels: Labels) -> Mixture:
    """Settle, then merge clusters that are one lump and dissolve those that the others can stand in for."""
    best = settle(table, coding, labels)
    for _ in range(MAX_CLUSTERS):
        labels = renumber(best.labels)
        if labels.max() < 1:
            break
        merged = merge(table, coding, labels)
        if merged.max() < labels.max():
            best = settle(table, coding, merged)
            continue
        tried = settle(table, coding, _dissolve(table, coding, best.clusters), steps=4)
        if tried.length >= best.length:
            break
        best = tried
    return best


def merge(
    table: EncodedTable, coding: TableCoding, labels: Labels, pairs: Pairs | None = None, regardless: bool = False
) -> Labels:
    """Join the pairs whose union has the shorter labelled description; if `regardless`, just the closest pair."""
    clusters, sums = coding.fit_labels(table, labels)
    a, b = pairs or np.triu_indices(len(clusters.size), 1)
    saving = clusters.length[a] + clusters.length[b] - coding.union_lengths(sums, a, b)[0]
    target, taken = np.r_[np.arange(len(clusters.size)), NOISE], set[int]()
    for pair in np.argsort(-saving, kind="stable")[: 1 if regardless else (saving > 0).sum()]:
        if not taken & {a[pair], b[pair]}:
            taken |= {a[pair], b[pair]}
            target[b[pair]] = a[pair]
    return renumber(target[labels])


def _dissolve(table: EncodedTable, coding: TableCoding, clusters: Clusters) -> Labels:
    """Hand the members of the least needed cluster to the others."""
    costs = coding.all_costs(table, clusters)
    member = blend(costs)[1][:-1]
    # Others would adapt to their new members, so no record counts for more than a few nats.
    loss = -np.log(np.maximum(1 - member, 1e-3)).sum(axis=1) - clusters.size - clusters.model_length
    costs[loss.argmin()] = np.inf
    return cheapest(costs)


def exactly(table: EncodedTable, coding: TableCoding, labels: Labels, count: int) -> Labels:
    """The least harmful merges or splits that leave `count` clusters, or as many as the records allow."""
    labels = renumber(labels)
    while labels.max() + 1 > count:
        labels = merge(table, coding, labels, regardless=True)
    while labels.max() + 1 < count:
        groups = [np.flatnonzero(member) for member in memberships(labels)]
        splits = [best_split(coding, table.take(rows), two_way=True) for rows in groups]
        rows, split = max(zip(groups, splits, strict=True), key=lambda pair: pair[1].saving)
        if not split.labels.any():
            break
        labels[rows[split.labels > 0]] = labels.max() + 1
    return labels
