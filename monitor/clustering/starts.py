"""The background that a table is coded against, and the grouping from which the search starts.

In a small table, one regression on the whole explains away groups that differ in many numbers, and no single split
can pay for undoing that. So backgrounds fitted within some first groupings compete with the plain one.
"""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from monitor.clustering.clicot import Mapper, clicot, merge, settle
from monitor.clustering.coding import Coding, renumber
from monitor.clustering.shapes import describe
from monitor.clustering.splits import seeded, start_points
from monitor.clustering.table import Labels, Table

_SMALL = 600
_COUNTS = (2, 3, 4, 5, 6, 8, 12, 20, 32)
_PURSUED = 2

Start = tuple[Coding, Labels]


def choose_coding(table: Table, run: Mapper = map) -> Start:
    plain = Coding(table)
    whole = plain, np.zeros(len(table), np.intp)
    if len(table) > _SMALL:
        return whole

    def bits(start: Start) -> float:
        return round(start[0].labelled_bits(table, start[1]), 3)

    random = np.random.default_rng(0)
    views = (start_points(table), start_points(replace(table, x=plain.gaussians.residuals(table))))
    most = min(len(table) // 2, max(8, 640 // (table.x.shape[1] + 1)))  # many groups of many numbers are slow to fit
    seeds = [seeded(points, count, random) for count, points in product(_COUNTS, views) if count <= most]
    pooled = sorted(run(partial(_pool, table), seeds), key=bits)[:_PURSUED]
    starts = [whole, *pooled, *((plain, labels) for _, labels in pooled)]
    return min(
        run(partial(_pursue, table), starts), key=lambda one: round(describe(table, one[0], one[1], one[1]).bits, 3)
    )


def _pool(table: Table, labels: Labels) -> Start:
    """Alternate fitting the background within the groups and regrouping."""
    for _ in range(4):
        coding, before = Coding(table, labels), labels
        labels = renumber(coding.costs(table, settle(table, coding, labels, steps=1).clusters).argmin(axis=0))
        labels = merge(table, coding, labels) if labels.max() >= 4 else labels
        if (labels == before).all():
            break
    return coding, labels


def _pursue(table: Table, start: Start) -> Start:
    return start[0], renumber(clicot(table, *start).labels)
