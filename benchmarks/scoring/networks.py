"""The healthy networks that the score is trained on: measured ones from a folder, and many variations of each."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE, SECOND


@dataclass(frozen=True)
class Network:
    name: str
    names: list[str]
    start: int
    step: int
    values: np.ndarray
    """A column per series."""
    broken: np.ndarray
    """Where the record itself is faulty, and so is an example of nothing."""

    @property
    def day(self) -> float:
        return DAY / self.step

    def readings(self) -> Readings:
        time = self.start + self.step * np.arange(len(self.values))
        return Readings.from_rows([Series(name) for name in self.names], time, self.values)


def measured(folder: Path) -> list[Network]:
    """Each `NAME/*.csv.gz` below `folder` is an evenly spaced table. A `.json` beside it may list known `events`."""
    found = []
    for path in sorted(folder.glob("*/*.csv.gz")):
        table = pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)
        time, names = table["time"].dt.epoch("ms"), table.columns[1:]
        values = table.select(pl.exclude("time").cast(pl.Float64)).to_numpy()
        broken, truth = (
            np.column_stack([_frozen(own) | _absurd(own) for own in values.T]),
            path.with_suffix("").with_suffix(".json"),
        )
        for name, first, last, *_ in json.loads(truth.read_text()).get("events", []) if truth.exists() else []:
            broken[first:last, names.index(name) if name else slice(None)] = True
        found.append(Network(path.parent.name, names, time[0], time[1] - time[0], values, broken))
    return found


def _frozen(column: np.ndarray) -> np.ndarray:
    """Runs of one value that are far longer than the series' other runs, and the rows just after them."""
    rows = np.flatnonzero(~np.isnan(column))
    starts = np.flatnonzero(np.diff(column[rows], prepend=np.nan) != 0)
    lengths, frozen = np.diff(starts, append=len(rows)), np.zeros(len(column), bool)
    for at in np.flatnonzero(lengths > max(16, 4 * np.quantile(lengths, 0.99))):
        frozen[rows[starts[at]] : rows[starts[at] + lengths[at] - 1] + 24] = True
    return frozen


def _absurd(column: np.ndarray) -> np.ndarray:
    """Values tens of ranges away from the rest in a series that is seldom at rest, and the rows just after them."""
    low, resting, high = np.nanquantile(column, [0.05, 0.3, 0.9])
    far = (np.abs(column - column.clip(low, high)) > 20 * (high - low)) & (resting > low)
    return np.convolve(far, np.ones(48))[: len(column)] > 0


def varied(network: Network, rng: np.random.Generator) -> Network:
    """The network as another user might have it: other series, another step or season, coarser, or oddly named."""
    count, values, broken, step = len(network.names), network.values, network.broken, network.step
    if rng.random() < 0.15:
        values, broken = values[::-1], broken[::-1]
    if rng.random() < 0.3 and step < HOUR:
        every = int(rng.choice([2, 3, 4, 6]))
        shape = (len(values) // every, every, count)
        parts, step = values[: shape[0] * every].reshape(shape), step * every
        values = parts[:, 0] if rng.random() < 0.5 else parts.mean(axis=1).round(6)
        broken = broken[: shape[0] * every].reshape(shape).any(axis=1)
    first = int(rng.uniform(0, 0.6) * len(values)) * (rng.random() < 0.7)
    start, rows = network.start + first * step, slice(first, None)
    if rng.random() < 0.15:  # the same course at a fast step, where the calendar is no help
        step, rows = int(rng.choice([SECOND, 10 * SECOND, MINUTE])), slice(first, first + 6000)
    kept = rng.permutation(count)[: max(1, round(min(count, 30) * min(1, rng.uniform(0.05, 1.6))))]
    values, broken = values[rows][:, kept], broken[rows][:, kept]
    for j in np.flatnonzero((~np.isnan(values)).sum(axis=0) > 100):
        own, chance = values[:, j], rng.random()
        grain = np.nanstd(own) / rng.uniform(5, 30)
        if chance < 0.12 and grain > 0:  # a coarse sensor, or one that a coarser replaces
            since = rng.integers(len(own)) * (chance < 0.06)
            own[since:] = np.round(own[since:] / grain) * grain
        elif chance < 0.2:  # a quantity that rests at its end, as humidity does in fog
            ends = np.nanquantile(own, [rng.uniform(0.02, 0.12), rng.uniform(0.88, 0.98)])
            own[:] = np.maximum(own, ends[0]) if chance < 0.15 else np.minimum(own, ends[1])
        elif chance < 0.26:  # a source that is asked more often than it measures
            every = rng.choice([2, 3, 4, 6, 12])
            own[:] = own[np.arange(len(own)) // every * every] + 0 * own
    values = np.column_stack([_other_quantity(own, rng) for own in values.T]) if rng.random() < 0.5 else values
    values = values * rng.choice([1, -1], p=[0.85, 0.15])
    names = [f"s{j}" for j in kept] if rng.random() < 0.2 else [network.names[j] for j in kept]
    return replace(network, names=names, start=start, step=step, values=values, broken=broken)


def _other_quantity(column: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a sensor would read it that is noisier, slower or not linear; or, as often, as it is."""
    read = ~np.isnan(column)
    own, way = column[read], rng.integers(6)
    if way > 2 or len(np.unique(own)) < 30:
        return column
    steps, low = np.abs(np.diff(own)), np.quantile(own, 0.001)
    if way == 0:
        own = own + rng.normal(0, steps.mean() * rng.uniform(0.3, 3), len(own))
    elif way == 1:
        keep = rng.uniform(0.4, 0.85)
        own = own[0] + lfilter([1 - keep], [1, -keep], own - own[0])
    else:
        own = (np.maximum(own - low, 0) / own.std() + 0.1) ** rng.choice([0.3, 0.5, 1.5, 2])
    grain, changed = np.abs(np.diff(own)).mean() / rng.uniform(2, 40), column.copy()
    changed[read] = np.round(own / grain) * grain
    return changed
