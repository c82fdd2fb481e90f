"""The distributions, one observation at a time. Links are the identity, the log, and the logit for shares."""

import math

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel

GAUSSIAN, COUNT, GAMMA, INVERSE_GAUSSIAN, BINOMIAL = range(5)
"""The scalar families. `shape` is COUNT's over-dispersion (0 for Poisson) and BINOMIAL's number of trials."""

FURTHEST = 38.0
"""The normal score of an impossible value."""


@kernel
def mean_of(family: int, predictor: float) -> float:
    return predictor if family == GAUSSIAN else _logistic(predictor) if family == BINOMIAL else _exp(predictor)


@kernel
def means_of(family: int, predictors: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """A loop for each link, so that it vectorises."""
    if family == GAUSSIAN:
        for t in range(len(out)):
            out[t] = predictors[t]
    elif family == BINOMIAL:
        for t in range(len(out)):
            out[t] = _logistic(predictors[t])
    else:
        for t in range(len(out)):
            out[t] = _exp(predictors[t])


@kernel
def _logistic(x: float) -> float:
    return 1 / (1 + _exp(25.0 if x < -25 else -25.0 if x > 25 else -x))


@kernel
def _exp(x: float) -> float:
    """Of `x` held within ±100, to seven digits, by arithmetic alone: unlike the C library's, it vectorises."""
    x = (-100.0 if x < -100 else 100.0 if x > 100 else x) * (1 / 1024)
    y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    return y**1024


@kernel
def link(family: int, mean: float) -> float:
    if family == GAUSSIAN:
        return mean
    if family == BINOMIAL:
        share = min(max(mean, 1e-6), 1 - 1e-6)
        return np.log(share / (1 - share))
    return np.log(max(mean, 1e-40))


@kernel
def slopes(family: int, shape: float, y: float, mean: float) -> tuple[float, float]:
    """The log-likelihood's derivative in the linear predictor, and its expected curvature, at unit dispersion."""
    if family == GAUSSIAN:
        return y - mean, 1.0
    if family == COUNT:
        damping = 1 / (1 + shape * mean)
        return (y - mean) * damping, mean * damping
    if family == BINOMIAL:
        return shape * (y - mean), shape * mean * (1 - mean)
    weight = 1.0 if family == GAMMA else 1 / mean
    return (y / mean - 1) * weight, weight


@kernel
def deviance(family: int, shape: float, y: float, mean: float) -> float:
    """Twice the log-likelihood that `mean` loses against a perfect fit, at unit dispersion."""
    if family == GAUSSIAN:
        return (y - mean) ** 2
    if family == GAMMA:
        return 2 * (y / mean - 1 - np.log(y / mean))
    if family == INVERSE_GAUSSIAN:
        return (y / mean - 1) ** 2 / y
    own = y * np.log(y / mean) if y > 0 else 0.0
    if family == BINOMIAL:
        return 2 * shape * (own + ((1 - y) * np.log((1 - y) / (1 - mean)) if y < 1 else 0.0))
    if shape == 0:
        return 2 * (own - y + mean)
    return 2 * (own - (y + 1 / shape) * np.log((1 + shape * y) / (1 + shape * mean)))


@kernel
def normal_score(family: int, shape: float, dispersion: float, y: float, mean: float) -> float:
    """The standard normal value that is as far out as `y`; for a discrete family, by its mid-p.

    Inside the support this is Barndorff-Nielsen's r*, which holds far into the tails and needs no special function.
    """
    if family == GAUSSIAN:
        return (y - mean) / np.sqrt(dispersion)
    discrete = family in (COUNT, BINOMIAL)
    if y < 0 or (y == 0 and not discrete):
        return -FURTHEST
    if family == BINOMIAL:
        if y == 0 or y >= 1:
            chance = mean if y else 1 - mean
            score = upper_quantile(0.5 * (chance if shape == 1 else chance**shape))
            # The trials are only the most that was seen, so one more is a surprise and not an impossibility.
            return score + 2 * (y - 1) * shape if y else -score
    elif y == 0:
        return -upper_quantile(0.5 * np.exp(-np.log1p(shape * mean) / shape if shape else -mean))

    # The Wald statistic of the canonical parameter, against the signed root of the deviance.
    if abs(y - mean) < 1e-4 * min(mean, 1 - mean if family == BINOMIAL else mean):
        gradient, information = slopes(family, shape, y, mean)
        return gradient / np.sqrt(information * dispersion)
    if family == COUNT:
        wald = np.log(y * (1 + shape * mean) / (mean * (1 + shape * y))) * np.sqrt(y * (1 + shape * y))
    elif family == BINOMIAL:
        wald = np.log(y * (1 - mean) / (mean * (1 - y))) * np.sqrt(shape * y * (1 - y))
    elif family == GAMMA:
        wald = y / mean - 1
    else:
        wald = 0.5 * ((y / mean) ** 2 - 1) / np.sqrt(y)
    root = math.copysign(np.sqrt(deviance(family, shape, y, mean)), y - mean)
    scale = np.sqrt(dispersion)
    return root / scale + scale * np.log(wald / root) / root


@kernel
def upper_tail(score: float) -> float:
    return 0.5 * math.erfc(score / 2**0.5)


@kernel
def upper_quantile(tail: float) -> float:
    """The inverse of `upper_tail`, within 0.0005 (Abramowitz and Stegun 26.2.23)."""
    t = np.sqrt(-2 * np.log(max(min(tail, 1 - tail), 1e-300)))
    score = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
    return score if tail < 0.5 else -score
