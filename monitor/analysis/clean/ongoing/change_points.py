"""Whether a daily figure, such as a series' error against its witnesses, has left its baseline, and how far.

A sound series' figure wanders too: with the weather for some days, and with the seasons as a random walk. Every onset
of a drift or a step, and their absence, is weighed under every strength of that walk.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel

_FEWEST_DAYS = 5
_DRIFT_ONSETS, _STEP_ONSETS, _JUMP_ONSETS = 24, 16, 6
_USUAL_SIZES = (0.5, 3.0)  # as likely as each other
_ANY_SIZE = (10.0,)
_WEATHER_DAYS, _WEATHER_SHARE = 3.0, 0.7  # the rest of a day's error is new each day
_WALKS = 2.0 ** np.arange(-2.5, 3)  # times the usual one
_WALK_ODDS = -((0.8 * np.arange(-2.5, 3)) ** 2) / 2
_FREEDOM = 4  # of Student's t, since the errors' scale is itself only estimated
_LEAST_CHANGE = 0.002


class Prior(NamedTuple):
    walk: float
    """The usual stride of a sound series' random walk in a day, against the day-to-day change of its figure."""
    step_odds: float
    """The log-odds of a step against a drift."""
    jump_odds: float
    """A plain step fits only on its very day, so the days of the largest jumps are tried too, with these log-odds."""


class Days(NamedTuple):
    """A figure for each day since the baseline was set, in a unit of which a fault has a few."""

    mean: NDArray[np.float64]
    """NaN without readings."""
    scatter: NDArray[np.float64]
    """Within the day. Unsettled days say less, and a drift adds nothing to it."""
    share: NDArray[np.float64]
    """Of the day's rows, those that were read."""


class Change(NamedTuple):
    log_odds: float
    """That there is any. The rest holds if there is."""
    size: float
    deviation: float
    """Of the size."""
    days: float
    """Since its onset."""
    growing: bool
    course: NDArray[np.float64]
    """Day by day."""
    explained: bool = False
    """It seemed to have one, which turned out to be a witness'."""


class _Posterior(NamedTuple):
    log_odds: float
    size: float
    deviation: float
    chances: NDArray[np.float64]
    """Of each shape."""
    course: NDArray[np.float64]


def present_change(days: Days, others: NDArray[np.float64], prior: Prior) -> Change | None:
    """Each row of `others` may explain a part of the figures, of about its own size."""
    read = ~np.isnan(days.mean)
    if read.sum() < _FEWEST_DAYS:
        return None
    lengths, shapes = _shapes(days.mean, read)
    counts = (_DRIFT_ONSETS, _STEP_ONSETS, len(shapes) - _DRIFT_ONSETS - _STEP_ONSETS)
    odds = np.repeat([0, prior.step_odds, prior.jump_odds] - np.log(np.maximum(counts, 1)), counts)
    own, growing = _posterior(days, others, prior.walk, shapes, odds, _USUAL_SIZES), np.arange(len(odds)) < counts[0]
    grows = bool(own.chances[growing].sum() > 0.5)
    length = float(np.exp(np.average(np.log(lengths), weights=own.chances * (growing == grows))))
    return Change(
        log_odds=own.log_odds, size=own.size, deviation=own.deviation, days=length, growing=grows, course=own.course
    )


def size_along(
    course: NDArray[np.float64], days: Days, others: NDArray[np.float64], prior: Prior
) -> tuple[float, float]:
    """How many times the figures hold a known `course`, and the deviation of that."""
    own = _posterior(days, others, prior.walk, course[None], np.zeros(1), _ANY_SIZE)
    return own.size, own.deviation


def _posterior(
    days: Days,
    others: NDArray[np.float64],
    walk: float,
    shapes: NDArray[np.float64],
    shape_odds: NDArray[np.float64],
    usual_sizes: tuple[float, ...],
) -> _Posterior:
    read, usual = ~np.isnan(days.mean), np.array(usual_sizes)[:, None, None]
    error = np.where(read, days.mean - days.mean[read].mean(), 0)
    changes = np.abs((steps := np.diff(error[read])) - np.median(steps))
    daily = np.minimum(changes, 3 * np.median(changes) + _LEAST_CHANGE).mean() + _LEAST_CHANGE
    unsettled = np.nan_to_num(days.scatter / (np.median(days.scatter[read]) + _LEAST_CHANGE), nan=1.0)
    variance = (daily * (1 + unsettled) / 2) ** 2
    noise = np.where(read, (1 - _WEATHER_SHARE) * variance / (days.share + 0.02), np.inf)
    free = np.vstack([np.full(len(read), 100.0), others - others.mean(axis=1, keepdims=True)])
    columns = np.ascontiguousarray(np.vstack([free, shapes, error]).T)
    whitened, widths = _whiten(columns, noise, _WEATHER_SHARE * variance, (daily * walk * _WALKS) ** 2)
    products, k = whitened.mT @ whitened, len(free)
    among = products[:, :k, :k] + np.eye(k)
    left = products[:, k:, k:] - products[:, k:, :k] @ np.linalg.solve(among, products[:, :k, k:])
    # By usual size, by strength of the walk, and by shape.
    variances = 1 / (left.diagonal(axis1=1, axis2=2)[:, :-1].clip(0) + usual**-2)
    sizes, whole, count = variances * left[:, -1, :-1], left[:, -1, -1:], read.sum() + _FREEDOM
    misfit = (whole - sizes**2 / variances).clip(0)
    either = (_WALK_ODDS - widths - np.linalg.slogdet(among)[1] / 2)[:, None]
    none = either - count / 2 * np.log1p(whole / _FREEDOM)
    some = either - count / 2 * np.log1p(misfit / _FREEDOM) + np.log(variances / usual**2) / 2 + shape_odds
    weights = np.exp(some - some.max())
    odds = some.max() + np.log(weights.sum() / len(usual)) - np.logaddexp.reduce(none[:, 0])
    weights /= weights.sum()
    size = (weights * sizes).sum()
    doubt = variances * (misfit + _FREEDOM) / (count - 2) + (sizes - size) ** 2
    return _Posterior(
        log_odds=float(odds),
        size=float(size),
        deviation=float(np.sqrt((weights * doubt).sum())),
        chances=weights.sum(axis=(0, 1)),
        course=(weights * sizes).sum(axis=(0, 1)) @ shapes,
    )


def _shapes(figures: NDArray[np.float64], read: NDArray[np.bool_]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The lengths and courses, all 1 at present, of the drifts, the steps, and the steps at the largest jumps."""
    days, ages = len(read), np.arange(len(read))[::-1] + 0.5
    drifts = 2.5 * (0.9 * days / 2.5) ** np.linspace(0, 1, _DRIFT_ONSETS)
    sizes = np.abs(np.convolve(np.pad(figures[read], 2, "edge"), [1, 2, 3, -3, -2, -1], "valid"))
    jumps = days - np.flatnonzero(read)[1:][np.argsort(-sizes)[:_JUMP_ONSETS]]
    steps = np.append(((0.8 * days) ** np.linspace(0, 1, _STEP_ONSETS)).round(), jumps[jumps <= 0.9 * days])
    return np.append(drifts, steps), np.vstack([(1 - ages / drifts[:, None]).clip(0), ages < steps[:, None]])


@vector_kernel
def _whiten(
    columns: NDArray[np.float64], noise: NDArray[np.float64], weather: NDArray[np.float64], walks: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each walk, the columns' surprises to a Kalman filter, and the summed logarithms of their deviations.

    `noise` and `weather` are each day's variances, and `walks` those of a stride.
    """
    n, width = columns.shape
    out, widths, keep = np.zeros((len(walks), n, width)), np.zeros(len(walks)), np.exp(-1 / _WEATHER_DAYS)
    for h in range(len(walks)):
        quick, slow = np.zeros(width), np.zeros(width)
        of_quick, shared, of_slow = weather[0], 0.0, 0.0
        for t in range(n):
            of_quick, shared, of_slow = (
                weather[t] + keep**2 * (of_quick - weather[t]),
                keep * shared,
                of_slow + walks[h],
            )
            total = of_quick + 2 * shared + of_slow + noise[t]
            to_quick, to_slow, scale = (of_quick + shared) / total, (shared + of_slow) / total, total**-0.5
            for k in range(width):
                surprise = columns[t, k] - quick[k] - slow[k]
                out[h, t, k] = surprise * scale
                quick[k], slow[k] = keep * (quick[k] + to_quick * surprise), slow[k] + to_slow * surprise
            if scale > 0:
                widths[h] += np.log(total) / 2
                of_quick, of_slow = of_quick - to_quick**2 * total, of_slow - to_slow**2 * total
                shared -= to_quick * to_slow * total
    return out, widths
