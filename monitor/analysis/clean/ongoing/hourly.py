"""A searched panel's levels beside their witnesses' estimates, hour by hour and in their own spreads."""

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.coded import Coded
from monitor.analysis.clean.corrections import LEVELS
from monitor.analysis.clean.filling import interpolated, trust_in
from monitor.analysis.clean.panels import Panel
from monitor.analysis.clean.search.faults import Searched
from monitor.analysis.clean.search.levels import LevelRegression
from monitor.analysis.clean.search.stretches import block_means
from monitor.tuning import SHORTEST_DAY

_FEWEST_DAYS = 20  # a shorter record is cut into so many "days" all the same
_FURTHEST = 30.0  # spreads, for a witness


class Hourly:
    """The arrays have a row per channel, and an "hour" is about a 24th of a day. The record's last hour is whole."""

    def __init__(self, panel: Panel, values: NDArray[np.float64], searched: Searched) -> None:
        self.panel, self._faults = panel, searched.faults
        day = max(min(panel.day, len(panel.clock) / _FEWEST_DAYS), SHORTEST_DAY)
        self._rows = max(round(day / 24), 1)
        self.hour, self.day = self._rows * panel.axis.step, round(day / self._rows)
        """In milliseconds, and in hours."""
        coded = Coded([one.series for one in panel.records], values, roots=False)  # an offset is added
        values, mended = coded.encode(values), coded.encode(searched.estimates)
        spreads = np.array([spread(one, round(day)) for one in mended])[:, None]
        self.channel, self.units = coded.encoding.first, spreads[:, 0] * coded.encoding.scale
        """Each series' first channel, and each channel's spread in its series' unit."""
        sound = values.copy()
        for j, faults in searched.faults.items():
            for one in faults:
                at = self.channel[j], slice(one.start, one.stop)
                if self.is_over(one.stop, len(panel.clock)):
                    sound[at] = np.nan
                else:  # it is weighed anew, since it may be a witness' fault
                    mended[at] = values[at]
        values, sound, mended = (means(one / spreads, self._rows) for one in (values, sound, mended))
        self.levels = interpolated(mended).clip(-_FURTHEST, _FURTHEST)
        self.credibility, self.trust = coded.by_channel(panel.credibility()), trust_in(sound, searched.allowed)
        clock, days = panel.clock[:: -self._rows][::-1].copy(), (panel.day / self._rows, self.day)
        regression = LevelRegression(self.levels, clock, days, self.trust, self.credibility)
        self.judged = [j for j in searched.judged if panel.records[j].series.kind in LEVELS]
        self.gains, self.expected = np.zeros(self.trust.shape), np.zeros(values.shape)
        for c in self.channel[self.judged]:
            self.expected[c], self.gains[c] = regression.fit(c, sound[c])
        self._errors = values - self.expected
        self.witnessed = [j for j in self.judged if self.gains[self.channel[j]].any()]

    def hours(self, end: int) -> int:
        """How many hours begin before the time `end`."""
        return self._hours(self._stop(end))

    def earlier(self, end: int, days: float) -> int:
        """The start of the row so many days before `end`."""
        return self.panel.axis.time(self.panel.first + max(self._stop(end) - round(days * self.day * self._rows), 0))

    def step_near(self, j: int, time: int) -> int:
        """The start of the hour within a day of `time` at which series `j`'s error changes most."""
        first = max(self.hours(time) - self.day, 0)
        sizes = np.nan_to_num(np.abs(np.diff(self._errors[self.channel[j], first : first + 2 * self.day + 1])))
        later = self._errors.shape[1] - first - 1 - int(sizes.argmax())
        return self.panel.axis.time(self.panel.first + len(self.panel.clock) - later * self._rows)

    def errors(self, j: int, end: int) -> NDArray[np.float64]:
        """Series `j`'s, a row a day, from the last mark that set its baseline to `end`. NaN in faults that are over."""
        panel, stop = self.panel, self._stop(end)
        errors = self._errors[self.channel[j], : self._hours(stop)].copy()
        for one in self._faults[j]:
            if self.is_over(one.stop, stop):
                errors[self._hours(one.start + 1) - 1 : self._hours(one.stop)] = np.nan
        setting = (mark for mark in panel.records[j].marks if mark.action != "ignore" and mark.visit_kind != "cleaned")
        start = max((self._hours(row + 1) for mark in setting if (row := panel.row(mark.start)) < stop), default=0)
        return self.by_day(errors[start:], np.nan)

    def by_day(self, values: NDArray[np.float64], before: float) -> NDArray[np.float64]:
        """A row a day, the first one padded with `before`."""
        return np.pad(values, (-len(values) % self.day, 0), constant_values=before).reshape(-1, self.day)

    def is_mended(self, j: int, end: int) -> bool:
        """Whether its estimate stands in for series `j` as a witness just before `end`."""
        stop, rows = self._stop(end), len(self.panel.clock)
        return any(one.start < stop <= one.stop and self.is_over(one.stop, rows) for one in self._faults[j])

    def is_over(self, stop: int, row: int) -> bool:
        """Whether a fault that was found up to the row `stop` has clearly ended by `row`."""
        return stop < row - self.day * self._rows // 4

    def _stop(self, end: int) -> int:
        return min(self.panel.row(end - 1) + 1, len(self.panel.clock))

    def _hours(self, rows: int) -> int:
        return self._errors.shape[1] - (len(self.panel.clock) - rows) // self._rows


def spread(values: NDArray[np.float64], day: int) -> float:
    """The standard deviation within a usual fortnight, which a drift hardly adds to."""
    parts = np.array_split(values, max(len(values) // (14 * day), 1))
    sizes = [size for part in parts[-8:] if len(part) and (size := np.nanstd(part)) > 0]
    return float(np.median(sizes)) if sizes else 1.0


def means(values: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    """Over blocks of this width, of which the last is whole."""
    return np.ascontiguousarray(block_means(values[..., ::-1], width)[..., ::-1])
