"""What a term costs, under a code that is fitted to the network that it describes.

The textbook cost, half log n for a coefficient and the log of the candidates for a name, is that of a code which
knows nothing. A network teaches three things: how common terms are at each lag, how large their coefficients tend to
be in each family, and how many parents a series tends to have. Expectation-maximisation estimates all three.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel

_ROUNDS = 10
_QUANTILES = np.array([NormalDist().inv_cdf((k + 0.5) / 12) for k in range(12)])
_UNUSUAL = 0.05  # the share of coefficients that may be of any size
_SURE = 12.0  # standard errors
_LEAST = 3.0  # nats: no term is cheaper
_MAX_PARENTS = 12  # more count as this many


class Candidates(NamedTuple):
    """Terms from other series, in the order of their targets."""

    target: NDArray[np.int64]
    """Numbered from 0."""
    family: NDArray[np.int64]
    lag: NDArray[np.int64]
    size: NDArray[np.float64]
    """The coefficient's magnitude, in units of the target's dispersion."""
    gain: NDArray[np.float64]


def textbook_cost(targets: int, lags: int, rows: float) -> NDArray[np.float64]:
    """At each lag from 1: half log n for the coefficient, and the name of one term in an otherwise empty graph."""
    return 0.5 * np.log(rows) + np.log(2 * _pairs(targets) * np.arange(1, lags + 1) ** 2)


def learn_costs(found: Candidates, targets: int, lags: int, rows: float) -> NDArray[np.float64]:
    """Each candidate's cost in nats: the gain at which it would be as likely real as not."""
    pairs = _pairs(targets)
    errors = np.sqrt(2 * found.gain)
    z, log_size, lag = np.minimum(errors, _SURE), np.log(found.size), found.lag - 1
    unusual = _UNUSUAL * np.exp(z**2 / 2) / np.sqrt(rows)
    prior = 0.5 / np.arange(1, lags + 1) ** 2
    textbook = textbook_cost(targets, lags, rows)[lag]
    belief = 1 / (1 + np.exp(np.minimum(textbook - 3 - found.gain, 50)))
    bounds = np.searchsorted(found.target, np.arange(targets + 1))
    preference, log_odds = np.ones(_MAX_PARENTS + 1), np.zeros(len(z))
    for _ in range(_ROUNDS):
        total = belief.sum()
        overall = belief @ log_size / (total + 1e-9)
        centre = (np.bincount(found.family, belief * log_size) + overall) / (np.bincount(found.family, belief) + 1)
        offset = log_size - centre[found.family]
        spread = np.sqrt(max((belief @ (offset**2 - 1 / errors**2) + 0.5) / (total + 2), 0.03))
        # The standard errors that a real term would show here; none is credited with less than chance can give.
        expected = np.clip((errors * np.exp(-offset))[:, None] * np.exp(spread * _QUANTILES), 2.0, 2 * _SURE)
        usual = 0.5 * np.exp(expected * (z[:, None] - expected / 2)).mean(axis=1)
        trust = total / (total + 3)
        # Neighbouring lags are alike, and no term vouches for itself.
        count = np.bincount(lag, belief, lags)
        near = np.convolve(np.concatenate([count[:1], count, [0]]), (0.15, 0.7, 0.15), "valid")
        rate = (np.maximum(near[lag] - 0.7 * belief, 0) + prior[lag]) / pairs
        odds = (trust * usual + unusual * (1 + (1 - trust) / _UNUSUAL)) * rate / np.maximum(1 - rate, 0.5)
        # Real terms too weak to be listed, per target.
        hidden = total / targets * np.exp(-0.5 * (expected - 2) ** 2).mean() / 2 if len(z) else 0.0
        log_odds, degrees = _given_degrees(odds, bounds, preference, hidden)
        belief, before = 1 / (1 + np.exp(-log_odds)), belief
        if np.abs(belief - before).max(initial=0) < 0.05:
            break
        preference = _preference(degrees)
    return np.clip(np.where(errors < _SURE, found.gain - log_odds, np.inf), _LEAST, textbook)


def _pairs(targets: int) -> int:
    """The pairs that could be edges; but one edge among three series does not show that edges are common."""
    return max(targets * (targets - 1), 50)


def _preference(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
    """How much more often each number of parents occurs than if terms fell on targets at random."""
    counts, targets = np.arange(len(degrees)), degrees.sum()
    mean = degrees @ counts / targets
    random = targets * np.exp(-mean) * np.cumprod(np.where(counts, mean / np.maximum(counts, 1), 1))
    return (degrees + 0.3 * random + 0.2) / (1.3 * random + 0.2)


@kernel
def _given_degrees(
    odds: NDArray[np.float64], bounds: NDArray[np.int64], preference: NDArray[np.float64], hidden: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each term's log-odds once its target's number of parents counts, and how many targets have each number."""
    top = len(preference) - 1
    log_odds, degrees, chance = np.empty(len(odds)), np.zeros(top + 1), np.empty(top + 1)
    for target in range(len(bounds) - 1):
        first, last = bounds[target], bounds[target + 1]
        for left_out in range(first, last + 1):
            chance[0] = 1.0
            for k in range(top):
                chance[k + 1] = chance[k] * hidden / (k + 1)
            for i in range(first, last):
                if i != left_out:
                    yes, no = odds[i] / (1 + odds[i]), 1 / (1 + odds[i])
                    chance[top] += yes * chance[top - 1]
                    for k in range(top - 1, 0, -1):
                        chance[k] = no * chance[k] + yes * chance[k - 1]
                    chance[0] *= no
            without = beside = 0.0
            for k in range(top + 1):
                without += chance[k] * preference[k]
                beside += chance[k] * preference[min(k + 1, top)]
            if left_out < last:
                log_odds[left_out] = np.log(odds[left_out] * beside / without)
            else:
                for k in range(top + 1):
                    degrees[k] += chance[k] * preference[k] / without
    return log_odds, degrees
