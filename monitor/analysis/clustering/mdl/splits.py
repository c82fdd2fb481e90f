"""Finding the best way to split one cluster. All starts advance together, as one batch of candidate clusters."""

from dataclasses import dataclass

import numpy as np

from monitor.analysis.clustering.columns.encoded import EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.coding import Sums, TableCoding, blend, memberships, renumber

_STEPS = 6
_FINALISTS = 2  # settled starts that are fitted anew and compared
_STILL = 0.5  # records that change sides in a step


@dataclass(frozen=True)
class Split:
    labels: Labels
    saving: float
    """The nats that the labelled description saves. The blended one saves at least as many."""


def best_split(coding: TableCoding, table: EncodedTable, two_way: bool = False) -> Split:
    """In two; failing that in several, since halving a row or a lattice of groups gains nothing."""
    whole = np.zeros(len(table), np.intp)
    points = start_points(table)
    if len(table) < 2 or not points.any():
        return Split(whole, -np.inf)
    random = np.random.default_rng(0)
    starts = [*_cuts(table, points), *(seeded(points, 2, random) for _ in range(2))]
    split = _best(coding, table, starts)
    if split.saving > 0 or two_way or len(table) < 12:
        return split
    starts = [seeded(points, parts, random) for parts in (3, 5, 12) if len(table) >= 4 * parts]
    return _best(coding, table, starts)


def start_points(table: EncodedTable) -> Floats:
    """Centred coordinates in which starts are drawn. Blanks lie at the centre."""
    count = np.maximum(table.seen.sum(axis=0), 1)
    numbers = (table.x - table.x.sum(axis=0) / count) * table.seen
    numbers /= np.sqrt((numbers**2 + table.blur).sum(axis=0) / count + 1e-12)
    known = (table.codes >= 0)[:, table.schema.forest.attribute]
    share = table.nodes.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.round(np.hstack([numbers, 1.5 * (table.nodes - share) * known]), 6)


def _cuts(table: EncodedTable, points: Floats) -> list[Labels]:
    """Cuts across the two main axes of the records, and across the numeric attributes that part most cleanly."""
    axes = points.T @ np.random.default_rng(0).normal(size=(len(points), 2))
    for _ in range(6):
        axes = np.linalg.qr(points.T @ (points @ axes))[0]
    along = np.hstack([points @ axes, points[:, : table.x.shape[1]]])
    ordered = np.sort(along, axis=0)
    n = len(along)
    below = np.arange(1, n)[:, None]
    sums, squares = np.cumsum(ordered, axis=0), np.cumsum(ordered**2, axis=0)
    scatter = squares[-1] - sums[:-1] ** 2 / below - (sums[-1] - sums[:-1]) ** 2 / (n - below)
    unexplained = np.where(np.diff(ordered, axis=0) > 1e-9, np.maximum(scatter / (squares[-1] + 1e-12), 1e-9), 1e9)
    cost = n * np.log(unexplained) / 2 - below * np.log(below / n) - (n - below) * np.log(1 - below / n)
    # Without a clear gap that cost is least at the very ends, where the plain two-means cut is the better start.
    at = np.where(cost.min(axis=0) < -np.log(n), cost.argmin(axis=0), unexplained.argmin(axis=0))
    main = axes.shape[1]
    chosen = [*range(main), *(main + np.argsort(cost[at, range(len(at))][main:], kind="stable")[:2])]
    return [(along[:, j] > ordered[at[j], j] + 1e-9).astype(np.intp) for j in chosen]


def seeded(points: Floats, parts: int, random: np.random.Generator) -> Labels:
    """A few steps of k-means from well-spread seeds."""
    norms = (points**2).sum(axis=1)
    seeds, nearest = list[int](), np.full(len(points), 1e9)
    for _ in range(parts):
        running = np.cumsum(nearest)
        tried = np.minimum(np.searchsorted(running, random.random(3) * running[-1]), len(points) - 1)
        options = np.clip(norms + norms[tried, None] - 2 * points[tried] @ points.T, 0, nearest)
        best = options.sum(axis=1).argmin() if seeds else 0
        seeds.append(tried[best])
        nearest = options[best]
    centres = points[seeds]
    for _ in range(4):
        labels = renumber(np.round((centres**2).sum(axis=1) - 2 * points @ centres.T, 6).argmin(axis=1))
        member = memberships(labels)
        centres = member @ points / member.sum(axis=1, keepdims=True)
    return labels


def _best(coding: TableCoding, table: EncodedTable, starts: list[Labels]) -> Split:
    if not (starts := _distinct(starts)):
        return Split(np.zeros(len(table), np.intp), -np.inf)
    found = _distinct(_settled(coding, table, starts))[:_FINALISTS]
    lengths = _lengths(coding, table, [np.zeros(len(table), np.intp), *found])
    savings = lengths[0] - lengths[1:]
    best = int(savings.argmax())
    return Split(found[best], float(savings[best]))


def _settled(coding: TableCoding, table: EncodedTable, starts: list[Labels]) -> list[Labels]:
    """Refit and reassign each start until its records stay where they are, which with many numbers is soon.

    The results come with the shortest first.
    """
    settled, lengths, guess = list(starts), np.empty(len(starts)), None
    moving = {at: memberships(start) for at, start in enumerate(starts)}
    for _ in range(_STEPS):
        clusters = coding.fit(Sums.of(table, np.vstack(list(moving.values())), guess))
        costs = coding.costs(table, clusters)
        owner = np.repeat(list(moving), [len(member) for member in moving.values()])
        goes_on = np.ones(len(owner), bool)
        for at, before in list(moving.items()):
            own = costs[owner == at]
            settled[at], moving[at] = own.argmin(axis=0), blend(own)[1]
            lengths[at] = own.min(axis=0).sum() + clusters.model_length[owner == at].sum()
            if np.abs(moving[at] - before).sum() / 2 < _STILL:
                del moving[at]
                goes_on[owner == at] = False
        if not moving:
            break
        guess = clusters.gaussians.take(goes_on) if table.gaps else None
    parted = np.array([np.ptp(labels) > 0 for labels in settled])
    return [renumber(settled[at]) if parted[at] else starts[at] for at in np.lexsort((lengths.round(6), ~parted))]


def _distinct(partitions: list[Labels]) -> list[Labels]:
    """Without those that part nothing, or are an earlier one with other numbers for its parts."""
    distinct: dict[bytes, Labels] = {}
    for labels in filter(np.any, partitions):
        first = np.empty(labels.max() + 1, np.intp)
        first[labels[::-1]] = np.arange(len(labels))[::-1]
        distinct.setdefault(first[labels].tobytes(), labels)
    return list(distinct.values())


def _lengths(coding: TableCoding, table: EncodedTable, partitions: list[Labels]) -> Floats:
    """The labelled length of each partition."""
    member, guess = np.vstack([memberships(labels) for labels in partitions]), None
    for _ in range(3 if table.gaps else 1):
        clusters = coding.fit(Sums.of(table, member, guess))
        guess = clusters.gaussians
    ends = np.cumsum([labels.max() + 1 for labels in partitions])[:-1]
    pairs = zip(np.split(coding.costs(table, clusters), ends), np.split(clusters.model_length, ends), strict=True)
    return np.array([cost.min(axis=0).sum() + model_length.sum() for cost, model_length in pairs])
