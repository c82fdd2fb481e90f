"""Reshaping columns. Each step is fitted on the rows `some` and applied to all. scikit-learn loads on first use."""

import warnings
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.scales import Floats

_REDUNDANT = 0.95
_STRATEGIES = {"width": "uniform", "frequency": "quantile", "kmeans": "kmeans"}


def discretise(values: Floats, how: str, bins: int, some: NDArray[np.intp], classes: pl.Series | None = None) -> Floats:
    """Each value's bin, NaN for a blank: of equal `width` or `frequency`, by `kmeans`, or `supervised` by `classes`."""
    from sklearn.preprocessing import KBinsDiscretizer
    from sklearn.tree import DecisionTreeClassifier

    some = some[~np.isnan(values[some])]
    known = values[some, None]
    with warnings.catch_warnings(action="ignore"):  # about ties leaving fewer bins than asked
        if how == "supervised":
            assert classes is not None
            learner = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=bins, random_state=0)
            tree = learner.fit(known, classes[some].rank("dense").fill_null(0).to_numpy()).tree_
            edges = np.sort(tree.threshold[tree.feature == 0])
        else:
            binner = KBinsDiscretizer(max(min(bins, len(known)), 2), strategy=_STRATEGIES[how], random_state=0)
            edges = binner.fit(known).bin_edges_[0][1:-1]
    return np.where(np.isnan(values), np.nan, np.searchsorted(edges, values, side="right"))


def binarise(column: pl.Series, values: Sequence[str]) -> pl.DataFrame:
    """A column of 0 and 1 for each of `values`. Blanks stay blank."""
    return pl.DataFrame({f"{column.name}={value}": (column == value).cast(pl.Float64) for value in values})


def principal_components(frame: pl.DataFrame, share: float, some: NDArray[np.intp]) -> pl.DataFrame:
    """Those that hold `share` of the standardised columns' variance. A blank counts as its column's mean."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    values = frame.cast(pl.Float64).to_numpy()
    scaled = np.nan_to_num(StandardScaler().fit(values[some]).transform(values), copy=False)
    scores = PCA(share, svd_solver="full").fit(scaled[some]).transform(scaled)
    return pl.DataFrame({f"component {i + 1}": score for i, score in enumerate(scores.T)})


def redundant(numbers: pl.DataFrame, categories: pl.DataFrame) -> dict[str, str]:
    """The columns that nearly repeat an earlier one, and which: by rank correlation, or by mutual information."""
    from sklearn.metrics import normalized_mutual_info_score

    copies: dict[str, str] = {}
    for frame in (numbers, categories):
        ranks = {column.name: column.rank().fill_null(0).to_numpy() for column in frame}
        for a, b in combinations(ranks, 2):
            both = (ranks[a] > 0) & (ranks[b] > 0)
            x, y = ranks[a][both], ranks[b][both]
            if a in copies or b in copies or both.sum() < 5 or not np.ptp(x) or not np.ptp(y):
                continue
            if frame is numbers:
                likeness = abs(np.corrcoef(x, y)[0, 1])
            else:
                likeness = normalized_mutual_info_score((2 * x).astype(int), (2 * y).astype(int))
            if likeness >= _REDUNDANT:
                copies[b] = a
    return copies
