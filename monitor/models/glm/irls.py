"""One channel's generalised linear model, by iteratively reweighted least squares."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel, vector_kernel
from monitor.models.glm.families import BINOMIAL, COUNT, GAMMA, GAUSSIAN, link, means_of, slopes
from monitor.models.glm.linalg import combine, dot, project, weighted_gram
from monitor.models.glm.search import inverse_from_factor

FIXED = 2
"""The intercept and the channel's own cycle come first in every design."""

_MAX_MOVE = 3.0  # of a linear predictor in one step
_SETTLED = 0.05  # the squared standard errors left to go, before the last step


class Glm(NamedTuple):
    """The log-likelihood's slope and curvature are at unit dispersion; `covariance` is the inverse of `hessian`."""

    score: NDArray[np.float64]
    hessian: NDArray[np.float64]
    covariance: NDArray[np.float64]
    inflation: NDArray[np.float64]
    """Per coefficient: see `_inflation`."""
    residual: NDArray[np.float64]
    """Pearson's."""
    shape: float
    dispersion: float
    converged: bool


@kernel
def usable_rows(
    inputs: NDArray[np.float64],
    own: NDArray[np.bool_],
    response: NDArray[np.float64],
    term: NDArray[np.int64],
) -> NDArray[np.int64]:
    """The steps with a response and all inputs, or, if gappy inputs would cost it too many, with any inputs.

    `own` marks where the target was really read: were its last value a guess, any neighbour would seem to help.
    """
    n = len(response)
    complete = np.empty(n, np.bool_)
    for t in range(n):
        complete[t] = True
    for k in range(len(term)):
        source, back = inputs[term[k] % len(inputs)], term[k] // len(inputs)
        for t in range(min(back, n)):
            complete[t] = False
        later = complete[back:]
        for t in range(len(later)):
            later[t] &= source[t] == source[t]
    read, whole = response[1:], complete[1:]
    answered = continued = good = 0  # steps with a response; with its last value too; with every input too
    for t in range(n - 1):
        has = read[t] == read[t]
        answered, continued, good = answered + has, continued + (has & own[t]), good + (has & own[t] & whole[t])
    any_past = 4 * continued < answered - continued
    any_inputs = any_past or good < 1.5 * (continued - good)
    rows, used = np.empty(n, np.int64), np.uint64(0)
    for t in range(n - 1):
        rows[used] = t + 1
        used += np.uint64((read[t] == read[t]) & (any_past | own[t]) & (any_inputs | whole[t]))
    return rows[:used]


@kernel
def run_end(rows: NDArray[np.int64], start: int) -> int:
    """Where the consecutive steps that begin at `start` of the rising `rows` end."""
    last, stride = start, 1
    while stride:
        if last + stride < len(rows) and rows[last + stride] - rows[start] == last + stride - start:
            last, stride = last + stride, 2 * stride
        else:
            stride //= 2
    return last + 1


@kernel
def design(
    inputs: NDArray[np.float64],
    cycle: NDArray[np.float64],
    term: NDArray[np.int64],
    rows: NDArray[np.int64],
) -> NDArray[np.float64]:
    """A row per term and a column per step in `rows`. An input that is still missing counts as its mean."""
    x = np.empty((FIXED + len(term), len(rows)))
    start = 0
    while start < len(rows):
        end = run_end(rows, start)  # a run of consecutive steps is copied whole
        ones, usual, source = x[0, start:end], x[1, start:end], cycle[rows[start] :]
        for r in range(end - start):
            ones[r], usual[r] = 1.0, source[r]
        for k in range(len(term)):
            first = rows[start] - term[k] // len(inputs)
            early = min(max(-first, 0), end - start)
            source, target = inputs[term[k] % len(inputs), max(first, 0) :], x[FIXED + k, start + early : end]
            for r in range(early):
                x[FIXED + k, start + r] = 0.0
            for r in range(len(target)):
                target[r] = 0.0 if np.isnan(source[r]) else source[r]
        start = end
    return x


@vector_kernel
def fit_glm(
    x: NDArray[np.float64],
    y: NDArray[np.float64],
    family: int,
    shape: float,
    free_shape: bool,
    beta: NDArray[np.float64],
    steps: int,
) -> Glm:
    """Improve `beta` in place by up to `steps` steps of Fisher scoring; a NaN intercept starts afresh.

    `x` has a row per term, the first all ones. With `free_shape`, counts' over-dispersion is estimated too.
    """
    k, n = x.shape
    fresh = np.isnan(beta[0])
    if fresh:
        for i in range(k):
            beta[i] = 0.0
        beta[0] = link(family, dot(x[0], y) / n)
    predictor, move = np.empty(n), np.empty(n)
    mean, gradient, weight = np.empty(n), np.empty(n), np.empty(n)
    combine(x, beta, predictor)
    hessian, score, step = np.empty((k, k)), np.empty(k), np.empty(k)
    covariance, discrete = hessian, family in (COUNT, BINOMIAL)
    dispersion, last, damping, converged = 1.0, np.inf, 1.0, False
    for iteration in range(steps + 1):
        means_of(family, predictor, mean)
        if free_shape and (iteration or not fresh):
            shape = _overdispersion(y, mean, shape)
        pearson = _slopes(family, shape, y, mean, gradient, weight)
        dispersion = 1.0 if discrete else pearson / max(n - k, 1) + 1e-100
        project(x, gradient, score)
        # A faint prior keeps the fit finite where a switch is predicted perfectly or two terms coincide.
        ridge = 0.05 if discrete else 1e-10 * dot(x[0], weight)
        for i in range(1, k):
            score[i] -= ridge * beta[i]
        if not iteration or family not in (GAUSSIAN, GAMMA):  # their weights never change
            hessian = weighted_gram(x, weight)
            for i in range(k):
                hessian[i, i] += ridge if i else 1e-100
            covariance = inverse_from_factor(cholesky(hessian))
        project(covariance, score, step)
        promised = dot(step, score) / dispersion
        converged = promised < _SETTLED and not (free_shape and fresh and not iteration)
        if iteration == steps:
            break
        if promised > last:
            damping /= 2
        last = promised
        longest = _MAX_MOVE
        if not converged:
            combine(x, step, move)
            beyond = 0
            for t in range(n if family != GAUSSIAN else 0):
                beyond += abs(move[t]) > _MAX_MOVE
            for t in range(n if beyond else 0):
                longest = max(longest, abs(move[t]))
        length = damping * max(_MAX_MOVE / longest, 0.1 if longest < 100 else 0.0)
        for i in range(k):
            beta[i] += length * step[i]
        if converged:
            break
        for t in range(n):
            predictor[t] += length * move[t]
    inflation = _inflation(x, gradient, covariance, dispersion)
    for t in range(n):
        gradient[t] /= np.sqrt(weight[t] * dispersion)
    return Glm(score, hessian, covariance, inflation, gradient, shape, dispersion, converged)


@vector_kernel
def _slopes(
    family: int,
    shape: float,
    y: NDArray[np.float64],
    mean: NDArray[np.float64],
    gradient: NDArray[np.float64],
    weight: NDArray[np.float64],
) -> float:
    """Fill in `gradient` and `weight`, and return Pearson's sum of squares if the family has a dispersion."""
    pearson = 0.0
    if family == GAUSSIAN:  # the commonest, and the only one without a division
        for t in range(len(y)):
            gradient[t], weight[t] = y[t] - mean[t], 1.0
        return dot(gradient, gradient)
    if family == COUNT:  # a loop for each, so that none pays for another's divisions
        for t in range(len(y)):
            gradient[t], weight[t] = slopes(COUNT, shape, y[t], mean[t])
    elif family == BINOMIAL:
        for t in range(len(y)):
            gradient[t], weight[t] = slopes(BINOMIAL, shape, y[t], mean[t])
    else:
        for t in range(len(y)):
            gradient[t], weight[t] = slopes(family, shape, y[t], mean[t])
            pearson += gradient[t] ** 2 / weight[t]
    return pearson


@vector_kernel
def _inflation(
    x: NDArray[np.float64], gradient: NDArray[np.float64], covariance: NDArray[np.float64], dispersion: float
) -> NDArray[np.float64]:
    """By how much each coefficient's sandwich variance exceeds the model's, beyond chance; at least 1.

    Real errors are larger in storms, when the inputs are large too, and then evidence is weaker than it looks.
    """
    inflation, column, squares = np.empty(len(x)), np.empty(len(x)), np.empty(len(gradient))
    for t in range(len(gradient)):
        squares[t] = gradient[t] ** 2
    filling = weighted_gram(x, squares)
    for i in range(len(x)):
        project(filling, covariance[i], column)
        sandwich = dot(covariance[i], column)
        ratio = sandwich / (covariance[i, i] * dispersion) / (1 + 5 / np.sqrt(len(gradient)))
        inflation[i] = max(ratio, 1.0) if i >= FIXED else 1.0
    return inflation


@kernel
def cholesky(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """From the lower triangle. Rounding cannot make it fail."""
    lower = np.zeros(matrix.shape)
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for h in range(j):
                rest -= lower[i, h] * lower[j, h]
            lower[i, j] = rest / lower[j, j] if j < i else np.sqrt(max(rest, 1e-13 * matrix[i, i], 1e-200))
    return lower


@vector_kernel
def _overdispersion(y: NDArray[np.float64], mean: NDArray[np.float64], shape: float) -> float:
    """A scoring step for the `shape` in variance = mean + shape mean²; 0 unless it pays for its own description."""
    excess = information = 0.0
    for t in range(len(y)):
        weight = 1 / (1 + shape * mean[t]) ** 2
        excess += weight * ((y[t] - mean[t]) ** 2 - y[t])
        information += weight * mean[t] ** 2
    estimate = excess / information
    pays = estimate**2 * information / 4 > 0.5 * np.log(len(y)) or (shape > 0 and estimate * shape > 0.01)
    return min(estimate, 100.0) if estimate > 0 and pays else 0.0
