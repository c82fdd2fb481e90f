"""Categories that shift the numbers alike in every cluster, as sex does body size, or a weekend does a load.

Left alone, such a factor multiplies the clusters. Stating its shifts once is shorter, and leaves the real groups.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.clicot import merge, refine
from monitor.analysis.clustering.mdl.coding import TableCoding, memberships, renumber
from monitor.analysis.clustering.mdl.shapes import Description, describe


def without_factor(table: EncodedTable, found: Description) -> tuple[EncodedTable, TableCoding, Description] | None:
    """The table less the shifts of the factor that shortens its description most, and its clusters. Or None."""
    best, least = None, found.bits
    count = found.labels.max() + 1
    for j, category in enumerate(table.schema.categories):
        if not table.schema.numbers or 2 * len(category.labels) > count or _told(found.labels, table.codes[:, j]) < 0.5:
            continue
        # With the category hidden and its overall shifts removed, clusters that differed only by it merge.
        hidden = replace(table, codes=np.where(np.arange(table.codes.shape[1]) == j, -1, table.codes))
        hidden = hidden.shifted(j, _shifts(table, j, np.zeros(len(table), np.intp)), table.codes[:, j])
        coding = TableCoding(hidden)
        merged = merge(hidden, coding, found.labels)
        if _told(merged, table.codes[:, j]) > 0.9 * _told(found.labels, table.codes[:, j]):
            continue  # hardly any did, so the costly refining would be in vain
        labels = renumber(refine(hidden, coding, found.labels).labels)
        if not 2 <= labels.max() + 1 <= count - 2 or _told(labels, table.codes[:, j]) > 0.1:
            continue
        shifts = _shifts(table, j, labels)
        adjusted = table.shifted(j, shifts, table.codes[:, j])
        for coding in (TableCoding(adjusted), TableCoding(adjusted, np.maximum(labels, 0))):
            parts = renumber(refine(adjusted, coding, labels).labels)
            own = describe(adjusted, coding, parts, parts)
            bits = own.bits + shifts[2:].size * np.log2(len(table)) / 2
            if bits < least and parts.max() > 0:
                best, least = (adjusted, coding, replace(own, bits=bits)), bits
    return best


def _told(labels: Labels, codes: NDArray[np.int16]) -> float:
    """The share of a category's entropy that the clusters account for."""
    joint = memberships(labels) @ memberships(codes.astype(np.intp)).T + 1e-9
    overall, within = joint.sum(axis=0), joint / joint.sum(axis=1, keepdims=True)
    return float(1 - (joint * np.log(within)).sum() / min(overall @ np.log(overall / overall.sum()), -1e-9))


def _shifts(table: EncodedTable, j: int, labels: Labels) -> Floats:
    """How far each value of a category moves each number from its cluster's mean; last, zeros for a blank."""

    def means(member: Floats, x: Floats) -> Floats:
        return member @ x / np.maximum(member @ table.seen, 1)

    clustered = (labels != NOISE)[:, None]
    rest = (table.x - means(memberships(labels), table.x)[labels]) * table.seen * clustered
    values = np.arange(len(table.schema.categories[j].labels) + 1)[:, None]
    return means((table.codes[:, j] == values).astype(float), rest)
