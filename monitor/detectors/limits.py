"""Each channel's limits, from its behaviour on the window and the false-alert budget."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.channels import CHANNELS, ENERGY, LEVEL, MEAN, NORM, STEP, Channel
from monitor.detectors.knobs import K
from monitor.detectors.tails import GAUSSIAN_WEIGHT, RARE, USUAL, quantiles, tail_limit, tail_weight

_PARTS = 6
_SLOW = CHANNELS.index(Channel("level", LEVEL, MEAN, 20))


def fit_limits(statistics: NDArray[np.float32], rate: float, lumpy: NDArray[np.bool_], pull: NDArray[np.float64], own: NDArray[np.float64]) -> NDArray[np.float64]:
    """`[2, channel, column]`: how far below and above zero each statistic may go.

    `statistics` is `[channel, column, row]`, out of sample. `rate` is the false alerts allowed per column and row.
    `lumpy` columns, such as rain or a rarely used switch, have no tail to extrapolate from quantiles. `pull` is
    the mean of a column's link streams once its links are gone altogether.
    """
    limits, margin = np.empty((2, *statistics.shape[:2])), 1.0
    rows = np.maximum(np.isfinite(own).sum(axis=0), 20)
    share = np.maximum(RARE, 1 / rows)
    roaming = np.maximum(wandering(statistics[_SLOW, :, ::2]), wandering(own[::2].T) * np.minimum(1, K.own / rows) ** 0.5)
    for c, channel in enumerate(CHANNELS):
        chance = min(rate * max(1, channel.span / 4) / (2 * len(CHANNELS)), 1e-3)
        values = statistics[c, :, :: max(1, channel.span // 8)]
        middle, *ends = quantiles(values, (0.5, USUAL, 1 - USUAL, RARE, 1 - RARE, 0, 1))
        sides = np.abs(np.array(ends) - middle).reshape(3, 2, -1) + 1e-9
        usual, rare, most = sides if channel.mode == MEAN else sides[:, [1, 1]]
        # One side of one column has too few rows for a steady tail: each side borrows from the other.
        usual, rare = (np.sqrt(side * side.mean(axis=0)) for side in (usual, rare))
        if channel.span == 1 and len(weights := tail_weight(usual, rare, share)[:, ~lumpy & np.isfinite(middle)].ravel()):
            # Where single errors are far from Gaussian, the window has not shown the worst at any time scale.
            margin = (float(np.median(weights)) / GAUSSIAN_WEIGHT) ** K.margin
        limit = np.maximum(tail_limit(usual, rare, chance, share), np.where(lumpy, K.lump, K.most) * most)
        limit = margin * np.maximum(limit + np.outer([-1, 1], middle).clip(0), _ideal(channel, chance, rows))
        limit *= K.gain * (1 + K.young / rows) * (1 + K.few * roaming**K.wpow) ** (0 if channel.span == 1 else K.wstep if channel.stream == STEP else 1)
        if channel.shape == "link":
            # These are measured in sample, and no real link is exact: it must move by a good part of its strength.
            limit = np.maximum(limit, K.part * pull) * margin**K.link
        limits[:, c] = np.where(np.isnan(middle), np.inf, limit)
        if channel.mode != MEAN:
            limits[0, c] = np.inf
        if c in K.off:
            limits[:, c] = np.inf
    return limits


def _ideal(channel: Channel, chance: float, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """The limit for independent Gaussian errors about a mean learned from `rows` of them: the least to allow for."""
    sigma, z = np.sqrt(1 / channel.span + (K.slack_link if channel.shape == "link" else K.slack) / rows), -NormalDist().inv_cdf(chance)
    return (sigma * {MEAN: z, ENERGY: K.en * z, NORM: z + 1}[channel.mode])


def wandering(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """The share of each row's variance that lies between its parts. Near 1, the window has not seen its range."""
    parts = values[:, values.shape[1] % _PARTS :].reshape(len(values), _PARTS, -1).astype(np.float64)
    seen = parts == parts
    parts[~seen] = 0
    count, total = seen.sum(axis=2), parts.sum(axis=2)
    common = total.sum(axis=1) ** 2 / np.maximum(count.sum(axis=1), 1)
    between = (total**2 / np.maximum(count, 1)).sum(axis=1) - common
    return between / np.maximum(np.einsum("qpn,qpn->q", parts, parts) - common, 1e-300)
