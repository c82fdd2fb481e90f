"""Repeatable samples."""

import numpy as np
import polars as pl
from numpy.typing import NDArray


def sample_rows(n: int, size: int, strata: pl.Series | None = None) -> NDArray[np.intp]:
    """At most `size` of `n` rows, in order: at random, or with each value of `strata` in its proportion."""
    if n <= size:
        return np.arange(n)
    if strata is None:
        return np.sort(np.random.default_rng(0).choice(n, size, replace=False))
    from sklearn.utils import resample

    classes = strata.rank("dense").fill_null(0).to_numpy()
    return np.sort(resample(np.arange(n), n_samples=size, replace=False, stratify=classes, random_state=0))
