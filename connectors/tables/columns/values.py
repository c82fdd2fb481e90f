"""A column of cells as series: numbers, switches, compass points or text states, decided for each station."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.payloads.values import COMPASS, SWITCH_WORDS
from connectors.series import SWITCH, Series
from connectors.tables.cells import Report, quoted
from connectors.tables.columns.numbers import Column, is_failure
from connectors.tables.limits import MAX_STATES
from connectors.tables.names import is_unit, spelling

_GERMAN = {point.replace("e", "o"): degrees for point, degrees in COMPASS.items()}
_DEGREES = COMPASS | _GERMAN | {"north": 0.0, "east": 90.0, "south": 180.0, "west": 270.0}
_NO_DIRECTION = {"calm", "c", "cv", "var", "vrb", "variable"}
_DIRECTION = re.compile(r"(?i)dir|wind|richtung|wd(?![a-z])|bearing|heading")
_SCALES = {"µ": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_SCALES |= {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGT", 1)}


def interpret(
    column: Column, series: Sequence[Series], group: NDArray[np.intp], line: NDArray[np.int64], report: Report
) -> list[Series]:
    """Complete `column.number` with the values of its words. Returns `series`, one to a group, with what they are."""
    found = list(series)
    if not column.words:
        return found
    words, word, worded = column.words, column.word, column.word >= 0
    units, unit = np.unique(column.units, return_inverse=True)
    units, unit = units.tolist(), unit[word]
    failed = np.array([is_failure(one) for one in words])[word]
    measured = np.array([measures(one) for one in units])[unit]
    number = column.number
    order = np.argsort(group, kind="stable")
    bounds = np.searchsorted(group[order], np.arange(len(found) + 1))
    refused = np.zeros(len(number), bool)
    for at in np.flatnonzero(np.bincount(group[worded])):
        own, name = order[bounds[at] : bounds[at + 1]], found[at].name
        rows, bare = own[worded[own]], own[~worded[own] & ~np.isnan(number[own])]
        present, place = np.unique(word[rows], return_inverse=True)
        own_words = [words[one] for one in present]
        others = rows[~failed[rows] & ~measured[rows]]
        if _is_switch(own_words):
            number[rows] = np.array([SWITCH_WORDS[one.lower()] for one in own_words])[place]
            found[at] = Series(name, kind=None if len(bare) else "binary")
        elif _is_compass(name, own_words):
            number[rows] = np.array([_DEGREES.get(one.lower(), np.nan) for one in own_words])[place]
            found[at] = Series(name, "°", "angle")
        elif len(bare) + measured[rows].sum() >= len(others) or len(np.unique(number[own])) > 2 * len(present) + 2:
            first = units[unit[rows[np.argmax(measured[rows])]]]
            kinds, kind = np.unique(unit[rows], return_inverse=True)
            number[rows] *= np.array([_scale(units[one], first) for one in kinds])[kind]
            found[at] = Series(name, first or found[at].unit)
            refused[rows] = np.isnan(number[rows])
        else:
            found[at] = _as_states(found[at], number, rows, own_words, place, bare, report)
    if refused.any():
        about = f"in {quoted(found[group[np.argmax(refused)]].name)} is not a number"
        report.refuse("bad_value", line[refused], column.cells(refused), about)
    return found


def measures(unit: str) -> bool:
    """Whether what follows a number is a unit, unlike the `nd` of `2nd`."""
    return is_unit(unit) or unit.endswith("iB") or (bool(unit) and not unit.isalnum())


def _is_switch(words: list[str]) -> bool:
    return all(word.lower() in SWITCH_WORDS for word in words)


def _is_compass(name: str, words: list[str]) -> bool:
    """A lone `N` or `E` is likelier a flag, unless the name speaks of a direction."""
    points = {word.lower() for word in words} - _NO_DIRECTION
    known = points & _DEGREES.keys()
    evident = len(known) >= 3 or any(len(one) > 2 for one in known) or bool(known and _DIRECTION.search(name))
    return evident and len(known) >= 0.8 * len(points)


def _scale(unit: str, wanted: str) -> float:
    """The factor between units that differ in a prefix only, as dashboards write them. Else NaN."""
    if unit == wanted:
        return 1.0 if unit else np.nan
    for own, size in _SCALES.items():
        base = unit[len(own) :] if unit.startswith(own) else ""
        if base and wanted.endswith(base) and wanted.removesuffix(base) in _SCALES:
            return size / _SCALES[wanted.removesuffix(base)]
    return np.nan


def _as_states(
    series: Series,
    number: NDArray[np.float64],
    rows: NDArray[np.intp],
    words: list[str],
    place: NDArray[np.intp],
    numbered: NDArray[np.intp],
    report: Report,
) -> Series:
    """Numbers among the words, at the rows `numbered`, are states too."""
    codes, code = np.unique(number[numbered], return_inverse=True)
    if len(words) + len(codes) > MAX_STATES:
        number[rows] = number[numbered] = np.nan
        report.set_aside[series.name] = f"free text: more than {MAX_STATES} different words"
        return series
    # States that differ only in case are one, spelled as it first was.
    # A switch with further states has off and on first, where they were while it showed no others.
    states = {word: word for word in SWITCH} if any(word.lower() in SWITCH for word in words) else {}
    written = [word[:200] for word in words] + [f"{one:.15g}" for one in codes]
    for word in written:
        states.setdefault(spelling(word), word)
    position = np.array([list(states).index(spelling(word)) for word in written], np.float64)
    number[rows], number[numbered] = position[place], position[len(words) + code]
    return Series(series.name, kind="state", states=tuple(states.values()))
