"""How likely a stretch is to be one whole fault, by a learned function of its measures."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel

WEIGHTS = Path(__file__).with_name("classifier.npz")
"""Made by `benchmarks/scoring/hindsight.py`."""


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    with np.load(WEIGHTS) as stored:
        return dict(stored)


def log_odds(measured: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each row, the mean of a perceptron's and of boosted trees', which err in different places."""
    own = _weights()
    perceptron = np.maximum(measured @ own["hidden"] + own["hidden_bias"], 0) @ own["output"] + own["output_bias"]
    return (perceptron + _summed(measured, own["measure"], own["cut"], own["leaves"])) / 2


@kernel
def _summed(
    measured: NDArray[np.float64], measure: NDArray[np.float32], cut: NDArray[np.float32], leaves: NDArray[np.float32]
) -> NDArray[np.float64]:
    """The trees are complete, a row each, with their nodes level by level."""
    out, inner = np.zeros(len(measured)), cut.shape[1]
    for tree in range(len(cut)):
        for k in range(len(measured)):
            node = 0
            while node < inner:
                node = 2 * node + 1 + (measured[k, int(measure[tree, node])] > cut[tree, node])
            out[k] += leaves[tree, node - inner]
    return out
