"""Which series make up each station, and how the stations' series move together."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from connectors.core.series import Series
from monitor.analysis.clustering.records.record_set import Movement
from monitor.analysis.common import features
from monitor.analysis.common.features import Floats
from monitor.grid.table import Table
from monitor.models.data.identity import identified

MOST_COMPARED = 2000
"""Stations, each with each."""
_LEAST_CHANGES = 24
_MOST_CHANGES = 20_000


def stations_of(series: Sequence[Series]) -> list[Series]:
    """`series`, each with a device and a quantity, and no two with the same pair.

    Where the source does not say, a path is cut at its last slash, unless its words give more comparable stations.
    """
    paths = [one.name.rpartition("/") for one in series]
    placed = [
        replace(one, device=one.device or head, quantity=one.quantity or tail)
        for one, (head, _, tail) in zip(series, paths, strict=True)
    ]
    by_words = identified(series)
    states = len({one.quantity for one in placed}) == 1 < len({one.quantity for one in by_words})  # as in `.../state`
    if are_comparable(by_words) and (states or _shared(by_words) > _shared(placed)):
        placed = by_words
    pairs = Counter((one.device, one.quantity) for one in placed)
    return [one if pairs[one.device, one.quantity] == 1 else replace(one, quantity=one.name) for one in placed]


def _shared(series: Sequence[Series]) -> int:
    """How many series measure what three stations do, or both of two."""
    enough = max(2, min(3, len({one.device for one in series})))
    return sum(count for count in Counter(one.quantity for one in series).values() if count >= enough)


def are_comparable(series: Sequence[Series]) -> bool:
    return 2 * _shared(series) > len(series)


def are_alike(series: Sequence[Series]) -> bool:
    """Whether the stations are of one kind, as a fleet's machines are, and not the different parts of one plant."""
    return max(Counter(one.quantity for one in series).values()) == len({one.device for one in series})


def station_movements(
    table: Table, placed: Sequence[Series], stations: Sequence[str], quantities: Collection[str]
) -> tuple[Movement, ...]:
    """The correlation of changes over 1, 4, 16 ... steps. Levels would correlate through any shared trend."""
    position = {name: at for at, name in enumerate(stations)}
    columns = defaultdict(list)
    for j, one in enumerate(placed):
        if one.device in position and one.quantity in quantities and one.kind not in ("state", "angle"):
            columns[one.quantity].append(j)
    movements, block = list[Movement](), 1
    while len(table.time) // block > _MOST_CHANGES:
        block *= 4
    while not movements or len(table.time) // block > _LEAST_CHANGES:
        total, weight = np.zeros((2, len(stations), len(stations)))
        for own in (own for own in columns.values() if len(own) > 1):
            correlation = _correlation(np.array([_changes(table.values[:, j], placed[j], block) for j in own]))
            # A quantity that is mere noise at every station counts for little.
            importance = np.nan_to_num(correlation - 2 * np.eye(len(own))).max(axis=1).clip(0.05).mean()
            among = np.ix_(*[[position[placed[j].device] for j in own]] * 2)
            total[among] += importance * np.nan_to_num(correlation)
            weight[among] += importance * ~np.isnan(correlation)
        movements.append(Movement(total / np.where(weight > 0, weight, np.nan), max(len(table.time) // block, 1)))
        block *= 4
    return tuple(movements)


def _changes(values: Floats, series: Series, block: int) -> Floats:
    """From the mean of one block of steps to the next, with the largest cut down so that a glitch decides nothing."""
    values = features.increments(values) if series.kind == "counter" else values
    changes = np.diff(features.mean(values[: len(values) // block * block].reshape(-1, block)))
    moved = np.abs(changes[np.abs(changes) > 0])
    largest = np.quantile(moved, 0.98) if len(moved) else 1
    return np.clip(changes / largest, -1, 1)


def _correlation(changes: Floats) -> Floats:
    """Between the rows, over the changes that both have. Series that never move are like one another."""
    seen, x = np.isfinite(changes).astype(np.float32), np.nan_to_num(changes).astype(np.float32)
    squares = (x**2 @ seen.T).astype(float)
    correlation = np.where(squares + squares.T > 0, x @ x.T / np.sqrt(squares * squares.T + 1e-30), 1)
    return np.where(seen @ seen.T >= _LEAST_CHANGES / 2, correlation, np.nan)
