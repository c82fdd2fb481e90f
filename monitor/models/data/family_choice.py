"""Which family describes a series most briefly, given its own past."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Kind, Series
from monitor.jit import kernel
from monitor.models.data.channels import AMOUNT, COSINE, IDENTITY, LOG, LOG1P, SHARE, SINE, STATE, WET, Channel
from monitor.models.data.kinds import STRAY, is_temperature
from monitor.models.glm.families import BINOMIAL, COUNT, GAMMA, GAUSSIAN, INVERSE_GAUSSIAN

MAX_STATES = 8
"""Rarer states are modelled as one."""

_SAMPLE = 600  # rows: plenty to tell families apart
_MARGIN = 0.01  # nats per row by which a family must beat the usual one, or the last window's
_FAMILY_OF_KIND = {"binary": "bernoulli", "amount": "hurdle", "state": "multinomial", "angle": "circular"}
_GAUGES = ("gaussian", "gamma", "inverse_gaussian")
_COUNTS = ("poisson", "binomial", "gaussian")


def choose_families(
    values: NDArray[np.float64],
    ordered: NDArray[np.float64],
    span: NDArray[np.int64],
    kinds: Sequence[Kind],
    series: Sequence[Series],
    before: Sequence[str],
) -> list[str]:
    """For each row of `values`, whose usable values stand sorted in its `span` of `ordered`.

    "poisson" stands for the negative binomial too: over-dispersion shows only once the predictors are known.
    """
    chosen = []
    for i, (kind, one, was, (first, last)) in enumerate(zip(kinds, series, before, span.tolist(), strict=True)):
        names, own = _COUNTS if kind == "count" else _GAUGES, _lengths(values[i], ordered[i, first:last], kind, one)
        usual, best = names.index(was) if was in names else 0, own.index(min(own))
        better = own[best] + _MARGIN + 3 / min(last - first + 1, _SAMPLE) < own[usual]
        chosen.append(_FAMILY_OF_KIND.get(kind) or names[best if better else usual])
    return chosen


def channels_of(family: str, ordered: NDArray[np.float64]) -> tuple[list[Channel], float]:
    """A series' channels under a family, and its last state. `ordered` holds its values, which vary."""
    match family:
        case "poisson" | "negative_binomial":
            return [Channel(LOG1P, COUNT)], 0.0
        case "gamma" | "inverse_gaussian":
            return [Channel(LOG, GAMMA if family == "gamma" else INVERSE_GAUSSIAN, ordered[0] / 2)], 0.0
        case "bernoulli" | "binomial":
            return [Channel(SHARE, BINOMIAL, max(np.ceil(ordered[-1]), 1.0) if family == "binomial" else 1.0)], 0.0
        case "hurdle":
            typical = np.median(ordered[ordered > 0])
            return [Channel(WET, BINOMIAL), Channel(AMOUNT, GAMMA, typical)], 0.0
        case "circular":
            lowest = -180.0 if ordered[int(STRAY * len(ordered))] < 0 else 0.0
            return [Channel(COSINE, GAUSSIAN, lowest), Channel(SINE, GAUSSIAN, lowest)], 0.0
        case "multinomial":
            states, counts = np.unique(ordered, return_counts=True)
            states = states[np.argsort(-counts, kind="stable")[:MAX_STATES]]
            return [Channel(STATE, BINOMIAL, state) for state in states[:-1]], states[-1]
    return [Channel(IDENTITY, GAUSSIAN)], 0.0


def _lengths(values: NDArray[np.float64], ordered: NDArray[np.float64], kind: Kind, series: Series) -> Sequence[float]:
    """Nats per row under each of `_COUNTS` or `_GAUGES`. Only the first has any where the others cannot apply."""
    if len(ordered) >= 30 and (low := ordered[int(STRAY * len(ordered))]) >= 0 and ordered[0] < ordered[-1]:
        stride = max(len(ordered) // _SAMPLE, 1)
        if kind == "count":
            rows = _sample(values, stride, -0.5)
            return _count_lengths(rows, _predicted(rows), ordered[-1])
        # A temperature that is positive today says nothing about the winter.
        if kind == "gauge" and low > 0 and not is_temperature(series):
            rows = _sample(values, stride, 0.0)
            logs = np.log(rows)
            return _gauge_lengths(rows, logs, _predicted(rows), _predicted(logs))
    return 0.0, np.inf, np.inf


@kernel
def _sample(values: NDArray[np.float64], stride: int, least: float) -> NDArray[np.float64]:
    """Rows of a value and the two before it, all above `least`."""
    rows, k = np.empty((len(values), 3)), 0
    for t in range(2, len(values), stride):
        if values[t] > least and values[t - 1] > least and values[t - 2] > least:
            rows[k, 0], rows[k, 1], rows[k, 2] = values[t], values[t - 1], values[t - 2]
            k += 1
    if k < 20:  # too ragged to have a past: judge the values alone
        k = 0
        for t in range(len(values)):
            if values[t] > least:
                rows[k, 0], rows[k, 1], rows[k, 2] = values[t], 1.0, 1.0
                k += 1
    return rows[:k]


@kernel
def _predicted(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """The first column as least squares predicts it from the other two."""
    n = len(rows)
    mean_y = mean_a = mean_b = aa = ab = bb = ya = yb = 0.0
    for t in range(n):
        mean_y, mean_a, mean_b = mean_y + rows[t, 0], mean_a + rows[t, 1], mean_b + rows[t, 2]
    mean_y, mean_a, mean_b = mean_y / n, mean_a / n, mean_b / n
    for t in range(n):
        y, a, b = rows[t, 0] - mean_y, rows[t, 1] - mean_a, rows[t, 2] - mean_b
        aa, ab, bb, ya, yb = aa + a * a, ab + a * b, bb + b * b, ya + y * a, yb + y * b
    aa, bb = aa * (1 + 1e-9) + 1e-100, bb * (1 + 1e-9) + 1e-100
    one, two = (ya * bb - yb * ab) / (aa * bb - ab * ab), (yb * aa - ya * ab) / (aa * bb - ab * ab)
    out = np.empty(n)
    for t in range(n):
        out[t] = mean_y + one * (rows[t, 1] - mean_a) + two * (rows[t, 2] - mean_b)
    return out


@kernel
def _gauge_lengths(
    rows: NDArray[np.float64], logs: NDArray[np.float64], plain: NDArray[np.float64], logged: NDArray[np.float64]
) -> tuple[float, float, float]:
    """Nats per row under each of `_GAUGES`, up to a constant that they share. The last two are `_predicted`."""
    n = len(rows)
    ratio, squares, level, lift = np.empty(n), 1e-300, 0.0, 0.0
    for t in range(n):
        squares += (rows[t, 0] - plain[t]) ** 2 / n
        level += logs[t, 0] / n
        ratio[t] = np.exp(logs[t, 0] - logged[t])
        lift += ratio[t] / n
    inverse = 1e-300
    for t in range(n):
        inverse += (ratio[t] / lift - 1) ** 2 / rows[t, 0] / n
    # The Gamma's length at its best shape, with Stirling's series for the log-gamma function.
    gap = max(np.log(lift), 1e-14)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    gamma = level + shape * gap - 0.5 * np.log(shape) + 1 / (12 * shape + 0.3 / shape)
    # Errors of a few per cent have no skew to speak of. A log link then needs errors that clearly grow with the level.
    handicap = 0.2 if gap < 0.005 else 0.0
    return 0.5 * np.log(squares) + 0.5 - handicap, gamma, 0.5 * np.log(inverse) + 1.5 * level + 0.5


@kernel
def _count_lengths(
    rows: NDArray[np.float64], predicted: NDArray[np.float64], trials: float
) -> tuple[float, float, float]:
    """Nats per row under each of `_COUNTS`."""
    n, mean = len(rows), predicted.copy()
    average = squares = excess = size = 0.0
    for t in range(n):
        average += rows[t, 0] / n
    for t in range(n):
        squares += (rows[t, 0] - mean[t]) ** 2 / n
        mean[t] = max(mean[t], 0.05 * average + 1e-9)
        excess += ((rows[t, 0] - mean[t]) ** 2 - mean[t]) / mean[t]
        size += mean[t]
    successes = 1 / max(excess / size, 1e-6)
    count = binomial = 0.0
    known = np.full((64, 4), np.nan)  # a count takes few values, so each one's log-gammas are kept
    for t in range(n):
        y, share = rows[t, 0], min(mean[t] / trials, 0.999)
        at = int(y) & 63
        if known[at, 0] != y:
            known[at, 0], known[at, 1], known[at, 2] = y, math.lgamma(y + 1), math.lgamma(y + successes)
            known[at, 3] = math.lgamma(trials - y + 1) if excess < 0 else 0.0
        count += known[at, 1] - known[at, 2] + (y + successes) * np.log(successes + mean[t])
        count -= y * np.log(mean[t])
        if excess < 0:  # or the binomial, which scatters less than the Poisson, cannot win
            binomial += known[at, 1] + known[at, 3] - y * np.log(share) - (trials - y) * np.log(1 - share)
    return (
        count / n + math.lgamma(successes) - successes * np.log(successes),
        binomial / n - math.lgamma(trials + 1) if excess < 0 else np.inf,
        0.5 * np.log(2 * np.pi * np.e * (squares + 1 / 12)) if squares > 0.25 else np.inf,
    )
