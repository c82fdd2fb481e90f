"""MDBSCAN: density clusters under the hierarchy distance, for every radius at once from one neighbour graph.

As the radius grows, DBSCAN's clusters join. Two stay apart if describing the gap between them saves more than it
costs, so each cluster has a radius of its own. Records are noise only where clutter fills the empty space.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.clicot import MAX_CLUSTERS
from monitor.analysis.clustering.mdl.coding import renumber
from monitor.analysis.clustering.mdl.neighbours import nearest

_FAR = 5

Border = tuple[int, int, float]
"""Two groups, and the least radius at which DBSCAN joins them."""


@dataclass(frozen=True)
class NeighbourGraph:
    """Links each distinct record with its nearest ones, itself included."""

    points: EncodedTable
    weight: NDArray[np.intp]
    """How many records are alike."""
    distance: Floats
    index: NDArray[np.intp]
    min_points: int

    def radius(self, count: int) -> Floats:
        """At which each point has `count` other records around it. Never less than the data's resolution."""
        at = np.minimum((np.cumsum(self.weight[self.index], axis=1) <= count).sum(axis=1), self.index.shape[1] - 1)
        return np.maximum(self.distance[np.arange(len(at)), at], self.points.width.max(axis=1, initial=1e-3))


def mdbscan(table: EncodedTable) -> Labels:
    keys = np.hstack([table.x, table.codes])
    _, first, alike, weight = np.unique(keys, axis=0, return_index=True, return_inverse=True, return_counts=True)
    points = table.take(first)
    min_points = max(4, round(len(table) ** 0.5 / 5))
    graph = NeighbourGraph(points, weight, *nearest(points, points, max(2 * min_points, 16) + 1), min_points)
    core = graph.radius(min_points)
    noise = _noise(graph, table, core)
    labels = _join_shallow(graph, core, _basins(graph, core))
    for group in range(labels.max() + 1):  # a few records far from all others are no part of the nearest group
        own = labels == group
        noise |= own & (core > _FAR * np.quantile(core[own], 0.9))
    labels = _join_touching(graph, core, renumber(np.where(noise, NOISE, labels)))[alike.ravel()]
    size = np.bincount(labels[labels != NOISE])
    return renumber(np.where(np.isin(labels, np.argsort(-size, kind="stable")[MAX_CLUSTERS:]), NOISE, labels))


def _noise(graph: NeighbourGraph, table: EncodedTable, core: Floats) -> NDArray[np.bool_]:
    """The points out of reach at the radius that best parts two Poisson rates: the clusters' and the clutter's.

    The clutter's rate is read at the emptiest of some random places. If there is clutter, the records nearest to
    those have as few neighbours as the places themselves; if not, they are a cluster's edge, and nothing is noise.
    """
    d, none = table.x.shape[1], np.zeros(len(core), bool)
    if d == 0:
        return none
    probes = table.take(np.arange(500) % len(table))
    low, high = np.quantile(table.x, (0.002, 0.998), axis=0)
    probes = replace(probes, x=np.random.default_rng(0).uniform(low, high, probes.x.shape))
    distance, index = nearest(probes, graph.points, graph.min_points)
    empty = np.argsort(distance[:, -1], kind="stable")[-150:]
    sparse_radius = core[index[empty, 0]]
    contrast = min(d * np.log(np.median(sparse_radius) / np.median(np.repeat(core, graph.weight))), 50)
    if np.median(sparse_radius / (distance[empty, -1] + 1e-9)) < 0.75 or contrast < np.log(5):
        return none
    radius = np.median(sparse_radius) / min(np.expm1(contrast) / contrast, 6) ** (1 / d)
    return np.maximum(core[graph.index], graph.distance * 2).min(axis=1) > radius


def _basins(graph: NeighbourGraph, core: Floats) -> Labels:
    """Each point follows its nearest denser neighbour, up to a peak."""
    each = np.arange(len(core))
    rank = np.argsort(np.argsort(core, kind="stable"))
    denser = (rank[graph.index] < rank[:, None]) & (graph.distance <= core[:, None] * 1.0001)
    peak = np.where(denser.any(axis=1), graph.index[each, denser.argmax(axis=1)], each)
    while (peak[peak] != peak).any():
        peak = peak[peak]
    return renumber(peak)


def _borders(graph: NeighbourGraph, core: Floats, labels: Labels) -> list[Border]:
    """Between all groups that the graph links, by rising radius."""
    i, at = np.nonzero(
        (labels[graph.index] > labels[:, None]) & (labels[:, None] != NOISE)
        | (labels[graph.index] < labels[:, None]) & (labels[graph.index] != NOISE)
    )
    j = graph.index[i, at]
    radius = np.maximum(np.maximum(core[i], core[j]), graph.distance[i, at])
    a, b = np.minimum(labels[i], labels[j]), np.maximum(labels[i], labels[j])
    order = np.argsort(radius, kind="stable")
    least = order[np.sort(np.unique((a * len(core) + b)[order], return_index=True)[1])]
    return list(zip(a[least].tolist(), b[least].tolist(), radius[least].tolist(), strict=True))


def _join_shallow(graph: NeighbourGraph, core: Floats, basins: Labels) -> Labels:
    """Let the radius grow. Where two groups meet, one that is no denser than the meeting place joins the other."""
    k = graph.min_points
    growth = np.log(graph.radius(2 * k) / core).mean()
    dimension = np.clip(np.log(2) / max(growth, 1e-9), 1, max(graph.points.x.shape[1] + graph.points.codes.shape[1], 1))
    group = np.arange(basins.max() + 1)
    radii = {int(g): np.repeat(core[basins == g], graph.weight[basins == g]) for g in group}

    def depth(g: int, radius: float) -> float:
        """The nats saved by giving the group's densest records a Poisson rate above that at the meeting place."""
        inside = np.sort(radii[g][radii[g] <= radius])
        size = np.arange(1, len(inside) + 1)
        contrast = np.exp(np.minimum(dimension * np.log(radius / inside[size // 2]), 100))
        return float(((size + k) * np.log((size + k * contrast) / (size + k)) - k * np.log(contrast)).max(initial=0))

    for a, b, radius in _borders(graph, core, basins):
        if group[a] != group[b]:
            (saved, weak), (_, strong) = sorted((depth(g, radius), g) for g in (int(group[a]), int(group[b])))
            if saved < np.log(graph.weight.sum()) / 2:
                group[group == weak] = strong
                radii[strong] = np.r_[radii[strong], radii.pop(weak)]
    return renumber(group[basins])


def _join_touching(graph: NeighbourGraph, core: Floats, labels: Labels) -> Labels:
    """Join neighbouring groups, the most doubtful first, until the gap between any two is worth describing."""
    spacing = graph.radius(2)

    @cache
    def gap(a: frozenset[int], b: frozenset[int], radius: float) -> float:
        one, other = np.flatnonzero(np.isin(labels, list(a))), np.flatnonzero(np.isin(labels, list(b)))
        return min(_gap_saving(graph, spacing, *sides, radius) for sides in ((one, other), (other, one)))

    if labels.max() >= 4 * MAX_CLUSTERS:
        return labels
    parts = {g: frozenset([g]) for g in range(labels.max() + 1)}
    group, borders = np.arange(len(parts)), _borders(graph, core, labels)
    while True:
        least = {(min(group[a], group[b]), max(group[a], group[b])): r for a, b, r in reversed(borders)}
        doubts = [(gap(parts[a], parts[b], r), a, b) for (a, b), r in least.items() if a != b]
        saved, a, b = min(doubts, default=(np.inf, 0, 0))
        if saved > np.log(graph.weight.sum()):
            return renumber(np.r_[group, NOISE][labels])
        group[group == b] = a
        parts[a] |= parts.pop(b)


def _gap_saving(
    graph: NeighbourGraph, spacing: Floats, own: NDArray[np.intp], other: NDArray[np.intp], radius: float
) -> float:
    """The nats saved by stating that a strip along the border holds fewer of `own` than the strip behind it.

    Describing the border costs a nat for each spacing of its length.
    """
    away = nearest(graph.points.take(own), graph.points.take(other), 1)[0][:, 0]
    order = np.argsort(away, kind="stable")
    away, weight = np.maximum(away[order], 1e-9), graph.weight[own[order]]
    count, length = np.r_[0, np.cumsum(weight)], np.r_[0, np.cumsum(weight * spacing[own[order]])]
    start, end = np.searchsorted(away, away), np.searchsorted(away, 2 * away)
    near, behind = count[start], count[end] - count[start]
    saved = near * np.log(2 * near / count[end] + 1e-12) + behind * np.log(2 * behind / count[end])
    saved -= (length[end] - length[start]) / away
    return float(saved[(behind > near) & (away <= 2 * radius)].max(initial=-np.inf))
