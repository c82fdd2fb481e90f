"""Signs that a lasting fault is none: the world has changed, or the model had seen too little of it."""

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.witnesses import LAGS

PIECES = 96
"""An error is followed in so many equal pieces, so its rows must be a multiple of this."""

_ALIKE = 0.9
_NEW = 3.0  # times its earlier spread


def stirred(before: NDArray[np.float64], around: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The columns that move far more than they did `before`."""
    earlier, now = (np.ma.masked_invalid(values).std(axis=0).filled(np.nan) for values in (before, around))
    return now > _NEW * earlier


def vouched(around: NDArray[np.float64], j: int, others: NDArray[np.bool_]) -> bool:
    """Whether one of the `others` has done the same as column `j`, whose fault is the second half of `around`."""
    half = len(around) // 2
    for k in np.flatnonzero(others):
        for lag in LAGS:
            for first, second in ((j, k), (k, j)):
                pair = np.column_stack([around[: len(around) - lag, first], around[lag:, second]])
                # Two offsets, or a gateway that sends zeros for all, agree on the step but on nothing after it.
                if all(_alike(rows) for rows in (pair, pair[half + half // 8 :])):
                    return True
    return False


def _alike(pair: NDArray[np.float64]) -> bool:
    seen = pair[np.isfinite(pair).all(axis=1)]
    return 2 * len(seen) > len(pair) and bool(np.ptp(seen, axis=0).all() and np.corrcoef(seen.T).flat[1] > _ALIKE)


def excursions(error: NDArray[np.float64]) -> int:
    """How often an error that keeps to one side has gone far out from nearly nothing."""
    course = np.ma.masked_invalid(error).reshape(PIECES, -1).mean(axis=1).compressed()
    if len(course) < PIECES // 2 or np.diff(course).var() >= course.var():  # noise has no course
        return 0
    course /= course[np.abs(course).argmax()]
    far = course[(course > 0.6) | (course < 0.25)] > 0.6
    return int(np.count_nonzero(np.diff(far, prepend=False) & far)) if course.min() > -0.25 else 0
