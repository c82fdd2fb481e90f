"""Silent series as alerts: those that fall silent together are one outage."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from monitor.alerts.alert import Alert
from monitor.alerts.wording import describe_silence
from monitor.detectors.silence import CADENCE, DUE, HEARD, SEEN, Rhythms


@dataclass(slots=True)
class Outage:
    alert: Alert
    members: list[int]
    heard: float
    """When the last of its first members was heard."""
    reach: float
    """Their longest cadence."""


@dataclass(slots=True)
class Outages:
    open: list[Outage] = field(default_factory=list)

    def begin(
        self, rhythms: Rhythms, series: Sequence[Series], excused: NDArray[np.bool_], source_down: bool
    ) -> list[Alert]:
        """Handle the series that is due first, and with it all that stopped when it did."""
        heard, cadence, due = rhythms.table[[HEARD, CADENCE, DUE]]
        first = int(due.argmin())
        now, waiting = due[first], np.isfinite(due) & ~excused
        together = waiting & (np.abs(heard - heard[first]) <= 1.5 * np.maximum(cadence, cadence[first]))
        members = np.flatnonzero(together & ((now - heard > 4 * cadence) | (due <= now)))
        rhythms.silent[members], rhythms.table[DUE, members] = True, np.inf
        for outage in self.open:
            slack = 1.5 * max(outage.reach, cadence[first])
            shared = source_down or (len(outage.members) > 1 and abs(heard[first] - outage.heard) <= slack)
            if shared and outage.alert.series.endswith("*"):
                outage.members += members.tolist()
                outage.alert = replace(outage.alert, members=tuple(series[i].name for i in outage.members))
                return []
        names = [series[i].name for i in members.tolist()]
        several, since = len(names) > 1 or source_down, int(rhythms.table[SEEN, members].max())
        prefix = "" if source_down else _shared_path(names)
        label = prefix + "*" if several else names[0]
        if any(outage.alert.series == label for outage in self.open):  # labels are an alert's identity
            label = names[0] + "*"
        unit, summary = (
            "" if several else series[first].unit,
            describe_silence(names, since, cadence[first], source_down),
        )
        covered = tuple(names) if several else ()
        alert = Alert(label, "silent", int(now), min(since, int(now)), None, None, None, unit, (), (), covered, summary)
        self.open.append(Outage(alert, members.tolist(), float(heard[members].max()), float(cadence[members].max())))
        return [alert]

    def end(self, rhythms: Rhythms, now: int, dropped: NDArray[np.bool_] | None = None) -> list[Alert]:
        """Resolve the outages of which most members are back. The rest get a fresh start, and then alerts of their own.

        `dropped` series leave their outages without counting as back.
        """
        ended = []
        for outage in list(self.open):
            members = np.array(outage.members, np.intp)
            if dropped is not None:
                members = members[~dropped[members]]
                outage.members = members.tolist()
            quiet = rhythms.silent[members]
            if 2 * quiet.sum() < len(members) or not len(members):
                rhythms.postpone(members[quiet], now)
                self.open.remove(outage)
                ended.append(replace(outage.alert, resolved=max(now, outage.alert.fired)))
        return ended


def _shared_path(names: Sequence[str]) -> str:
    levels = zip(*(name.split("/")[:-1] for name in names), strict=False)
    return "".join(level[0] + "/" for level in takewhile(lambda level: len(set(level)) == 1, levels))
