"""Wrong gains and clocks: changes in how far and how late a series follows its witnesses within each day."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.corrections import FoundFault
from monitor.analysis.clean.ongoing.change_points import Days, Prior, present_change
from monitor.analysis.clean.ongoing.hourly import Hourly
from monitor.analysis.clean.reasons import Reason

_UNIT = 0.25  # of the gain's logarithm, or of a radian: as a spread is to an offset
_PRIOR = Prior(walk=0.05, step_odds=1.7, jump_odds=0.7)
_LEAST_ODDS = 9.0
_LEAST_CHANGE = 0.2  # in the same terms
_LEAST_SWING = 0.25  # of the usual one
_MOST_SCATTER = 0.6  # of its swing: a series that follows its witnesses more loosely has no gain or delay to speak of


class Distortion(NamedTuple):
    reason: Reason
    size: float
    """A gain as a factor, or a delay in hours."""
    days: float
    """Since its onset."""
    error: float
    """How far it usually puts a reading off, in the series' spread."""
    log_odds: float


def distortions(hourly: Hourly, end: int) -> dict[int, FoundFault]:
    """By series, the wrong gains and clocks just before the time `end`, but for those that a witness' explains."""
    found, faults = {}, {}
    for j in hourly.witnessed:
        errors, expected = hourly.errors(j, end), hourly.expected[hourly.channel[j], : hourly.hours(end)]
        if len(errors) and (own := _distortion(errors, hourly.by_day(expected, expected[0])[-len(errors) :])):
            found[j] = own
    for j, own in found.items():
        gains = np.abs(hourly.gains[hourly.channel[j], hourly.channel])
        explained = any(own.error < other.error * min(4 * gains[k], 1) for k, other in found.items())
        if not explained:
            size = own.size * (hourly.hour if own.reason == Reason.CLOCK else 1)
            start = hourly.earlier(end, own.days)
            error = float(own.error * hourly.units[hourly.channel[j]])
            faults[j] = FoundFault(start, end, own.reason, size, error)
    return faults


def _distortion(errors: NDArray[np.float64], expected: NDArray[np.float64]) -> Distortion | None:
    """Both have a row for each day since the baseline was set, and are in the series' spread."""
    read, slope = ~np.isnan(errors), np.gradient(expected, axis=1)
    share = read.mean(axis=1)
    if not (enough := share > 0.5).any():
        return None
    # Each day's values are fitted by the estimate, and by its slope, which is the estimate a quarter cycle early.
    columns = np.where(read, [expected, slope, expected + errors], 0)
    columns = (columns - columns.sum(axis=2, keepdims=True) / (read.sum(axis=1, keepdims=True) + 1e-9)) * read
    products = np.einsum("adt,bdt->dab", columns, columns) + 1e-9 * np.eye(3)
    weights = np.linalg.solve(products[:, :2, :2], products[:, :2, 2:])[:, :, 0]
    swing, speed = np.sqrt(products[:, 0, 0]), np.sqrt(np.median((products[:, 1, 1] / products[:, 0, 0])[enough]))
    response = weights[:, 0] - 1j * speed * weights[:, 1]
    left = np.sqrt((products[:, 2, 2] - (weights * products[:, :2, 2]).sum(axis=1)).clip(0))
    # A day on which the estimate hardly moves, as in fog or an outage, says nothing of either.
    enough &= swing > _LEAST_SWING * np.median(swing[enough])
    scatter = left / (np.abs(response) * swing + 1e-9)
    usual, found = np.median((np.abs(response) * swing / np.sqrt(read.sum(axis=1)))[enough]), []
    for reason, track in ((Reason.GAIN, np.log(np.abs(response) + 1e-3)), (Reason.CLOCK, np.angle(response))):
        days = Days(np.where(enough, track / _UNIT, np.nan), scatter, share)
        own = present_change(days, np.empty((0, len(share))), _PRIOR)
        if not own or own.log_odds < _LEAST_ODDS or abs(change := own.size * _UNIT) < _LEAST_CHANGE:
            continue
        # The baseline must be the longer part, and the series must follow its witnesses in both.
        since = np.arange(len(share))[::-1] < round(own.days)
        if since.mean() > 0.5 or not all(np.median(scatter[enough & part]) < _MOST_SCATTER for part in (since, ~since)):
            continue
        if reason == Reason.GAIN:
            size, error = np.exp(change), usual * abs(np.expm1(change))
        else:
            size, error = _delay(expected + errors, expected, since), usual * abs(change)
        if reason == Reason.GAIN or size * speed / change > 0.5:  # both ways of measuring a delay agree
            found.append(Distortion(reason, float(size), own.days, float(error), own.log_odds))
    return max(found, key=lambda one: one.log_odds, default=None)


def _delay(values: NDArray[np.float64], expected: NDArray[np.float64], since: NDArray[np.bool_]) -> float:
    """By how many hours more the values of the days `since` trail their estimate than the earlier ones do."""
    most, lags = values.shape[1] // 2, []
    for rows in (since, ~since):
        own, theirs = (np.nan_to_num(one - np.nanmean(one, axis=1, keepdims=True))[rows] for one in (values, expected))
        fits = np.array([np.vdot(own, np.roll(theirs, lag)) for lag in range(-most - 1, most + 2)])
        before, best, after = fits[(at := fits[1:-1].argmax()) : at + 3]
        lags.append(at - most + np.clip((after - before) / (4 * best - 2 * before - 2 * after + 1e-12), -0.5, 0.5))
    return float(lags[0] - lags[1])
