"""The description length that all methods share. Lengths are in nats until they are shown.

A description states the clusters, then each record under them. A cluster overrides the background, the model of the
whole table, only where that pays. Noise has the background's categories, and numbers spread evenly over their range.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.concepts import background_shares, fit_shares
from monitor.analysis.clustering.mdl.gaussians import Gaussians, fit_gaussians, moments, standard

# With this margin noise codes evenly spread numbers worse than a Gaussian does, so it takes only what fits no cluster.
_NOISE_MARGIN = 1.3
# Nats for each value in the table; one that hardly varies counts for less. Without it, ever slighter details would
# become clusters as tables grow.
_CLUSTER_MUST_SAVE = 0.002


@dataclass(frozen=True)
class Sums:
    """All that fitting needs to know of each cluster's members. The sums of a union are the sum of its parts'."""

    size: Floats
    seen: Floats
    first: Floats
    second: Floats
    counts: Floats

    @staticmethod
    def of(table: EncodedTable, member: Floats, guess: Gaussians | None = None) -> "Sums":
        """`member[c, i]` is how far record `i` belongs to cluster `c`."""
        counts = (member.astype(np.float32) @ table.nodes).astype(float)
        return Sums(member.sum(axis=1), member @ table.seen, *moments(table, member, guess), counts)

    def unions(self, a: NDArray[np.intp], b: NDArray[np.intp]) -> "Sums":
        return Sums(*(getattr(self, field.name)[a] + getattr(self, field.name)[b] for field in fields(self)))

    def mean_and_covariance(self) -> tuple[Floats, Floats]:
        size = np.maximum(self.size, 1e-100)[:, None]
        mean = self.first / size
        covariance = self.second / size[:, :, None]
        covariance -= mean[:, :, None] * mean[:, None, :]
        return mean, covariance


@dataclass(frozen=True)
class Clusters:
    size: Floats
    gaussians: Gaussians
    shares: Floats
    model_length: Floats
    """The nats that state each cluster, without its members."""
    length: Floats
    """Of each cluster with its members and their membership, apart from what is the same for any clustering."""

    def take(self, which: NDArray[np.intp]) -> "Clusters":
        return Clusters(
            self.size[which],
            self.gaussians.take(which),
            self.shares[which],
            self.model_length[which],
            self.length[which],
        )

    def joined(self, other: "Clusters") -> "Clusters":
        return Clusters(
            np.concatenate([self.size, other.size]),
            self.gaussians.joined(other.gaussians),
            np.concatenate([self.shares, other.shares]),
            np.concatenate([self.model_length, other.model_length]),
            np.concatenate([self.length, other.length]),
        )

    def category_costs(self, table: EncodedTable) -> Floats:
        return (-np.log(self.shares).astype(np.float32) @ table.nodes.T).astype(float)


class TableCoding:
    """The background of a table, against which clusters of its records are fitted and coded."""

    def __init__(self, table: EncodedTable, groups: Labels | None = None) -> None:
        """With `groups`, the background's spread is that within them, and such clusters need only state their means."""
        self.records = len(table)
        self.forest = table.schema.forest
        d = table.x.shape[1]
        self.naming = float(np.log(max(d + len(self.forest.starts), 2))) / 2
        member = np.ones((1, len(table))) if groups is None else memberships(groups)
        guess = None
        for _ in range(4 if table.gaps else 1):
            sums = Sums.of(table, member, guess)
            means, covariances = sums.mean_and_covariance()
            mean = sums.first.sum(axis=0, keepdims=True) / len(table)
            pooled = np.tensordot(sums.size, covariances, 1)[None] / max(len(table) - len(member) + 1, 1)
            seen = sums.seen.sum(axis=0, keepdims=True)
            chains, model_length, _ = fit_gaussians(mean, pooled, seen, standard(d), centred=True)
            self.gaussians = chains()
            guess = self.gaussians.moved_to(means)
        self.shares = background_shares(self.forest, sums.counts.sum(axis=0))
        entropy = np.bincount(self.forest.attribute, -sums.counts.sum(axis=0) * np.log(self.shares))
        values = table.seen.sum() + np.minimum(entropy, len(table)).sum()
        self.least_model_length = _CLUSTER_MUST_SAVE * values
        self.model_length = float(
            model_length[0] + (len(self.shares) - len(self.forest.starts)) * np.log(len(table)) / 2
        )
        self.log_range = np.log(
            (_NOISE_MARGIN + 30 / len(table)) * (np.ptp(table.x, axis=0) + table.width.max(axis=0)) + 1e-12
        )

    def fit(self, sums: Sums) -> Clusters:
        chains, shares, model_length, length = self._fit(sums)
        return Clusters(sums.size, chains(), shares, model_length, length)

    def _fit(self, sums: Sums) -> tuple[Callable[[], Gaussians], Floats, Floats, Floats]:
        mean, covariance = sums.mean_and_covariance()
        chains, number_model, numbers = fit_gaussians(mean, covariance, sums.seen, self.gaussians)
        shares, category_model, categories = self._fit_categories(sums.counts)
        # The last term states the cluster's share of the records.
        model_length = number_model + category_model + self.least_model_length + np.log1p(sums.size / (2 * np.pi)) / 2
        length = model_length + numbers + categories + sums.size * self.membership(sums.size)
        return chains, shares, model_length, length

    def _fit_categories(self, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cluster's shares, the nats that state them, and the nats that its members then take."""
        shares, model_length = fit_shares(self.forest, self.shares, counts, self.naming)
        return shares, model_length, -(counts * np.log(shares)).sum(axis=1)

    def category_lengths(self, counts: Floats) -> Floats:
        """The part of each cluster's `length` that the categories take."""
        return np.add(*self._fit_categories(counts)[1:])

    def fit_labels(self, table: EncodedTable, labels: Labels, guess: Gaussians | None = None) -> tuple[Clusters, Sums]:
        """Blanks take several rounds to fill, unless an earlier fit of these clusters is there to `guess` them."""
        member = memberships(labels)
        for _ in range(3 if table.gaps and guess is None else 1):
            sums = Sums.of(table, member, guess)
            clusters = self.fit(sums)
            guess = clusters.gaussians
        return clusters, sums

    def union_lengths(self, sums: Sums, a: NDArray[np.intp], b: NDArray[np.intp]) -> Floats:
        """The `length` of each pair's union."""
        lengths = np.empty(len(a))
        step = 1 + 200_000 // (sums.second[0].size + sums.counts.shape[1] + 1)
        for start in range(0, len(a), step):
            some = slice(start, start + step)
            lengths[some] = self._fit(sums.unions(a[some], b[some]))[-1]
        return lengths

    def membership(self, size: Floats | float) -> Floats:
        """The nats that say of one record that it is in a cluster of this size."""
        return np.log((self.records + 0.5) / np.maximum(size, 0.5))

    def costs(self, table: EncodedTable, clusters: Clusters) -> Floats:
        """Of each record in each cluster, its membership included."""
        return (
            clusters.gaussians.costs(table) + clusters.category_costs(table) + self.membership(clusters.size)[:, None]
        )

    def noise_costs(self, table: EncodedTable, size: float) -> Floats:
        return (
            table.seen @ self.log_range - table.nodes @ np.log(self.shares).astype(np.float32) + self.membership(size)
        )

    def all_costs(self, table: EncodedTable, clusters: Clusters, among: int | None = None) -> Floats:
        """`costs`, and a last row for noise: what the clusters left of the `among` records they were fitted on."""
        noise = (among or len(table)) - clusters.size.sum()
        return np.vstack([self.costs(table, clusters), self.noise_costs(table, noise)])

    def bits(self, table: EncodedTable, model_length: float, costs: Floats) -> float:
        """The length of the whole description, given the clusters' model length and each record's cost."""
        return float((self.model_length + model_length + costs.sum() + table.precision_cost.sum()) / np.log(2))

    def labelled_bits(self, table: EncodedTable, labels: Labels) -> float:
        """The same for the clusters of `labels`, with each record's cluster stated."""
        clusters, _ = self.fit_labels(table, labels)
        return self.bits(table, clusters.model_length.sum(), self.all_costs(table, clusters).min(axis=0))


def memberships(labels: Labels) -> Floats:
    return (labels == np.arange(labels.max() + 1)[:, None]).astype(float)


def cheapest(costs: Floats) -> Labels:
    """The label under which each record costs least; the last row of `costs` is noise."""
    labels = costs.argmin(axis=0)
    return np.where(labels == len(costs) - 1, NOISE, labels)


def blend(costs: Floats) -> tuple[Floats, Floats]:
    """Each record's cost when its cluster is left unsaid, and how probable each cluster then is."""
    least = costs.min(axis=0)
    odds = least - costs
    np.exp(np.maximum(odds, -50, out=odds), out=odds)
    total = odds.sum(axis=0)
    odds /= total
    return least - np.log(total), odds


def renumber(labels: Labels) -> Labels:
    """Close the gaps that emptied clusters leave."""
    used = np.bincount(labels[labels != NOISE], minlength=1) > 0
    return np.append(used.cumsum() - 1, NOISE)[labels]
