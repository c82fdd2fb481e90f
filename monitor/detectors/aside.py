"""Series whose values say nothing of their health: constants and set-points."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from monitor.detectors.features import Features
from monitor.detectors.reference import NEED
from monitor.grid.groups import quantity_of

_FEW_CHANGES = 8
_SET_POINT = re.compile(r"set.?p(oin)?t|target|soll|(?<![a-z])sp$", re.IGNORECASE)


def reasons_aside(
    observed: NDArray[np.float64], features: Features, have: NDArray[np.int64], series: Sequence[Series]
) -> tuple[str, ...]:
    """Why each series that has enough rows cannot be judged by its values all the same."""
    changes = np.add.reduceat(np.count_nonzero(np.abs(np.diff(observed, axis=0)) > 0, axis=0), features.first)
    reasons = [""] * len(have)
    for j in np.flatnonzero((have >= NEED) & (changes < _FEW_CHANGES)).tolist():
        own = observed[:, features.series == j]
        moves = np.count_nonzero(np.diff(own[np.isfinite(own[:, 0])], axis=0).any(axis=1))
        if moves < _FEW_CHANGES:
            reasons[j] = (
                "it hardly ever changes, like a set-point" if moves else "it has been constant for the whole window"
            )
    for j in np.flatnonzero((have >= NEED) & (changes < have / 10)).tolist():
        if _SET_POINT.search(quantity_of(series[j].name)):
            reasons[j] = reasons[j] or "it is a set-point"
    return tuple(reasons)
