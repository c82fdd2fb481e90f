"""Tests that need only a series' own readings, before and after: spikes, dropouts and frozen values."""

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Kind
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.clean.smoother import local_mean
from monitor.jit import kernel
from monitor.tuning import FEWEST_CHANGES

_LONGEST_SPIKE = 12
_SPIKE_NEARBY, _SPIKE_LARGE = 8.0, 2.0  # a spike is so many of the steps around it, and of the series' large steps
_HABIT = 6  # a series that does a thing on so many separate occasions does it by nature
_SHORTEST_FROZEN = 12
_FROZEN_RECORD = 2.5  # times the longest runs of repeats that the series has by habit
_ABSURD = 5.0  # this many times the span of nearly all readings beyond them


def glitches(values: NDArray[np.float64], kind: Kind | None) -> NDArray[np.uint8]:
    """A `Reason` for each of a series' readings, which are in time order."""
    reason = np.zeros(len(values), np.uint8)
    if kind in ("binary", "state") or np.count_nonzero(np.diff(values)) < FEWEST_CHANGES:
        return reason
    if kind == "angle":
        reason[np.abs(values) > 720] = Reason.IMPOSSIBLE
    elif kind in ("gauge", "count"):
        reason[_absurd(values)] = Reason.IMPOSSIBLE
        reason[_dropouts(values)] = Reason.DROPOUT
    kept = np.flatnonzero(reason == 0)
    if kind != "angle":
        reason[kept[_spikes(values[kept], bursts=kind == "amount")]] = Reason.SPIKE
    if kind != "counter":
        reason[kept[_frozen(values[kept])]] = Reason.FROZEN
    if kind == "gauge":
        reason[kept[_erratic(values[kept], reason[kept] == Reason.SPIKE)]] = Reason.NOISE
        kept = np.flatnonzero(reason == 0)
        reason[kept[_held(values[kept], np.diff(kept, prepend=-1) == 1)]] = Reason.FROZEN
    return reason


def debris(values: NDArray[np.float64], reason: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Unflagged readings amid error codes that are far from all believed ones: the same failure garbled them."""
    codes, believed = np.isin(reason, (Reason.DROPOUT, Reason.IMPOSSIBLE)), reason == Reason.NONE
    if not codes.any() or not believed.any():
        return np.zeros(len(values), bool)
    low, high = np.quantile(values[believed], [0.02, 0.98])
    near = np.convolve(codes, np.ones(2 * _LONGEST_SPIKE + 1))[_LONGEST_SPIKE:-_LONGEST_SPIKE] > 0
    return believed & near & (np.maximum(values - high, low - values) > 2 * (high - low)) & (high > low)


def _runs(values: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The start and length of each run of one value."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    return starts, np.diff(starts, append=len(values))


def _occasions(rows: NDArray[np.intp], length: int) -> int:
    """How many groups the sorted `rows` form, in a record of this length."""
    return int(np.count_nonzero(np.diff(rows) > length / 200)) + 1 if len(rows) else 0


def _absurd(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Long stays far beyond nearly all other readings, reached and left in one jump, unlike a flood."""
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    distance, found = np.abs(values - middle), np.zeros(len(values), bool)
    edges = np.flatnonzero(np.diff(distance > 2 * _ABSURD * (high - low), prepend=False, append=False)).reshape(-1, 2)
    jumps = np.abs(np.diff(values, prepend=middle, append=middle))
    if high > low and _occasions(edges[:, 0], len(values)) < _HABIT:
        for start, stop in edges[np.diff(edges)[:, 0] > _LONGEST_SPIKE].tolist():
            found[start:stop] = min(jumps[start], jumps[stop]) > np.median(distance[start:stop]) / 2
    return found


def _dropouts(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Repeats of a value far from all the moving readings: an error code, or the 0 of a sensor without power.

    A pump that is off looks the same, but is off again and again.
    """
    starts, lengths = _runs(values)
    levels = values[starts]
    low, high = np.quantile(levels, [0.02, 0.98])
    outside, found = np.maximum(levels - high, low - levels), np.zeros(len(values), bool)
    jumps = np.abs(np.diff(levels))
    widest = np.maximum(np.r_[0, jumps], np.r_[jumps, 0])
    sudden = (widest > max(30 * np.median(jumps), (high - low) / 4)) & (outside > 0) & (lengths > 1)
    for level in np.unique(levels[sudden])[:100]:
        own = levels == level
        absurd = outside[own][0] > _ABSURD * (high - low)
        reached = np.median(widest[own]) < (high - low) / 8
        if not reached and (absurd or _occasions(starts[own], len(values)) < _HABIT):
            found |= values == level
    return found if found.mean() < 0.5 or (outside > 50 * (high - low)).any() else np.zeros(len(values), bool)


def _spikes(values: NDArray[np.float64], *, bursts: bool) -> NDArray[np.bool_]:
    """Short excursions that leave and return in jumps, far larger than the series' steps there and elsewhere.

    A series of `bursts`, such as rain, is made of such excursions: only one that dwarfs all the others is a spike.
    """
    steps = np.abs(np.diff(values, prepend=values[:1]))
    moving = steps[steps > 0]
    if len(moving) < FEWEST_CHANGES:
        return np.zeros(len(values), bool)
    middle, upper, large = np.quantile(moving, [0.5, 0.8, 0.98], method="lower")
    large = min(large, 30 * upper)
    # The steps of a quiet series have a normal distribution. One that is jumpy by nature must jump further.
    factor = _SPIKE_NEARBY * np.clip(large / middle / 3.5, 1, 2.5)
    nearby = local_mean(np.minimum(steps, large), 12.0)
    least = 20 * large if bursts else max(_SPIKE_LARGE * large, 6 * moving.min())
    return _excursions(values, np.maximum(factor * nearby, least))


@kernel
def _excursions(values: NDArray[np.float64], limit: NDArray[np.float64]) -> NDArray[np.bool_]:
    n, t = len(values), 1
    found = np.zeros(n, np.bool_)
    while t < n:
        before, peak, stop = values[t - 1], 0.0, t
        entry = abs(values[t] - before)
        for u in range(t, min(t + _LONGEST_SPIKE, n - 1) if entry > limit[t] / 3 else t):
            peak, needed = max(peak, abs(values[u] - before)), limit[t] * (u + 1 - t) ** 0.25
            left, leaving = abs(values[u + 1] - before), abs(values[u + 1] - values[u])
            if left < peak / 5:
                sharp = max(entry, abs(values[t + 1] - values[t])) > peak / 2 and leaving > peak / 6
                stop = u + 1 if sharp and peak - left > needed else stop
                break
            # A sensor that is taken out and put back may come to rest at another level.
            back = (values[u] - before) * (values[u] - values[u + 1]) > 0
            if back and min(entry, leaving) > needed and abs(values[min(u + 2, n - 1)] - values[u + 1]) < leaving / 10:
                stop = u + 1
        for u in range(t, stop):
            found[u] = True
        t = stop + 1
    # At either end there is only one side to go by, so it takes more.
    for end, inner, further in ((0, 1, 2), (n - 1, n - 2, n - 3)):
        jump = abs(values[end] - values[inner])
        found[end] = jump > 3 * limit[end] and jump > 10 * abs(values[inner] - values[further]) and not found[inner]
    return found


def _erratic(values: NDArray[np.float64], spikes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Bursts of spikes in which the other readings jump about too, so that nobody can tell which are the true ones."""
    rows, found = np.flatnonzero(spikes), np.zeros(len(values), bool)
    if len(rows) <= _HABIT:
        return found
    steps = np.abs(np.diff(values[~spikes]))
    limit = _SPIKE_NEARBY * np.median(steps[steps > 0]) if steps.any() else np.inf
    for burst in np.split(rows, np.flatnonzero(np.diff(rows) > 2 * _LONGEST_SPIKE) + 1):
        if np.count_nonzero(np.diff(burst) > 1) >= _HABIT:
            own = slice(burst[0], burst[-1] + 1)
            found[own] = np.median(np.abs(np.diff(values[own][~spikes[own]]))) > limit
    return found


def _held(values: NDArray[np.float64], adjacent: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A few repeats that end in a rare jump: the logger kept its last value, as it does while a sensor is handled.

    `adjacent` marks the readings that directly follow the one before.
    """
    steps, found = np.abs(np.diff(values, prepend=values[:1])), np.zeros(len(values), bool)
    if np.count_nonzero(steps) < 100:
        return found
    large = np.quantile(steps[steps > 0], 0.98)
    starts, lengths = _runs(values)
    limit = np.maximum(3 * large, _SPIKE_NEARBY * local_mean(np.minimum(steps, large), 12.0))
    held = ((steps > limit) & adjacent)[starts[1:]] & (lengths[:-1] > 1) & (lengths[:-1] <= _SHORTEST_FROZEN)
    found = np.repeat(np.r_[held, False], lengths)
    found[starts] = False
    return found


def _frozen(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Repeats in a run far longer than the series' others, unless it came to rest at an end of its range."""
    starts, lengths = _runs(values)
    if len(starts) <= FEWEST_CHANGES:
        return np.zeros(len(values), bool)
    levels = values[starts]
    low, high = np.quantile(levels, [0.02, 0.98])
    inside = (low < levels) & (levels < high)
    if not inside.any():
        return np.zeros(len(values), bool)
    usual = np.sort(lengths[inside])[-min(_HABIT + int(inside.sum()) // 1000, (int(inside.sum()) + 1) // 2)]
    jumps = np.abs(np.diff(levels))
    # A sensor that thaws has to catch up. One that goes on by its smallest step may only have been at a turning point.
    resumed = np.append(jumps < 1.5 * np.quantile(jumps, 0.02), False)
    long = lengths > max(_SHORTEST_FROZEN, _FROZEN_RECORD * usual) * (1 + resumed)
    gentle = np.maximum(np.r_[0, jumps], np.r_[jumps, 0]) <= 2 * np.quantile(jumps, 0.99)
    frozen = long & (inside | ~gentle)
    for level in np.unique(levels[frozen])[:100]:
        own = levels == level
        if np.count_nonzero(own & (lengths > lengths[own].max() / 8) & (lengths > usual)) >= _HABIT:
            frozen &= ~own
    found = np.repeat(frozen, lengths)
    found[starts] = False
    return found
