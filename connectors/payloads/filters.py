"""MQTT topic filters."""

import re
from collections.abc import Iterable
from itertools import zip_longest


def valid_filter(text: str) -> str:
    levels = text.split("/")
    if not 0 < len(text.encode()) < 2**16 or not text.isprintable():
        raise ValueError(f"{text[:80]!r} is not a topic filter such as 'plant/#'")
    if "#" in levels[:-1] or any(len(level) > 1 and ("+" in level or "#" in level) for level in levels):
        raise ValueError(f"in {text!r}, + and # must stand for whole levels, and # must come last")
    return text


def matcher(filters: Iterable[str]) -> re.Pattern[str]:
    """A pattern whose `fullmatch` accepts the topics that any of `filters` selects."""

    def pattern(one: str) -> str:
        text = "/".join({"+": "[^/]*", "#": "#"}.get(level) or re.escape(level) for level in one.split("/"))
        return (r"(?!\$)" if one[0] in "+#" else "") + text.replace("/#", "(?:/.*)?").replace("#", ".*")

    return re.compile("|".join(map(pattern, filters)) or "(?!)", re.DOTALL)


def without_covered(filters: Iterable[str]) -> tuple[str, ...]:
    """`filters` without those that select only what another does."""
    given = tuple(dict.fromkeys(filters))
    wild = [one for one in given if "+" in one or "#" in one]
    return tuple(one for one in given if not any(other != one and _covers(other, one) for other in wild))


def _covers(wide: str, narrow: str) -> bool:
    if narrow.startswith("$") and not wide.startswith("$"):
        return False
    for one, other in zip_longest(wide.split("/"), narrow.split("/")):
        if one == "#":
            return True
        if other in (None, "#") or one not in (other, "+"):
            return False
    return True
