"""From what a statistic did in the window to the level that it passes only as often as the budget allows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.knobs import K


def quantiles(rows: NDArray[np.floating], shares: Sequence[float]) -> NDArray[np.float64]:
    """`[len(shares), ...]`: quantiles along the last axis, leaving NaN out. NaN where nothing is left."""
    ordered = np.array(rows, order="C")
    ordered.sort(axis=-1)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=-1) - 1, 0)[..., None]
    at = np.rint(last * np.array(shares)).astype(np.intp)
    return np.moveaxis(np.take_along_axis(ordered, at, axis=-1), -1, 0).astype(np.float64)


def tail_limit(
    usual: NDArray[np.float64], rare: NDArray[np.float64], chance: NDArray[np.float64] | float
) -> NDArray[np.float64]:
    """The level passed with this `chance`, if the tail beyond the `USUAL` and `RARE` quantiles is exponential."""
    return rare + (rare - usual) * np.log(K.p_hi / np.minimum(chance, K.p_hi)) / np.log(K.p_mid / K.p_hi)
