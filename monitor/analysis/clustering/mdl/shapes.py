"""Clusters of any shape, each a blend of Gaussian parts, and the length by which all methods' results are compared."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.coding import Clusters, Sums, TableCoding, blend, memberships, renumber
from monitor.analysis.clustering.mdl.neighbours import nearest, numbers_only

_BRIDGE = 2


@dataclass(frozen=True)
class Description:
    labels: Labels
    parts: Clusters
    owner: Labels
    """The cluster of each part."""
    bits: float

    @property
    def is_curved(self) -> bool:
        """Whether many records are in clusters of several parts."""
        several = np.bincount(self.owner)[self.owner] > 1
        return bool(self.parts.size[several].sum() > self.parts.size.sum() / 3)

    def cluster_costs(self, part_costs: Floats) -> Floats:
        """From each record's cost in each part to that in each cluster. The last row of both is noise."""
        owned = (part_costs[:-1][self.owner == c] for c in range(self.owner.max() + 1))
        return np.array([*(blend(costs)[0] for costs in owned), part_costs[-1]])


def describe(table: EncodedTable, coding: TableCoding, labels: Labels, parts: Labels) -> Description:
    """Code a clustering as the blend of its parts. A part belongs to the cluster of most of its records."""
    labels, parts = renumber(labels), renumber(parts)
    fitted, _ = coding.fit_labels(table, parts)
    for _ in range(3):
        member = blend(coding.all_costs(table, fitted))[1][:-1]
        fitted = coding.fit(Sums.of(table, member, fitted.gaussians))
    bits = coding.bits(table, fitted.model_length.sum(), blend(coding.all_costs(table, fitted))[0])
    return Description(labels, fitted, owners(labels, parts), bits)


def owners(labels: Labels, parts: Labels) -> Labels:
    return (memberships(parts) @ memberships(labels).T).argmax(axis=1)


def fuse(table: EncodedTable, coding: TableCoding, parts: Labels, within: Labels | None = None) -> Labels:
    """Make one cluster of parts that have the same categories and meet without a dip, as the pieces of an arc do.

    Parts in different groups of `within` stay apart.
    """
    _, sums = coding.fit_labels(table, parts)
    mean, covariance = sums.mean_and_covariance()
    a, b = np.triu_indices(len(mean), 1)
    if within is not None:
        home = owners(within, parts)
        a, b = a[home[a] == home[b]], b[home[a] == home[b]]
    apart = coding.category_lengths(sums.counts)
    together = coding.category_lengths(sums.counts[a] + sums.counts[b])
    alike = together - apart[a] - apart[b] < 0.05 * (sums.size[a] + sums.size[b])
    complete = table.seen.all(axis=1) & (table.x.shape[1] > 0)
    numbers = numbers_only(table)
    members = [numbers.take(complete & (parts == part)) for part in range(len(mean))]
    model_length = np.log(len(table)) / (
        2 if within is None else 1
    )  # against a dip, MDBSCAN's finding no gap counts too
    a, b = a[alike], b[alike]
    smaller = np.minimum(sums.size[a], sums.size[b])
    group, spacing = np.arange(len(mean)), cache(partial(_spacing, members))
    for at in np.lexsort((((mean[a] - mean[b]) ** 2).sum(axis=1), -smaller)):
        i, j = a[at], b[at]
        if group[i] == group[j] or min(len(members[i]), len(members[j])) <= 3:
            continue
        # A few stragglers between two large parts join one of them, and are no bridge.
        bridge = min(sums.size[group == group[end]].max() for end in (i, j)) > _BRIDGE * smaller[at]
        if within is None and (bridge or not _touch(members[i], members[j], spacing(i), spacing(j))):
            continue
        across = np.linalg.lstsq(covariance[i] + covariance[j], mean[j] - mean[i])[0]
        if _dip_saving(members[i], members[j], across) < model_length:
            group[group == group[j]] = group[i]
    return renumber(np.r_[group, NOISE][parts])


def _spacing(members: list[EncodedTable], part: int) -> Floats:
    """How far each record of a part is from its seventh neighbour there."""
    return nearest(members[part], members[part], 8)[0][:, -1]


def _touch(one: EncodedTable, other: EncodedTable, spacing: Floats, other_spacing: Floats) -> bool:
    """Whether the two come as close to each other as their records there are to their own neighbours."""
    distance, index = nearest(one, other, 1)
    at = int(distance.argmin())
    reach = min(spacing[at], other_spacing[index[at, 0]])
    return bool(distance[at, 0] <= max(reach, 1.01 * one.width[at].max()))


def _dip_saving(one: EncodedTable, other: EncodedTable, across: Floats) -> float:
    """The nats that two Gaussian flanks save over a plain slope, on the records between two parts' centres."""
    sides = [part.x @ across for part in (one, other)]
    start, span = sides[0].mean(), sides[1].mean() - sides[0].mean()
    if span < 1e-9:
        return 0.0
    blurs = [(part.blur @ across**2).mean() for part in (one, other)]
    variance = np.array([side.var() + blur for side, blur in zip(sides, blurs, strict=True)])[:, None] / span**2
    if np.sqrt(variance).sum() < 1 / 4:
        return np.inf  # eight deviations apart
    size = np.array([len(one), len(other)])[:, None]
    place = (np.concatenate(sides) - start) / span
    place = place[(place >= 0) & (place <= 1)]
    grid = (np.arange(200) + 0.5) / 200

    def flanks(at: Floats) -> Floats:
        return np.logaddexp(*(np.log(size) - np.log(variance) / 2 - (at - np.array([[0], [1]])) ** 2 / variance / 2))

    profile = flanks(grid)
    if profile.min() > min(profile[0], profile[-1]) - np.log(1.5):
        return 0.0
    dipped = flanks(place).sum() - len(place) * np.log(np.exp(profile).mean())
    slopes = np.linspace(-12, 12, 49)
    sloped = slopes * place.sum() - len(place) * np.log(np.exp(slopes[:, None] * grid).mean(axis=1))
    return float(dipped - sloped.max())
