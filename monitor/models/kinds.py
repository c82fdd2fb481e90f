"""What kind of quantity a series is, judged from its values, name and unit."""

import re

import numpy as np
from numpy.typing import NDArray

from connectors.series import Kind

STRAY = 0.01
"""The share of readings that may contradict a kind, as glitches do."""

_DIRECTION = re.compile(r"(?<![a-z])(wd|w?dir|drct|heading|bearing|azimuth|yaw)(?![a-z])|wind.?dir|direction|richtung")
_DEGREES = {"°", "deg", "degt", "degree", "degrees"}
_RAIN = re.compile(r"(?<![a-z])rain|precip|prcp|niederschlag")
_TOTAL = re.compile(r"total|energy|counter|uptime|cumul|(?<![a-z])k?wh(?![a-z])")


def infer_kind(column: NDArray[np.floating], name: str = "", unit: str = "") -> Kind:
    """The kind of a series whose readings, in time order and NaN where missing, are `column`.

    Text states are never inferred: whoever parsed the text knows them.
    """
    values = column[np.isfinite(column)]
    n = len(values)
    if not n:
        return "gauge"
    stray = STRAY * n
    words = f"{name.rpartition('/')[2]} {unit}".lower()
    if np.count_nonzero(values < 0) > stray:
        return "angle" if _is_angle(values, words) else "gauge"
    zeros = np.count_nonzero(values == 0)
    rain = bool(_RAIN.search(words))
    ones = np.count_nonzero(values == 1)
    if ones and ones + zeros >= n - min(stray, ones / 10):
        return "binary"
    change = values[1:] - values[:-1]
    if _is_angle(values, words):
        return "angle"
    if _is_counter(values, change, rain or bool(_TOTAL.search(words))):
        return "counter"
    if zeros == n:
        return "amount" if rain else "gauge"
    if not rain and np.count_nonzero(values != np.rint(values)) <= STRAY * (n - zeros):
        # Counts scatter by about the root of their level; a rounded gauge, such as humidity, moves far less.
        scatter = np.abs(change).sum() / n
        return "count" if zeros > n / 10 or scatter >= 0.5 * np.sqrt(np.abs(values).sum() / n) else "gauge"
    return "amount" if zeros >= (0.1 if rain else 0.3) * n else "gauge"


def _is_angle(values: NDArray[np.floating], words: str) -> bool:
    """Within one turn, and either named as a direction or passing north far more often than it jumps otherwise."""
    n = len(values)
    named = bool(_DIRECTION.search(words))
    if not named and np.count_nonzero((values > 345) & (values <= 360)) < 3:
        return False
    values = values[(values >= -180) & (values <= 360)]
    if len(values) < (1 - STRAY) * n:
        return False
    if named:
        return bool(np.abs(values).max() > 2 * np.pi) or words.rpartition(" ")[2] in _DEGREES
    jump = np.abs(np.diff(values))
    across, halfway = np.count_nonzero(jump > 315), np.count_nonzero(np.abs(jump - 180) < 22.5)
    # A load that switches between nothing and 350 W jumps as far, but does not linger on either side of north.
    beside = min(np.count_nonzero(np.abs(values - side) < 20) for side in (25, 325))
    return bool(across >= 5 and across > 2 * halfway and beside >= across / 2 and values.min() >= 0)


def _is_counter(values: NDArray[np.floating], change: NDArray[np.floating], named: bool) -> bool:
    """Rising, and falling only to start again or in a glitch."""
    rises, falls = np.count_nonzero(change > 0), np.count_nonzero(change < 0)
    if rises < (3 if named else 50) or falls > min(rises / (2 if named else 8), len(values) / 10):
        return False
    at = np.flatnonzero(change < 0)
    reset = values[at + 1] <= values[at] / 2
    undone = values[np.minimum(at + 2, len(change))] >= values[at]
    spike = values[at + 1] >= values[np.maximum(at - 1, 0)]
    unexplained = np.count_nonzero(~(reset | undone | spike))
    return bool(unexplained <= rises / 500 and np.count_nonzero(~reset) <= STRAY * len(values))
