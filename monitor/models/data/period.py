"""A clock for rows that came without one, so that a cycle which they share is no edge either."""

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import DAY
from monitor.models.data.gaps import HUGE

_SERIES = 24  # a sample is enough to find what many share; but it takes every step to fix the period
_FINE = 4  # frequencies between those that the window resolves
_NEIGHBOURS = 12  # on each side of a frequency, to tell its noise


def implied_clock(values: NDArray[np.floating]) -> NDArray[np.int64] | None:
    """Times that make a day of the period which stands out as a line in the series' spectra; None if none does."""
    wanted = _SERIES if len(values) < 100_000 else _SERIES // 4
    sample = np.array(values[:, :: max(values.shape[1] // wanted, 1) | 1].T, np.float64, order="C")
    n = sample.shape[1]
    if n < 100 or not len(sample):
        return None
    known = np.abs(sample) < HUGE
    sample[~known] = np.nan
    ordered, count = np.sort(sample), known.sum(axis=1, keepdims=True)
    low, middle, high = (np.take_along_axis(ordered, count * share // 50, axis=1) for share in (1, 25, 49))
    sample.clip(low, high, out=sample)
    sample -= middle
    sample[~known] = 0.0
    np.subtract(sample, sample.sum(axis=1, keepdims=True) / np.maximum(count, 1), out=sample, where=known)

    # Each series' power over its own noise nearby, which is exponential with mean 1 where there is no line.
    waves = np.fft.rfft(sample)[:, : n // 3 + _NEIGHBOURS]
    logs = np.log(waves.real**2 + waves.imag**2 + 1e-200)
    sums = np.cumsum(logs, axis=1)
    turns = np.arange(4, n // 3)
    reach = np.minimum(turns - 1, _NEIGHBOURS)
    own = logs[:, 4 : n // 3]
    nearby = sums.take(turns + reach, axis=1) - sums.take(turns - reach - 1, axis=1) - own
    noise = nearby / (2 * reach) + np.euler_gamma
    excess = own - noise  # as a logarithm
    lines = np.count_nonzero(excess > np.log(3 * np.log(n) * (1 + 4 / reach)), axis=0)
    if lines.max() < 2:
        return None
    # The day is the lowest strong line, not one of its harmonics.
    found = int(np.argmax(lines >= max(lines.max() / 2, 2)))
    weight = np.exp(-noise[:, found] / 2) * (excess[:, found] > np.log(np.log(n)))
    frequency, span = turns[found] / n, 1 / n
    for _ in range(4):
        trials = frequency + span * np.linspace(-1, 1, 2 * _FINE + 1)
        angles = 2 * np.pi * np.outer(np.arange(n), trials)
        power = weight**2 @ ((sample @ np.cos(angles)) ** 2 + (sample @ np.sin(angles)) ** 2)
        frequency, span = trials[power.argmax()], span / _FINE
    period = 1 / frequency
    if abs(round(period) - period) < 0.1 * period**2 / n:  # a whole number of steps, as far as the window can tell
        period = round(period)
    return np.rint(np.arange(len(values)) * (DAY / period)).astype(np.int64)
