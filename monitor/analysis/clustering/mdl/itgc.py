"""ITGC: the cells of a grid over the numbers start as clusters, and neighbours merge while that shortens the code."""

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.clicot import MAX_CLUSTERS, merge, refine
from monitor.analysis.clustering.mdl.coding import TableCoding

_MAX_AXES = 3
_MAX_CELLS = 400


def itgc(table: EncodedTable, coding: TableCoding) -> Labels:
    """The Gaussian parts of a table of numbers."""
    cells, cell_of = _grid(_axes(table))
    a, b = np.nonzero(np.triu(np.abs(cells[:, None] - cells).max(axis=2) <= 1, 1))
    labels, first = cell_of, np.unique(cell_of, return_index=True)[1]
    while True:
        ends = np.sort([labels[first[a]], labels[first[b]]], axis=0)
        pairs = np.unique(ends[:, ends[0] != ends[1]], axis=1)
        merged = merge(table, coding, labels, (pairs[0], pairs[1]))
        if merged.max() == labels.max():
            break
        labels = merged
    largest = np.argsort(-np.bincount(labels), kind="stable")[:MAX_CLUSTERS]
    return refine(table, coding, np.where(np.isin(labels, largest), labels, NOISE)).labels


def _axes(table: EncodedTable) -> Floats:
    """The numbers, or their main components where they are too many for a grid, each spread over 0 to 1."""
    x = np.clip(table.x, -5, 5)
    if x.shape[1] > _MAX_AXES:
        x = x - x.mean(axis=0)
        x = x @ np.linalg.eigh(x.T @ x)[1][:, -_MAX_AXES:]
    return np.round((x - x.min(axis=0)) / (np.ptp(x, axis=0) * (1 + 1e-6) + 1e-12), 9)


def _grid(x: Floats) -> tuple[NDArray[np.intp], Labels]:
    """The occupied cells and each record's, at twice the resolution whose histogram codes the records best."""
    n, d = x.shape

    def lay(side: int) -> tuple[NDArray[np.intp], Labels, NDArray[np.intp]]:
        flat = np.ravel_multi_index(tuple((x * side).astype(np.intp).T), (side,) * d)
        used, cell_of, count = np.unique(flat, return_inverse=True, return_counts=True)
        return np.array(np.unravel_index(used, (side,) * d)).T, cell_of, count

    best, least = 1, 0.0
    for side in np.unique(np.geomspace(2, 100, 20).astype(int)):
        count = lay(side)[2]
        if len(lay(2 * side)[2]) > min(_MAX_CELLS, max(n // 2, 8)):
            break
        stated = len(count) * (np.log(n / len(count)) / 2 + np.log(side**d / len(count)) + 1)
        if (length := stated - (count * np.log(count / n * side**d)).sum()) < least:
            best, least = side, length
    return lay(2 * best)[:2]
