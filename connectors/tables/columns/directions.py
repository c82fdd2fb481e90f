"""Compass points as degrees, in the language of the column: `O` is east in German and west in French."""

import re

from connectors.core.words import compass_points
from connectors.tables.cells import Report, TableError, quoted
from connectors.tables.settings import TableSettings

_LANGUAGES = ("NESW", "NOSW", "NESO", "NOZW", "NLSO", "NESV", "NOSV", "NØSV", "NÖSV")
_NO_DIRECTION = {"CALM", "CALME", "CALMA", "C", "CV", "VAR", "VRB", "VARIABLE"}
_MAYBE_DIRECTION = re.compile(r"(?i)dir|wind|richt|wd(?![a-z])|bearing|heading")
_SPOKEN = {"NOSW": re.compile("(?i)richtung"), "NESO": re.compile("(?i)vi?ento?(?![a-z])|direcci|direzi")}


def _points(letters: str) -> dict[str, float]:
    return compass_points(letters) | {"NORTH": 0, "EAST": 90, "SOUTH": 180, "WEST": 270}


def compass_degrees(
    name: str, words: list[str], line: int, settings: TableSettings, report: Report
) -> dict[str, float]:
    """The degrees of those `words` that are points. Empty if the column holds no directions."""
    written = {word.upper() for word in words} - _NO_DIRECTION
    fits = {
        letters: {point: degrees for point, degrees in _points(letters).items() if point in written}
        for letters in ([settings.compass] if settings.compass else _LANGUAGES)
    }
    most = max(map(len, fits.values()))
    fits = {letters: degrees for letters, degrees in fits.items() if len(degrees) == most}
    letters = next((one for one in fits if one in _SPOKEN and _SPOKEN[one].search(name)), None)
    known = fits[letters or next(iter(fits))]
    # A lone `N` or `E` is likelier a flag, unless the name speaks of a direction.
    evident = (
        most >= 3 or any(len(point) > 2 for point in known) or (most and (letters or _MAYBE_DIRECTION.search(name)))
    )
    if not evident or most < 0.8 * len(written):
        return {}
    for other, degrees in () if letters else fits.items():
        if doubtful := [point for point in sorted(known) if degrees.get(point, known[point]) != known[point]]:
            cause = f"{quoted(doubtful[0])} in {quoted(name)} could point east or west"
            raise TableError("ambiguous", cause, line, "compass", f"{next(iter(fits))} {other}")
    if len(fits) == 1 and "NESW" not in fits:
        report.learned["compass"] = next(iter(fits))
        report.inferred.append(f"north, east, south and west are {', '.join(next(iter(fits)))}")
    return {word: known[word.upper()] for word in words if word.upper() in known}
