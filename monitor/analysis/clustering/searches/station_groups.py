"""Which stations behave alike: groups parted by a clear gap in how they move or in their levels, and their tree.

A dozen records cannot pay for a density model. But each station is a whole series, so its distance from another is
known precisely, and a gap among the distances is evidence enough.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.analysis.clustering.columns.attributes import numbers
from monitor.analysis.clustering.columns.encoded import Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.descriptions.traits import Trait
from monitor.analysis.clustering.records.record_set import Movement
from monitor.analysis.clustering.result import Join

_UNRELATED = 1e9  # the distance between stations that measure nothing in common
_MOST_PARTS = 24  # of one cut
_LEVEL_GAP = 1.75  # times the widest step within the groups, and times the mean distance within each
_LEAST_LEVEL_GAP = 1.2  # deviations; twice that to split a group again, and twice to set one station apart
_CORRELATION_GAP = 0.1
_LONE_CORRELATION_GAP = 0.3  # wider, since a sensor's own noise weakens all its correlations


@dataclass(frozen=True)
class _Cut:
    labels: Labels
    clarity: float
    """The gap as a multiple of the least that counts."""


def group_stations(frame: pl.DataFrame, movements: Sequence[Movement], count: int | None) -> tuple[Labels, list[Join]]:
    """Each station's group, and the joins from the nearest two up to all. `count` insists on so many groups."""
    if frame.height < 2:
        return np.zeros(frame.height, np.intp), []
    levels = _level_distances(frame)
    shared = ~np.isnan(levels) | np.any([~np.isnan(one.correlation) for one in movements], axis=0)
    by_quantities = _linkage(1.0 - shared, "single")
    labels = _parts(by_quantities, 1 + int(by_quantities[:, 2].sum()))
    waiting = list(range(labels.max() + 1))
    wholes = [np.flatnonzero(labels == one).tolist() for one in waiting]
    while waiting:
        rows = np.flatnonzero(labels == waiting.pop())
        among = np.ix_(rows, rows)
        cuts = [*_level_cuts(levels[among], _LEAST_LEVEL_GAP * (1 if rows.tolist() in wholes else 2))]
        cuts += [cut for one in movements for cut in _movement_cuts(one.correlation[among], one.changes)]
        if cuts:
            parts = max(cuts, key=lambda cut: cut.clarity).labels + labels.max() + 1
            labels[rows] = parts
            waiting += np.unique(parts).tolist()
    joins = _tree(np.where(shared, _distances(levels, movements), _UNRELATED), labels)
    if count:
        labels = _parts(np.array([(join.left, join.right) for join in joins]), min(count, frame.height))
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse], joins


def _linkage(distances: Floats, method: str) -> Floats:
    from scipy.cluster.hierarchy import linkage  # slow to import, and tables do without

    return linkage(np.maximum(distances[np.triu_indices(len(distances), 1)], 0), method)


def _parts(tree: Floats, count: int) -> Labels:
    """The groups before the last joins of `tree`, whose rows start with the two sides."""
    leaves = len(tree) + 1
    top = np.arange(2 * leaves - 1)
    for at in reversed(range(leaves - count)):
        top[tree[at, :2].astype(np.intp)] = top[leaves + at]
    return np.unique(top[:leaves], return_inverse=True)[1]


def group_traits(frame: pl.DataFrame, movements: Sequence[Movement], own: np.ndarray) -> list[Trait]:
    """What no column says of the stations marked in `own`: that they measure other things, or move in their own way."""
    traits = []
    quantities = {column.name.removesuffix(" mean"): column.is_not_null().to_numpy() for column in frame}
    only = [name for name, has in quantities.items() if has[own].all() and not has[~own].any()]
    if (only := [name for name in only if not name.endswith(" deviation")]) and not own.all():
        traits.append(Trait("measures", ", ".join(only[:3]) + " and more" * (len(only) > 3), "no other does", 1.0))
    contrasts = []
    for one in movements:
        apart = ~np.eye(len(own), dtype=bool) & ~np.isnan(one.correlation)
        inside = own if own.sum() > 1 else ~own  # a lone station is set beside the others among themselves
        within, between = (one.correlation[apart & a[:, None] & b] for a, b in ((inside, inside), (own, ~own)))
        if len(within) and len(between) and within.mean() - between.mean() > max(0.2, 3 / np.sqrt(one.changes)):
            contrasts.append((within.mean() - between.mean(), within.mean(), between.mean()))
    if contrasts:
        contrast, within, between = max(contrasts)
        together = f"together (correlation {within:.2f})", f"{between:.2f} with the others"
        alone = f"on its own (correlation {between:.2f})", f"{within:.2f} among the others"
        traits.append(Trait("changes", *(together if own.sum() > 1 else alone), float(contrast)))
    return traits


def _level_distances(frame: pl.DataFrame) -> Floats:
    """In the quantity where two stations differ most: their means in their own deviations, and those as a ratio."""
    apart = np.full((frame.height, frame.height), np.nan)
    for column in frame:
        quantity = column.name.removesuffix(" mean")
        if not column.count() or column.name.endswith(" deviation"):
            continue
        if quantity == column.name:
            apart = np.fmax(apart, _other_distances(column))
            continue
        mean, spread = numbers(column), np.zeros(frame.height)
        if f"{quantity} deviation" in frame.columns:
            spread = np.nan_to_num(numbers(frame[f"{quantity} deviation"]))
        # Rain and switches have no deviation, and count by the size of their means.
        usual = np.median(spread[spread > 0]) if spread.any() else np.nanmean(np.abs(mean)) / 2
        spread = np.maximum(spread, (usual or 1) / (5 if spread.any() else 1))
        shift = (mean - mean[:, None]) / np.hypot(spread, spread[:, None]) * np.sqrt(2)
        apart = np.fmax(apart, np.hypot(shift, np.log2(spread / spread[:, None])))
    return apart


def _other_distances(column: pl.Series) -> Floats:
    """Two different states are as far apart as directions at a right angle."""
    if column.dtype.is_numeric():
        return np.abs((numbers(column) - numbers(column)[:, None] + 180) % 360 - 180) / 45
    state = numbers(column.rank("dense"))
    return 2 * np.sign(np.abs(state - state[:, None]))


def _gaps(distances: Floats) -> Iterator[tuple[Floats, int, float, float]]:
    """For each number of parts: the single-linkage tree, the widest step within the parts, and the least between."""
    n = len(distances)
    if n > 2:
        tree = _linkage(np.nan_to_num(distances, nan=_UNRELATED), "single")
        for parts in range(2, min(n - 1, _MOST_PARTS) + 1):
            if tree[n - parts, 2] < _UNRELATED:
                yield tree, parts, float(tree[n - parts - 1, 2]), float(tree[n - parts, 2])


def _level_cuts(distances: Floats, least: float) -> Iterator[_Cut]:
    for tree, parts, within, between in _gaps(distances):
        # Among few stations, or with many parts, gaps open more easily by chance.
        ratio = _LEVEL_GAP + (parts - 1) / (len(distances) - parts)
        if between > ratio * within and _few_alone(labels := _parts(tree, parts)):
            size = np.bincount(labels)
            groups = (np.flatnonzero(labels == part) for part in np.flatnonzero(size > 1))
            width = max(np.nanmean(distances[np.ix_(rows, rows)]) * len(rows) / (len(rows) - 1) for rows in groups)
            if (clarity := between / max(ratio * within, ratio * width, least * (2 if size.min() == 1 else 1))) > 1:
                yield _Cut(labels, clarity)


def _few_alone(labels: Labels) -> bool:
    """A cut that leaves many stations on their own has found one close pair, and no groups."""
    return bool(np.count_nonzero(np.bincount(labels) == 1) <= max(1, len(labels) / 4))


def _movement_cuts(correlation: Floats, changes: int) -> Iterator[_Cut]:
    chance = 3 / np.sqrt(changes)
    for tree, parts, near, far in _gaps(1 - correlation):
        within, between = np.clip([1 - near, 1 - far], -0.999, 0.999)
        fisher = np.arctanh(within) - np.arctanh(between)
        if (clarity := min((within - between) / _CORRELATION_GAP, fisher / max(chance, 0.2))) <= 1:
            continue
        labels = _parts(tree, parts)
        alone = np.bincount(labels)[labels] == 1
        if alone.mean() > 0.5:
            continue
        to_groups = np.where(alone, -1, np.nan_to_num(correlation, nan=-1))
        merely_noisy = alone & (to_groups.max(axis=1) > within - max(_LONE_CORRELATION_GAP, 0.4 * within, chance))
        labels = np.unique(np.where(merely_noisy, labels[to_groups.argmax(axis=1)], labels), return_inverse=True)[1]
        if labels.any() and _few_alone(labels):
            yield _Cut(labels, clarity)


def _distances(levels: Floats, movements: Sequence[Movement]) -> Floats:
    """Levels and movement together. Unrelated movement counts as much as means 1.4 deviations apart."""
    total, count = np.zeros_like(levels), np.zeros_like(levels)
    for one in movements:
        total += np.nan_to_num(1 - one.correlation)
        count += ~np.isnan(one.correlation)
    return np.sqrt(np.log1p(np.nan_to_num(levels) ** 2) + 2 * np.maximum(total, 0) / np.maximum(count, 1))


def _tree(distances: Floats, labels: Labels) -> list[Join]:
    """Average linkage, in which each group is whole before it joins another."""
    related = distances < _UNRELATED
    wide = 2 * distances[related].max(initial=0) + 1
    ranked = np.where(related, distances, wide / 2) + wide * (labels != labels[:, None])
    joins, members = [], [[i] for i in range(len(labels))]
    for left, right in _linkage(ranked, "average")[:, :2].astype(int).tolist():
        across = np.ix_(members[left], members[right])
        known = distances[across][related[across]]
        joins.append(Join(left, right, round(float(known.mean()), 3) if len(known) else None))
        members.append(members[left] + members[right])
        members[left] = members[right] = []
    return joins
