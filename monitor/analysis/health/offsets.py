"""How far a series now reads above its baseline, from its daily errors against its witnesses.

The errors of a sound series wander too, with the weather and the seasons. Every onset of a drift or a step, and their
absence, is weighed under every strength of that wandering. The answer is their average, and its interval their spread.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from monitor.analysis.clean.stretches import daily_means

FEWEST_DAYS = 5
_MOST_PERIODS = 128  # longer records are taken several days at a time
_ONSETS = 32
_WEATHER_DAYS, _SEASON_DAYS = 2.0, 30.0
_SEASON_STRENGTHS = 2.0 ** np.arange(-2, 5)  # against the day-to-day errors
_USUAL_STRENGTH = 1.2
_REACH = 2.2  # deviations for 95%: real errors have heavier tails than the model's


class Offset(NamedTuple):
    size: float
    reach: float
    """Half the width of its 95% interval."""
    days: int
    """Since its likeliest onset."""
    growing: bool
    log_odds: float
    """That there is any."""
    course: NDArray[np.float64]
    """Day by day."""


def present_offset(
    errors: NDArray[np.float64], others: NDArray[np.float64], floor: float, spread: float
) -> Offset | None:
    """`errors` has a mean for each day since the baseline was set, and `others` a row of them for each witness.

    Over weeks a series may follow its witnesses otherwise than from hour to hour, so each of `others` may explain a
    part of the errors, of about its own size.
    No interval is narrower than `floor`. Offsets are expected to be a few times the series' own `spread`.
    """
    width = -(-len(errors) // _MOST_PERIODS)
    means = daily_means(errors[::-1], width) if width else errors
    ages = (np.flatnonzero(~np.isnan(means)) + 0.5) * width
    if len(ages) < FEWEST_DAYS:
        return None
    levels = np.array([daily_means(one[::-1], width)[~np.isnan(means)] for one in others]).reshape(-1, len(ages))
    levels -= levels.mean(axis=1, keepdims=True)
    means = means[~np.isnan(means)] - np.nanmean(means)
    lengths = np.unique(np.geomspace(1, max(len(errors) / width - 2, 2), _ONSETS).round()) * width
    shapes, ramps = _shapes(ages, lengths), np.arange(2 * len(lengths)) < len(lengths)
    # Beforehand, no change is likelier than all onsets together, and a drift than a step that `clean` has missed.
    prior = np.r_[np.where(ramps, 0, -1.5) - np.log(len(lengths)) - 0.5, 0]
    changes = np.abs(np.diff(means) - np.median(np.diff(means)))
    daily = float(np.minimum(changes, 3 * np.median(changes) + floor).mean()) + floor / 2
    apart = np.abs(ages - ages[:, None])
    weather = 0.7 * np.exp(-apart / _WEATHER_DAYS) + 0.4 * np.eye(len(ages))
    season = (1 + 0.9 * apart / _SEASON_DAYS) * np.exp(-apart / _SEASON_DAYS)
    found = []
    for quick, slow in product((1.0, 1.6), _SEASON_STRENGTHS):
        covariance = daily**2 * (quick**2 * weather + slow**2 * season + 1e4) + levels.T @ levels
        evidence, sizes, variances = _weigh(means, shapes, covariance, 3 * spread)
        found.append((evidence + prior - np.log2(slow / _USUAL_STRENGTH) ** 2 / 2, sizes, variances))
    evidence, sizes, variances = np.moveaxis(np.array(found), 1, 0)
    weights = np.exp(evidence - evidence.max())
    weights /= weights.sum()
    best = int(weights[:, :-1].sum(axis=0).argmax())
    # An offset too small to be seen may be there all the same.
    variances[:, -1] = variances[:, len(lengths) * 3 // 4]
    size = float((weights * sizes).sum())
    reach = _REACH * float(np.sqrt((weights * (variances + (sizes - size) ** 2)).sum() + (0.1 * size) ** 2))
    odds = float(np.logaddexp.reduce(evidence[:, :-1].ravel()) - np.logaddexp.reduce(evidence[:, -1]))
    course = size * _shapes(np.arange(len(errors), dtype=np.float64)[::-1] + 0.5, lengths)[best]
    return Offset(size, max(reach, floor), int(lengths[best % len(lengths)]), bool(ramps[best]), odds, course)


def _shapes(ages: NDArray[np.float64], lengths: NDArray[np.float64]) -> NDArray[np.float64]:
    """A drift and then a step of each length, both 1 at present."""
    return np.vstack([(1 - ages / lengths[:, None]).clip(0), ages < lengths[:, None]])


def _weigh(
    means: NDArray[np.float64], shapes: NDArray[np.float64], covariance: NDArray[np.float64], expected: float
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """For each shape and, last, for none: the log-likelihood, the likeliest size and its variance."""
    lower = np.linalg.cholesky(covariance)
    whitened = solve_triangular(lower, np.vstack([means, shapes, 0 * means]).T, lower=True, check_finite=False)
    own, columns = whitened[:, 0], whitened[:, 1:]
    variances = 1 / ((columns**2).sum(axis=0) + expected**-2)
    sizes = variances * (own @ columns)
    left = ((own[:, None] - columns * sizes) ** 2).sum(axis=0) + (sizes / expected) ** 2
    # Student's t, since the errors' scale is itself only estimated.
    misfit = (len(own) + 8) / 2 * np.log1p(left / 8)
    evidence = np.log(variances / expected**2) / 2 - misfit - np.log(lower.diagonal()).sum()
    return evidence, sizes, variances * (left + 8) / (len(own) + 6)
