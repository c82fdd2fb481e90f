"""Boosted decision trees, which turn a sample's statistics into the log-odds of a fault."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel

DEPTH = 6
STAGE = 16
"""So many trees are summed at a time."""


class Trees(NamedTuple):
    """Complete binary trees, a row each, with their nodes level by level.

    A node compares an input by row, less an input by refit, with its cut. So it can ask how far a statistic is above
    its mean, its record or 0.
    """

    rise: NDArray[np.float32]
    """By statistic, what it adds for each unit beyond its record. Trees grow no surer past what they have seen."""
    by_row: NDArray[np.uint16]
    by_refit: NDArray[np.uint16]
    cut: NDArray[np.float32]
    leaves: NDArray[np.float32]
    exits: NDArray[np.float32]
    """For each stage, a sum so far that marks a sample as plainly right, and what the later trees then add at 0 and
    for each unit of it. Most samples are spared most trees."""


@vector_kernel
def log_odds(
    trees: Trees, by_row: NDArray[np.float32], by_refit: NDArray[np.float32], channel: NDArray[np.int64]
) -> NDArray[np.float32]:
    """By sample. `channel` gives each one's row in `by_refit`, or is negative for one that is not wanted."""
    out, node = np.zeros(len(channel), np.float32), np.empty(STAGE, np.uint64)
    rise, rows, refits, cuts, leaves, exits = trees
    for at in np.flatnonzero(channel >= 0):
        own, constant, total = by_row[at], by_refit[channel[at]], np.float32(0)
        records = constant[len(rise) :]
        for s in range(len(rise)):
            total += rise[s] * (own[s] - records[s] if own[s] > records[s] else np.float32(0))
        for stage in range(len(exits)):
            first = np.uint64(stage * STAGE)
            node[:] = 0
            # A sample goes down a stage's trees one level at a time, so that no step waits for the one before.
            for _ in range(DEPTH):
                for i in range(STAGE):
                    tree, k = first + np.uint64(i), node[i]
                    right = own[rows[tree, k]] - constant[refits[tree, k]] > cuts[tree, k]
                    node[i] = k + k + np.uint64(1) + np.uint64(right)
            for i in range(STAGE):
                total += leaves[first + np.uint64(i), node[i] - np.uint64(cuts.shape[1])]
            if total < exits[stage, 0]:
                total += exits[stage, 1] + exits[stage, 2] * total
                break
        out[at] = total
    return out
