"""A few modes of readings or periods: split by the switches that matter, then wherever the numbers leave a gap.

Consecutive readings are not independent, so a density model of them finds ever more clusters along each slow drift.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.analysis.clustering.columns.attributes import numbers
from monitor.analysis.clustering.columns.encoded import Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.subsets import sample_rows

MOST_MODES = 8
_SAMPLE = 20_000
_CHUNK = 50_000
_MOST_STATES = 12  # of one switch
_MOST_SETTINGS = 4  # a number with no more values than this is a setting, such as a fan's speed
_RETURNS = 10
_LEAST_SHARE = 0.01
_EXPLAINED = 0.2  # of another column's variance, by a switch that matters
_VALLEY = 0.2  # the density in a gap, as a part of that on its thinner side
_VALLEY_NATS = 8
# The kinds of split, weakest first: a cut without a gap, a switch that changes nothing else, a gap, a switch that does.
_FORCED, _IDLE, _GAP, _MATTERS = range(4)


@dataclass(frozen=True)
class _Split:
    """Records beyond `threshold` along `direction` leave for a new mode."""

    direction: Floats
    threshold: float
    centres: Floats
    """Of those who stay and those who leave. A record without a value along `direction` goes to the nearer."""
    rank: tuple[int, float]

    def leaves(self, x: Floats) -> np.ndarray:
        used = self.direction != 0
        beyond = np.nan_to_num(x[:, used]) @ self.direction[used] > self.threshold
        unknown = np.isnan(x[:, used]).all(axis=1)
        stay, leave = (np.nansum((x[unknown] - centre) ** 2, axis=1) for centre in self.centres)
        beyond[unknown] = leave < stay
        return beyond


class _Encoding:
    """Each state of a switch as a column of 0 and 1, then the numbers; all scaled to a deviation of 1."""

    def __init__(self, sample: pl.DataFrame, switches: Sequence[str]) -> None:
        self._columns: list[pl.Expr] = []
        self.switch_of: list[str] = []
        for name in switches:
            counts = sample[name].drop_nulls().rename("state").value_counts().sort("count", "state", descending=True)
            states = counts["state"][1:] if len(counts) <= 2 else counts["state"][:_MOST_STATES]
            self._columns += [pl.nth(sample.columns.index(name)) == state for state in states]
            self.switch_of += [name] * len(states)
        for at, column in enumerate(sample):
            if column.name not in switches and column.dtype.is_numeric() and column.drop_nulls().n_unique() > 1:
                low, high = np.nanquantile(numbers(column), (0.003, 0.997), method="nearest")
                self._columns += [pl.nth(at).clip(low, high)] * bool(low < high)
        self._centre, self._spread = np.zeros(1), np.ones(1)
        x = self.of(sample)
        self._centre, self._spread = np.nanmean(x, axis=0), np.nanstd(x, axis=0) + 1e-300

    def of(self, frame: pl.DataFrame) -> Floats:
        if not self._columns:
            return np.empty((frame.height, 0))
        x = frame.select(one.cast(pl.Float64).alias(str(at)) for at, one in enumerate(self._columns)).to_numpy()
        return (x - self._centre) / self._spread


def find_modes(frame: pl.DataFrame, switches: Sequence[str], stations: pl.Series | None, count: int | None) -> Labels:
    """Each record's mode. `count` insists on so many, as far as the records differ."""
    rows = sample_rows(frame.height, _SAMPLE)
    encoding = _Encoding(frame[rows], switches)
    x = encoding.of(frame[rows])
    blurred = _blurred(x, len(encoding.switch_of))
    station = np.zeros(len(rows), np.intp) if stations is None else stations[rows].rank("dense").to_numpy() - 1
    least = max(3, round(_LEAST_SHARE * len(rows)))
    labels, made = np.zeros(len(rows), np.intp), list[tuple[int, _Split]]()

    def best(mode: int) -> _Split | None:
        own = np.flatnonzero(labels == mode)
        found = _splits(blurred[own], encoding.switch_of, station[own], own, least, forced=count is not None)
        return max(found, key=lambda split: split.rank, default=None)

    offers = {0: best(0)}
    # Where nothing else parts the records, the switches alone are the modes.
    only_switches = x.shape[1] == len(encoding.switch_of) or (offers[0] and offers[0].rank[0] == _IDLE)
    weakest = _FORCED if count else _IDLE if only_switches else _GAP
    while len(made) + 1 < (count or MOST_MODES):
        if not (open_offers := [(mode, split) for mode, split in offers.items() if split and split.rank[0] >= weakest]):
            break
        mode, split = max(open_offers, key=lambda offer: offer[1].rank)
        tried, offers[mode] = _labelled(x, [*made, (mode, split)]), None
        if len(np.unique(tried)) == len(made) + 2:  # else the split lay only in the blur
            labels, made = tried, [*made, (mode, split)]
            offers |= {one: best(one) for one in (mode, len(made))}
    return np.concatenate([_labelled(encoding.of(part), made) for part in frame.iter_slices(_CHUNK)])


def _blurred(x: Floats, switches: int) -> Floats:
    """Each number spread over its column's resolution, or there would be a gap between any two values."""
    resolution = np.zeros(x.shape[1])
    for at in range(switches, x.shape[1]):
        if len(steps := np.diff(np.unique(x[~np.isnan(x[:, at]), at]))) >= _MOST_SETTINGS:
            resolution[at] = np.quantile(steps, 0.25)
    return x + resolution * np.random.default_rng(0).uniform(-0.5, 0.5, x.shape)


def _labelled(x: Floats, splits: Sequence[tuple[int, _Split]]) -> Labels:
    labels = np.zeros(len(x), np.intp)
    for new, (mode, split) in enumerate(splits, 1):
        rows = np.flatnonzero(labels == mode)
        labels[rows[split.leaves(x[rows])]] = new
    return labels


def _splits(
    x: Floats, switch_of: Sequence[str], station: Labels, order: Labels, least: int, forced: bool
) -> Iterator[_Split]:
    """Ranked by kind, then by the variance explained. Only if `forced` are numbers cut where they have no gap.

    `order` is each record's position among all, which run through time for one station after another.
    """
    if len(x) < 2 * least:
        return
    seen, width, switches = ~np.isnan(x), x.shape[1], len(switch_of)
    centre = np.nansum(x, axis=0) / np.maximum(seen.sum(axis=0), 1)
    centred = np.nan_to_num(x - centre)
    scatter = (centred**2).sum(axis=0) + 1e-9
    directions = list(np.eye(width))
    if width - switches > 1:
        scaled = centred[:, switches:] / np.sqrt(scatter[switches:])
        axes = np.linalg.eigh(scaled.T @ scaled)[1][:, -3:].T * (scatter[switches:] > 1e-6)
        axes *= np.abs(axes) > 0.2 * np.abs(axes).max(axis=1, keepdims=True)
        directions += list(np.pad(axes / np.sqrt(scatter[switches:]), ((0, 0), (switches, 0))))
    for at, direction in enumerate(directions):
        used = direction != 0
        known = seen[:, used].any(axis=1)
        along = np.nan_to_num(x[known][:, used] if at >= width else x[known, at : at + 1]) @ direction[used]
        if len(along) < 2 * least or np.ptp(along) < 1e-12:
            continue
        gap = None if at < switches else _gap(along, least)
        threshold = float(along.mean()) if gap is None else gap
        if (beyond := along > threshold).mean() > 0.5:  # the smaller side leaves
            direction, threshold, beyond = -direction, -threshold, ~beyond
        if beyond.sum() < least or not (at < switches or gap is not None or forced):
            continue
        sides = np.array([~beyond, beyond], float)
        counts = np.maximum(sides @ seen[known], 1)
        means = sides @ centred[known] / counts
        explained = (counts * means**2).sum(axis=0)
        shifted = explained / scatter > max(_EXPLAINED, 12 / len(x))
        if at < switches:
            shifted[:switches] &= np.array(switch_of) != switch_of[at]
            kind = _MATTERS if shifted.any() else _IDLE
        else:
            follows = (np.diff(order[known]) == 1) & (np.diff(station[known]) == 0)
            clear = (
                shifted.sum() > 1
                or along[beyond].std() + along[~beyond].std() < abs(np.diff(sides @ along / sides.sum(axis=1))[0]) / 3
            )
            real = gap is not None and clear and _is_switched(along, along > gap, follows)
            kind = _GAP if real and not _parts_stations(station[known], beyond) else _FORCED
        yield _Split(direction, threshold, means + centre, (kind, round(float(explained.sum()), 6)))


def _is_switched(values: Floats, above: np.ndarray, follows: np.ndarray) -> bool:
    """Whether the values jump across a gap, or cross it time and again. A slow drift leaves gaps by chance.

    `follows` marks the values that come next after the one before them.
    """
    low, high = np.median(values[~above]), np.median(values[above])
    jumps = np.abs(np.diff(values))[follows & (above[1:] != above[:-1])]
    settled = np.flatnonzero(np.abs(values - (low + high) / 2) > 0.4 * (high - low))
    unbroken = np.diff(np.r_[0, np.cumsum(~follows)][settled]) == 0
    crossings = np.count_nonzero((np.diff(above[settled].astype(int)) != 0) & unbroken)
    return bool(crossings >= 2 * _RETURNS or (len(jumps) and np.median(jumps) > 0.4 * (high - low)))


def _parts_stations(station: Labels, beyond: np.ndarray) -> bool:
    """Whether a gap lies between stations, and not between times."""
    size, leaving = np.bincount(station), np.bincount(station, beyond)
    return bool(np.minimum(leaving, size - leaving).sum() < 0.05 * beyond.sum())


def _gap(values: Floats, least: int) -> float | None:
    """The middle of the clearest stretch that is nearly empty, with at least `least` values on each side."""
    low, span = values.min(), np.ptp(values)
    best, most = None, float(_VALLEY_NATS)
    for bins in (6, 12, 24, 48):
        counts = np.histogram(values, bins, (low, values.max()))[0]
        total, squares = np.r_[0, np.cumsum(counts)], np.r_[0, np.cumsum(counts**2)]
        start, end = np.triu_indices(bins - 1, 1) + np.ones((2, 1), int)
        below, above, inside, length = total[start], total[-1] - total[end], total[end] - total[start], end - start
        # A side's density is that of the bin in which its typical value lies.
        side = np.minimum(squares[start] / below, (squares[-1] - squares[end]) / above)
        even = (side + inside) / (length + 1)
        nats = side * np.log(side / even) + inside * np.log(np.maximum(inside, 1e-9) / (length * even))
        nats[(inside > _VALLEY * side * length) | (np.minimum(below, above) < least)] = 0
        if nats.max() > most:
            at = nats.argmax()
            best, most = float(low + span * (start[at] + end[at]) / 2 / bins), float(nats.max())
    return best
