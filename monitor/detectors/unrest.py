"""How unusual the whole network is at each step, whoever is to blame."""

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.reference import Errors, Reference


def fresh_unrest(columns: int) -> NDArray[np.float64]:
    return np.zeros((1, columns))


def unrest(reference: Reference, errors: Errors, state: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.nansum(np.log1p(errors.streams[0] ** 2), axis=1)
