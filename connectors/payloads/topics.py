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


def disjoint(filters: Iterable[str]) -> tuple[str, ...]:
    """Filters that cover `filters` and never overlap, since a broker may send a copy for each filter that matches."""
    kept: list[str] = []
    for new in filters:
        while overlaps := [(old, both) for old in kept if (both := _cover(old, new))]:
            old, new = overlaps[0]
            kept.remove(old)
        kept.append(new)
    return tuple(kept)


def _cover(first: str, second: str) -> str | None:
    """The narrowest filter that covers both, or None if no topic matches both."""
    if first.startswith("$") != second.startswith("$"):
        return None
    levels: list[str] = []
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if "#" in (one, other):
            return "/".join([*levels, "#"])
        if one is None or other is None or (one != other and "+" not in (one, other)):
            return None
        levels.append(one if one == other else "+")
    return "/".join(levels)
