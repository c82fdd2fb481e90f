"""What kind of quantity a series is, judged from its values, name and unit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from connectors.core.quantities import names_direction, names_temperature
from connectors.core.series import Kind, Series
from monitor.jit import vector_kernel

STRAY = 0.01
"""The share of readings that may contradict a kind, as glitches do."""

_DEGREES = {"°", "deg", "degt", "degree", "degrees"}
_RAIN = re.compile(r"(?<![a-z])rain|precip|prcp|niederschlag")
_TOTAL = re.compile(r"total|energy|counter|uptime|run.?time|hours|cumul|(?<![a-z])k?wh(?![a-z])")


class _Tally(NamedTuple):
    readings: float
    negatives: float
    zeros: float
    ones: float
    fractions: float
    near_north: float
    rises: float
    falls: float
    size: float
    """The sum of the readings' magnitudes; `travel` is that of their changes."""
    travel: float


def infer_kind(column: NDArray[np.floating], name: str = "", unit: str = "") -> Kind:
    """The kind of a series whose readings, in time order and NaN where missing, are `column`.

    Text states are never inferred: whoever parsed the text knows them.
    """
    return infer_kinds(np.array(column, np.float64)[None], [Series(name, unit)])[0]


def infer_kinds(values: NDArray[np.float64], series: Sequence[Series]) -> list[Kind]:
    """The same for a matrix with a row per series."""
    return [_kind(*each) for each in zip(values, map(_Tally._make, _tally(values).tolist()), series, strict=True)]


def is_temperature(series: Series) -> bool:
    return names_temperature(_words(series))


def _words(series: Series) -> str:
    """What its name and unit say of its quantity."""
    return f"{series.name.rpartition('/')[2]} {series.unit}".lower()


def _kind(values: NDArray[np.float64], tally: _Tally, series: Series) -> Kind:
    n, zeros = tally.readings, tally.zeros
    if not n:
        return "gauge"
    words = _words(series)
    if tally.ones and tally.ones + zeros >= n - min(STRAY * n, tally.ones / 10):
        return "binary"
    direction = names_direction(words)
    if (direction or tally.near_north >= 3) and _is_angle(values[np.isfinite(values)], direction, words):
        return "angle"
    if tally.negatives > STRAY * n:
        return "gauge"
    rain = bool(_RAIN.search(words))
    rises, per_fall = (3, 2) if rain or _TOTAL.search(words) else (50, 8)
    rising = tally.rises >= rises and tally.falls <= min(tally.rises / per_fall, n / 10)
    if rising and _falls_are_resets(values[np.isfinite(values)], tally.rises):
        return "counter"
    if zeros == n:
        return "amount" if rain else "gauge"
    if not rain and tally.fractions <= STRAY * (n - zeros):
        # Counts scatter by about the root of their level; a rounded gauge, such as humidity, moves far less.
        return "count" if zeros > n / 10 or tally.travel / n >= 0.5 * (tally.size / n) ** 0.5 else "gauge"
    return "amount" if zeros >= (0.1 if rain else 0.3) * n else "gauge"


@vector_kernel
def _tally(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row per series, with the fields of `_Tally`."""
    out, own = np.empty((len(values), 10)), np.empty(values.shape[1])
    for i in range(len(values)):
        n = negatives = zeros = ones = fractions = near_north = rises = falls = 0
        size = travel = 0.0
        for t in range(len(own)):
            own[n] = values[i, t]
            n += np.isfinite(values[i, t])
        for t in range(n):
            value = own[t]
            negatives, zeros, ones = negatives + (value < 0), zeros + (value == 0), ones + (value == 1)
            fractions += value != np.rint(value)
            near_north += (value > 345) & (value <= 360)
            size += abs(value)
        for t in range(n - 1):
            change = own[t + 1] - own[t]
            rises, falls, travel = rises + (change > 0), falls + (change < 0), travel + abs(change)
        for field, count in enumerate((n, negatives, zeros, ones, fractions, near_north, rises, falls)):
            out[i, field] = count
        out[i, 8], out[i, 9] = size, travel
    return out


def _is_angle(values: NDArray[np.float64], named: bool, words: str) -> bool:
    """Within one turn, and either named as a direction or passing north far more often than it jumps otherwise."""
    n = len(values)
    values = values[(values >= -180) & (values <= 360)]
    if len(values) < (1 - STRAY) * n:
        return False
    if named:
        # Traffic counted in one direction stays low; a bearing uses both halves of the compass.
        return bool(np.mean((values > 180) | (values < -2 * np.pi)) > 0.1) or words.rpartition(" ")[2] in _DEGREES
    jump = np.abs(np.diff(values))
    across, halfway = np.count_nonzero(jump > 315), np.count_nonzero(np.abs(jump - 180) < 22.5)
    # A load that switches between nothing and 350 W jumps as far, but does not linger on either side of north.
    beside = min(np.count_nonzero(np.abs(values - side) < 20) for side in (25, 325))
    return bool(across >= 5 and across > 2 * halfway and beside >= across / 2 and values.min() >= 0)


def _falls_are_resets(values: NDArray[np.float64], rises: float) -> bool:
    """Whether a rising series falls only to start again, or in a glitch."""
    at = np.flatnonzero(values[1:] < values[:-1])
    reset = values[at + 1] <= values[at] / 2
    undone = values[np.minimum(at + 2, len(values) - 1)] >= values[at]
    spike = values[at + 1] >= values[np.maximum(at - 1, 0)]
    unexplained = np.count_nonzero(~(reset | undone | spike))
    return bool(unexplained <= rises / 500 and np.count_nonzero(~reset) <= STRAY * len(values))
