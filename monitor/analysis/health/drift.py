"""A series' present offset in its own unit, with its interval."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.analysis.clean.ongoing.change_points import Change
from monitor.analysis.clean.ongoing.hourly import Hourly
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.clean.run import CleanSeries

_YOUNG_DAYS = 1.5  # a younger offset is measured reading by reading, as `clean` does
_KNOWN = 8.0  # the log-odds of an offset that `clean` has found, or a technician measured
_REACH = 3.6  # the deviations that held 95% of planted drifts: real errors have far heavier tails than the model's
_SHAPE_ERROR = 0.1  # of the size: no drift is quite straight


@dataclass(frozen=True, slots=True, kw_only=True)
class Drift:
    size: float
    reach: float
    """Half the width of the 95% interval. Both are in the series' unit."""
    since: int
    growing: bool
    log_odds: float
    """That the series has any offset."""


def drift_of(hourly: Hourly, j: int, cleaned: CleanSeries, change: Change | None, end: int) -> Drift | None:
    """Just before the time `end`. `change` is what the daily errors of `hourly`'s series `j` say, if it has any."""
    record = hourly.panel.records[j]
    drift = _plain_offset(cleaned, end, _YOUNG_DAYS * hourly.day * hourly.hour if change else np.inf)
    if change:
        chance, unit = (1 + np.tanh(change.log_odds / 2)) / 2, hourly.units[hourly.channel[j]]
        variance = change.deviation**2 + (chance * (1 - chance) + _SHAPE_ERROR**2) * change.size**2
        daily = Drift(
            size=float(chance * change.size * unit),
            reach=float(_REACH * np.sqrt(variance) * unit),
            since=hourly.earlier(end, change.days),
            growing=change.growing,
            log_odds=change.log_odds,
        )
        # Daily means understate a young offset, and a young stretch may be only the end of a long drift.
        drift = drift if drift and abs(drift.size) >= abs(daily.size) else daily
    # What a later visit measured has been taken out of the values.
    if drift and (measured := float(record.measured[max(int(np.searchsorted(record.time, end)) - 1, 0)])):
        since = max((visit.start for visit in cleaned.visits if visit.start < end), default=int(record.time[0]))
        return replace(drift, size=drift.size + measured, since=since, growing=True, log_odds=_KNOWN)
    return drift


def _plain_offset(own: CleanSeries, end: int, oldest: float) -> Drift | None:
    """An offset that `clean` has found, if it began less than `oldest` milliseconds before `end`."""
    row = int(np.searchsorted(own.time, end)) - 1
    for fault in own.faults:
        if end - oldest < fault.start < end <= fault.stop and fault.reason in (Reason.OFFSET, Reason.DRIFT):
            growing = fault.reason == Reason.DRIFT
            size = fault.size * ((end - fault.start) / (fault.stop - fault.start) if growing else 1)
            reach = float(own.band.high[row] - own.band.low[row]) / 2
            return Drift(size=size, reach=reach, since=fault.start, growing=growing, log_odds=_KNOWN)
    return None
