"""Fitting a mixture to a table by EM. A step works only on the clusters whose members have changed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.coding import Clusters, Sums, TableCoding, blend, cheapest, memberships, renumber

_UNCHANGED = 0.1  # records that a cluster may gain or lose, in all, and keep its fit


@dataclass(frozen=True)
class Fit:
    clusters: Clusters
    member: Floats
    """The share of each record in each cluster, when that was fitted."""
    costs: Floats
    """Of each record in each cluster."""

    def updated(self, table: EncodedTable, coding: TableCoding, member: Floats, origin: NDArray[np.intp]) -> "Fit":
        """For new memberships. `origin` gives, for each new cluster, the present one that it comes from."""
        changed = np.abs(member - self.member[origin]).sum(axis=1) > _UNCHANGED
        if not changed.any():
            return Fit(self.clusters.take(origin), self.member[origin], self.costs[origin])
        guess = self.clusters.gaussians.take(origin[changed]) if table.gaps else None
        clusters = coding.fit(Sums.of(table, member[changed], guess))
        costs = coding.costs(table, clusters)
        if changed.all():
            return Fit(clusters, member, costs)
        pick = np.where(changed, len(self.member) + changed.cumsum() - 1, origin)
        return Fit(
            self.clusters.joined(clusters).take(pick),
            np.vstack([self.member, member[changed]])[pick],
            np.vstack([self.costs, costs])[pick],
        )


@dataclass(frozen=True)
class Mixture:
    fit: Fit
    labels: Labels
    length: float
    costs: Floats
    """Those of the fit, and a last row for noise."""


def settle(
    table: EncodedTable, coding: TableCoding, labels: Labels, steps: int = 15, earlier: Mixture | None = None
) -> Mixture:
    """Alternate re-marking and reassigning until the length stops falling. An `earlier` mixture saves work."""
    labels = renumber(labels)
    member = memberships(labels)
    if earlier is None:
        clusters, _ = coding.fit_labels(table, labels)
        fit = Fit(clusters, member, coding.costs(table, clusters))
    else:
        fit = earlier.fit.updated(table, coding, member, (member @ earlier.fit.member.T).argmax(axis=1))
    before = np.inf
    for step in range(steps + 1):
        costs = np.vstack([fit.costs, coding.noise_costs(table, len(table) - fit.clusters.size.sum())])
        cost, member = blend(costs)
        length = float(cost.sum() + fit.clusters.model_length.sum())
        labels = cheapest(costs)
        if (labels == NOISE).all():
            labels = cheapest(costs[:-1])
        used = used_labels(labels)
        if step == steps or (len(used) == len(fit.costs) and before - length < 0.5 + 1e-3 * len(table)):
            break
        before, fit = length, fit.updated(table, coding, member[used], used)
    return Mixture(fit, labels, length, costs)


def used_labels(labels: Labels) -> NDArray[np.intp]:
    return np.flatnonzero(np.bincount(labels[labels != NOISE]))
