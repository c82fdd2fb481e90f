"""What the detectors are given: some rows of a group, beside all that was expected of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Errors(NamedTuple):
    """The axes are the row, the channel and, where there is one, the view. Values are in the channels' coded units."""

    value: NDArray[np.float64]
    """NaN where there is no reading, or a glitch."""
    run: NDArray[np.float64]
    """How many readings in a row before it had the same value."""
    glitch: NDArray[np.bool_]
    estimate: NDArray[np.float64]
    deviation: NDArray[np.float64]
    estimate_change: NDArray[np.float64]
    """By how much the witnesses moved the recent estimate since the row before."""
    surprise: NDArray[np.float64]
    """The reading's normal score under its Granger forecast."""
    gradient: NDArray[np.float64]
    information: NDArray[np.float64]
    """The slope and curvature of its log-likelihood in the forecast's linear predictor."""
    parents: NDArray[np.float64]
    """The part of that predictor that comes from other series."""
    dead: NDArray[np.float64]
    """For a series that never moved while its peers did: 1 while it still has that value, else 0. NaN for others."""
    sample: NDArray[np.int64]
    """Which row of a detector's output is for this reading. It is negative where no statistics are wanted."""


class Context(NamedTuple):
    """What is known of the channels between two refits. The first axis is the channel."""

    spread: NDArray[np.float64]
    step: NDArray[np.float64]
    repeats: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    """See `Behaviour` for these four."""
    witnesses: NDArray[np.int64]
    gains: NDArray[np.float64]
    """Per view and witness: what a lasting change of 1 in it adds to the estimate."""
    slow: NDArray[np.float64]
    """The rows of a slow average: two days, or less while the channel is young."""
    glitches_alert: NDArray[np.bool_]
    chance: float
    """The false alerts allowed per series and row."""
