"""Square roots for the series that scatter more the higher they are, such as counts and concentrations.

With a knee `k`, a reading `x` is coded as `2k (sqrt(1 + x/k) - 1)`. Below 0, and with an infinite knee, it is itself.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from monitor.models.data.kinds import is_temperature
from monitor.tuning import ROOT_GROWTH, ROOT_KNEE, ROOT_LEVELS, ROOT_STEP, ROOT_ZEROS


def rooted(levels: NDArray[np.float64], knee: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return 2 * levels / (1 + np.sqrt(1 + np.maximum(levels, 0) / knee))


def squared(roots: NDArray[np.float64], knee: NDArray[np.float64] | float) -> NDArray[np.float64]:
    """The inverse of `rooted`."""
    return roots * (1 + np.maximum(roots, 0) / (4 * knee))


def grows_noisy(known: NDArray[np.float64]) -> bool:
    """Whether the readings are never negative, and make larger steps in their upper half, far above the lower."""
    level, step = (known[1:] + known[:-1]) / 2, np.abs(np.diff(known))
    level, step = level[level > 0], step[level > 0]
    upper = level > (np.median(level) if len(level) else 0)
    if not upper.any() or known.min() < 0:
        return False
    ratio = level[upper].mean() / level[~upper].mean()
    return bool(ratio > ROOT_LEVELS and step[upper].mean() > ratio**ROOT_GROWTH * step[~upper].mean())


def _needs_root(series: Series, known: NDArray[np.float64]) -> bool:
    """Going by a first window.

    What is switched or often rests at 0, as a load or the sunshine does, drives others in a straight line. A
    temperature may yet fall below 0.
    """
    if np.mean(known == 0) > ROOT_ZEROS or is_temperature(series):
        return False
    return grows_noisy(known) and bool(np.median(np.abs(np.diff(known))) > ROOT_STEP * known.std())


def choose_knees(
    series: Sequence[Series], new: Mapping[int, NDArray[np.float64]], earlier: Mapping[int, float]
) -> dict[int, float]:
    """For the `new` series, given their readings and the knees of those that were coded `earlier`.

    Series of one quantity are coded alike, or they would not follow each other in a straight line.
    """
    votes, knees = {j: _needs_root(series[j], known) for j, known in new.items()}, {}
    for j, known in new.items():
        alike = [k for k, one in enumerate(series) if k == j or one.quantity == series[j].quantity != ""]
        said = [earlier[k] < np.inf for k in alike if k in earlier] or [votes[k] for k in alike if k in votes]
        knees[j] = float(ROOT_KNEE * np.abs(known).mean()) if np.mean(said) >= 0.5 else np.inf
    return knees
