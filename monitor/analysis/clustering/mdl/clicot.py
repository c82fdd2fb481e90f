"""ClicoT: split, reassign and merge for as long as the description gets shorter.

Two lengths guide it. The blended one leaves each record's cluster unsaid, so overlap costs nothing and the fit is
unbiased. The labelled one states the cluster, so cutting through a single lump never pays. A split must shorten that.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.coding import Sums, TableCoding, blend, cheapest, memberships, renumber
from monitor.analysis.clustering.mdl.gaussians import Gaussians
from monitor.analysis.clustering.mdl.mixtures import Mixture, settle, used_labels
from monitor.analysis.clustering.mdl.splits import Split, best_split

MAX_CLUSTERS = 64
_ROUNDS = 10
_NEAR = 6  # clusters that each one may merge with

Mapper = Callable[..., Iterable[Any]]
"""`map`, or an executor's."""
Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]


def clicot(
    table: EncodedTable,
    coding: TableCoding,
    start: Labels | None = None,
    run: Mapper = map,
    *,
    enough: int = MAX_CLUSTERS,
    unsplittable: Floats | None = None,
) -> Mixture:
    """The search, from `start` or from one cluster. It ends early once there are `enough` clusters.

    `unsplittable` holds the memberships of clusters that an earlier search has tried to split.
    """
    best = refine(table, coding, np.zeros(len(table), np.intp) if start is None else start)
    tried = np.zeros((0, len(table))) if unsplittable is None else unsplittable
    for _ in range(_ROUNDS):
        if best.labels.max() + 1 >= enough:
            break
        member = memberships(best.labels)
        member = member[~_much_the_same(member, tried).any(axis=1)]
        groups, tried = [np.flatnonzero(one) for one in member], np.vstack([tried, member])
        splits: list[Split] = list(run(partial(best_split, coding), [table.take(rows) for rows in groups]))
        labels = best.labels.copy()
        for rows, split in sorted(zip(groups, splits, strict=True), key=lambda pair: -pair[1].saving):
            if split.saving > 0 and labels.max() + split.labels.max() < MAX_CLUSTERS:
                labels[rows] = np.where(split.labels > 0, labels.max() + split.labels, labels[rows])
        if labels.max() == best.labels.max():
            break
        refined = refine(table, coding, labels, best)
        if refined.length < best.length:
            best = refined
    return best


def _much_the_same(some: Floats, others: Floats) -> NDArray[np.bool_]:
    """For each two clusters, given by their memberships, whether they share nine tenths of their records."""
    return some @ others.T > 0.9 * np.maximum(some.sum(axis=1)[:, None], others.sum(axis=1))


def refine(table: EncodedTable, coding: TableCoding, labels: Labels, earlier: Mixture | None = None) -> Mixture:
    """Settle, then merge clusters that are one lump and dissolve those that the others can stand in for."""
    best = settle(table, coding, labels, earlier=earlier)
    for _ in range(MAX_CLUSTERS):
        labels = renumber(best.labels)
        if labels.max() < 1:
            break
        merged = merge(table, coding, labels, guess=best.fit.clusters.gaussians.take(used_labels(best.labels)))
        if merged.max() < labels.max():
            best = settle(table, coding, merged, earlier=best)
            continue
        tried = settle(table, coding, _dissolve(best), steps=4, earlier=best)
        if tried.length >= best.length:
            break
        best = tried
    return best


def merge(
    table: EncodedTable,
    coding: TableCoding,
    labels: Labels,
    pairs: Pairs | None = None,
    regardless: bool = False,
    guess: Gaussians | None = None,
) -> Labels:
    """Join the pairs whose union has the shorter labelled description; if `regardless`, just the closest pair."""
    clusters, sums = coding.fit_labels(table, labels, guess)
    a, b = pairs or _near_pairs(sums)
    saving = clusters.length[a] + clusters.length[b] - coding.union_lengths(sums, a, b)
    target, taken = np.r_[np.arange(len(clusters.size)), NOISE], set[int]()
    for pair in np.argsort(-saving, kind="stable")[: 1 if regardless else (saving > 0).sum()]:
        if not taken & {a[pair], b[pair]}:
            taken |= {a[pair], b[pair]}
            target[b[pair]] = a[pair]
    return renumber(target[labels])


def _near_pairs(sums: Sums) -> Pairs:
    """Each cluster with those whose centres are nearest, so that the pairs grow no faster than the clusters."""
    centres = np.hstack([sums.first, sums.counts]) / np.maximum(sums.size, 1)[:, None]
    apart = np.round((centres**2).sum(axis=1) - 2 * centres @ centres.T, 9)
    near = np.argsort(np.argsort(apart, kind="stable")) <= _NEAR
    a, b = np.triu(near | near.T, 1).nonzero()
    return a, b


def _dissolve(mixture: Mixture) -> Labels:
    """Hand the members of the least needed cluster to the others."""
    clusters, costs = mixture.fit.clusters, mixture.costs.copy()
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
