"""Estimates with 95% intervals for the gaps in a group's channels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.predictors import Fitted, ridge_fit
from monitor.analysis.clean.regression import SeasonalRegression
from monitor.analysis.clean.smoother import bridge, fit_variances, local_mean
from monitor.jit import kernel

_FEW_GAPS = 0.03
_OUTAGE = 0.25  # the square of the share of its witnesses that are missing too
_FEWEST_FOR_PATTERNS = 100
FEWEST_ROWS = 24
"""With fewer, a channel is only interpolated."""
_NORMAL_REACH = 1.96
_BENDS = (0, 0.15, 0.35, 0.55, 0.75, 0.92)  # the quantiles of the estimate at which the series may bend against it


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
    cycles, variance, reach = (
        np.array([_cycles(own, day) for own in coded]),
        np.zeros(coded.shape),
        np.zeros(coded.shape),
    )
    mean = np.where(missing, cycles + interpolated(coded - cycles), coded)
    enough = read >= FEWEST_ROWS
    trust = trust_in(coded, allowed) * np.outer(enough, enough)
    wanted = [c for c in np.argsort(-read, kind="stable").tolist() if 0 < read[c] < len(clock)]
    # A witness has gaps too. Where they matter, they are filled once before the witnesses are chosen for good.
    gappy = [c for c in wanted if read[c] < (1 - _FEW_GAPS) * len(clock)]
    for last, channels in (each for each in ((False, gappy), (True, wanted)) if each[1]):
        regression = SeasonalRegression(mean, clock, day, trust)
        for c in channels:
            fitted = regression.fit(c, coded[c]) if enough[c] else Fitted(np.zeros(len(clock)), np.zeros(len(coded)))
            expected = fitted.estimate + _usual_errors(coded[c], fitted.estimate, day)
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
        del regression  # so that two are never in memory
    for c in wanted:
        # In an outage the witnesses are estimates themselves, and a channel has only its own course to go by.
        gaps = np.flatnonzero(missing[c])
        unseen = (trust[c] @ missing[:, gaps] / (trust[c].sum() + 1e-12)) ** 2
        if unseen.max() > _OUTAGE:
            rest = coded[c] - cycles[c]
            alone = bridge(rest, variances := fit_variances(rest))
            scale = _liveliness(alone.surprise, np.arange(len(rest), dtype=np.float64), min(max(day, 24.0), 288.0))
            wide = _calibration(rest, variances, scale, day) * scale * np.sqrt(alone.variance)
            mean[c, gaps] += unseen * (cycles[c] + alone.mean - mean[c])[gaps]
            reach[c, gaps] += unseen * (wide - reach[c])[gaps]
    mean[read == 0] = np.nan
    return Filled(mean, reach)


def _cycles(values: NDArray[np.float64], day: float) -> NDArray[np.float64]:
    """A channel's daily and weekly cycle, if it has gaps to fill."""
    if not np.isnan(values).any() or not (periods := _periods(values, day)):
        return np.zeros(len(values))
    moves = values - local_mean(values, day)
    return _fitted(np.array([_other_periods(moves, *each) for each in periods]), moves)


def _periods(values: NDArray[np.float64], day: float) -> list[tuple[int, float]]:
    """The rows in each cycle that `values` are long enough to show, and the weight of a turn against a nearer one."""
    periods = [(round(days * day), keep) for days, keep in ((1, 0.92), (1, 0.5), (7, 0.8))]
    enough = np.isfinite(values).sum() >= _FEWEST_FOR_PATTERNS
    return [(period, keep) for period, keep in periods if enough and 4 <= period <= len(values) / 4]


def _fitted(columns: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The ridge regression of `values` on `columns`, in their gaps too."""
    read = ~np.isnan(values)
    known = np.vstack([columns, values])[:, read]
    return ridge_fit(known @ known.T, np.full(len(columns), 0.01 + len(columns) / read.sum())) @ columns


def _inherited(
    gains: NDArray[np.float64], variance: NDArray[np.float64], values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The variance that witnesses add where they are missing too. It is no more than if there were none."""
    gaps, added = np.flatnonzero(np.isnan(values)), np.zeros(len(values))
    added[gaps] = gains**2 @ variance[:, gaps]
    return np.minimum(added, bridge(values).variance) if added.any() else added


def _usual_errors(values: NDArray[np.float64], estimate: NDArray[np.float64], day: float) -> NDArray[np.float64]:
    """The part of the errors that comes back at the same time on nearby days or weeks, or at the same level.

    A regression is straight, but a series may rest on a floor, or follow its witnesses more at its busy hours.
    """
    errors, rows, periods = values - estimate, max(day, 24) / 2, _periods(values, day)
    if not periods:
        return np.zeros(len(values))

    def quick(own: NDArray[np.float64]) -> NDArray[np.float64]:
        return own - local_mean(own, rows)

    wanted, moves, level = quick(errors), quick(estimate), estimate + local_mean(errors, 4 * rows)
    limit = 4 * np.nanmean(np.abs(wanted))
    wanted = wanted.clip(-limit, limit)
    unusual = [moves - _other_periods(moves + 0 * values, *each) for each in periods]
    busy = _other_periods(quick(values), *periods[0])
    columns = np.array([
        *(_other_periods(wanted, *each) for each in periods), *unusual,
        quick(unusual[0] * np.tanh(busy / (busy.std() + 1e-12))),
        *(quick(np.maximum(level - bend, 0)) for bend in np.quantile(level[:: len(level) // 2000 | 1], _BENDS)),
    ])  # fmt: skip
    return _fitted(columns, wanted)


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
