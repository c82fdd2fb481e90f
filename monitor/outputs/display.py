"""Numbers, times and names as people read them, on the pages and in the terminal."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from math import floor, isfinite, log10
from zoneinfo import ZoneInfo

from connectors.core.times import MINUTE, SECOND, format_duration, iso

NOTHING = "–"


def number(value: float | None, digits: int = 4) -> str:
    """`digits` significant digits, but every digit before the point."""
    if value is None or not isfinite(value):
        return NOTHING
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - floor(log10(abs(value))))}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def reading(value: float | None, unit: str = "", states: Sequence[str] = ()) -> str:
    """A value with its unit, or the text state that it stands for."""
    if value is None or not isfinite(value):
        return NOTHING
    if 0 <= round(value) < len(states):
        return states[round(value)]
    return f"{number(value, 5 if abs(value) >= 100 else 4)} {unit}".strip()


def score(value: float | None) -> str:
    return f"{value:.2f}" if value is not None and value < 100 else number(value, 3)


def moment(when: int | None, zone: str = "UTC") -> str:
    """A time by the zone's clock, to the second unless it is a whole minute."""
    return NOTHING if when is None else _clock(datetime.fromisoformat(iso(when)), zone)


def local_times(text: str, zone: str, *, named: bool = False) -> str:
    """`text` with its ISO 8601 times as `moment` shows them and, if `named`, with the zone's short name."""

    def local(found: re.Match[str]) -> str:
        try:
            when = datetime.fromisoformat(found[0]).astimezone(ZoneInfo(zone))
            return _clock(when, zone) + f" {when:%Z}" * named
        except (ValueError, OverflowError):  # part of a name, perhaps
            return found[0]

    return re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", local, text)


def _clock(when: datetime, zone: str) -> str:
    return when.astimezone(ZoneInfo(zone)).isoformat(" ")[:19].removesuffix(":00")


def span(length: int) -> str:
    """A duration such as `1h 30m`, without seconds beside many minutes or milliseconds beside seconds."""
    grain = MINUTE if length >= 10 * MINUTE else SECOND if length >= SECOND else 1
    return re.sub(r"(?<=[a-z])(?=\d)", " ", format_duration(max(length, 0) // grain * grain))


def ago(when: int | None, now: int) -> str:
    if when is None:
        return "never"
    return f"{span(now - when)} ago" if now - when >= SECOND else "just now"


def counted(counts: Mapping[str, int]) -> str:
    """Counts by reason, the largest first."""
    ranked = sorted(counts.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in ranked if count) or NOTHING


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def printable(text: str) -> str:
    """`text` with line ends and terminal controls spelled out, so that a series' name cannot forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
