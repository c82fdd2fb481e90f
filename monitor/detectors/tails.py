"""From what a statistic did in the window to the level that it passes only as often as the budget allows."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

USUAL, RARE = 0.1, 0.002
"""The shares of a statistic's values that lie beyond the two quantiles from which its tail is read."""

GAUSSIAN_WEIGHT = 0.82
YOUNG = 200
"""Rows, after which limits are still twice as wide as in the long run."""
_HEAVIEST = 1.6
_PARTS = 6


def quantiles(rows: NDArray[np.floating], shares: Sequence[float]) -> NDArray[np.float64]:
    """`[len(shares), ...]`: quantiles along the last axis, leaving NaN out. NaN where nothing is left."""
    ordered = np.array(rows, order="C")
    ordered.sort(axis=-1)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=-1) - 1, 0)[..., None]
    at = np.rint(last * np.array(shares)).astype(np.intp)
    return np.moveaxis(np.take_along_axis(ordered, at, axis=-1), -1, 0).astype(np.float64)


def sample_shifts(values: NDArray[np.floating], stride: int) -> dict[int, int]:
    """The columns of `[column, row]` whose readings every `stride`th row would mostly miss, and a better first row."""
    if stride == 1 or (sampled := np.isfinite(values[:, ::stride])).all():
        return {}
    seen = np.isfinite(values)
    missed = np.flatnonzero(2 * stride * np.count_nonzero(sampled, axis=1) < np.count_nonzero(seen, axis=1))
    return {j: int(np.bincount(np.flatnonzero(seen[j]) % stride).argmax()) for j in missed.tolist()}


def thinned(values: NDArray[np.floating], stride: int, shifts: Mapping[int, int]) -> NDArray[np.floating]:
    """A copy of every `stride`th row of `[column, row]`, from the first or from the column's entry in `shifts`."""
    sample = values[:, ::stride].copy()
    for j, shift in shifts.items():
        sample[j] = np.roll(values[j], -shift)[::stride]
    return sample


def tail_weight(
    usual: NDArray[np.float64], rare: NDArray[np.float64], share: NDArray[np.float64] | float
) -> NDArray[np.float64]:
    """The power of -log(chance) with which quantiles grow (a Weibull tail): 1 is exponential, more is heavier."""
    return np.clip(np.log(rare / usual) / np.log(np.log(share) / np.log(USUAL)), GAUSSIAN_WEIGHT, _HEAVIEST)


def tail_limit(
    usual: NDArray[np.float64], rare: NDArray[np.float64], chance: float, share: NDArray[np.float64] | float = RARE
) -> NDArray[np.float64]:
    """The distance from the median that is passed with this `chance`, given those of the two quantiles.

    `share` is how much lies beyond the `rare` one: more than `RARE`, where there are few values.
    """
    rare = np.maximum(rare, usual * (np.log(share) / np.log(USUAL)) ** GAUSSIAN_WEIGHT)
    return rare * (np.log(min(chance, RARE)) / np.log(share)) ** tail_weight(usual, rare, share)


def youth(rows: NDArray[np.int64] | int) -> NDArray[np.float64]:
    """How much wider a limit must be for having been read from so few rows."""
    return 1 + np.square(YOUNG / rows)


def wandering(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """The share of each row's variance that lies between its parts. Near 1, the window has not seen its range."""
    parts = values[:, values.shape[1] % _PARTS :].reshape(len(values), _PARTS, -1).astype(np.float64)
    seen = parts == parts
    parts[~seen] = 0
    count, total = seen.sum(axis=2), parts.sum(axis=2)
    common = total.sum(axis=1) ** 2 / np.maximum(count.sum(axis=1), 1)
    between = (total**2 / np.maximum(count, 1)).sum(axis=1) - common
    return between / np.maximum(np.einsum("qpn,qpn->q", parts, parts) - common, 1e-300)
