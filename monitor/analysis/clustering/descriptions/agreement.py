"""How well clusters agree with known classes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.analysis.clustering.columns.attributes import Attribute, Category, Number
from monitor.analysis.clustering.columns.encoded import Labels

TITLES = {
    "nmi": "NMI",
    "rand": "Rand index",
    "precision": "Pairwise precision",
    "recall": "Pairwise recall",
    "f": "Pairwise F",
    "category_utility": "Category utility",
}


def agreement(labels: Labels, truth: pl.Series) -> dict[str, float]:
    """Over the records whose class is known. Noise counts as one cluster."""
    from sklearn.metrics import normalized_mutual_info_score, pair_confusion_matrix, rand_score

    found, classes = labels[truth.is_not_null().to_numpy()], truth.drop_nulls().rank("dense").to_numpy()
    (_, only_found), (only_true, both) = pair_confusion_matrix(classes, found)
    precision = both / (both + only_found) if both + only_found else 1.0
    recall = both / (both + only_true) if both + only_true else 1.0
    return {
        "nmi": float(normalized_mutual_info_score(classes, found, average_method="geometric")),
        "rand": float(rand_score(classes, found)),
        "precision": float(precision),
        "recall": float(recall),
        "f": float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0,
    }


def category_utility(labels: Labels, frame: pl.DataFrame, attributes: Sequence[Attribute]) -> float:
    """How many more values per cluster can be guessed knowing the cluster. Numbers count by their quintile."""
    clusters = np.unique(labels, return_inverse=True)[1]
    gain = 0.0
    for attribute in attributes:
        codes = attribute.codes(frame) if isinstance(attribute, Category) else _quintiles(attribute, frame)
        counts = np.zeros((clusters.max() + 1, codes.max() + 2))
        np.add.at(counts, (clusters[codes >= 0], codes[codes >= 0]), 1)
        total = max(counts.sum(), 1)
        within = (counts**2 / np.maximum(counts.sum(axis=1, keepdims=True), 1)).sum() / total
        gain += within - ((counts.sum(axis=0) / total) ** 2).sum()
    return float(gain / (clusters.max() + 1))


def _quintiles(number: Number, frame: pl.DataFrame) -> Labels:
    values = number.values(frame)
    return np.where(np.isnan(values), -1, np.searchsorted(np.nanquantile(values, (0.2, 0.4, 0.6, 0.8)), values))
