"""The code for numbers: a chain of regressions, of which a cluster restates only those that are specific to it.

Everything works on many clusters at once; the first axis is the cluster.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.encoded import EncodedTable
from monitor.analysis.clustering.columns.scales import Floats

_LOG_TAU = float(np.log(2 * np.pi))
_NEGLIGIBLE = 1e-16  # a record's share in a cluster, against the largest there
_CACHED = 50_000  # numbers that fit the processor's cache
# How often each form occurs in a cluster that is shifted throughout, and in one that restates much.
_PRIORS = ((0.2, 0.72, 0.02, 0.02, 0.02, 0.02), (0.1, 0.1, 0.1, 0.35, 0.25, 0.1))

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Gaussians:
    """`weights @ x - offset` has independent entries with the given `variance`. `weights` is unit lower triangular."""

    weights: Floats
    offset: Floats
    variance: Floats

    def take(self, which: NDArray[np.bool_] | Indices) -> "Gaussians":
        return Gaussians(self.weights[which], self.offset[which], self.variance[which])

    def joined(self, other: "Gaussians") -> "Gaussians":
        pairs = (self.weights, other.weights), (self.offset, other.offset), (self.variance, other.variance)
        return Gaussians(*map(np.concatenate, pairs))

    def moved_to(self, means: Floats) -> "Gaussians":
        """Copies of one chain, with these means."""
        copies = self.take(np.zeros(len(means), np.intp))
        return Gaussians(copies.weights, means @ self.weights[0].T, copies.variance)

    def residuals(self, table: EncodedTable) -> Floats:
        """What the first chain leaves unexplained of each number; 0 for a blank."""
        return (table.x @ self.weights[0].T - self.offset[0]) * table.seen

    def costs(self, table: EncodedTable) -> Floats:
        """Minus the log-density of each record's numbers under each cluster, blanks integrated out."""
        root, shift = self._whitening
        cost = (root**2).sum(axis=1) @ table.blur.T + (np.log(self.variance) + _LOG_TAU).sum(axis=1, keepdims=True)
        affine, step = np.concatenate([root, -shift[:, :, None]], axis=2), 1 + _CACHED // (table.x.size + 1)
        for c in range(0, len(root), step):
            some = affine[c : c + step]
            residual = (some.reshape(-1, some.shape[2]) @ table.design).reshape(*some.shape[:2], len(table))
            cost[c : c + step] += np.einsum("kdn,kdn->kn", residual, residual)
        for rows, columns in table.gaps:
            gradient, precision = self._blanks(table, rows, columns, np.arange(len(root)))
            explained = np.vecdot(gradient, _times(np.linalg.inv(precision), gradient))
            cost[:, rows] += np.linalg.slogdet(precision)[1] - explained - columns.shape[1] * _LOG_TAU
        return cost / 2

    def expected(
        self, table: EncodedTable, rows: Indices, columns: Indices, clusters: Indices
    ) -> tuple[Floats, Floats]:
        """The mean and the covariance of the blank numbers of `rows` in some clusters, given their other numbers."""
        gradient, precision = self._blanks(table, rows, columns, clusters)
        covariance = np.linalg.inv(precision).astype(float, copy=False)
        return -_times(covariance, gradient), covariance

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        deviation = np.sqrt(self.variance)
        return self.weights / deviation[:, :, None], self.offset / deviation

    @cached_property
    def _precision(self) -> Floats:
        root = self._whitening[0]
        precision = root.mT @ root
        np.einsum("kii->ki", precision)[:] *= 1 + 1e-12
        return precision

    @cached_property
    def _pull(self) -> Floats:
        """The precision times the mean."""
        root, shift = self._whitening
        return (shift[:, None] @ root)[:, 0]

    def _blanks(self, table: EncodedTable, rows: Indices, columns: Indices, clusters: Indices) -> tuple[Floats, Floats]:
        """The slope and the curvature of the cost along the blank numbers of `rows`."""
        used, place = _distinct(columns)
        precision = self._precision[clusters[:, None], used]
        slope = precision @ table.x[rows].T - self._pull[clusters[:, None], used, None]
        return slope[:, place, np.arange(len(rows))[:, None]], precision[:, place[:, :, None], columns[:, None, :]]


def _distinct(columns: Indices) -> tuple[Indices, Indices]:
    """The columns that occur, and the place of each entry among them."""
    occurs = np.bincount(columns.ravel()) > 0
    return occurs.nonzero()[0], (occurs.cumsum() - 1)[columns]


def _times(matrices: NDArray[np.floating], vectors: Floats) -> Floats:
    """Symmetric matrices, one for each record or one for all, applied to the records' vectors."""
    return vectors @ matrices[:, 0] if matrices.shape[1] == 1 else (matrices @ vectors[..., None])[..., 0]


def moments(table: EncodedTable, member: Floats, guess: Gaussians | None) -> tuple[Floats, Floats]:
    """The weighted sums of the numbers and of their products. Blanks count as `guess` expects them, if there is one."""
    d, negligible = table.x.shape[1], _NEGLIGIBLE * member.max(axis=1, keepdims=True)
    if guess is None and table.gaps:
        guess = _independent(table, member)
    first, second = member @ table.x, _products(table, member)
    second[:, range(d), range(d)] += member @ table.blur
    # So far blanks counted as 0. What they add touches only their own rows and columns.
    for rows, columns in table.gaps:
        assert guess is not None
        # Of many clusters, few have any of these records.
        some = np.flatnonzero((member[:, rows] > negligible).any(axis=1))
        mean, covariance = guess.expected(table, rows, columns, some)
        used, place = _distinct(columns)
        k, u, share = len(some), len(used), member[some[:, None], rows]
        filled = np.zeros((k, u, len(rows)))
        filled[:, place, np.arange(len(rows))[:, None]] = mean
        weighted = filled * share[:, None]
        first[some[:, None], used] += weighted.sum(axis=2)
        cell = (np.arange(k)[:, None, None, None] * u + place[:, :, None]) * u + place[:, None, :]
        spread = covariance * (share.sum(axis=1, keepdims=True) if len(columns) == 1 else share)[:, :, None, None]
        among = weighted @ filled.mT + np.bincount(cell.ravel(), spread.ravel(), k * u * u).reshape(k, u, u)
        across = weighted @ table.x[rows]
        second[some[:, None], :, used] += across
        across[:, :, used] += among
        second[some[:, None], used] += across
    return first, second


def _products(table: EncodedTable, member: Floats) -> Floats:
    """Each cluster's weighted sums of the numbers' products."""
    if len(member) * table.x.size <= _CACHED:
        return (table.design[:-1] * member[:, None]) @ table.x
    products = []
    # Of many clusters, each has few of the records, and the others' shares would be lost in rounding.
    for share, counted in zip(member, member > _NEGLIGIBLE * member.max(axis=1, keepdims=True), strict=True):
        rows = counted.nonzero()[0]
        weighted = table.design[:-1].take(rows, axis=1) * np.sqrt(share.take(rows))
        products.append(weighted @ weighted.T)
    return np.array(products)


def _independent(table: EncodedTable, member: Floats) -> Gaussians:
    count = member @ table.seen + 1e-6
    mean = member @ table.x / count
    variance = (member @ (table.x**2 + table.blur) + 1e-6) / count - mean**2
    d = mean.shape[1]
    return Gaussians(np.broadcast_to(np.eye(d), (len(mean), d, d)), mean, np.maximum(variance, 1e-12))


def fit_gaussians(
    mean: Floats, covariance: Floats, seen: Floats, background: Gaussians, centred: bool = False
) -> tuple[Callable[[], Gaussians], Floats, Floats]:
    """The cheapest chain for each cluster, the nats that state it, and the nats that its members then take.

    The chains are built only when called for: that is most of the work, and many fits serve only to compare lengths.

    Each attribute takes one of six forms. It follows the background, or has a mean of its own, or also a variance and
    one of four sets of slopes on the earlier attributes: the background's, none, the one that helps most, or all.
    Means that are `centred` are known already.
    """
    k, d = mean.shape
    if d == 0:
        return lambda: Gaussians(covariance, mean, mean), np.zeros(k), np.zeros(k)
    at, cluster = np.arange(d), np.arange(k)[:, None]
    covariance = covariance.copy()
    own = np.einsum("kii->ki", covariance)  # a view
    own += 1e-10 * (own + mean**2) + 1e-14
    explained = covariance**2
    explained /= own[:, None, :]
    explained *= at[:, None] > at
    parent = explained.argmax(axis=2)
    slope = covariance[cluster, at, parent] / own[cluster, parent] * (at > 0)
    # All the slopes of an attribute can be fitted only to more records than there are earlier attributes.
    fitted = min(d, int(seen.max()) + 1)
    lower = np.linalg.cholesky(covariance[:, :fitted, :fitted])
    left = np.ones((6, k, d))
    left[:3], left[3] = np.vecdot(background.weights @ covariance, background.weights), own
    left[4], left[5, :, :fitted] = own - slope**2 * own[cluster, parent], np.einsum("kii->ki", lower) ** 2
    left = np.maximum(left, 1e-14)
    shift = mean @ background.weights[0].T - background.offset

    terms = np.ones((6, 1, d))
    terms[4], terms[5] = 2, at + 1
    variance = left * np.maximum(seen, 1) / np.maximum(seen - terms, 0.5)
    left[0] += shift**2
    variance[:2] = background.variance
    data = seen * (np.log(variance) + _LOG_TAU + left / variance) / 2
    # A mean or a slope is stated to within its standard error, so those of a tight cluster take more digits.
    # So does a mean that is far out.
    digits = np.log(np.maximum(seen, 1)) / 2
    model_length = (terms - centred) * np.log1p(seen / np.minimum(variance, 1)) / 2 + (terms - 1) / 4
    model_length[:3] += 2 * np.log1p(shift**2 / 4)
    model_length[3:] += 2 * np.log1p(mean**2 / 4)
    model_length[2:] += np.where(seen < terms[2:] + 0.99, np.inf, digits)
    model_length[4] += np.log(np.maximum(at, 1))
    model_length[0] = 0

    rare = 1 / (5 * (1 + d))
    naming = -np.log([[1 - 5 * rare, *[rare] * 5], *_PRIORS])[:, :, None, None]
    total = data + model_length + naming
    prior = total.min(axis=1).sum(axis=2).argmin(axis=0)
    form = total.argmin(axis=1)[prior, cluster[:, 0]]
    best = form, cluster, at
    stated = (model_length[best] + naming[prior[:, None], form, 0, 0]).sum(axis=1) + np.log(len(naming))

    def chains() -> Gaussians:
        weights = np.concatenate([background.weights[0], np.eye(d)])[at + d * (form >= 3)]
        weights[cluster, at, parent] -= slope * (form == 4)
        if (full := (form == 5).any(axis=1)).any():
            m = (form == 5).any(axis=0).nonzero()[0][-1] + 1
            regressions = _inverse(lower[full, :m, :m]) * np.sqrt(left[5, full, :m, None])
            weights[full, :m, :m] = np.where(form[full, :m, None] == 5, regressions, weights[full, :m, :m])
        offset = np.where(form == 0, background.offset, np.vecdot(weights, mean[:, None, :]))
        return Gaussians(weights, offset, variance[best])

    return chains, stated, data[best].sum(axis=1)


def _inverse(lower: NDArray[np.floating]) -> Floats:
    """Of lower triangular matrices, by halves, which is several times quicker than for matrices of any form."""
    half = lower.shape[1] // 2
    if half < 6:
        return np.linalg.inv(lower).astype(float, copy=False)
    inverse = np.zeros(lower.shape)
    top = inverse[:, :half, :half] = _inverse(lower[:, :half, :half])
    bottom = inverse[:, half:, half:] = _inverse(lower[:, half:, half:])
    inverse[:, half:, :half] = -bottom @ lower[:, half:, :half] @ top
    return inverse


def standard(d: int) -> Gaussians:
    """What is known of scaled numbers before anything is stated."""
    return Gaussians(np.eye(d)[None], np.zeros((1, d)), np.ones((1, d)))
