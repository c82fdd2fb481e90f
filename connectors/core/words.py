"""The words that stand for a value, in payloads and in tables alike."""

from functools import cache

MISSING_WORDS = frozenset(
    {"", "-", "--", "---", "n/a", "na", "nan", "none", "null", "nil", "undefined", "unavailable", "unknown"}
)
SWITCH_WORDS = {"off": 0.0, "on": 1.0, "false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}
"""Both are in lower case."""
MAX_STATES = 64
"""A series with more different words than this is free text, not a state."""

_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"


@cache
def compass_points(letters: str = "NESW") -> dict[str, float]:
    """The degrees of the 16 points, spelt with these `letters` for north, east, south and west."""
    return {point: 22.5 * at for at, point in enumerate(_POINTS.translate(str.maketrans("NESW", letters)).split())}
