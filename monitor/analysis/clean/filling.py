"""Estimates with 95% intervals for the gaps in a group's channels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.predictors import Fitted
from monitor.analysis.clean.regression import SeasonalRegression
from monitor.analysis.clean.smoother import bridge, fit_variances, local_mean
from monitor.jit import kernel

_FEW_GAPS = 0.03
FEWEST_ROWS = 24
"""With fewer, a channel is only interpolated."""
_NORMAL_REACH = 1.96


class Filled(NamedTuple):
    """A row per channel. The mean is the value itself where there is one, and all NaN for a channel without any."""

    mean: NDArray[np.float64]
    reach: NDArray[np.float64]
    """Half the width of the 95% interval."""


def interpolated(coded: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row with straight lines across its gaps; 0 for one that has no values."""
    out, rows = np.zeros(coded.shape), np.arange(coded.shape[1])
    for c, values in enumerate(coded):
        if (read := ~np.isnan(values)).any():
            out[c] = np.interp(rows, rows[read], values[read])
    return out


def trust_in(coded: NDArray[np.float64], allowed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each channel, how far each other counts as a witness: by the share of its rows that the other has too."""
    read = (~np.isnan(coded)).astype(np.float32)
    both = (read @ read.T).astype(np.float64)
    return allowed * (both / np.maximum(both.diagonal(), 1)[:, None]) ** 2


def fill(coded: NDArray[np.float64], allowed: NDArray[np.bool_], clock: NDArray[np.int64], day: float) -> Filled:
    """`coded` has a row per channel, and `allowed[c, k]` says whether `k` may be a witness of `c`."""
    missing = np.isnan(coded)
    read = (~missing).sum(axis=1)
    mean, variance, reach = interpolated(coded), np.zeros(coded.shape), np.zeros(coded.shape)
    enough = read >= FEWEST_ROWS
    regression = SeasonalRegression(mean, clock, day, trust_in(coded, allowed) * np.outer(enough, enough))
    wanted = [c for c in np.argsort(-read, kind="stable").tolist() if 0 < read[c] < len(clock)]
    for last in (False, True):
        # A witness has gaps too. Where they matter, they are filled once beforehand.
        for c in (c for c in wanted if last or read[c] < (1 - _FEW_GAPS) * len(clock)):
            fitted = regression.fit(c, coded[c]) if enough[c] else Fitted(np.zeros(len(clock)), np.zeros(len(coded)))
            expected = fitted.estimate + _usual_errors(coded[c] - fitted.estimate, day)
            errors = coded[c] - expected
            variances = fit_variances(errors)
            bridged = bridge(errors, variances)
            mean[c], variance[c] = expected + bridged.mean, bridged.variance
            regression.predictors.update(c, mean[c])
            if last:
                scale = _liveliness(bridged.surprise, expected, min(max(day, 24.0), 288.0))
                inherited = _inherited(fitted.gains, variance, coded[c])
                factor = _calibration(errors, variances, scale, day)
                reach[c] = factor * scale * np.sqrt(variance[c] + inherited)
    mean[read == 0] = np.nan
    return Filled(mean, reach)


def _inherited(
    gains: NDArray[np.float64], variance: NDArray[np.float64], values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The variance that witnesses add where they are missing too. It is no more than if there were none."""
    gaps, added = np.flatnonzero(np.isnan(values)), np.zeros(len(values))
    added[gaps] = gains**2 @ variance[:, gaps]
    return np.minimum(added, bridge(values).variance) if added.any() else added


def _usual_errors(errors: NDArray[np.float64], day: float) -> NDArray[np.float64]:
    """The part of `errors` that comes back at the same time on nearby days, or in nearby weeks."""
    periods = [(round(days * day), keep) for days, keep in ((1, 0.5), (1, 0.92), (7, 0.8))]
    periods = [(period, keep) for period, keep in periods if 4 <= period <= len(errors) / 4]
    if not periods:
        return np.zeros(len(errors))
    quick = errors - local_mean(errors, periods[0][0] / 2)
    limit = 4 * np.nanmean(np.abs(quick))
    quick = quick.clip(-limit, limit)
    columns = np.array([_other_periods(quick, *each) for each in periods])
    read = ~np.isnan(quick)
    known = columns[:, read]
    gram = known @ known.T
    return np.linalg.solve(gram + np.eye(len(gram)) * (0.01 * gram.trace() + 1e-12), known @ quick[read]) @ columns


@kernel
def _other_periods(values: NDArray[np.float64], period: int, keep: float) -> NDArray[np.float64]:
    """The mean of the values whole periods away, each period weighing `keep` of the one before. Few shrink to 0."""
    n = len(values)
    totals, weights = np.zeros((2, n)), np.zeros((2, n))
    for side in range(2):
        for i in range(period, n):
            t, other = (i, i - period) if side else (n - 1 - i, n - 1 - i + period)
            read = not np.isnan(values[other])
            totals[side, t] = keep * totals[side, other] + (values[other] if read else 0.0)
            weights[side, t] = keep * weights[side, other] + read
    for t in range(n):
        totals[0, t] = (totals[0, t] + totals[1, t]) / (weights[0, t] + weights[1, t] + 1)
    return totals[0]


def _liveliness(surprise: NDArray[np.float64], expected: NDArray[np.float64], day: float) -> NDArray[np.float64]:
    """The size of errors around each row against their usual size, going by nearby errors and the witnesses' moves."""
    scale = np.ones(len(surprise))
    for moves, rows, power in ((surprise, day, 0.6), (np.diff(expected, prepend=expected[0]), 6.0, 0.4)):
        size = np.abs(moves)
        relative = size / (np.nanmean(size) + 1e-12) - 1
        scale *= (1.1 + local_mean(relative, rows, 1.0)) ** power
    return scale


def _calibration(
    errors: NDArray[np.float64], variances: NDArray[np.float64], scale: NDArray[np.float64], day: float
) -> float:
    """How many deviations hold 95% of the readings in trial gaps, from a row to some days long."""
    n, rng = len(errors), np.random.default_rng(0)
    lengths = (max(min(3 * max(day, 24), n / 30), 2) ** rng.random(n // 8 + 1)).astype(np.int64)
    runs = np.column_stack([2 * lengths + 4, lengths]).ravel()
    runs = runs[: np.searchsorted(np.cumsum(runs), n) + 1]
    hidden = np.resize(np.repeat(np.arange(len(runs)) % 2 == 1, runs), n) & ~np.isnan(errors)
    if hidden.sum() < FEWEST_ROWS or hidden.sum() == np.isfinite(errors).sum():
        return 2 * _NORMAL_REACH
    trial = bridge(np.where(hidden, np.nan, errors), variances)
    misses = np.abs(errors - trial.mean)[hidden] / (scale * np.sqrt(trial.variance) + 1e-12)[hidden]
    # The regression has seen the trial gaps, so it misses real ones by a little more.
    return 1.17 * float(np.quantile(misses, 0.95))
