"""Each channel's limits, from its behaviour on the window and the false-alert budget."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.channels import CHANNELS, ENERGY, MEAN, NORM
from monitor.detectors.knobs import K
from monitor.detectors.tails import quantiles, tail_limit

_PARTS = 6


def fit_limits(statistics: NDArray[np.float32], rate: float, lumpy: NDArray[np.bool_]) -> NDArray[np.float64]:
    """`[2, channel, column]`: how far below and above zero each statistic may go.

    `statistics` is `[row, channel, column]`, out of sample. `rate` is the false alerts allowed per column and row.
    `lumpy` columns, such as rain or a rarely used switch, have no tail to extrapolate from quantiles.
    """
    limits = np.empty((2, *statistics.shape[1:]))
    for c, channel in enumerate(CHANNELS):
        chance = min(rate * max(1, channel.span / 4) / (2 * len(CHANNELS)), 1e-3)
        values = statistics[:: max(1, channel.span // 8), c].T
        ends = quantiles(values, (K.p_mid, 1 - K.p_mid, K.p_hi, 1 - K.p_hi, 0, 1, 0.5))
        middle = ends[6]
        usual, rare, most = (np.stack([middle - ends[k], ends[k + 1] - middle]) for k in (0, 2, 4))
        # Independent Gaussian errors are the least that can be expected.
        sigma = np.sqrt(1 / channel.span + (channel.shape == "link") / len(statistics))
        ideal = -NormalDist().inv_cdf(chance) * sigma
        if channel.mode == ENERGY:
            ideal = 1.2 * ideal + 0.45 * ideal**2
        elif channel.mode == NORM:
            ideal += 0.8 * sigma
        if channel.shape == "link":
            # Too slow to show its tail in one window: theory holds as far as the statistic is as small as it predicts.
            excess = np.nanmax(np.abs(ends[2:4]), axis=0, initial=0) / (sigma * (3.2 if channel.mode == NORM else 2.6))
            limit = np.tile(K.link * ideal * np.maximum(excess, 1) ** 1.5, (2, 1))
        else:
            # Two sides of one column are too few rows for a steady tail: each borrows from the other.
            usual, rare = (side**K.pool * side.mean(axis=0) ** (1 - K.pool) for side in (usual, rare))
            if channel.mode == ENERGY:
                usual, rare = ends[[1, 1]] - middle, ends[[3, 3]] - middle
            limit = tail_limit(usual, rare, chance)
            limit = np.where(lumpy, np.maximum(limit, 1.5 * most), limit)
            limit = K.gain * K.cgain.get(c, 1) * limit * (1 + K.few * _wandering(values) ** 2) + np.outer(
                [-1, 1], middle
            ).clip(0)
            limit = np.maximum(limit, ideal)
        limits[:, c] = np.where(np.isnan(middle), np.inf, limit)
        if channel.mode != MEAN:
            limits[0, c] = np.inf
        if c in K.off:
            limits[:, c] = np.inf
    return limits


def _wandering(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """The share of each row's variance that lies between its parts. Near 1, the window has not seen its range."""
    parts = values[:, values.shape[1] % _PARTS :].reshape(len(values), _PARTS, -1).astype(np.float64)
    seen = parts == parts
    parts[~seen] = 0
    count, total = seen.sum(axis=2), parts.sum(axis=2)
    common = total.sum(axis=1) ** 2 / np.maximum(count.sum(axis=1), 1)
    between = (total**2 / np.maximum(count, 1)).sum(axis=1) - common
    return between / np.maximum(np.einsum("qpn,qpn->q", parts, parts) - common, 1e-300)
