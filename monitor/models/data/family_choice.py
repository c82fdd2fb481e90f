"""Which family describes a series most briefly, given its own past."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.core.quantities import names_temperature
from connectors.core.series import Kind, Series
from monitor.jit import kernel
from monitor.models.data.channels import AMOUNT, COSINE, IDENTITY, LOG, LOG1P, SHARE, SINE, STATE, WET, Channel
from monitor.models.data.kinds import STRAY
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
    counts = np.array([kind == "count" for kind in kinds], bool)
    # A temperature that is positive today says nothing about the winter.
    ratios = [
        kind == "gauge" and not names_temperature(f"{one.name.rpartition('/')[2]} {one.unit}")
        for kind, one in zip(kinds, series, strict=True)
    ]
    lengths, chosen = _lengths(values, ordered, span, counts, np.array(ratios, bool)).tolist(), []
    for kind, own, was, (first, last) in zip(kinds, lengths, before, span.tolist(), strict=True):
        names = _COUNTS if kind == "count" else _GAUGES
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


@kernel
def _lengths(
    values: NDArray[np.float64],
    ordered: NDArray[np.float64],
    span: NDArray[np.int64],
    counts: NDArray[np.bool_],
    ratios: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """Nats per row under each of `_COUNTS` or `_GAUGES`. Only the first has any where the others cannot apply."""
    out = np.full((len(values), 3), np.inf)
    for i in range(len(values)):
        first, n = span[i, 0], span[i, 1] - span[i, 0]
        out[i, 0] = 0.0
        if n >= 30 and ordered[i, first + int(STRAY * n)] >= 0 and ordered[i, first] < ordered[i, first + n - 1]:
            stride = max(n // _SAMPLE, 1)
            if counts[i]:
                out[i, 0], out[i, 1], out[i, 2] = _count_lengths(values[i], stride, ordered[i, first + n - 1])
            elif ratios[i] and ordered[i, first + int(STRAY * n)] > 0:
                out[i, 0], out[i, 1], out[i, 2] = _gauge_lengths(values[i], stride)
    return out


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
    mean, moment = np.zeros(3), np.zeros((3, 3))
    for t in range(n):
        for a in range(3):
            mean[a] += rows[t, a] / n
    for t in range(n):
        for a in range(3):
            for b in range(3):
                moment[a, b] += (rows[t, a] - mean[a]) * (rows[t, b] - mean[b])
    near, far = moment[1, 1] * (1 + 1e-9) + 1e-100, moment[2, 2] * (1 + 1e-9) + 1e-100
    joint = near * far - moment[1, 2] ** 2
    one = (moment[0, 1] * far - moment[0, 2] * moment[1, 2]) / joint
    two = (moment[0, 2] * near - moment[0, 1] * moment[1, 2]) / joint
    out = np.empty(n)
    for t in range(n):
        out[t] = mean[0] + one * (rows[t, 1] - mean[1]) + two * (rows[t, 2] - mean[2])
    return out


@kernel
def _gauge_lengths(values: NDArray[np.float64], stride: int) -> tuple[float, float, float]:
    """Nats per row under each of `_GAUGES`, up to a constant that they share."""
    rows = _sample(values, stride, 0.0)
    n, logs = len(rows), np.empty(rows.shape)
    for t in range(n):
        for a in range(3):
            logs[t, a] = np.log(rows[t, a])
    plain, logged = _predicted(rows), _predicted(logs)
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
def _count_lengths(values: NDArray[np.float64], stride: int, trials: float) -> tuple[float, float, float]:
    """Nats per row under each of `_COUNTS`."""
    rows = _sample(values, stride, -0.5)
    n, mean = len(rows), _predicted(rows)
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
    for t in range(n):
        y, share = rows[t, 0], min(mean[t] / trials, 0.999)
        factorial = math.lgamma(y + 1)
        count += factorial - math.lgamma(y + successes) + (y + successes) * np.log(successes + mean[t])
        count -= y * np.log(mean[t])
        if excess < 0:  # or the binomial, which scatters less than the Poisson, cannot win
            binomial += factorial + math.lgamma(trials - y + 1) - y * np.log(share) - (trials - y) * np.log(1 - share)
    return (
        count / n + math.lgamma(successes) - successes * np.log(successes),
        binomial / n - math.lgamma(trials + 1) if excess < 0 else np.inf,
        0.5 * np.log(2 * np.pi * np.e * (squares + 1 / 12)) if squares > 0.25 else np.inf,
    )
