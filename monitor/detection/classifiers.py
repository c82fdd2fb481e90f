"""The two classifiers that make the score. Both give the log-odds of a fault, by row and channel.

Trees are steady on networks unlike any that they have seen, but grow no surer beyond the faults that they were shown.
A perceptron does grow surer, but errs more often. It alone says whether a series in alert is still wrong.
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
        self, by_row: NDArray[np.float32], by_refit: NDArray[np.float32], wanted: NDArray[np.bool_]
    ) -> NDArray[np.float32]:
        """It is 0 where it is not `wanted`."""
        nodes = (self.by_row, self.by_refit, self.sign, self.cut)
        return _summed(by_row, by_refit, wanted, *nodes, self.leaves)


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

    def output(self, by_row: NDArray[np.float32], by_refit: NDArray[np.float32]) -> NDArray[np.float32]:
        hidden = (by_row.reshape(-1, by_row.shape[2])[:, : len(self.by_row)] @ self.by_row).reshape(
            *by_row.shape[:2], len(self.second)
        )
        hidden += by_refit @ self.by_refit + self.first_bias
        hidden = np.maximum(hidden, 0, out=hidden).reshape(-1, len(self.second)) @ self.second + self.second_bias
        return (np.maximum(hidden, 0, out=hidden) @ self.last + self.last_bias).reshape(by_row.shape[:2])


@vector_kernel
def _summed(
    inputs: NDArray[np.float32],
    fixed: NDArray[np.float32],
    wanted: NDArray[np.bool_],
    by_row: NDArray[np.uint16],
    by_refit: NDArray[np.uint16],
    sign: NDArray[np.float32],
    cut: NDArray[np.float32],
    leaves: NDArray[np.float32],
) -> NDArray[np.float32]:
    """A tree takes all of a channel's rows one level at a time, so that no row waits for another."""
    n, q, width = inputs.shape
    out, node, inner = np.zeros((n, q), np.float32), np.empty(n, np.uint64), np.uint64(cut.shape[1])
    own, total = np.empty((n, width), np.float32), np.empty(n, np.float32)
    for c in range(q):
        asked, constant = np.flatnonzero(wanted[:, c]), fixed[c]
        if not len(asked):
            continue
        for t in range(len(asked)):
            for k in range(width):
                own[t, k] = inputs[asked[t], c, k]
            total[t] = 0
        for tree in range(len(cut)):
            rows, refits, signs, cuts = by_row[tree], by_refit[tree], sign[tree], cut[tree]
            node[: len(asked)] = 0
            for _ in range(DEPTH):
                for t in range(len(asked)):
                    at = node[t]
                    right = own[t, rows[at]] + signs[at] * constant[refits[at]] > cuts[at]
                    node[t] = at + at + np.uint64(1) + np.uint64(right)
            for t in range(len(asked)):
                total[t] += leaves[tree, node[t] - inner]
        for t in range(len(asked)):
            out[asked[t], c] = total[t]
    return out
