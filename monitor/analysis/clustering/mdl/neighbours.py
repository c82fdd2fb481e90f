"""Nearest neighbours under the hierarchy distance, in memory that grows only with the number of records."""

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.attributes import Category
from monitor.analysis.clustering.columns.encoded import EncodedTable, Schema
from monitor.analysis.clustering.columns.scales import Floats

_BLOCK = 500_000


def category_distances(category: Category, path: NDArray[np.float32]) -> Floats:
    """Between the labels, and in a last row and column from a blank, which is at their mean distance.

    Nominal values are as far apart as the path between them in the concept tree, ordered ones as their ranks. The
    largest distance is 2, like that between two typical numbers on opposite sides of their mean.
    """
    rank = np.arange(len(category.labels))
    apart = np.abs(rank - rank[:, None]).astype(float)
    if category.period is not None:
        apart = np.minimum(apart, len(rank) - apart)
    elif category.type == "nominal":
        depth = path[:-1].sum(axis=1)
        apart = (depth + depth[:, None] - 2 * path[:-1] @ path[:-1].T).astype(float)
    apart *= 2 / max(apart.max(), 1)
    if category.type == "asymmetric":
        apart[0, 0] = apart.mean()  # a shared absence says no more than a blank
    return np.pad(apart, (0, 1), constant_values=apart.mean())


def numbers_only(table: EncodedTable) -> EncodedTable:
    return EncodedTable(Schema.of(table.schema.numbers), table.x, table.width, table.codes[:, :0])


def nearest(queries: EncodedTable, among: EncodedTable, k: int) -> tuple[Floats, NDArray[np.intp]]:
    """The distances to, and the positions of, each query's `k` nearest records. A blank number lies at the median."""
    k = min(k, len(among))
    if not among.schema.categories and among.x.shape[1] <= 6 and len(queries) * len(among) > 4_000_000:
        from scipy.spatial import KDTree  # slow to import, and small tables do without

        return KDTree(among.x).query(queries.x, list(range(1, k + 1)))
    # One product gives the squared distances: each query's marks pick its entries from each record's distance rows.
    left, right = [queries.x, np.ones((len(queries), 1))], [-2 * among.x, (among.x**2).sum(axis=1, keepdims=True)]
    for j, (category, path) in enumerate(zip(among.schema.categories, among.schema.forest.paths, strict=True)):
        left.append(np.eye(len(path))[queries.codes[:, j]])
        right.append(category_distances(category, path)[among.codes[:, j]] ** 2)
    marks, rows = np.hstack(left), np.hstack(right).T
    squared, index = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
    step = max(_BLOCK // len(among), 1)
    for start in range(0, len(queries), step):
        block = marks[start : start + step] @ rows
        near = block.argmin(axis=1)[:, None] if k == 1 else np.argpartition(block, k - 1, axis=1)[:, :k]
        index[start : start + step], squared[start : start + step] = near, np.take_along_axis(block, near, axis=1)
    squared = np.round(np.maximum(squared + (queries.x**2).sum(axis=1, keepdims=True), 0), 12)
    order = np.lexsort((index, squared))
    return np.sqrt(np.take_along_axis(squared, order, axis=1)), np.take_along_axis(index, order, axis=1)
