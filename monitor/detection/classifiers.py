"""The two classifiers that make the score. Both give the log-odds of a fault, for each sample.

Trees are steady on networks unlike any that they have seen, but grow no surer beyond the faults that they were shown.
A perceptron does grow surer, but errs more often. Of the two, it alone judges a series in alert.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel

DEPTH = 6


@dataclass(frozen=True, slots=True)
class Trees:
    """Complete binary trees, a row each, with their nodes level by level.

    A node compares an input by row, plus `sign` times an input by refit, with its cut. So it can ask how far a
    statistic is above its mean, its record or 0.
    """

    by_row: NDArray[np.uint16]
    by_refit: NDArray[np.uint16]
    sign: NDArray[np.float32]
    cut: NDArray[np.float32]
    leaves: NDArray[np.float32]

    def output(
        self,
        by_row: NDArray[np.float32],
        by_refit: NDArray[np.float32],
        channel: NDArray[np.int64],
        wanted: NDArray[np.int64],
    ) -> NDArray[np.float32]:
        """For the `wanted` samples alone. `channel` gives each sample's row in `by_refit`."""
        return _summed(by_row, by_refit, channel, wanted, self.by_row, self.by_refit, self.sign, self.cut, self.leaves)


@dataclass(frozen=True, slots=True)
class Perceptron:
    """Two hidden layers. The first takes the inputs that change at each row, and those that change only at a refit."""

    by_row: NDArray[np.float32]
    by_refit: NDArray[np.float32]
    first_bias: NDArray[np.float32]
    second: NDArray[np.float32]
    second_bias: NDArray[np.float32]
    last: NDArray[np.float32]
    last_bias: NDArray[np.float32]

    def output(
        self, by_row: NDArray[np.float32], by_refit: NDArray[np.float32], channel: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        hidden = by_row @ self.by_row
        hidden += (by_refit @ self.by_refit + self.first_bias).take(channel, 0)
        hidden = np.maximum(hidden, 0, out=hidden) @ self.second
        hidden += self.second_bias
        return np.maximum(hidden, 0, out=hidden) @ self.last + self.last_bias


@vector_kernel
def _summed(
    inputs: NDArray[np.float32],
    fixed: NDArray[np.float32],
    channel: NDArray[np.int64],
    wanted: NDArray[np.int64],
    by_row: NDArray[np.uint16],
    by_refit: NDArray[np.uint16],
    sign: NDArray[np.float32],
    cut: NDArray[np.float32],
    leaves: NDArray[np.float32],
) -> NDArray[np.float32]:
    """A sample goes down all the trees one level at a time, so that no step waits for the one before."""
    out, node = np.zeros(len(wanted), np.float32), np.empty(len(cut), np.uint64)
    for i, at in enumerate(wanted):
        own, constant = inputs[at], fixed[channel[at]]
        node[:] = 0
        for _ in range(DEPTH):
            for tree in range(len(cut)):
                k = node[tree]
                right = own[by_row[tree, k]] + sign[tree, k] * constant[by_refit[tree, k]] > cut[tree, k]
                node[tree] = k + k + np.uint64(1) + np.uint64(right)
        for tree in range(len(cut)):
            out[i] += leaves[tree, node[tree] - np.uint64(cut.shape[1])]
    return out
