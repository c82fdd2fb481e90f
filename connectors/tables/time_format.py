"""What a `time_format` may say. It imports no heavy library, since settings are checked with it."""

import re
from datetime import datetime
from typing import NamedTuple

from connectors.core.times import DAY, HOUR, MINUTE, SECOND, parse_iso

# For each directive of strptime: the part of a time, how it is written, and its digits where it has a fixed width.
_DIRECTIVES = {
    "Y": ("year", "[0-9]{4}", 4), "y": ("year", "[0-9]{1,2}", 2), "m": ("month", "[0-9]{1,2}", 2),
    "b": ("month_name", r"[^\W\d]+\.?", 0), "B": ("month_name", r"[^\W\d]+\.?", 0), "d": ("day", "[0-9]{1,2}", 2),
    "j": ("doy", r"[0-9]{1,3}(?:\.[0-9]+)?", 3), "H": ("hour", "[0-9]{1,2}", 2), "I": ("hour", "[0-9]{1,2}", 2),
    "M": ("minute", "[0-9]{1,2}", 2), "S": ("second", "[0-9]{1,2}", 2), "f": ("part", "[0-9]{1,12}", 0),
    "p": ("half", r"[ap](?:\.?m\.?)?", 0), "z": ("zone", "z|[-+][0-9]{1,2}(?::?[0-9]{2})?", 0),
    "Z": ("zone", "[a-z]{1,5}", 0), "a": ("weekday", r"[^\W\d]+\.?", 0), "A": ("weekday", r"[^\W\d]+\.?", 0),
}  # fmt: skip
_SHORT = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%s": "seconds since 1970-01-01T00:00Z"}
_STEPS = {"nanoseconds": 1e-6, "microseconds": 1e-3, "milliseconds": 1, "seconds": SECOND, "minutes": MINUTE}
_STEPS |= {"hours": HOUR, "days": DAY}


class TimeFormat(NamedTuple):
    """Either a pattern or a step. Times that have no date count from `origin`."""

    pattern: str
    """A regular expression with a group for each part."""
    widths: list[int]
    """For each piece between spaces: how many digits it has when no leading zero is left out, or 0."""
    step: float | None
    origin: float | None
    in_utc: bool


def time_format(text: str) -> TimeFormat:
    """Such as `%d/%m/%Y %H%M`, `seconds since 2026-03-10 12:00` or `%H:%M since 2026-03-10`. Raises ValueError."""
    form, since, start = re.sub("%.", lambda found: _SHORT.get(found[0], found[0]), text.strip()).partition(" since ")
    origin, in_utc = None, False
    if since:
        try:
            origin, in_utc = parse_iso(start.strip()), datetime.fromisoformat(start.strip()).tzinfo is not None
        except ValueError:
            raise ValueError(f"{start!r} is not a time such as 2026-03-10 12:00") from None
        if form in _STEPS:
            return TimeFormat("", [0], _STEPS[form], origin, in_utc)
    pattern, parts = "", []
    for piece in re.findall(r"%.?|\s+|.", form):
        if piece[0] != "%" or piece == "%%":
            pattern += r"\s*" if piece.isspace() else f"\\x{{{ord(piece[0]):x}}}"
        elif piece[1:] in _DIRECTIVES:
            part, written, _ = _DIRECTIVES[piece[1:]]
            parts.append(part)
            pattern += f"(?P<{part}>{written})"
        else:
            raise ValueError(f"{piece} is not one of {' '.join('%' + letter for letter in _DIRECTIVES)}")
    if len(set(parts)) < len(parts):
        raise ValueError(f"{text!r} has a part twice; %m is the month and %M the minute")
    if not parts or (not since and "year" not in parts):
        raise ValueError(f"{text!r} is not a format such as '%d/%m/%Y %H:%M', nor does it end in 'since 2026-03-10'")
    return TimeFormat(f"(?i)^{pattern}$", list(map(_width, form.split())), None, origin, in_utc)


def _width(piece: str) -> int:
    widths = [_DIRECTIVES[letter][2] for letter in piece[1::2]] if re.fullmatch("(?:%[^%])+", piece) else [0]
    return sum(widths) if all(widths) else 0


def check_time_format(text: str) -> str:
    time_format(text)
    return text
