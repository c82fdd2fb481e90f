"""What devices and gateways say of themselves, and when "offline" is to be believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from connectors.core.series import Series
from connectors.core.source import GATEWAY
from connectors.core.times import DAY, MINUTE
from monitor.alerts.silence.timings import LONGEST_CHECK_IN

GRACE = MINUTE
"""A device that says it is offline may only be reconnecting."""
_BRIEF = 7 * MINUTE  # a sleeping Tasmota device stays awake for its TelePeriod, which is five minutes by default
_MOST_SLEEPS = 8


@dataclass(slots=True)
class DeviceStatus:
    """A device that wakes briefly, or always for as long, says "offline" to sleep. Any other says so when it fails."""

    online: bool
    since: int
    longest_wake: float = 0
    """Of those that were no sleeper's."""
    last_wake: float = 0
    last_absence: int = 0
    sleeps: int = 0
    """How many absences it has come back from. Each long time awake halves the count."""
    asleep: bool = False
    deadline: float = inf
    """When its series count as silent, if it is still offline."""
    excused_until: float = -inf
    """Until when its series' own rhythms do not make them silent."""

    def come_online(self, now: int) -> None:
        if now - self.since > GRACE:
            self.sleeps, self.last_absence = min(self.sleeps + 1, _MOST_SLEEPS), now - self.since
        self.online, self.since, self.asleep, self.deadline, self.excused_until = True, now, False, inf, -inf

    def go_offline(self, now: int, streamed: float, *, gateway: bool, to_sleep: bool) -> None:
        """`streamed` is for how long it has been heard to report again and again. `to_sleep` is its own word."""
        wake = now - self.since if self.sleeps else max(now - self.since, streamed)
        as_before = abs(wake - self.last_wake) < min(wake / 10, _BRIEF)
        if wake > max(_BRIEF, 2 * self.last_absence) and not as_before:
            self.longest_wake, self.sleeps = max(self.longest_wake, wake), self.sleeps // 2
        # One that stayed awake for hours, and not for days, may only have been set up.
        again = self.sleeps and (wake <= _BRIEF or as_before) and self.longest_wake < DAY
        sleeper = to_sleep or (not gateway and (not self.longest_wake or self.sleeps >= 2))
        self.asleep = sleeper or (not gateway and bool(again))
        self.deadline = now + (max(2.5 * self.last_absence, LONGEST_CHECK_IN * sleeper) if self.asleep else GRACE)
        self.online, self.since, self.last_wake = False, now, wake
        # After three sleeps, its series' rhythms have learned the beat.
        self.excused_until = -inf if self.asleep and self.sleeps >= 3 else self.deadline


class Coverage:
    """Which series a device or gateway speaks for: those whose name or device starts with its prefix."""

    def __init__(self) -> None:
        self._members: dict[str, list[int]] = {}
        self._known = 0

    def members(self, prefix: str, series: Sequence[Series]) -> list[int]:
        """`series` may only have grown since the last call."""
        for i in range(self._known, len(series)):
            for head in _heads(series[i]):
                self._members.setdefault(head, []).append(i)
        self._known = len(series)
        return self._members.get(prefix.removesuffix(GATEWAY), [])


def prefixes_of(series: Series) -> list[str]:
    """Every prefix that could speak for the series, the nearest first."""
    return [head + ending for head in _heads(series) for ending in ("", GATEWAY)]


def _heads(series: Series) -> list[str]:
    heads: dict[str, None] = {}
    for path in (series.name, series.device):
        while path:
            heads[path] = None
            path = path.rpartition("/")[0]
    return list(heads)
