"""Unmeasured drivers that move many series in the same step, such as the weather, the mains or a market.

Every series is a noisy gauge of such a driver. If the driver has any memory, every series therefore predicts every
other, and the graph fills with edges that say nothing about any pair. Its estimated past is offered to each target
instead, so that an edge must tell more than the network as a whole does.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from monitor.models.glm.gram import Gram
from monitor.models.granger.problem import Problem

MAX_FACTORS = 8

_MEMBERS = 4.0  # a pair or three that move together are associates, not a factor


def common_factors(correlation: NDArray[np.float64], rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """Weights, a row per factor, on channels whose residuals have this correlation and these numbers of rows."""
    q = len(correlation)
    modelled = int(np.count_nonzero(rows))
    if modelled < 2 * _MEMBERS:
        return np.empty((0, q))
    chance = (1 + np.sqrt(modelled / np.median(rows[rows > 0]))) ** 2  # the largest eigenvalue of noise
    # No eigenvalue exceeds the largest row sum, which costs far less.
    if np.abs(correlation).sum(axis=1).max() < chance + 1.5 or _leading(correlation, 2)[0][0] < chance + 1.5:
        return np.empty((0, q))
    # In units of what each channel has to itself, weak factors show beside strong ones, and the weights are efficient.
    unique = np.sqrt(np.linalg.inv(correlation + 0.02 * np.eye(q)).diagonal()) * (rows > 0)
    strength, axes = _leading(correlation * np.outer(unique, unique), min(MAX_FACTORS, modelled // 4))
    members = 1 / ((axes**4).sum(axis=0) + 1e-100)
    return (axes[:, (strength > 1.2 * chance) & (members >= _MEMBERS)] * unique[:, None]).T


def with_factors(problem: Problem, weights: NDArray[np.float64]) -> Problem:
    """The problem with these combinations of its channels as further inputs."""
    blocks, overhang = problem.gram.blocks, problem.gram.overhang
    q, k = problem.width, len(weights)
    size = np.sqrt(np.einsum("ij,ij->i", weights @ blocks[0], weights) / problem.window.bridged.shape[1])
    weights = weights / (size[:, None] + 1e-100)
    wider = np.empty((len(blocks), q + k, q + k))
    wider[:, :q, :q], wider[:, q:, :q] = blocks, weights @ blocks
    wider[:, :, q:] = wider[:, :, :q] @ weights.T
    ends = overhang.reshape(len(overhang), -1, q)
    gram = Gram.of(wider, np.concatenate([ends, ends @ weights.T], axis=2).reshape(len(overhang), -1))
    window = replace(problem.window, inputs=np.vstack([problem.window.inputs, weights @ problem.window.bridged]))
    return replace(problem, window=window, gram=gram)


def _leading(matrix: NDArray[np.float64], count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The largest eigenvalues and their vectors, by subspace iteration: those that stand out converge at once."""
    space = np.random.default_rng(0).normal(size=(len(matrix), count + 4))
    for _ in range(3):
        space = np.linalg.qr(matrix @ (matrix @ space)).Q
    values, vectors = np.linalg.eigh(space.T @ matrix @ space)
    return values[::-1][:count], (space @ vectors)[:, ::-1][:, :count]
