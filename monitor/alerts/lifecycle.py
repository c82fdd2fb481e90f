"""A group's open alerts: which series each covers, and when it fires, changes and resolves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from connectors.core.times import DAY
from monitor.alerts.alert import Alert
from monitor.alerts.finding import Finding
from monitor.alerts.transitions import COUNTERS
from monitor.alerts.wording import describe
from monitor.grid.axis import Axis
from monitor.tuning import (
    LONGEST_BLOCK,
    LONGEST_CLEARING_DAY,
    RELAPSE,
    ROWS_TO_CLEAR,
    SAME_EVENT,
    SAME_ONSET,
    SHORTEST_ALERT,
    SHORTEST_DAY,
)

_OPEN = 2**62


@dataclass(slots=True)
class FaultyRows:
    """Rows of one series that neither teach nor serve as a witness."""

    series: int
    start: int
    stop: int = _OPEN


@dataclass(slots=True)
class OpenAlert:
    alert: Alert
    findings: list[Finding]
    """Of the series that are still in it. The alert is named for the first."""
    joined: int
    """The row at which the latest of them did."""
    healed: bool = False
    """Whether the series that it is named for has left it."""
    first_reading: float | None = None
    """The first that it showed."""


@dataclass(slots=True)
class AlertState:
    """What must be remembered across a restart."""

    open: list[OpenAlert] = field(default_factory=list)
    faults: list[FaultyRows] = field(default_factory=list)
    counters: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    """The bytes of an array of `COUNTERS`."""


class GroupAlerts:
    """Methods return the alerts that fired or resolved. Series are given by their place in the group."""

    def __init__(self, state: AlertState, axis: Axis, series: Sequence[Series]) -> None:
        self.state, self._axis, self.series = state, axis, series
        state.counters = np.pad(state.counters, (0, len(series) * COUNTERS.itemsize - len(state.counters)))
        self.day = min(max(DAY // axis.step, SHORTEST_DAY), LONGEST_CLEARING_DAY)
        """In rows, within what an operator can wait for."""
        self.counters = state.counters.view(COUNTERS)

    @property
    def in_alert(self) -> NDArray[np.bool_]:
        return self.counters["in_alert"]

    @property
    def findings(self) -> dict[int, Finding]:
        return {one.series: one for own in self.state.open for one in own.findings}

    def faulty(self, start: int, stop: int) -> NDArray[np.bool_]:
        mask = np.zeros((stop - start, len(self.series)), bool)
        for fault in self.state.faults:
            if fault.stop > start:
                mask[max(fault.start - start, 0) : fault.stop - start, fault.series] = True
        return mask

    def forget_before(self, row: int) -> None:
        self.state.faults = [fault for fault in self.state.faults if fault.stop > row]

    def open(self, finding: Finding, row: int, observed: float, expected: float, spread: float) -> list[Alert]:
        """The series joins the alert of its device or event, if there is one. `spread` is its standard deviation."""
        self._begin(finding, row, float(np.maximum(abs(observed - expected), spread / 2)))
        for own in self.state.open:
            if self._same_event(own, finding, row):
                own.findings.append(finding)
                own.joined = row
                joining = self._names([finding])
                members = tuple(dict.fromkeys([*own.alert.covered, *joining]))
                left = {name: time for name, time in own.alert.left.items() if name not in joining}
                own.alert = replace(own.alert, members=members, left=left)
                return []
        return [self._fire([finding], row, self._axis.time(row), observed, expected)]

    def _begin(self, finding: Finding, row: int, worst: float) -> None:
        j, own = finding.series, self.counters[finding.series]
        # A series that relapses must stay right for longer than it did, so that it does not page again and again.
        gap, waited = row - own["cleared"], own["rows_to_clear"]
        relapse = own["cleared"] and gap < RELAPSE * (self.day + waited)
        own["in_alert"], own["moved"], own["worst"], own["graver"] = True, False, worst, 0
        own["rows_to_clear"], own["below"] = 2 * (waited + gap) if relapse else ROWS_TO_CLEAR, 0
        own["onset"], own["quiet_until"] = finding.onset, row + math.ceil(SHORTEST_ALERT / self._axis.step)
        self.state.faults += [FaultyRows(k, finding.onset) for k in (j, *finding.copies)]

    def _fire(self, findings: list[Finding], row: int, time: int, observed: float, expected: float) -> Alert:
        lead, names = findings[0], self._names(findings)
        alert = Alert(
            series=names[0],
            kind=lead.kind,
            fired=time,
            since=min(self._axis.time(lead.onset), time),
            resolved=None,
            observed=None,
            expected=None,
            unit=self.series[lead.series].unit,
            witnesses=tuple(self.series[k].name for k in lead.witnesses),
            links=tuple(self.series[k].name for k in lead.links),
            members=tuple(names) if len(names) > 1 else (),
            summary="",
        )
        self.state.open.append(own := OpenAlert(alert, findings, row))
        self._reword(own, time, observed, expected)
        return own.alert

    def _names(self, findings: Sequence[Finding]) -> list[str]:
        return [self.series[k].name for one in findings for k in (one.series, *one.copies)]

    def _same_event(self, own: OpenAlert, new: Finding, row: int) -> bool:
        """Whether one device, or one event among series that go together, explains both."""
        for old in own.findings:
            this, that = self.series[new.series], self.series[old.series]
            linked = new.series in old.witnesses or old.series in new.witnesses or {*new.witnesses} & {*old.witnesses}
            alike = new.kind == old.kind == "stuck" or (this.quantity == that.quantity and new.side == old.side)
            within = SAME_EVENT if alike or this.device == that.device != "" else SAME_ONSET if linked else -1
            if min(abs(new.onset - old.onset), row - own.joined) <= within:
                return True
        return False

    def refresh(self, row: int, observed: NDArray[np.float64], band: NDArray[np.float64]) -> None:
        """Give each alert the latest reading that shows its fault, of rows that end at `row`.

        `observed` is NaN where a series looks right, and `band` has the expected, low and high values.
        """
        for own in self.state.open:
            lead = own.findings[0]
            value, (expected, low, high) = observed[:, lead.series], band[:, :, lead.series]
            on_its_side = (value != expected) & ~(lead.side * (value - expected) < 0)
            shown = np.flatnonzero(~np.isnan(value) & (on_its_side | (value < low) | (value > high)))
            if len(shown) and not own.healed:
                t = shown[-1]
                self._reword(own, self._axis.time(row + 1 - len(observed) + t), value[t], expected[t])

    def _reword(self, own: OpenAlert, time: int, observed: float, expected: float) -> None:
        seen, wanted = (None if math.isnan(one) else float(f"{one:.9g}") for one in (observed, expected))
        alert = replace(own.alert, observed=seen, expected=wanted, updated=time)
        own.first_reading = seen if own.first_reading is None else own.first_reading
        lead, moved = own.findings[0], seen != own.first_reading
        own.alert = replace(alert, summary=describe(alert, lead, self.series[lead.series], moved=moved))

    def adopt(self, alert: Alert, series: Sequence[int], row: int) -> list[Alert]:
        """Carry on with an alert from before a restart, and end any other on its series."""
        onset, shape = self._axis.row(alert.since), "stuck" if alert.kind == "stuck" else "level"
        ended = [one for j in series if self.in_alert[j] for one in self.close(j, row, alert.since, "superseded")]
        findings = [Finding(j, shape, onset) for j in series]
        for finding in findings:
            self._begin(finding, max(row, self._axis.row(alert.fired)), np.inf)
        self.state.open.append(OpenAlert(alert, findings, onset, healed=alert.series in alert.left))
        return ended

    def close(self, j: int, row: int, time: int, ended_by: str = "") -> list[Alert]:
        """Believe series `j` again from `row`.

        An alert stays while any of its series is in it. But if a mark or a graver fault takes away the one that it is
        named for, it resolves, and the rest get one of their own.
        """
        own = next(own for own in self.state.open if any(one.series == j for one in own.findings))
        finding = next(one for one in own.findings if one.series == j)
        own.findings.remove(finding)
        counters = self.counters[j]
        counters["in_alert"], counters["rising"], counters["cleared"] = False, 0, 0 if ended_by else row
        for fault in self.state.faults:
            if fault.series in (j, *finding.copies) and fault.stop == _OPEN:
                fault.stop = row
        named = own.alert.series == self.series[j].name
        own.healed |= named
        if own.findings and not (named and ended_by):
            own.alert = replace(own.alert, left=own.alert.left | dict.fromkeys(self._names([finding]), time))
            return []
        return self._end(own, row, time, ended_by)

    def hand_on(self, row: int) -> list[Alert]:
        """Rename, as new alerts, those whose own series has long been right again while others in them are not."""
        ended = {self.series[one.series].name: one.stop for one in self.state.faults if one.stop != _OPEN}
        stale = [own for own in self.state.open if own.healed and row - ended.get(own.alert.series, 0) >= LONGEST_BLOCK]
        return [alert for own in stale for alert in self._end(own, row, self._axis.time(row - 1), "")]

    def _end(self, own: OpenAlert, row: int, time: int, ended_by: str) -> list[Alert]:
        self.state.open.remove(own)
        ended = [replace(own.alert, resolved=max(time, own.alert.fired), ended_by=ended_by)]
        return [*ended, self._fire(own.findings, row, time, math.nan, math.nan)] if own.findings else ended
