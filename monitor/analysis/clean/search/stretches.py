"""Stretches in which a channel may have been faulty: where it strays from its witnesses, in any of several ways."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.smoother import local_mean
from monitor.jit import kernel

SHORTEST = 8
"""In rows. Anything shorter is a spike or nothing."""
_BASELINE_DAYS = 41
_MOST_PER_TEST = 2.0  # stretches of one kind, for each 30 days or part of them
_ENTRY_COST = 3.0
_STEP_DAYS, _PLAIN_STEP = 3, 3.0  # over which a marked step is measured, and in the daily errors before it
TESTS = ("high", "low", "size", "swings", "rough", "smooth", "ramp", "steps")


class Stretch(NamedTuple):
    start: int
    stop: int
    test: int
    """A position in `TESTS`."""
    strength: float
    """Against that of the channel's other stretches by the same test."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """A channel beside its witnesses' estimate, row by row. Sizes are against their usual ones."""

    value: NDArray[np.float64]
    expected: NDArray[np.float64]
    error: NDArray[np.float64]
    """Value less expected, less the level that this keeps over weeks."""
    shift: NDArray[np.float64]
    """The same, less only its overall level."""
    usual: float
    """The usual size of `error`."""
    swings: NDArray[np.float64]
    """The size of the error's changes over hours."""
    rough: NDArray[np.float64]
    """The logarithm of the size of the value's changes from row to row, given the witnesses'."""
    jump: NDArray[np.float64]
    """The step into each row that the witnesses do not explain, in the nearby steps on its calmer side."""
    step: NDArray[np.float64]
    """The same in the channel's units, with its sign."""
    day: int
    """In rows, but at least 24 and no more than suits the record's length."""


def typical(sizes: NDArray[np.float64]) -> float:
    """Their mean, which neither a few faults nor many zeros can move far."""
    known = sizes[:: len(sizes) // 2000 | 1]
    known = known[known >= 0]
    if not known.any():
        return 1e-9
    at = len(known) - 1 - int(0.3 * np.count_nonzero(known))
    return float(np.minimum(known, 2 * np.partition(known, at)[at]).mean())


def compare(value: NDArray[np.float64], expected: NDArray[np.float64], day: int, breaks: list[int]) -> Comparison:
    """At each of the rows `breaks`, the channel may take a new level."""
    error, shift = value - expected, value - expected
    for start, stop in pairwise(sorted({0, *breaks, len(value)})):
        baseline = _baseline(error[start:stop], day)
        error[start:stop] -= baseline
        shift[start:stop] -= baseline.mean()
    swings = np.abs(local_mean(error, 1.0) - local_mean(error, day / 5)) + 0 * error
    own, unexplained = _steps(value), _steps(error)
    moves, theirs = np.abs(own), np.abs(np.diff(expected, prepend=expected[0]))
    grain = np.min(moves[moves > 0], initial=1.0)
    mine, told = typical(moves), local_mean(theirs, 6.0) / typical(theirs)
    rough = np.log((local_mean(moves, 6.0) + 0.03 * mine + 0.1 * grain) / (mine + 0.1 * grain) / (0.6 + 0.4 * told))
    step = np.where(np.abs(unexplained) < moves, unexplained, own) * (unexplained * own > 0)
    step[[row for row in breaks if row < len(step)]] = 0
    sizes = np.abs(unexplained)
    jump = np.nan_to_num(np.abs(step) / (_calmer_side(sizes) + 0.3 * typical(sizes) + 0.5 * grain))
    usual = typical(np.abs(error)) + 0.2 * grain
    return Comparison(
        value=value, expected=expected, error=error, shift=shift, usual=usual, swings=swings / typical(swings),
        rough=rough + 0 * error, jump=jump, step=np.nan_to_num(step), day=day,
    )  # fmt: skip


def block_means(values: NDArray[np.float64], rows: int) -> NDArray[np.float64]:
    """Along the last axis; NaN for a block without values."""
    starts, read = np.arange(0, values.shape[-1], rows), ~np.isnan(values)
    counts = np.add.reduceat(read, starts, axis=-1)
    return np.add.reduceat(np.where(read, values, 0), starts, axis=-1) / np.where(counts, counts, np.nan)


def without_baseline(error: NDArray[np.float64], day: int) -> NDArray[np.float64]:
    return error - _baseline(error, day)


def without_steps(error: NDArray[np.float64], rows: list[int], day: int) -> NDArray[np.float64]:
    """`error`, which has no gaps, less each step at `rows` that plainly leaves a steady level. A repair does not."""
    error, edges = error.copy(), sorted({0, *rows, len(error)})
    for row, following in pairwise(edges[1:]):
        days = block_means(error[:row], day)
        usual, before = np.median(days), np.median(error[max(row - _STEP_DAYS * day, 0) : row])
        step = np.median(error[row : min(row + _STEP_DAYS * day, following)]) - usual
        if abs(step) > _PLAIN_STEP * max(abs(before - usual), np.median(np.abs(days - usual))):
            error[row:] -= step
    return error


def _baseline(error: NDArray[np.float64], day: int) -> NDArray[np.float64]:
    """A running median of the days' means."""
    means = block_means(error, day)
    days = np.flatnonzero(~np.isnan(means))
    if not len(days):
        return np.zeros(len(error))
    windows = np.lib.stride_tricks.sliding_window_view(means[days], min(_BASELINE_DAYS, len(days)))
    middles = np.median(windows, axis=1)[(np.arange(len(days)) - _BASELINE_DAYS // 2).clip(0, len(windows) - 1)]
    return np.interp(np.arange(len(error)), (days + 0.5) * day, middles)


@kernel
def _steps(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """From the last value, shrunk for the rows since."""
    out, last, gap = np.empty(len(values)), np.nan, 1.0
    for t in range(len(values)):
        out[t] = (values[t] - last) / np.sqrt(gap) if gap > 1 else values[t] - last
        last, gap = (last, gap + 1) if np.isnan(values[t]) else (values[t], 1.0)
    return out


@kernel
def _calmer_side(sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Mostly the smaller of the mean sizes just before and just after each row."""
    out, level = np.empty(len(sizes)), 0.0
    for t in range(len(sizes)):
        out[t] = level
        level += 0.0 if np.isnan(sizes[t]) else (sizes[t] - level) / 8
    for t in range(len(sizes) - 1, -1, -1):
        out[t] = 0.7 * min(out[t], level) + 0.3 * max(out[t], level)
        level += 0.0 if np.isnan(sizes[t]) else (sizes[t] - level) / 8
    return out


def stretches(own: Comparison, ends: list[int]) -> list[Stretch]:
    """Far more than there are faults. A drift is looked for before each large step, and before the rows `ends`."""
    n, level = len(own.error), own.error / own.usual
    most = int(_MOST_PER_TEST * (n // (30 * own.day) + 1))
    tracks = (
        (level.clip(-2, 6) - 2.2) / 2,
        ((-level).clip(-2, 6) - 2.2) / 2,
        np.log(local_mean(np.abs(level), 3.0).clip(0.5, 8) / 2.0) + 0 * level,
        np.log(local_mean(own.swings, own.day / 8).clip(0.5, 8) / 1.6) + 0 * level,
        own.rough.clip(-1, 2) - 0.8,
        (-own.rough).clip(-1, 2) - 0.6,
    )
    edges, found = 3 * np.log(own.jump.clip(2, 40) / 2), []
    for test, track in enumerate(tracks):
        runs = _best_runs(np.nan_to_num(track, nan=-0.02) * (24 / own.day) ** 0.5 / 2, edges)
        runs = runs[runs[:, 1] - runs[:, 0] >= SHORTEST]
        runs = runs[np.argsort(-runs[:, 2], kind="stable")]
        usual = runs[most : 2 * most, 2].sum() / most + 1
        found += [Stretch(int(a), int(b), test, total / usual) for a, b, total in runs[:most].tolist()]
    lasting = np.minimum(np.abs(own.step), np.abs(_shifts(level, 6)) * own.usual) * np.sqrt(own.jump)
    steps = np.argpartition(-lasting, 2 * most)[: 2 * most]
    steps = steps[np.argsort(-lasting[steps], kind="stable")]
    found += _between_steps(np.sort(steps[:most]), own.step, lasting / (lasting[steps[-1]] + 1e-9))
    means = block_means(own.value - own.expected, block := max(own.day // 4, 1))
    for stop in sorted({*steps[:most].tolist(), *ends}):
        if (start := ramp_start(means, block, stop, own.day)) is not None:
            found.append(
                Stretch(start, stop, TESTS.index("ramp"), lasting[min(stop, n - 1)] / (lasting[steps[-1]] + 1e-9))
            )
    return found


def _between_steps(rows: NDArray[np.intp], step: NDArray[np.float64], strength: NDArray[np.float64]) -> list[Stretch]:
    """From each of the large steps at `rows` to the one that best undoes it, and to the nearer end of the record."""
    found, n, test = [], len(step), TESTS.index("steps")
    for k, row in enumerate(rows.tolist()):
        later = rows[k + 1 : k + 13]
        later = later[(step[later] * step[row] < 0) & (later - row < n / 3)]
        if len(later):
            stop = int(later[np.argmin(np.abs(np.log(-step[later] / step[row])) + 0.1 * np.arange(len(later)))])
            found.append(Stretch(row, stop, test, min(strength[row], strength[stop])))
        if min(row, n - row) < n / 3 and strength[row] >= np.sort(strength[rows])[-3:][0]:
            start, stop = (0, row) if row < n / 2 else (row, n)
            found.append(Stretch(start, stop, test, strength[row]))
    return found


def _shifts(values: NDArray[np.float64], rows: int) -> NDArray[np.float64]:
    """The mean of the rows from each, less that of the rows before it."""
    read = ~np.isnan(values)
    total, count = (np.pad(np.cumsum(one), (rows + 1, rows), "edge") for one in (np.where(read, values, 0), read))
    means = (total[rows:] - total[:-rows]) / np.maximum(count[rows:] - count[:-rows], 1)
    return means[rows : rows + len(values)] - means[: len(values)]


def ramp_start(means: NDArray[np.float64], block: int, stop: int, day: int) -> int | None:
    """The row at which a level most likely began to move evenly until `stop`, going by its `means` over blocks."""
    last = stop // block
    longest = min(90 * day // block, last * 4 // 5)
    if longest < 4:
        return None
    length = _ramp_length(means[:last], means[last + 1 : last + 1 + 3 * day // block], longest)
    return (last - length) * block if length else None


@kernel
def _ramp_length(before: NDArray[np.float64], after: NDArray[np.float64], longest: int) -> int:
    """By the share of the variance that a ramp explains, over itself, a time before it and the time `after` it."""
    best, most, length = 0, 0.0, 4
    while length <= longest:
        n = x = y = xx = xy = yy = 0.0
        for k in range(-len(after), min(2 * length + 12, len(before))):
            value, height = (after[-1 - k], 0.0) if k < 0 else (before[-1 - k], max(1 - (k + 0.5) / length, 0.0))
            if not np.isnan(value):
                n, x, y = n + 1, x + height, y + value
                xx, xy, yy = xx + height**2, xy + height * value, yy + value**2
        share = (xy - x * y / n) ** 2 / ((xx - x * x / n) * (yy - y * y / n) + 1e-300)
        if x > 1 and -np.log(1.01 - share) * n**0.25 > most:
            best, most = length, -np.log(1.01 - share) * n**0.25
        length += 1 + length // 20
    return best


@kernel
def _best_runs(evidence: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The start, stop and total of the runs of rows that together have most evidence, by Viterbi's algorithm.

    Beginning or ending a run has a cost, which `edges` lowers.
    """
    n, outside, inside = len(evidence), 0.0, -_ENTRY_COST
    entered, left = np.zeros(n, np.bool_), np.zeros(n, np.bool_)
    for t in range(n):
        cost = max(_ENTRY_COST - edges[t], -1.0)
        entered[t], left[t] = outside - cost > inside, inside - cost > outside
        outside, inside = max(outside, inside - cost), max(inside, outside - cost) + evidence[t]
    runs, count, within, stop, total = np.empty((n + 1, 3)), 0, inside - _ENTRY_COST / 2 > outside, n, 0.0
    for t in range(n - 1, -1, -1):
        if within:
            total += evidence[t]
            if entered[t] or t == 0:
                runs[count, 0], runs[count, 1], runs[count, 2] = t, stop, max(total + edges[t], 0.01)
                count, within = count + 1, False
        elif left[t]:
            within, stop, total = True, t, edges[t]
    return runs[:count]
