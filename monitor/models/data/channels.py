"""How a series becomes one or more channels, each a response for one scalar GLM and an input to the others.

An angle is its cosine and sine. An amount is whether it is zero and, if not, its size. Text states are a chain of
questions: is it the commonest state; if not, the next; and so on, which is the multinomial likelihood in factors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.models.data.compass import Compass
from monitor.models.data.gaps import HUGE

IDENTITY, LOG, LOG1P, SHARE, STATE, WET, AMOUNT, COSINE, SINE = range(9)


class Channel(NamedTuple):
    transform: int
    family: int
    level: float = 0.0
    """LOG's floor, SHARE's number of trials, STATE's state, AMOUNT's typical size, an angle's lowest value."""


@dataclass(frozen=True, slots=True)
class Coding:
    """The channels of p series. Series i has channels `first[i]` to `first[i + 1]`, at least one."""

    first: NDArray[np.int64]
    transform: NDArray[np.int64]
    level: NDArray[np.float64]
    last_state: NDArray[np.float64]
    """Per series: the state that is left when every question is answered with no."""

    @staticmethod
    def of(channels: Sequence[Sequence[Channel]], last_state: Sequence[float]) -> "Coding":
        flat = [channel for own in channels for channel in own]
        return Coding(
            np.cumsum([0, *map(len, channels)], dtype=np.int64),
            np.array([channel.transform for channel in flat], np.int64),
            np.array([channel.level for channel in flat], np.float64),
            np.array(last_state, np.float64),
        )

    @property
    def series(self) -> NDArray[np.int64]:
        """Each channel's series."""
        return np.arange(len(self.first) - 1).repeat(self.first[1:] - self.first[:-1])

    def encode(self, series: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """From a row per series, a row per channel: its response, and its value on its family's natural scale."""
        return _encode(series, self.first, self.transform, self.level)


def increments(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """What counters, a row each, gained at each step. Unknown after a gap or a reset: a fall to half or less."""
    gained = np.diff(totals, prepend=np.nan)
    gained[(gained < 0) & (totals <= -gained)] = np.nan
    return gained


def as_levels(
    values: NDArray[np.floating], counters: NDArray[np.int64], compasses: Sequence[Compass]
) -> NDArray[np.float64]:
    """From a column per series, a row per series, with counters as increments and compass points as degrees."""
    levels = np.array(values.T, np.float64, order="C")
    levels[np.abs(levels) > HUGE] = np.nan
    for compass in compasses:
        levels[compass.series] = compass.to_degrees(levels[compass.series])
    if len(counters):
        levels[counters] = increments(levels[counters])
    return levels


@kernel
def _encode(
    series: NDArray[np.float64], first: NDArray[np.int64], transform: NDArray[np.int64], level: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    n = series.shape[1]
    response, natural = np.empty((len(transform), n)), np.empty((len(transform), n))
    for i in range(len(series)):
        for c in range(first[i], first[i + 1]):
            how = transform[c]
            for t in range(n):
                y = z = value = series[i, t]
                if not np.isfinite(value):
                    y = z = np.nan
                elif how == LOG:
                    z = np.log(max(value, level[c]))
                elif how == LOG1P:
                    z = np.log(1 + max(value, 0.0))
                elif how == SHARE:
                    y = value / level[c]
                    z = min(max(y, 0.0), 1.0)
                elif how == STATE:
                    z = 1.0 if value == level[c] else 0.0
                    y = z if c == first[i] or response[c - 1, t] == 0 else np.nan
                elif how == WET:
                    y = z = 1.0 if value > 0 else 0.0
                elif how == AMOUNT:
                    y, z = (value, np.log(1 + value / level[c])) if value > 0 else (np.nan, 0.0)
                elif how != IDENTITY:
                    y = z = np.cos(np.radians(value - (90.0 if how == SINE else 0.0)))
                response[c, t], natural[c, t] = y, z
    return response, natural
