"""One-step forecasts from fitted terms, and how each observation compares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.models.data.channels import COSINE, LOG, SHARE, STATE, WET
from monitor.models.glm.families import FURTHEST, mean_of, means_of, normal_score, slopes, upper_quantile, upper_tail


@dataclass(frozen=True, slots=True)
class Forecast:
    """A row per step and a column per series. All but `parents` are NaN where it is missing or set aside."""

    parents: NDArray[np.float64]
    """The part of the linear predictor that comes from other series."""
    mean: NDArray[np.float64]
    """In the series' unit; for text states, the likeliest one."""
    normal: NDArray[np.float64]
    """The observation's normal score. For text states, higher means a less likely one."""
    gradient: NDArray[np.float64]
    """Of the log-likelihood, in the linear predictor of the series' first channel."""
    information: NDArray[np.float64]


@kernel
def predict(
    inputs: NDArray[np.float64],
    rest: NDArray[np.float64],
    cycle: NDArray[np.float64],
    persistence: NDArray[np.float64],
    column: NDArray[np.int64],
    lag: NDArray[np.int64],
    beta: NDArray[np.float64],
    owner: NDArray[np.int64],
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """A row per channel: its linear predictor, other series' part in it, and the variance that missing inputs add."""
    q, n = inputs.shape
    predictor, parents, doubt = np.empty((q, n)), np.zeros((q, n)), np.zeros((q, n))
    for c in range(q):
        for t in range(n):
            predictor[c, t] = beta[c, 0] + beta[c, 1] * cycle[c, t]
        for k in range(column.shape[1]):
            source, back, weight = column[c, k], lag[c, k], beta[c, 2 + k]
            if source < 0:
                break
            carried = min(1.5 * (1 - persistence[source] ** 2), 1.0)
            for t in range(min(back, n)):
                doubt[c, t] += weight**2
            own, own_doubt = (predictor if owner[source] == owner[c] else parents)[c, back:], doubt[c, back:]
            for t in range(len(own)):
                value, read = inputs[source, t], not np.isnan(rest[source, t])
                own[t] += 0.0 if np.isnan(value) else weight * value
                own_doubt[t] += weight**2 * (0.0 if read else 1.0 if np.isnan(value) else carried)
        for t in range(n):
            predictor[c, t] += parents[c, t]
    return predictor, parents, doubt


@kernel
def compare(
    response: NDArray[np.float64],
    predictor: NDArray[np.float64],
    doubt: NDArray[np.float64],
    first: NDArray[np.int64],
    transform: NDArray[np.int64],
    level: NDArray[np.float64],
    last_state: NDArray[np.float64],
    family: NDArray[np.int64],
    shape: NDArray[np.float64],
    dispersion: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Means, normal scores, gradients and information, each with a row per step and a column per series."""
    n = response.shape[1]
    out = np.empty((4, n, len(first) - 1))
    means, chances = np.empty(n), np.empty(len(transform) + 1)
    for i in range(len(first) - 1):
        c, last = first[i], first[i + 1] - 1
        means_of(family[c], predictor[c], means)
        for t in range(n):
            y, mean = response[c, t], means[t]
            if np.isnan(y + predictor[c, t]):
                for part in range(4):
                    out[part, t, i] = np.nan
                continue
            gradient, information = slopes(family[c], shape[c], y, mean)
            widened = dispersion[c] + information * doubt[c, t]
            shrink = np.sqrt(dispersion[c] / widened) if doubt[c, t] else 1.0
            if transform[c] == WET:
                size = mean if np.isnan(predictor[last, t]) else mean_of(family[last], predictor[last, t])
                if y:
                    score = normal_score(family[last], 0.0, dispersion[last], response[last, t], size)
                    normal = upper_quantile(mean * upper_tail(score))
                else:
                    normal = -upper_quantile(0.5 * (1 - mean))
                mean *= size
            elif transform[c] == COSINE:
                heading = np.arctan2(predictor[last, t], mean)
                length = np.hypot(predictor[last, t], mean)
                turn = (np.arctan2(response[last, t], y) - heading + np.pi) % (2 * np.pi) - np.pi
                normal = _turn_score(turn, length, dispersion[c] + dispersion[last] + doubt[c, t] + doubt[last, t])
                mean, shrink = (np.degrees(heading) - level[c]) % 360 + level[c], 1.0
            elif transform[c] == STATE:
                left, seen, likeliest = 1.0, last + 1, c
                for state in range(c, last + 2):
                    chance = 1.0 if state > last else mean_of(family[state], predictor[state, t])
                    chances[state] = left * (0.5 if np.isnan(chance) else chance)
                    left -= chances[state]
                    if state <= last and response[state, t] == 1:
                        seen = state
                    if chances[state] > chances[likeliest]:
                        likeliest = state
                tail = 0.5 * chances[seen]
                for state in range(c, last + 2):
                    if chances[state] < chances[seen]:
                        tail += chances[state]
                normal, mean = upper_quantile(tail), last_state[i] if likeliest > last else level[likeliest]
            elif transform[c] == LOG and y < level[c]:
                # A zero is a value below the sensor's resolution.
                normal = normal_score(family[c], 0.0, dispersion[c], level[c], mean)
                normal += min(y, 0.0) / (mean * np.sqrt(dispersion[c] / information))
            else:
                normal = normal_score(family[c], shape[c], dispersion[c], y, mean)
                if transform[c] == SHARE:
                    mean *= level[c]
            out[0, t, i], out[1, t, i] = mean, min(max(normal * shrink, -FURTHEST), FURTHEST)
            out[2, t, i], out[3, t, i] = gradient / widened, information / widened
    return out


@kernel
def _turn_score(turn: float, length: float, variance: float) -> float:
    """The normal score of a turn away from the forecast heading.

    The surer the forecast, the longer its vector and the smaller its variance; with no length, all turns are alike.
    """
    spread = np.sqrt(variance) / max(length, 1e-6)
    beyond = upper_tail(np.pi / spread)
    tail = (upper_tail(abs(turn) / spread) - 0.999 * beyond) / (1 - 1.998 * beyond)
    return np.sign(turn) * upper_quantile(tail)
