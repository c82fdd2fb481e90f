"""Each channel's limits, from its behaviour on the window and the false-alert budget."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.channels import CHANNELS, ENERGY, LEVEL, MEAN, NORM, SPIKE, Channel
from monitor.detectors.tails import (
    RARE,
    USUAL,
    YOUNG,
    quantiles,
    sample_shifts,
    tail_limit,
    tail_weight,
    thinned,
    wandering,
    youth,
)

_SLOW = CHANNELS.index(Channel("level", LEVEL, MEAN, 20))
_FAST_LINK = next(c for c, channel in enumerate(CHANNELS) if channel.shape == "link")
_NEARLY_GAUSSIAN = 0.9  # a tail weight that chance alone can give Gaussian errors
_DOUBT = 1.12  # a tail read from one window is as often too short as too long, and the short ones cost more
_DAYS = 0.15  # so many count as one independent value of a level error
_SHORT = 1000  # rows
_MOVED = 0.4
_EPISODE = 32  # rows, besides those over which a channel remembers


@dataclass(frozen=True, slots=True)
class Traits:
    """What the limits need to know of each column, besides its statistics."""

    rows: NDArray[np.int64]
    days: NDArray[np.float64]
    lumpy: NDArray[np.bool_]
    """It has no tail to read from quantiles, like rain or a rarely used switch."""
    witnessed: NDArray[np.bool_]
    wandering: NDArray[np.float64]
    pull: NDArray[np.float64]
    """The mean of its link streams once its links are gone altogether."""


def fit_limits(statistics: NDArray[np.float32], rate: float, traits: Traits) -> NDArray[np.float64]:
    """`[2, channel, column]`: how far below and above zero each statistic may go.

    `statistics` is `[channel, column, row]`. `rate` is the false alerts allowed per column and row.
    """
    rows = np.maximum(traits.rows, 20)
    share = np.maximum(RARE, 1 / rows)
    # A fit to a short window can hide the wandering of a series from its errors, but not for long.
    roaming = np.maximum(
        wandering(_sample(statistics[_SLOW], 2)), traits.wandering * np.minimum(1, _SHORT / rows) ** 0.5
    )
    # Where single errors are far from Gaussian, the window has not shown the worst, least of all a short one.
    spikes = _reach(statistics, SPIKE, traits.lumpy)
    wildness = _wildness(spikes, share, traits.lumpy)
    margin = _DOUBT * wildness ** (1.45 + 3 * YOUNG / rows) * youth(rows)
    limits = np.empty((2, *statistics.shape[:2]))
    for c, channel in enumerate(CHANNELS):
        chance = min(rate * max(1, channel.span / 4) / (2 * len(CHANNELS)), 1e-3)
        limit = _ideal(channel, chance, rows)
        drift = 1 + 4 * roaming**2 if channel.stream == LEVEL or channel.shape == "link" else 1
        if channel.shape == "link":
            # Too slow to show a tail in one window, but close to theory as far as the fastest of them is.
            if c == _FAST_LINK:
                excess = np.fmax(_reach(statistics, c, traits.lumpy)[2].max(axis=0) * np.sqrt(channel.span) / 2.9, 1)
            # No real link is exact: it must move by a good part of its strength.
            limit = np.maximum(limit * excess**1.5, _MOVED * traits.pull) * margin**1.3
            limit = np.where(traits.pull > 0, limit * drift, np.inf)
        else:
            middle, usual, rare, most = spikes if c == SPIKE else _reach(statistics, c, traits.lumpy)
            # Level errors last for hours, so a few days show little of their tail, however many rows they have.
            few = np.minimum(1.5 * channel.span / rows, _DAYS / traits.days).clip(share, np.maximum(share, 0.03))
            seen = np.maximum(
                tail_limit(usual, rare, chance, few if channel.stream == LEVEL else share), 3 * most * traits.lumpy
            )
            limit = margin * drift * np.maximum(seen + np.outer([-1, 1], middle).clip(0), limit)
            if channel.mode == MEAN and c != SPIKE:
                # Large errors count by their root here, and so must the margins, or no fault could reach the limit.
                limit = np.minimum(limit, np.sqrt(limit * np.maximum(3, 1.5 * (most + np.abs(middle)))))
        limits[:, c] = limit
        if channel.mode != MEAN:
            limits[0, c] = np.inf
        elif channel.shape == "link":
            limits[1, c] = np.inf  # a link looks stronger whenever its parent has more to say
        if channel.shape == "astray":
            limits[:, c, ~traits.witnessed] = np.inf
    return np.where(np.isnan(limits), np.inf, limits)


def _sample(values: NDArray[np.float32], stride: int) -> NDArray[np.floating]:
    return thinned(values, stride, sample_shifts(values, stride))


def _reach(statistics: NDArray[np.float32], c: int, lumpy: NDArray[np.bool_]) -> tuple[NDArray[np.float64], ...]:
    """A channel's median, and how far from it, below and above, are its usual, rare and most extreme values."""
    channel = CHANNELS[c]
    stride = max(1, channel.span // 8)
    values, length = _sample(statistics[c], stride), (_EPISODE + 2 * channel.span) // stride
    if values.shape[1] > 10 * length:
        # The worst episode may be a fault that went unnoticed, and must not leave the series deaf for a whole window.
        for j, worst in zip(np.flatnonzero(~lumpy), np.nan_to_num(np.abs(values[~lumpy])).argmax(axis=1), strict=True):
            values[j, max(worst - length // 2, 0) : worst + length] = np.nan
    middle, *ends = quantiles(values, (0.5, USUAL, 1 - USUAL, RARE, 1 - RARE, 0, 1))
    sides = np.abs(np.array(ends) - middle).reshape(3, 2, -1) + 1e-9
    usual, rare, most = sides if channel.mode == MEAN else sides[:, [1, 1]]
    # One side of one column has too few rows for a steady tail: each side borrows from the other.
    return middle, *(np.sqrt(side * side.mean(axis=0)) for side in (usual, rare)), most


def _wildness(spikes: tuple[NDArray[np.float64], ...], share: NDArray[np.float64], lumpy: NDArray[np.bool_]) -> float:
    """How much heavier than Gaussian the tails of a group's single errors are, given their `_reach`."""
    middle, usual, rare, _ = spikes
    weights = tail_weight(usual, rare, share)[:, ~lumpy & np.isfinite(middle)]
    return max(float(np.median(weights)) / _NEARLY_GAUSSIAN, 1) if weights.size else 1.0


def _ideal(channel: Channel, chance: float, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """The limit for independent Gaussian errors: the least to allow for.

    Real series also move slowly, so a level learned from `rows` is trusted only as if it came from far fewer.
    """
    sigma = np.sqrt(1 / channel.span + (1.5 if channel.shape == "link" else 25) / rows)
    z = -NormalDist().inv_cdf(chance)
    return sigma * {MEAN: z, ENERGY: 0.7 * z, NORM: z + 1}[channel.mode]
