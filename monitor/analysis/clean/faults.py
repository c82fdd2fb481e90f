"""Each series' lasting faults, from their onsets to their ends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.alerts.alert import Alert
from monitor.analysis.clean.coded import Coded
from monitor.analysis.clean.evidence import log_odds, measures, unrest
from monitor.analysis.clean.filling import interpolated, trust_in
from monitor.analysis.clean.panels import Panel
from monitor.analysis.clean.regression import Predictors
from monitor.analysis.clean.smoother import bridge, local_mean
from monitor.analysis.clean.stretches import (
    SHORTEST,
    TESTS,
    Comparison,
    Stretch,
    compare,
    stretches,
    typical,
    without_baseline,
)
from monitor.tuning import FEWEST_CHANGES, NEED, SHORTEST_DAY

_ROUNDS = 2  # a fault that is taken out no longer hides, or seems to cause, another
_ALERT_ODDS = 1.0  # what it adds to a stretch's log-odds that the daemon would have alerted in it
_LEAST_ODDS = -0.6  # a stretch counts as a fault only as far as it matches one, so that even odds would be strict
_LONG_ODDS = 0.7  # taken off for each factor of e over four days: the seasons can do much in a long stretch
_COPY = 0.9999
_RELATED = 6


@dataclass(frozen=True, slots=True)
class Suspect:
    series: int
    stretch: Stretch
    measures: NDArray[np.float64]


class FaultSearch:
    """Compares each level with its witnesses, by one regression for the whole record that leaves out known faults."""

    def __init__(self, panel: Panel, coded: Coded, values: NDArray[np.float64]) -> None:
        self._panel, self._first, self.channels = panel, coded.encoding.first, coded.encode(values)
        self.day = int(max(min(panel.day, 288, len(panel.clock) / 30), SHORTEST_DAY))
        filled, read = interpolated(self.channels), (~np.isnan(self.channels)).sum(axis=1)
        changes = np.diff(filled)
        moving = np.count_nonzero(changes, axis=1) >= FEWEST_CHANGES
        changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-12
        self._closeness = np.abs(changes @ changes.T)
        # A copy would vouch for its original's faults.
        allowed = coded.by_channel(panel.allowed()) & (self._closeness < _COPY)
        self._predictors = Predictors(filled, panel.clock, panel.day, levels=8 * self.day)
        self._chosen = self._predictors.choose(trust_in(self.channels, allowed) * (read >= NEED), read)
        self._closeness *= allowed
        self.judged = [
            j
            for j, (one, c) in enumerate(zip(panel.records, self._first, strict=True))
            if coded.encoding.forms[j] in ("level", "counter")
            and one.series.kind != "binary"
            and read[c] >= NEED
            and moving[c]
        ]
        self.gains = np.zeros((len(filled), len(filled)))
        self.expected: dict[int, NDArray[np.float64]] = {}
        """By series, in the units of its channel."""
        self._unrest: dict[int, NDArray[np.float32]] = {}
        self._found: dict[int, list[Stretch]] = {j: [] for j in range(len(panel.records))}
        # A straight line across a witness' long gap would make the others seem to stray.
        for j in self.judged:
            read_rows = np.flatnonzero(~np.isnan(self.channels[self._first[j]]))
            if np.diff(read_rows, prepend=-1, append=len(panel.clock)).max() > self.day / 2:
                self._leave_out(j)

    def _marked(self, j: int) -> list[int]:
        return [self._panel.row(mark.start) for mark in self._panel.records[j].marks if mark.action != "ignore"]

    def _fit(self, j: int) -> None:
        """Fit again without the rows that stand out, so that a fault that is not yet known bends the fit less."""
        c = self._first[j]
        fitted = self._predictors.fit(self.channels[c], self._chosen[c], seasonal=False)
        error = without_baseline(self.channels[c] - fitted.estimate, self.day)
        sizes = local_mean(np.abs(error), self.day / 8)
        if (far := sizes > 2.5 * typical(sizes)).mean() > 0.01:
            fitted = self._predictors.fit(np.where(far, np.nan, self.channels[c]), self._chosen[c], seasonal=False)
        self.expected[j], self.gains[c] = fitted

    def _compare(self, j: int) -> Comparison:
        return compare(self.channels[self._first[j]], self.expected[j], self.day, self._marked(j))

    def suspects(self, series: Sequence[int], alerts: dict[int, list[Stretch]]) -> list[Suspect]:
        compared, found = {}, []
        for j in series:
            self._fit(j)
            compared[j] = self._compare(j)
            self._unrest[j] = unrest(compared[j])
        for j, own in compared.items():
            closest = sorted(self._unrest, key=lambda k: -self._closeness[self._first[j], self._first[k]])
            others = [self._unrest[k] for k in closest if k != j][:_RELATED]
            spans = stretches(own, [*self._marked(j), len(own.value)]) + [
                _snapped(one, own) for one in alerts.get(j, ())
            ]
            spans = [one for one in spans if np.isfinite(own.value[one.start : one.stop]).sum() >= SHORTEST]
            found += [Suspect(j, *each) for each in zip(spans, measures(own, spans, others), strict=True)]
        return found

    def run(self, alerts: Sequence[Alert]) -> dict[int, list[Stretch]]:
        """The faults of each series. Alerts stand as they are for the kinds of series that are not searched."""
        spans, fired = _alert_spans(self._panel, alerts)
        self._found |= {j: own for j, own in spans.items() if j not in self.judged}
        due = self.judged
        for _ in range(_ROUNDS):
            suspects = self.suspects(due, spans)
            if not suspects:
                break
            odds = log_odds(np.array([one.measures for one in suspects]))
            odds += [
                _ALERT_ODDS * _alerted(one.stretch, spans.get(one.series, []), fired.get(one.series, []))
                for one in suspects
            ]
            days = np.array([one.stretch.stop - one.stretch.start for one in suspects]) / self.day
            odds -= _LONG_ODDS * np.log(np.maximum(days / 4, 1))
            likely = (suspects[k] for k in np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > _LEAST_ODDS)])
            taken, due = self._take([one for one in likely if self._admissible(one)])
            for j in {one.series for one in taken}:
                self._leave_out(j)
        return {j: _apart(own) for j, own in self._found.items()}

    def errors(self, channels: NDArray[np.float64]) -> dict[int, NDArray[np.float64]]:
        """By series, how far `channels` are from their estimates, now that the faults are known."""
        for j in self.judged:
            self._fit(j)
        return {j: channels[self._first[j]] - self.expected[j] for j in self.judged}

    def _admissible(self, suspect: Suspect) -> bool:
        """Not what the operator has accepted, or what began with a visit, or the step of a sensor that was moved."""
        start, stop, *_ = suspect.stretch
        for mark in self._panel.records[suspect.series].marks:
            row, near = self._panel.row(mark.start), SHORTEST
            if mark.action == "accept" and start - near <= row <= stop + near:
                return False
            if (
                mark.action == "visit"
                and start - near <= row < stop - near
                and suspect.stretch.test != TESTS.index("ramp")
            ):
                return False
            if (
                mark.action == "visit"
                and (mark.offset is not None or mark.visit_kind == "moved")
                and abs(row - stop) <= near
            ):
                return False
        return not any(_shared(suspect.stretch, one) > 0.1 for one in self._found[suspect.series])

    def _take(self, suspects: Sequence[Suspect]) -> tuple[list[Suspect], list[int]]:
        """Those of `suspects`, likeliest first, that no likelier one explains; and the series to look at again."""
        taken: list[Suspect] = []
        again = set()
        for one in suspects:
            c = self._first[one.series]
            rivals = [other.series for other in taken if _shared(one.stretch, other.stretch) > 0.1]
            if one.series in rivals:
                if sum(_shared(one.stretch, other) for other in self._found[one.series]) < 0.7:
                    again.add(one.series)  # the fault may be longer than what was taken
                continue
            if any(abs(self.gains[c, self._first[k]]) + abs(self.gains[self._first[k], c]) > 0.1 for k in rivals):
                again.add(one.series)
            else:
                taken.append(one)
                self._found[one.series].append(one.stretch)
        return taken, sorted(again)

    def _leave_out(self, j: int) -> None:
        """Have series `j`'s estimate stand in for it in its gaps and its faults."""
        c = self._first[j]
        for one in self._found[j]:
            self.channels[c, one.start : one.stop] = np.nan
        if not np.isnan(self.channels[c]).all():
            self._fit(j)
            self._predictors.update(c, self.expected[j] + bridge(self.channels[c] - self.expected[j]).mean)


def _shared(one: Stretch, other: Stretch) -> float:
    """The share of `one` that lies in `other`."""
    return max(min(one.stop, other.stop) - max(one.start, other.start), 0) / max(one.stop - one.start, 1)


def _apart(found: Sequence[Stretch]) -> list[Stretch]:
    """In time order and without overlaps. One that lies inside another is part of it."""
    kept: list[Stretch] = []
    for one in sorted(found, key=lambda one: (one.start, -one.stop)):
        if (start := max(one.start, kept[-1].stop if kept else 0)) < one.stop:
            kept.append(one._replace(start=start))
    return kept


def _alerted(stretch: Stretch, spans: Sequence[Stretch], fired: Sequence[int]) -> bool:
    return any(
        stretch.start <= row < stretch.stop + SHORTEST and _shared(stretch, span) > 0.3
        for span, row in zip(spans, fired, strict=True)
    )


def _alert_spans(panel: Panel, alerts: Sequence[Alert]) -> tuple[dict[int, list[Stretch]], dict[int, list[int]]]:
    """By series, the rows of its alerts, and those at which they fired."""
    place = {one.series.name: j for j, one in enumerate(panel.records)}
    spans: dict[int, list[Stretch]] = {}
    fired: dict[int, list[int]] = {}
    for alert in alerts:
        if alert.kind not in ("silent", "limit") and alert.ended_by != "accept":
            stop = len(panel.clock) if alert.resolved is None else panel.row(alert.resolved)
            for j in (place[name] for name in {alert.series, *alert.members} if name in place):
                spans.setdefault(j, []).append(Stretch(panel.row(alert.since), stop, TESTS.index("alert"), 1.0))
                fired.setdefault(j, []).append(panel.row(alert.fired))
    return spans, fired


def _snapped(span: Stretch, own: Comparison) -> Stretch:
    """An alert begins and ends late. Each of its ends moves back to a plain jump, if there is one."""

    def moved(row: int, earliest: int) -> int:
        jumps = own.jump[max(earliest, 0) : row + 2]
        return max(earliest, 0) + int(jumps.argmax()) if row < len(own.jump) and jumps.max(initial=0) > 5 else row

    middle = (span.start + span.stop) // 2
    start = moved(span.start, span.start - own.day // 2)
    return span._replace(start=start, stop=max(moved(span.stop, max(middle, span.stop - 2 * own.day)), start + 1))
