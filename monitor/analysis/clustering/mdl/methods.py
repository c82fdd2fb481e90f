"""The three methods as descriptions of one table, and `auto`, which keeps the shortest."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from connectors.core.exceptions import InputError
from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.clicot import Mapper, clicot, exactly, merge, refine
from monitor.analysis.clustering.mdl.coding import TableCoding, memberships, renumber
from monitor.analysis.clustering.mdl.itgc import itgc
from monitor.analysis.clustering.mdl.mdbscan import mdbscan
from monitor.analysis.clustering.mdl.neighbours import numbers_only
from monitor.analysis.clustering.mdl.shapes import Description, describe, fuse, owners
from monitor.config.clustering import Method

_GAP_CREDIT = 0.3  # bits a record
_FEW_DIRECTIONS = 4


@dataclass(frozen=True)
class Candidate:
    method: Method
    description: Description
    view: EncodedTable | None = None
    """For density clusters: the records as their distances were taken. Others join their nearest of these."""


def candidates(
    table: EncodedTable, coding: TableCoding, start: Labels, method: Method, count: int | None, run: Mapper = map
) -> list[Candidate]:
    """The results of the methods asked for, the shortest first."""
    if method == "itgc" and not table.schema.numbers:
        raise InputError("itgc needs a column of measured numbers; use auto or clicot for categories")
    if method == "auto":
        found = _auto(table, coding, start, run)
    elif method == "clicot":
        found = [_fused(method, table, coding, renumber(clicot(table, coding, start, run).labels))]
    elif method == "itgc":
        found = [_fused(method, table, coding, _grid_parts(table))]
    else:
        labels = _dense_groups(coding, table, table)
        found = [
            Candidate(method, describe(table, coding, labels, _parts_within(table, coding, labels, start, run)), table)
        ]
    found.sort(key=_rank)
    if count is not None and found[0].description.labels.max() + 1 != count:
        labels = exactly(table, coding, found[0].description.labels, count)
        return [Candidate(found[0].method, describe(table, coding, labels, labels))]
    return found


def _auto(table: EncodedTable, coding: TableCoding, start: Labels, run: Mapper) -> list[Candidate]:
    views = [table, numbers_only(table)] if table.schema.numbers and table.schema.categories else [table]
    dense = run(partial(_dense_groups, coding, table), views)
    grid = run(_grid_parts, [table] if table.schema.numbers else [])
    searched: dict[Method, Labels] = {"clicot": renumber(clicot(table, coding, start, run).labels)}
    searched.update(("itgc", parts) for parts in grid)
    found = [_fused(method, table, coding, parts) for method, parts in searched.items()]
    leader = min(found, key=_rank)
    lead_parts = searched[leader.method]
    for view, groups in zip(views, dense, strict=True):
        if groups.max() < 1:
            continue
        parts = _parts_within(table, coding, groups, lead_parts, run, searched=leader.method == "clicot")
        own = describe(table, coding, fuse(table, coding, parts, groups), parts)
        if not own.is_curved:  # Gaussians draw better borders between such clusters than the neighbour graph does
            redrawn = _fused("mdbscan", table, coding, renumber(refine(table, coding, parts).labels))
            found.append(redrawn)
            # But they overlook a narrow gap, which then stands. Categories and blanks open gaps that are none.
            if view.schema.categories or view.gaps or redrawn.description.labels.max() >= own.labels.max():
                continue
        if own.bits > leader.description.bits and _fits_inside(lead_parts, groups):
            own = replace(leader.description, labels=own.labels, owner=owners(own.labels, lead_parts))
        found.append(Candidate("mdbscan", own, view))
    return found


def _rank(candidate: Candidate) -> float:
    """Gaussian parts blur a gap, so the gaps between curved clusters, which have paid for themselves, earn a credit."""
    credit = _GAP_CREDIT * len(candidate.view) if candidate.view is not None and _is_flat(candidate.view) else 0
    return round(candidate.description.bits - credit, 1)


def _is_flat(table: EncodedTable) -> bool:
    """Whether the numbers spread along few directions. In many, neighbours show only the widest of the gaps."""
    x = np.clip(table.x, -5, 5)
    spread = np.linalg.eigvalsh((x - x.mean(axis=0)).T @ x)
    return bool(spread[-_FEW_DIRECTIONS:].sum() >= 0.95 * spread.sum())


def _fused(method: Method, table: EncodedTable, coding: TableCoding, parts: Labels) -> Candidate:
    return Candidate(method, describe(table, coding, fuse(table, coding, parts), parts))


def _fits_inside(parts: Labels, labels: Labels) -> bool:
    """Whether another method's parts can code these clusters: each cluster has some, and few records straddle."""
    owner = owners(labels, parts)
    placed = (parts != NOISE) & (labels != NOISE)
    return len(set(owner)) == labels.max() + 1 and (owner[parts[placed]] == labels[placed]).mean() > 0.9


def _grid_parts(table: EncodedTable) -> Labels:
    numbers = numbers_only(table)
    return renumber(itgc(numbers, TableCoding(numbers)))


def _dense_groups(coding: TableCoding, table: EncodedTable, view: EncodedTable) -> Labels:
    """MDBSCAN's clusters, merged where they differ only in a category that has nothing to do with the rest."""
    labels = mdbscan(view)
    while view.schema.categories:
        merged = merge(table, coding, labels, np.triu_indices(labels.max() + 1, 1))
        if merged.max() == labels.max():
            break
        labels = merged
    return labels


def _parts_within(
    table: EncodedTable, coding: TableCoding, groups: Labels, start: Labels, run: Mapper, searched: bool = False
) -> Labels:
    """The Gaussian parts of each group. Those of a `searched` start are tried again only if a border cuts them."""
    members = [np.flatnonzero(groups == g) for g in range(groups.max() + 1)]
    starts = [np.maximum(start[rows], 0) for rows in members]
    known = memberships(start) if searched else np.zeros((0, len(table)))
    intact = [known[known[:, rows].sum(axis=1) > 0.9 * known.sum(axis=1)][:, rows] for rows in members]
    parts = np.full(len(table), NOISE)
    for rows, found in zip(
        members, run(partial(_parts, coding), map(table.take, members), starts, intact), strict=True
    ):
        parts[rows] = np.where(found == NOISE, NOISE, parts.max() + 1 + found)
    return parts


def _parts(coding: TableCoding, table: EncodedTable, start: Labels, intact: Floats) -> Labels:
    return renumber(clicot(table, coding, start, unsplittable=intact).labels)
