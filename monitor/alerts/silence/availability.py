"""What devices and gateways say of themselves, and when "offline" is to be believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from connectors.core.series import Series
from connectors.core.source import GATEWAY
from connectors.core.times import MINUTE
from monitor.alerts.silence.timings import LONGEST_CHECK_IN

GRACE = MINUTE
"""A device that says it is offline may only be reconnecting."""
_BRIEF = 7 * MINUTE  # a sleeping Tasmota device stays awake for its TelePeriod, which is five minutes by default
_DOUBTFUL_SLEEP = 65 * MINUTE  # for a device that may as well have died; an hourly beat fits in
_MOST_SLEEPS = 8


@dataclass(slots=True)
class DeviceStatus:
    """A device that is only ever awake briefly says "offline" to go to sleep. Any other says so when it fails."""

    online: bool
    since: int
    always_on: bool = False
    """Whether it has been seen to stay awake."""
    sleeps: int = 0
    """How many absences it has come back from. Each long time awake halves the count."""
    last_absence: int = 0
    asleep: bool = False
    deadline: float = inf
    """When its series count as silent, if it is still offline."""
    excused_until: float = -inf
    """Until when its series' own rhythms do not make them silent."""

    def come_online(self, now: int) -> None:
        if now - self.since > GRACE:
            self.sleeps, self.last_absence = min(self.sleeps + 1, _MOST_SLEEPS), now - self.since
        self.online, self.since, self.asleep, self.deadline, self.excused_until = True, now, False, inf, -inf

    def go_offline(self, now: int, gateway: bool, streamed: float) -> None:
        """`streamed` is for how long it has been heard to report again and again, if it has."""
        awake = now - self.since if self.sleeps else max(now - self.since, streamed)
        if awake > max(_BRIEF, 2 * self.last_absence):
            self.always_on, self.sleeps = True, self.sleeps // 2
        allowed: float
        if gateway:
            allowed = GRACE
        elif self.always_on and self.sleeps < 2:  # it may have stayed awake only while it was set up
            allowed = min(2.5 * self.last_absence, _DOUBTFUL_SLEEP) if self.sleeps and awake <= _BRIEF else GRACE
        elif streamed and not self.sleeps:
            allowed = _DOUBTFUL_SLEEP
        else:
            allowed = max(LONGEST_CHECK_IN, 2.5 * self.last_absence)
        self.online, self.since, self.asleep, self.deadline = False, now, allowed > GRACE, now + allowed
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
