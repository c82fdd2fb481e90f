"""A column of cells as series: numbers, switches, compass points or text states, decided for each station."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.quantities import names_direction
from connectors.core.series import SWITCH, Series
from connectors.core.units import is_known
from connectors.core.words import MAX_STATES, SWITCH_WORDS
from connectors.tables.cells import Report, quoted
from connectors.tables.column_names import is_unit, spelling
from connectors.tables.columns.codes import suspected_codes
from connectors.tables.columns.directions import compass_degrees
from connectors.tables.columns.numbers import MULTIPLIERS, Column, is_failure
from connectors.tables.columns.one_unit import KELVIN_OR_THOUSANDS, converted
from connectors.tables.settings import TableSettings


@dataclass(frozen=True, slots=True)
class Values:
    """Row `i` gives `series[index[i]]` the value `number[i]`, or NaN. A name is listed once for each of its units."""

    series: list[Series]
    index: NDArray[np.intp]
    number: NDArray[np.float64]

    def by_unit(self, units: list[str], unit: NDArray[np.intp]) -> "Values":
        """With `units[unit[i]]` for row `i`, or its series' own unit where that is empty."""
        rows = np.flatnonzero(np.array([bool(one) for one in units])[unit] & ~np.isnan(self.number))
        pairs, first, place = np.unique(
            self.index[rows] * len(units) + unit[rows], return_index=True, return_inverse=True
        )
        order = np.argsort(first)
        more = [replace(self.series[pair // len(units)], unit=units[pair % len(units)]) for pair in pairs[order]]
        index = self.index.copy()
        index[rows] = np.argsort(order)[place] + len(self.series)
        return Values(self.series + more, index, self.number)


def interpret(
    column: Column,
    series: Sequence[Series],
    group: NDArray[np.intp],
    line: NDArray[np.int64],
    settings: TableSettings,
    report: Report,
) -> Values:
    """What the words of a column are worth, and what each of `series`, one to a group, therefore is."""
    found = list(series)
    if not column.words:
        return Values(found, group, column.number)
    words, word, worded, number = column.words, column.word, column.word >= 0, column.number.copy()
    failed = np.array([is_failure(one) for one in words])[word]
    measured = np.array([measures(one) for one in column.units])[word] & worded
    order = np.argsort(group, kind="stable")
    bounds = np.searchsorted(group[order], np.arange(len(found) + 1))
    refused, with_unit = np.zeros(len(number), bool), np.zeros(len(number), bool)
    for at in np.flatnonzero(np.bincount(group[worded])):
        own, one = order[bounds[at] : bounds[at + 1]], found[at]
        rows, bare = own[worded[own]], own[~worded[own] & ~np.isnan(number[own])]
        present, place = np.unique(word[rows], return_inverse=True)
        own_words = [words[index] for index in present]
        others = rows[~failed[rows] & ~measured[rows]]
        if all(text.lower() in SWITCH_WORDS for text in own_words):
            number[rows] = np.array([SWITCH_WORDS[text.lower()] for text in own_words])[place]
            found[at] = replace(one, unit="", kind=None if len(bare) else "binary")
        elif degrees := compass_degrees(one.name, own_words, int(line[rows[0]]), settings, report):
            number[rows] = np.array([degrees.get(text, np.nan) for text in own_words])[place]
            found[at] = replace(one, unit="°", kind="angle")
        elif len(bare) + measured[rows].sum() >= len(others) or len(np.unique(number[own])) > 2 * len(present) + 2:
            # An unknown unit will do if all the cells have it.
            alike = not measured[rows].any() and len(units := {column.units[index] for index in present}) == 1
            refused[rows] = ~(measured[rows] | (alike and units != {""})) | np.isnan(number[rows])
            factors = column.multipliers(rows, bare)
            number[rows[factors > 1]] = converted(number[rows], factors)[factors > 1]
            with_unit[rows] = factors == 1
            if len(bare) and not one.unit and with_unit[rows].all() and column.units[word[rows[0]]] == "K":
                found[at] = replace(one, unit="K")
        else:
            states, positions = _states(own_words, number[bare])
            if len(states) > MAX_STATES:
                report.set_aside[one.name] = f"free text: more than {MAX_STATES} different words"
                number[own] = np.nan
            else:
                number[rows], number[bare] = positions[place], positions[len(own_words) :]
                found[at] = replace(one, unit="", kind="state", states=states)
    if refused.any():
        about = f"in {quoted(found[group[np.argmax(refused)]].name)} is not a number"
        report.refuse("bad_value", line[refused], column.cells(refused), about)
        number[refused] = np.nan
    written, unit = np.unique([KELVIN_OR_THOUSANDS if one == "K" else one for one in column.units], return_inverse=True)
    return Values(found, group, number).by_unit(["", *written.tolist()], (unit[word] + 1) * with_unit)


def measures(unit: str) -> bool:
    """Whether what follows a number is a unit, unlike the `nd` of `2nd`."""
    return is_unit(unit) or (bool(unit) and (is_known(unit) or unit in MULTIPLIERS or not unit.isalnum()))


def _states(words: list[str], numbers: NDArray[np.float64]) -> tuple[tuple[str, ...], NDArray[np.float64]]:
    """The states among words and numbers, and the position of each word and then of each number."""
    codes, code = np.unique(numbers, return_inverse=True)
    written = [word[:200] for word in words] + [f"{one:.15g}" for one in codes]
    # A switch with further states has off and on first, where they were while it showed no others.
    first = list(SWITCH) if any(word.lower() in SWITCH for word in words) else []
    # States that differ only in case are one, spelled as it first was.
    states: dict[str, tuple[int, str]] = {}
    position = np.array([states.setdefault(spelling(word), (len(states), word))[0] for word in first + written], float)
    position = position[len(first) :]
    return tuple(word for _, word in states.values()), np.append(position[: len(words)], position[len(words) + code])


def doubt_codes(name: str, values: Values, line: NDArray[np.int64], report: Report) -> NDArray[np.bool_] | None:
    """Say which values of a column look like codes. Returns the rows where one is no direction, in a column of them."""
    if any(one.states for one in values.series):
        return None
    impossible = None
    for code in suspected_codes(values.number):
        coded = values.number == code
        cause = f"{code:.10g} is far from the other values of {quoted(name)}, and may be a code for a missing value"
        report.doubt(f"code {code}", cause, int(line[coded][0]), "missing", f"{code:.10g}")
        if names_direction(name) and ((values.number < 0) | (values.number > 360) == coded).all():
            impossible = coded
    return impossible
