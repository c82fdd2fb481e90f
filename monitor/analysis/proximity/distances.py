"""Distances and similarities of two vectors without gaps."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import distance

Floats = NDArray[np.float64]


def minkowski(x: Floats, y: Floats, order: float, weights: Floats | None = None) -> float:
    return float(distance.minkowski(x, y, order, weights))


def mahalanobis(x: Floats, y: Floats, precision: Floats) -> float:
    """`precision` is the inverse of the covariance."""
    return float(distance.mahalanobis(x, y, precision))


def simple_matching(x: Floats, y: Floats, weights: Floats | None = None) -> float:
    return 1 - float(distance.hamming(x, y, weights))


def jaccard(x: Floats, y: Floats, weights: Floats | None = None) -> float:
    """Of what is present, meaning not zero. NaN if nothing ever is."""
    return 1 - float(distance.jaccard(x != 0, y != 0, weights)) if x.any() or y.any() else np.nan


def cosine(x: Floats, y: Floats, weights: Floats | None = None) -> float:
    return 1 - float(distance.cosine(_scaled(x), _scaled(y), weights)) if x.any() and y.any() else np.nan


def correlation(x: Floats, y: Floats, weights: Floats | None = None) -> float:
    return 1 - float(distance.correlation(_scaled(x), _scaled(y), weights)) if np.ptp(x) and np.ptp(y) else np.nan


def gower(differences: Floats, shared_absence: NDArray[np.bool_], weights: Floats | None = None) -> float:
    """The weighted mean similarity, given each attribute's difference from 0 to 1, or NaN where a value is missing."""
    counted = (1.0 if weights is None else weights) * (np.isfinite(differences) & ~shared_absence)
    return 1 - float(np.nansum(counted * differences) / counted.sum()) if counted.any() else np.nan


def _scaled(x: Floats) -> Floats:
    """To at most 1, so that squares neither overflow nor vanish."""
    return x / np.abs(x).max()
