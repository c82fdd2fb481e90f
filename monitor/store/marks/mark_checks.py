"""What a mark must meet before it is stored, whether it comes from a command, a table or the API."""

from collections.abc import Collection
from difflib import get_close_matches
from math import isfinite

from connectors.core.exceptions import InputError
from connectors.core.times import LATEST, MINUTE, iso
from monitor.alerts.alert import MAX_NOTE, Mark
from monitor.engine.settings import matches

_CLOCKS_APART = 10 * MINUTE
_YEAR_1900 = -2_208_988_800_000


def check_mark(mark: Mark, now: int) -> None:
    """Raises InputError with the cause."""
    if not all(_YEAR_1900 <= time < LATEST for time in (mark.start, mark.end or 0)):
        raise InputError("the time must lie between the years 1900 and 9000")
    if mark.end is not None and mark.end <= mark.start:
        raise InputError(f"the end, {iso(mark.end)}, is not after the start, {iso(mark.start)}")
    if mark.action != "ignore" and mark.start > now + _CLOCKS_APART:
        raise InputError(f"{iso(mark.start)} is in the future")
    if mark.offset is not None and not isfinite(mark.offset):
        raise InputError(f"the offset {mark.offset} is not a number")
    for text in (mark.match, mark.note, mark.author):
        if len(text) > MAX_NOTE:
            raise InputError(f"{text[:30]!r}… is longer than the limit of {MAX_NOTE:,} characters")
        if text.encode(errors="replace").decode() != text:
            raise InputError(f"{text[:60]!r} is not valid Unicode")


def covered_series(match: str, names: Collection[str]) -> set[str]:
    """The series that a name or pattern stands for. Raises InputError, with the nearest names, if there is none."""
    if covered := {name for name in names if matches(match, name)}:
        return covered
    close = [name for name in names if match.lower() in name.lower()] or get_close_matches(match, names)
    hint = f"did you mean {' or '.join(map(repr, close[:3]))}?" if close else "`grangerd status` lists them"
    raise InputError(f"no series matches {match!r}; {hint}")
