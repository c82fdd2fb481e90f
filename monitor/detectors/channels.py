"""Streams of standardised errors, watched at several time scales. Each channel looks for one shape of fault."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from monitor.jit import kernel

LEVEL, STEP, FADE, PARENT = range(4)
"""The streams: the errors of the two panels, the pull on all Granger links together, and on each of `PARENTS`."""
PARENTS = 3
STREAMS = PARENT + PARENTS

MEAN, ENERGY, NORM = range(3)
_SOFT = 4.0
_TILE = 32  # rows
_MEAN_SIZE = 0.75  # of a standard normal error, so softened


class Channel(NamedTuple):
    shape: str
    stream: int
    mode: int
    span: int
    baseline: int = 0
    """The span of a slower mean that is taken off, for errors that wander."""


CHANNELS = (
    Channel("spike", STEP, MEAN, 1),
    Channel("jump", STEP, MEAN, 6),
    Channel("level", LEVEL, MEAN, 5),
    Channel("level", LEVEL, MEAN, 20),
    Channel("level", LEVEL, MEAN, 64),
    Channel("level", LEVEL, MEAN, 20, 256),
    Channel("noise", STEP, ENERGY, 12),
    Channel("noise", STEP, ENERGY, 48),
    Channel("astray", LEVEL, ENERGY, 32),
    Channel("link", FADE, MEAN, 48),
    Channel("link", FADE, MEAN, 256),
    Channel("link", PARENT, NORM, 128),
)
SPIKE = 0
SLOWEST = CHANNELS.index(Channel("level", LEVEL, MEAN, 64))
_TABLE = np.array([channel[1:] for channel in CHANNELS], np.int64)


def fresh_state(columns: int) -> NDArray[np.float64]:
    """`[channel, PARENTS, column]`: the running means."""
    return np.zeros((len(CHANNELS), PARENTS, columns))


def statistics(streams: NDArray[np.float64], state: NDArray[np.float64]) -> NDArray[np.float32]:
    """`[channel, column, row]`, NaN where a stream is. Moves `state` on."""
    out = np.empty((streams.shape[1], len(CHANNELS), streams.shape[2]), np.float32)
    _smooth(_TABLE, streams, state, np.full((2, *out.shape[1:]), np.inf), out)
    return out.transpose(1, 2, 0)


def ratios(
    streams: NDArray[np.float64], state: NDArray[np.float64], limits: NDArray[np.float64], firing: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """`statistics` as shares of their `limits` (below, above), and 0 for NaN.

    The means of `firing` columns are kept from passing their limits, so that they fall back soon after a fault ends.
    """
    out = np.empty((streams.shape[1], len(CHANNELS), streams.shape[2]), np.float32)
    _smooth(_TABLE, streams, state, np.where(firing, limits, np.inf), out)
    below, above = (1 / limits).astype(np.float32)
    return np.fmax(np.fmax(out * above, out * -below), 0)


@register_jitable
def softened(z: Any) -> Any:
    """A number or an array. Beyond `_SOFT`, an error counts by its root, so that one spike is no level shift."""
    return z / np.sqrt(np.sqrt(1 + z * z / _SOFT**2))


@kernel
def _smooth(
    table: NDArray[np.int64],
    streams: NDArray[np.float64],
    state: NDArray[np.float64],
    caps: NDArray[np.float64],
    out: NDArray[np.float32],
) -> None:
    q = streams.shape[2]
    soft, size = np.empty((STREAMS, min(len(out), _TILE), q)), np.empty(q)
    for first in range(0, len(out), _TILE):
        n = min(_TILE, len(out) - first)
        for s in range(STREAMS):
            source, into = streams[s, first : first + n].ravel(), soft[s].ravel()
            for i in range(n * q):
                into[i] = softened(source[i])
        for c in range(len(table)):
            stream, mode, span, baseline = table[c]
            rate, slow_rate = 2 / (span + 1), 2 / (baseline + 1) if baseline else 0.0
            means, below, above = state[c], caps[0, c], caps[1, c]
            for t in range(n):
                row = first + t
                if span == 1:
                    for j in range(q):
                        out[row, c, j] = streams[stream, row, j]
                elif mode == NORM:
                    for j in range(q):
                        size[j] = 0.0
                    for k in range(PARENTS):
                        for j in range(q):
                            z = soft[stream + k, t, j]
                            means[k, j] += rate * (z - means[k, j]) if z == z else 0.0
                            size[j] += min(means[k, j], 0) ** 2  # only links that weaken
                    for j in range(q):
                        size[j] = np.sqrt(size[j])
                        out[row, c, j] = size[j] + 0 * soft[stream, t, j]
                    for j in range(q):
                        for k in range(PARENTS if size[j] > above[j] else 0):
                            means[k, j] *= above[j] / size[j]
                else:
                    for j in range(q):
                        z = abs(soft[stream, t, j]) - _MEAN_SIZE if mode == ENERGY else soft[stream, t, j]
                        fast, slow = means[0, j], means[1, j]
                        mean, base = fast + rate * (z - fast), slow + slow_rate * (z - slow)
                        out[row, c, j] = mean - base
                        # While an alert is open the baseline must not follow the fault, so it fades instead.
                        base = base if min(above[j], below[j]) == np.inf else slow * (1 - slow_rate)
                        means[0, j] = base + min(max(mean - base, -below[j]), above[j]) if z == z else fast
                        means[1, j] = base if z == z else slow
