"""The records that are odd among comparable ones, each with its oddest value and the usual one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from monitor.analysis.clustering.columns.attributes import Attribute, numbers
from monitor.analysis.clustering.columns.encoded import NOISE, EncodedTable, Labels, Schema
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.records.periods import measured_numbers
from monitor.analysis.clustering.records.record_set import Records
from monitor.analysis.clustering.subsets import sample_rows

_FALSE_ALARMS = 0.1  # in one run, if all values were Gaussian
_LEAST_DEVIATIONS = 5
_LEAST_MISFIT = 0.5  # of the column's own deviation, however closely the others predict it
_LEAST_PEERS = 5
_PEERS = 5000
_CANDIDATES = 2000
_NEARBY = 14  # periods
_RARE = 0.002


@dataclass(frozen=True)
class Oddity:
    row: int
    column: str
    usual: Any
    excess: float
    """The distance from the usual value, as a multiple of the least that is odd."""


def odd_periods(records: Records, frame: pl.DataFrame, labels: Labels) -> Iterator[Oddity]:
    """Each period is compared with its station's periods of the same cluster that are nearest in time."""
    assert records.stations is not None
    station = records.stations.rank("dense").to_numpy()
    owned = np.split(np.argsort(station, kind="stable"), np.cumsum(np.bincount(station))[1:-1])
    columns = {name: numbers(frame[name]) for name in measured_numbers(records, frame)}
    cells = sum(frame[name].count() for name in columns)
    for name, values in columns.items():
        for rows in (rows[~np.isnan(values[rows])] for rows in owned):
            if len(rows) < _LEAST_PEERS:
                continue
            own, kind = values[rows], labels[rows] - NOISE
            size = np.bincount(kind)
            # Periods of a kind that is rare at this station are compared with those of its commonest kind.
            kind = np.where(size[kind] < max(_LEAST_PEERS - 1, len(rows) / 10), size.argmax(), kind)
            usual, spread = np.empty((2, len(rows)))
            for one in np.unique(kind):
                usual[kind == one] = _nearby_median(own[kind == one], round(_NEARBY * (kind == one).mean()))
            overall = _spread(own - usual, own)
            for one in np.unique(kind):
                errors = (own - usual)[kind == one]
                spread[kind == one] = np.maximum(_spread(errors, own), overall)[(errors > 0).astype(int)]
            excess = np.abs(own - usual) / spread / _threshold(len(rows), cells)
            yield from (Oddity(int(rows[i]), name, usual[i], excess[i]) for i in np.flatnonzero(excess > 1))


def _nearby_median(values: Floats, count: int) -> Floats:
    """For each value, the median of about `count` others around it."""
    count = min(max(count + count % 2, _LEAST_PEERS - 1), len(values) - 1)
    if not count:
        return values
    at = np.arange(len(values))[:, None]
    others = np.clip(at - count // 2, 0, len(values) - 1 - count) + np.arange(count)
    return np.median(values[others + (others >= at)], axis=1)


def _spread(errors: Floats, values: Floats) -> Floats:
    """A deviation for errors below and for errors above, which a few odd ones do not widen, but a long tail does."""
    ordered = np.sort(errors)
    skipped = min(max(1, round(len(errors) / 30)), len(errors) // 2)
    tails = np.array([-ordered[skipped], ordered[-1 - skipped]]) / 1.85
    steps = np.diff(np.unique(values))
    # What seldom changes has no deviation to go by. One step of it, or a hundredth of its size, is not odd.
    floor = steps.min() / 2 if len(steps) > 1 else np.abs(np.median(values)) / 100
    return np.maximum(tails, max(np.sort(np.abs(errors))[round(0.7 * (len(errors) - 1))], floor, 1e-12))


def _threshold(peers: int, cells: int) -> float:
    """In deviations. It rises with the number of values tried, and as fewer peers make the deviation less sure."""
    gaussian = max(2 * np.log(cells / _FALSE_ALARMS) - 4, 1)
    return max(_LEAST_DEVIATIONS, float(np.sqrt(peers * np.expm1(gaussian / peers))))


def odd_records(frame: pl.DataFrame, attributes: Sequence[Attribute], labels: Labels, cost: Floats) -> Iterator[Oddity]:
    """The costliest records are compared with their cluster; noise and tiny clusters with the cluster nearest them."""
    size = np.bincount(labels[labels != NOISE])
    schema = Schema.of(attributes)
    members = {int(c): np.flatnonzero(labels == c) for c in np.flatnonzero(size >= _LEAST_PEERS)}
    members = {c: rows[sample_rows(len(rows), _PEERS)] for c, rows in members.items()}
    if not members or not attributes:
        return
    rows = np.argsort(-np.round(cost, 6), kind="stable")[:_CANDIDATES]
    table, peers = schema.encode(frame[rows]), {c: schema.encode(frame[own]) for c, own in members.items()}
    home = labels[rows]
    if (astray := ~np.isin(home, list(peers))).any():
        away = [_away(table.take(astray), some) for some in peers.values()]
        home[astray] = np.array(list(peers))[np.argmin(away, axis=0)]
    for c, some in peers.items():
        own, cells = rows[home == c], len(labels) * len(attributes)
        found = [*_odd_numbers(schema, frame[own], frame[members[c]], cells), *_odd_words(table.take(home == c), some)]
        explained = {one.row for one in found}
        unfitting = _unfitting_numbers(table.take(home == c), some, frame[members[c]], cells)
        found += [one for one in unfitting if one.row not in explained]
        yield from (replace(one, row=int(own[one.row])) for one in found)
    for category in schema.categories:
        if category.edges is not None and category.period is None:
            yield from _beyond_bins(frame[category.name])


def _beyond_bins(column: pl.Series) -> Iterator[Oddity]:
    """A number that is coded in bins costs no more for being far outside them, so it is looked for here."""
    values = numbers(column)
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) >= 20:
        low, high = np.quantile(distinct, (0.05, 0.95), method="nearest")
        excess = np.fmax(values - high, low - values) / (high - low) / 10
        yield from (Oddity(int(i), column.name, column.median(), excess[i]) for i in np.flatnonzero(excess > 1))


def _away(table: EncodedTable, peers: EncodedTable) -> Floats:
    centre = (peers.x.sum(axis=0)) / np.maximum(peers.seen.sum(axis=0), 1)
    numbers = np.minimum(np.abs(table.x - centre) * table.seen, 3).sum(axis=1)
    return numbers + np.abs(table.nodes - peers.nodes.mean(axis=0)).sum(axis=1)


def _odd_numbers(schema: Schema, frame: pl.DataFrame, peers: pl.DataFrame, cells: int) -> Iterator[Oddity]:
    """Far from the peers' values both as written and without the column's skew, either of which can stretch a tail."""

    def deviations(values: Floats, usual: Floats, resolution: Floats | float) -> Floats:
        error = values - (middle := np.median(usual))
        return np.abs(error) / np.maximum(_spread(usual - middle, usual)[(error > 0).astype(int)], resolution / 2)

    for number in schema.numbers:
        values, usual = number.values(frame), number.values(peers)
        if len(usual := usual[~np.isnan(usual)]) < _LEAST_PEERS:
            continue
        threshold, written = _threshold(len(usual), cells), deviations(values, usual, 0.0)
        if (written > threshold).any():
            scaled, width = number.scale.cells(values)
            excess = np.minimum(written, deviations(scaled, number.scale.cells(usual)[0], width)) / threshold
            typical = np.median(usual) % number.period if number.period else np.median(usual)
            yield from (Oddity(int(i), number.name, typical, excess[i]) for i in np.flatnonzero(excess > 1))


def _unfitting_numbers(table: EncodedTable, peers: EncodedTable, frame: pl.DataFrame, cells: int) -> Iterator[Oddity]:
    """Ordinary by itself, but far from what the record's other numbers predict. `frame` holds the peers."""
    complete, width = np.flatnonzero(peers.seen.all(axis=1)), table.x.shape[1]
    if width < 2 or len(complete) <= 10 * width:
        return
    low, high = np.quantile(peers.x[complete], (0.005, 0.995), axis=0, method="nearest")
    x, own = np.clip(peers.x[complete], low, high), np.clip(table.x, low, high)
    precision = np.linalg.inv(np.cov(x.T) + np.diag(peers.blur[complete].mean(axis=0) + 1e-6))
    errors, usual_errors = ((some - x.mean(axis=0)) @ precision / np.diag(precision) for some in (own, x))
    spread = np.maximum(np.quantile(np.abs(usual_errors), 0.98, axis=0) / 2.33, np.diag(precision) ** -0.5)
    excess = np.abs(errors) / np.maximum(spread * _threshold(len(x), cells), _LEAST_MISFIT)
    for i in np.flatnonzero((excess.max(axis=1) > 1) & table.seen.all(axis=1)).tolist():
        j = int(excess[i].argmax())
        name, like = table.schema.numbers[j].name, np.abs(x[:, j] - (own[i, j] - errors[i, j])).argmin()
        yield Oddity(i, name, frame[int(complete[like]), name], excess[i, j])


def _odd_words(table: EncodedTable, peers: EncodedTable) -> Iterator[Oddity]:
    """A word is odd if hardly any peer has one that is as rare."""
    for j, category in enumerate(table.schema.categories):
        counts = np.bincount(peers.codes[:, j] + 1, minlength=len(category.labels) + 1)[1:]
        as_rare = np.maximum((counts[:, None] * (counts[:, None] <= counts)).sum(axis=0), 1) / max(counts.sum(), 1)
        odd = (table.codes[:, j] >= 0) & (as_rare[table.codes[:, j]] < _RARE) & (not category.of_blanks)
        yield from (Oddity(int(i), category.name, category.labels[counts.argmax()], 1.0) for i in np.flatnonzero(odd))
