"""What the values in a payload mean: words for numbers, nested keys, and the refusal of what is neither."""

import re
from collections.abc import Iterator
from typing import Any

from connectors.core.units import is_known
from connectors.core.words import compass_points

MAX_DEPTH = 16
MAX_NAME = 400
"""Characters in a series' name, and so in a topic."""
MAX_FIELDS = 2000
"""Different fields of one device on one topic."""

COMPASS = compass_points("nesw")

# A comma before exactly three digits could group thousands, so it is not taken for a decimal comma.
_NUMBER = re.compile(
    r"([+-]?(?:\d+(?:\.\d*|,(?:\d{1,2}|\d{4,}))?|\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?)"
    r"(?: ?([°%][a-z]{0,2})|( ?)([a-zµμ][a-z/²³]{0,7}))?",
    re.ASCII | re.IGNORECASE,
)


class Refusal(ValueError):
    """A message, or a part of one, that cannot be read. `reason` becomes a metric label."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(detail or reason)
        self.reason = reason
        self.detail = detail


def quantity(text: str) -> tuple[float, str] | None:
    """The number and unit in a text such as `-1.5`, `3,5` or `21.5 °C`."""
    found = _NUMBER.fullmatch(text) if len(text) <= 64 else None
    if not found or (found[3] == "" and not _may_touch(found[4])):
        return None
    return float(found[1].replace(",", ".")), found[2] or found[4] or ""


def _may_touch(unit: str) -> bool:
    """Whether letters right after a number are its unit, as in `1.2kW`, and no part of a word such as `5B`."""
    return unit in ("W", "V") or (len(unit) > 1 and is_known(unit) and not re.fullmatch("(?i)[a-f]+|ns", unit))


def flatten(tree: dict[str, Any] | list[Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """The leaves of decoded JSON, by their keys and list positions joined with `/`. Raises Refusal when too deep."""
    if depth > MAX_DEPTH:
        raise Refusal("too_deep", f"nested more than {MAX_DEPTH} levels deep")
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, dict | list):
            yield from flatten(value, f"{prefix}{key}/", depth + 1)
        else:
            yield f"{prefix}{key}", value


def lookup(tree: Any, path: str) -> Any:
    """The value under a key of `flatten`, through objects only; None if there is none."""
    for key in path.split("/"):
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree
