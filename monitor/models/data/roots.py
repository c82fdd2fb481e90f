"""Square roots for the series that scatter more the higher they are, such as counts and concentrations.

With a knee `k`, a reading `x` is coded as `2k (sqrt(1 + x/k) - 1)`. Below 0, and with an infinite knee, it is itself.
"""

import numpy as np
from numpy.typing import NDArray

from connectors.core.quantities import names_temperature
from connectors.core.series import Series
from monitor.tuning import ROOT_KNEE, ROOT_SPREAD, ROOT_STEP


def rooted(levels: NDArray[np.float64], knee: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return 2 * levels / (1 + np.sqrt(1 + np.maximum(levels, 0) / knee))


def squared(roots: NDArray[np.float64], knee: NDArray[np.float64] | float) -> NDArray[np.float64]:
    """The inverse of `rooted`."""
    return roots * (1 + np.maximum(roots, 0) / (4 * knee))


def needs_root(series: Series, known: NDArray[np.float64]) -> bool:
    """Whether the readings vary much against their height above 0, and keep moving, unlike a load that is switched."""
    if series.kind == "binary" or names_temperature(f"{series.name.rpartition('/')[2]} {series.unit}"):
        return False
    spread, step = known.std(), np.median(np.abs(np.diff(known)))
    return bool(known.min() >= 0 and spread > ROOT_SPREAD * known.mean() and step > ROOT_STEP * spread)


def knee_of(known: NDArray[np.float64]) -> float:
    return float(ROOT_KNEE * np.abs(known).mean())
