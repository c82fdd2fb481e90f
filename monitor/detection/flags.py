"""Tests on single readings. A flagged reading never teaches and is never a witness."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.models.data.gaps import HUGE
from monitor.tuning import (
    DOUBTFUL_ROWS,
    ERROR_CODE_RANGES,
    FEWEST_CHANGES,
    FROZEN_RECORD,
    GLITCH_ALLOWANCE,
    LONGEST_GLITCH,
    ROWS_PER_GLITCH,
    SPIKE_RECORD,
    SPIKE_STEPS,
)

RANGE, IMPOSSIBLE, SPIKE, FROZEN = range(1, 5)
"""Positions in `views.FLAG_REASONS`."""

STATE_WIDTH = 9
"""Per channel: its last believed value and the rows since; the value that its last lasting jump left; the allowance
spent; the spikes in a row, and the last one; its recent steps' size; its repeats in a row; and for how long
it is still no witness. All start as 0."""


class Behaviour(NamedTuple):
    """How each channel behaved in a window, in its coded units."""

    step: NDArray[np.float64]
    """The mean size of its changes from one reading to the next."""
    resolution: NDArray[np.float64]
    """The smallest of them."""
    jump: NDArray[np.float64]
    """A larger one is a spike."""
    repeats: NDArray[np.float64]
    """The share of its readings that repeat the last, away from its resting values."""
    longest_run: NDArray[np.float64]
    """Of such repeats."""
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    """Nearly all its values lie between these two. At and beyond them it may rest, as humidity does in fog."""
    changes: NDArray[np.float64]


def learn_behaviour(coded: NDArray[np.float64], continuous: NDArray[np.bool_]) -> Behaviour:
    """From a window with a column per channel. Only `continuous` channels can have spikes."""
    ordered, count = np.sort(coded.T), (~np.isnan(coded)).sum(axis=0)
    ends = (ordered[np.arange(len(count)), at] for at in (count // 100, count - 1 - count // 100))
    rough = Behaviour(*_behaviour(coded, *ends))
    first_look = rough._replace(jump=np.where(continuous, SPIKE_STEPS * _usual_steps(coded), np.inf))
    flags = flag(coded, first_look, np.zeros((len(count), STATE_WIDTH)))[0]
    found = Behaviour(*_behaviour(np.where(flags == SPIKE, np.nan, coded), rough.low, rough.high))
    return found._replace(jump=np.maximum(first_look.jump, SPIKE_RECORD * found.jump))


def error_codes(values: NDArray[np.float64]) -> tuple[tuple[int, float], ...]:
    """The columns and values, such as 65535, that lie absurdly far out in a window, and are always the same few."""
    ordered, count = np.sort(values.T), (~np.isnan(values)).sum(axis=0)
    low, high = (ordered[np.arange(len(count)), at] for at in (count // 10, count - 1 - count // 10))
    far = (np.maximum(values - high, low - values) > ERROR_CODE_RANGES * (high - low)) & (high > low)
    found = {j: np.unique(values[far[:, j], j]).tolist() for j in np.flatnonzero(far.any(axis=0)).tolist()}
    return tuple((j, code) for j, codes in found.items() if len(codes) <= LONGEST_GLITCH for code in codes)


def impossible(values: NDArray[np.float64], codes: Sequence[tuple[int, float]]) -> NDArray[np.bool_]:
    found = np.abs(values) > HUGE
    for j, code in codes:
        found[:, j] |= values[:, j] == code
    return found


@kernel
def flag(
    coded: NDArray[np.float64], behaviour: Behaviour, state: NDArray[np.float64]
) -> tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.bool_]]:
    """Each reading's flag, how many in a row before it had its value, and whether it is too doubtful to be a witness.

    A jump is a spike for its first few readings. If it lasts, or jumps keep coming, the readings go on to be scored,
    but are doubtful until an alert has had time to fire. Moves `state` on to the last row.
    """
    flags, runs, doubtful = np.zeros(coded.shape, np.uint8), np.zeros(coded.shape), np.zeros(coded.shape, np.bool_)
    for c in range(coded.shape[1]):
        last, gap, before, spent, streak, spike, step, run, doubt = state[c]
        gap = gap or 100.0  # at the start, `last` is only the channel's centre
        for t in range(len(coded)):
            value = coded[t, c]
            if np.isnan(value):
                gap += 1
                continue
            jump, limit = abs(value - last) / np.sqrt(gap), max(behaviour.jump[c], SPIKE_STEPS * step)
            spent = max(spent - 1 / ROWS_PER_GLITCH, 0.0)
            if jump > limit and abs(value - before) > abs(value - last) / 4:
                if streak < LONGEST_GLITCH and spent + 1 <= GLITCH_ALLOWANCE:
                    run, spike = run + 1 if streak and value == spike else 0.0, value
                    flags[t, c], spent, streak = SPIKE, spent + 1, streak + 1
                    continue
                before, doubt = last, DOUBTFUL_ROWS
            elif jump > limit or abs(value - before) <= limit:  # it is back
                before = np.inf
            runs[t, c] = run = run + 1 if value == (spike if streak else last) else 0.0
            step += (min(jump, behaviour.jump[c]) - step) / 12
            last, gap, streak = value, 1.0, 0.0
            doubtful[t, c], doubt = doubt > 0, max(doubt - 1, 0.0)
            if run > FROZEN_RECORD * (behaviour.longest_run[c] + 1) and behaviour.low[c] < value < behaviour.high[c]:
                flags[t, c] = FROZEN
        for k, number in enumerate((last, gap, before, spent, streak, spike, step, run, doubt)):
            state[c, k] = number
    return flags, runs, doubtful


@kernel
def _usual_steps(coded: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean size of each channel's changes, without those far above it; infinite if it has too few to tell."""
    usual = np.full(coded.shape[1], np.inf)
    for c in range(len(usual)):
        for _ in range(3):
            total, count, last = 0.0, 0, np.nan
            for t in range(len(coded)):
                if not np.isnan(coded[t, c]):
                    size, last = abs(coded[t, c] - last), coded[t, c]
                    if 0 < size < SPIKE_STEPS * usual[c]:
                        total, count = total + size, count + 1
            usual[c] = total / count if count >= FEWEST_CHANGES else np.inf
    return usual


@kernel
def _behaviour(coded: NDArray[np.float64], low: NDArray[np.float64], high: NDArray[np.float64]) -> NDArray[np.float64]:
    """The fields of `Behaviour`, with the third largest change for `jump`."""
    out = np.empty((8, len(low)))
    for c in range(len(low)):
        total = readings = changes = inside = repeats = run = longest = first = second = third = 0.0
        last, smallest = np.nan, np.inf
        for t in range(len(coded)):
            value = coded[t, c]
            if np.isnan(value):
                continue
            size, last = abs(value - last), value
            if size > 0:
                total, changes, smallest = total + size, changes + 1, min(smallest, size)
                first, second, third = max(first, size), max(second, min(first, size)), max(third, min(second, size))
            readings, run = readings + 1, run + 1 if size == 0 else 0.0
            if low[c] < value < high[c]:
                inside, repeats, longest = inside + 1, repeats + (run > 0), max(longest, run)
        numbers = (total / readings, smallest, third, (repeats + 1) / (inside + 1), longest, low[c], high[c], changes)
        for k, number in enumerate(numbers):
            out[k, c] = number
    return out
