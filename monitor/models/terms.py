"""A channel's fitted terms, and the exact fit that every method ends with."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.models.channels import SHARE
from monitor.models.families import BINOMIAL, COUNT
from monitor.models.glm import FIXED, design, fit_glm, usable_rows
from monitor.models.problem import Problem
from monitor.models.search import FORCED, prune

_STEPS = 40


class Terms(NamedTuple):
    """Term k is channel `column[k]`, `lag[k]` steps back. `beta` begins with the `FIXED` coefficients."""

    column: NDArray[np.int64]
    lag: NDArray[np.int64]
    beta: NDArray[np.float64]
    gain: NDArray[np.float64]
    """The nats that each term saves, given the others."""
    shape: float
    dispersion: float
    rows: NDArray[np.int64]
    residual: NDArray[np.float64]
    """Pearson's, at `rows`."""
    p_value: NDArray[np.float64] | None = None
    """Per term, from the classic test."""


NO_TERMS = Terms(
    np.empty(0, np.int64), np.empty(0, np.int64), np.array([np.nan, 0.0]), np.empty(0), 0.0, 1.0,
    np.empty(0, np.int64), np.empty(0),
)  # fmt: skip


def shape_of(problem: Problem, target: int) -> tuple[float, bool]:
    """A channel's shape to start from, and whether it is to be estimated."""
    window = problem.window
    if window.family[target] == BINOMIAL:
        return (window.coding.level[target] if window.coding.transform[target] == SHARE else 1.0), False
    node = window.nodes[problem.series[target]]
    return 0.0, bool(window.family[target] == COUNT and not (node.family_given and node.family == "poisson"))


def fit_terms(
    problem: Problem,
    target: int,
    column: NDArray[np.int64],
    lag: NDArray[np.int64],
    cost: NDArray[np.float64],
    start: NDArray[np.float64] | None = None,
) -> Terms:
    """Fit the target's GLM on these terms, and keep those that gain more than they cost under its own likelihood."""
    window = problem.window
    response, family = window.response[target], window.family[target]
    shape, free_shape = shape_of(problem, target)
    beta = np.full(FIXED + len(column), np.nan) if start is None else start.copy()
    cost = np.concatenate([[FORCED] * FIXED, cost])
    while True:
        rows = usable_rows(window.inputs, window.seen[target], response, column, lag)
        if not len(rows):
            return NO_TERMS
        if len(rows) < 5 * len(column):  # the rarer branch of an amount or a state
            kept = np.arange(len(beta)) < FIXED + len(rows) // 5
            beta[0] = np.nan
        else:
            x = design(window.inputs, window.cycle[target], column, lag, rows)
            fit = fit_glm(x, response[rows], family, shape, free_shape, beta, _STEPS)
            if not fit.converged and start is not None:  # the last window's coefficients were no help
                start, beta[0] = None, np.nan
                continue
            gain = prune(beta, fit.covariance, fit.dispersion, cost * fit.inflation) / fit.inflation
            kept, shape = gain >= 0, fit.shape
            if kept.all():
                return Terms(column, lag, beta, gain[FIXED:], shape, fit.dispersion, rows, fit.residual)
        column, lag, beta, cost = column[kept[FIXED:]], lag[kept[FIXED:]], beta[kept], cost[kept]
