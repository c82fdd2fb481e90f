"""Silent series as alerts: those that fall silent together are one outage."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from connectors.core.times import MINUTE, format_duration, iso
from monitor.alerts.alert import Alert
from monitor.alerts.silence.timings import Timings
from monitor.grid.cadence import step_for

_WILL_DELAY = 5 * MINUTE  # a broker announces a death only after one and a half times the device's keepalive


@dataclass(slots=True)
class Outage:
    alert: Alert
    members: list[int]
    heard: float
    """When the last of its first members was heard."""
    cadence: float
    """The longest of their cadences."""
    offline: list[str] = field(default_factory=list)
    """The devices and gateways that said they were offline."""

    def add(self, members: list[int], series: Sequence[Series]) -> None:
        self.members = list(dict.fromkeys(self.members + members))
        if len(self.members) > 1:
            self.alert = replace(self.alert, members=tuple(series[i].name for i in self.members))


@dataclass(frozen=True, slots=True)
class Silence:
    """Some series that have just fallen silent together."""

    members: NDArray[np.intp]
    time: float
    source_down: bool = False
    offline: tuple[str, ...] = ()
    """The devices and gateways that said they were offline, if that is how it is known."""


def stopped_with(first: int, timings: Timings, excused: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The series `first`, which is due, and all that stopped when it did."""
    heard, cadence, due = timings.heard, timings.cadence, timings.due
    together = np.isfinite(due) & ~excused & (np.abs(heard - heard[first]) <= 1.5 * np.maximum(cadence, cadence[first]))
    return np.flatnonzero(together & ((due[first] - heard > 4 * cadence) | (due <= due[first])))


def outage_to_join(silence: Silence, outages: Sequence[Outage], timings: Timings, covered: set[int]) -> Outage | None:
    """An open outage with the same cause. `covered` are the series of the devices that said they were offline."""
    heard, cadence = timings.heard[silence.members].max(), timings.cadence[silence.members].max()
    for outage in outages:
        if covered.issuperset(outage.members) and silence.time - outage.alert.fired <= _WILL_DELAY:
            return outage
        same_time = len(outage.members) > 1 and abs(heard - outage.heard) <= 1.5 * max(outage.cadence, cadence)
        if (same_time or silence.source_down) and outage.alert.series.endswith("*"):
            return outage
    return None


def new_outage(silence: Silence, outages: Sequence[Outage], timings: Timings, series: Sequence[Series]) -> Outage:
    members, now = silence.members.tolist(), int(silence.time)
    names = [series[i].name for i in members]
    several = len(names) > 1 or silence.source_down
    since, cadence = min(int(timings.newest[members].max()), now), float(timings.cadence[members].max())
    label = "*" if silence.source_down else _shared_path(names) + "*" if several else names[0]
    if any(outage.alert.series == label for outage in outages):  # labels are an alert's identity
        label = names[0] + "*"
    alert = Alert(
        series=label,
        kind="silent",
        fired=now,
        since=since,
        resolved=None,
        observed=None,
        expected=None,
        unit="" if several else series[members[0]].unit,
        witnesses=(),
        links=(),
        members=tuple(names) if several else (),
        summary=_summary(silence, names, since, cadence),
    )
    return Outage(alert, members, float(timings.heard[members].max()), cadence)


def _shared_path(names: Sequence[str]) -> str:
    levels = zip(*(name.split("/")[:-1] for name in names), strict=False)
    return "".join(level[0] + "/" for level in takewhile(lambda level: len(set(level)) == 1, levels))


def _summary(silence: Silence, names: Sequence[str], since: int, cadence: float) -> str:
    lone = len(names) == 1 and not silence.source_down
    who = f"{names[0]} has" if lone else f"{len(names)} series ({_listed(names)}) have"
    if silence.source_down:
        rest = "; a source is down, so check that first"
    elif offline := [prefix.rstrip("/*") for prefix in silence.offline]:
        rest = f", and {_listed(offline)} went offline; check {'their' if offline[1:] else 'its'} power and connection"
    elif lone:
        habit = f", though it usually reports about every {format_duration(step_for(cadence))}" if cadence >= 1 else ""
        rest = f"{habit}; check its power and connection"
    else:
        rest = "; check the gateway, broker or power they share"
    return f"{who} sent nothing since {iso(since)}{rest}."


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
