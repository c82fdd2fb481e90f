"""Times and durations. Inside the program both are whole milliseconds, times counted from the epoch in UTC."""

import re
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONDAY = 4 * DAY
"""The first one after the epoch."""
EARLIEST_SET = 347_155_200_000
"""1981. Clocks that were never set count from 1970 or 1980, and seconds read as milliseconds land in 1970."""
LATEST = 221_845_392_000_000
"""The year 9000. No time that a user gives may be later."""
EPOCH_LIMITS = (1e11, 1e14, 1e17)
"""An epoch below the first is in seconds; then come ms, µs and ns. The dates that they could mean do not overlap."""
BOOTING_SECONDS = 120.0
"""For so long after a boot, from which Linux counts its monotonic clock, the host's clock may yet be set."""

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_SPELLINGS = {
    "w": "W weeks? wks?",
    "d": "D days?",
    "h": "H hours? hrs?",
    "m": "mins? minutes?",  # a capital M is a month to some, so it is refused
    "s": "S secs? seconds?",
    "ms": "milliseconds?",
}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])\s*"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> int:
    return time.time_ns() // 1_000_000


def iso(when: int) -> str:
    """ISO 8601 in UTC, with milliseconds only where there are some."""
    moment = _EPOCH + timedelta(milliseconds=int(when))
    return moment.isoformat(timespec="milliseconds" if when % SECOND else "seconds").replace("+00:00", "Z")


def parse_iso(text: str, zone: str = "UTC") -> int:
    """Read an ISO 8601 time, which is in `zone` unless it names one. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)) - _EPOCH) // timedelta(milliseconds=1)


def parse_duration(text: str) -> int:
    """Read a duration such as `90s`, `1h30m` or `14d`; also `30min` and `2 hours`."""
    short = text.strip()
    for unit, spellings in _SPELLINGS.items():
        short = re.sub(rf"(?<=[\d\s])({spellings.replace(' ', '|')})(?![A-Za-z])", unit, short)
    if not re.fullmatch(f"(?:{_PART})+", short):
        raise ValueError(f"{text!r} is not a duration such as '30s', '5m', '1h' or '14d'")
    length = round(sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, short)))
    if not 0 < length <= 36_500 * DAY:
        raise ValueError(f"{text!r} is not between 1ms and 100 years")
    return length


def duration_text(value: object) -> str:
    """A duration as Python gives it, in the form that `parse_duration` reads."""
    return f"{value / timedelta(milliseconds=1):.0f}ms" if isinstance(value, timedelta) else str(value)


def format_duration(length: int) -> str:
    """The two largest units of a duration, such as `1h30m`; `parse_duration` reads it."""
    parts: list[str] = []
    for unit in ("d", "h", "m", "s", "ms"):
        count, length = divmod(int(length), _UNITS[unit])
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
