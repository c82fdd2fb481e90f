"""The offsets of a panel's series at one moment, each put down to the series that best explains it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.filling import interpolated
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.clean.run import Compared
from monitor.analysis.clean.stretches import daily_means, typical
from monitor.analysis.health.offsets import Offset, present_offset

_FEWEST_DAYS = 3  # a younger offset is measured reading by reading, as `clean` does
_SLOW_WITNESSES, _SLOW_GAIN = 8, 0.4  # how many may explain slow errors, and about how far, spread for spread
_KNOWN = 5.0  # the log-odds of an offset that `clean` has found


@dataclass(frozen=True, slots=True)
class Drift:
    size: float
    reach: float
    """Half the width of the 95% interval. Both are in the series' unit."""
    since: int
    growing: bool
    log_odds: float
    """That the series has any offset."""


def drifts(compared: Compared, end: int) -> dict[str, Drift]:
    """By name, just before the time `end`, for the series that are levels and have witnesses or a plain offset."""
    panel, day, first = compared.panel, compared.day, compared.coded.encoding.first
    stop = min(panel.row(end - 1) + 1, len(panel.clock))
    levels = [j for j in compared.errors if panel.records[j].series.kind in ("gauge", "count", "amount")]
    coded = compared.coded.encode(compared.values)
    daily = {j: _daily_errors(compared, j, stop) for j in levels if compared.gains[first[j]].any()}
    spreads = np.array([spread(one[:stop], day) for one in coded])
    levels_by_day = _daily_levels(compared, coded, stop) / spreads[:, None]
    scales = {
        j: (
            _SLOW_GAIN * spreads[first[j]] * levels_by_day[_closest(compared, j, levels_by_day), -len(daily[j]) :],
            typical(np.abs(np.diff(compared.errors[j]))) / 5,
            spreads[first[j]],
        )
        for j in daily
    }
    waiting = {j: offset for j in daily if (offset := present_offset(daily[j], *scales[j]))}
    settled: dict[int, Offset] = {}
    while waiting:
        j = max(waiting, key=lambda k: waiting[k].log_odds)
        settled[j] = own = waiting.pop(j)
        # The series that it is a witness of only seemed to move the other way.
        for k in list(waiting) if own.log_odds > 0 and not _left_out(compared, j, stop) else ():
            if abs(gain := compared.gains[first[k], first[j]]) > 0.02:
                days = min(len(own.course), len(daily[k]))
                daily[k][-days:] += gain * own.course[-days:]
                waiting[k] = present_offset(daily[k], *scales[k]) or waiting[k]
    found = {}
    for j in (j for j in levels if j in compared.series):
        drift = _young_offset(compared, j, end)
        if not drift and j in settled:
            size, reach, days, growing, odds, _ = settled[j]
            now = np.nanmean(compared.values[j, :stop][~np.isnan(compared.values[j, :stop])][-day * (1 + days // 5) :])
            size, reach = _in_unit(compared, j, float(now), size, reach)
            record = panel.records[j]
            measured = record.measured[max(int(np.searchsorted(record.time, end)) - 1, 0)]
            since = panel.axis.time(panel.first + max(stop - days * day, 0))
            drift = Drift(size + measured, reach, since, growing or bool(measured), odds)
        if drift:
            found[panel.records[j].series.name] = drift
    return found


def spread(values: NDArray[np.float64], day: int) -> float:
    """The standard deviation within a usual fortnight, which a drift hardly adds to."""
    parts = np.array_split(values, max(len(values) // (14 * day), 1))
    sizes = [size for part in parts[-8:] if (size := np.nanstd(part)) > 0]
    return float(np.median(sizes)) if sizes else 1.0


def _daily_levels(compared: Compared, coded: NDArray[np.float64], stop: int) -> NDArray[np.float64]:
    """Each channel's daily means up to the row `stop`. In a fault, its witnesses' estimate stands in."""
    sound = coded[:, :stop].copy()
    for j, errors in compared.errors.items():
        for rows in (slice(one.start, min(one.stop, stop)) for one in compared.stretches[j]):
            before = errors[max(rows.start - 3 * compared.day, 0) : rows.start + 1]
            sound[compared.coded.encoding.first[j], rows] -= errors[rows] - np.nanmedian(before)
    return interpolated(np.array([daily_means(one[::-1], compared.day)[::-1] for one in sound]))


def _closest(compared: Compared, j: int, levels: NDArray[np.float64]) -> NDArray[np.intp]:
    """The channels whose changes from day to day are most like series `j`'s, but for its copies."""
    c, changes = compared.coded.encoding.first[j], np.diff(levels)
    sizes = np.linalg.norm(changes, axis=1)
    closeness = np.abs(changes @ changes[c]) / (sizes * sizes[c] + 1e-12)
    closeness *= compared.coded.by_channel(compared.panel.allowed())[c] & (closeness < 0.99999)
    return np.argsort(-closeness)[: min(_SLOW_WITNESSES, np.count_nonzero(closeness))]


def _left_out(compared: Compared, j: int, stop: int) -> bool:
    """Whether series `j` has a known fault at that row, and so was nobody's witness there."""
    return any(one.start < stop <= one.stop for one in compared.stretches[j])


def _daily_errors(compared: Compared, j: int, stop: int) -> NDArray[np.float64]:
    """Since the last mark that set the baseline, without the faults that are over. The last day is whole."""
    panel, errors = compared.panel, compared.errors[j][:stop].copy()
    for one in compared.stretches[j]:
        if one.stop < stop - compared.day // 4:
            errors[one.start : one.stop] = np.nan
    setting = (mark for mark in panel.records[j].marks if mark.action != "ignore" and mark.visit_kind != "cleaned")
    start = max((row + 1 for mark in setting if (row := panel.row(mark.start)) < stop), default=0)
    return daily_means(errors[start:][::-1], compared.day)[::-1].copy() if start < stop else np.empty(0)


def _young_offset(compared: Compared, j: int, end: int) -> Drift | None:
    """A known offset that days cannot measure: it is too young, or the series has no witnesses."""
    own, alone = compared.series[j], not compared.gains[compared.coded.encoding.first[j]].any()
    row = int(np.searchsorted(own.time, end)) - 1
    for fault in own.faults:
        young = end - fault.start < _FEWEST_DAYS * compared.day * compared.panel.axis.step
        if fault.start < end <= fault.stop and fault.reason in (Reason.OFFSET, Reason.DRIFT) and (young or alone):
            growing = fault.reason == Reason.DRIFT
            size = fault.size * ((end - fault.start) / (fault.stop - fault.start) if growing else 1)
            return Drift(size, float(own.band.high[row] - own.band.low[row]) / 2, fault.start, growing, _KNOWN)
    return None


def _in_unit(compared: Compared, j: int, now: float, size: float, reach: float) -> tuple[float, float]:
    """An offset and its reach, from the units of series `j`'s channel, which reads about `now` in its own."""
    coded = compared.coded
    c = coded.encoding.first[j]
    at = ((np.sqrt(max(now, 0)) if coded.rooted[j] else now) - coded.encoding.centre[c]) / coded.encoding.scale[c]
    true, low, high = coded.level(j, at - size + np.array([0, -reach, reach]))
    return float(now - true), float(max(high - true, true - low))
