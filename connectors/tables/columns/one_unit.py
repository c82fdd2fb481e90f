"""Keeps each series in the unit that it came in first, from row to row and from file to file."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Catalogue, Readings
from connectors.core.series import Series
from connectors.core.units import Conversion, conversion
from connectors.tables.cells import quoted

KELVIN_OR_THOUSANDS = "K?"
"""The unit of cells such as `1.05 K`. They are thousands if their series also has bare numbers."""
_SAME = Conversion()


class OneUnit:
    def __init__(self, known: Mapping[str, str] | None = None) -> None:
        self._units = dict(known or {})
        self._new: dict[str, str] = {}
        self.notes: dict[str, str] = {}
        """What was done about each series whose unit changed."""

    def take_new(self) -> dict[str, str]:
        """The units that were first seen since the last call, by series."""
        new, self._new = self._new, {}
        return new

    def join(self, parts: Iterable[Readings]) -> Readings:
        """A part may list a name once for each of its units."""
        return Readings.join(list(map(self._convert, parts)))

    def _convert(self, readings: Readings) -> Readings:
        series, changes = zip(*map(self._settle, readings.series), strict=True) if readings.series else ((), ())
        value = readings.value
        if any(changed := [change != _SAME for change in changes]):
            factor, offset = np.array(changes).T
            rows, value = np.flatnonzero(np.array(changed)[readings.index]), value.copy()
            value[rows] = converted(value[rows], factor[readings.index[rows]], offset[readings.index[rows]])
        if series == readings.series and value is readings.value and len({one.name for one in series}) == len(series):
            return readings
        return Catalogue().adopt(replace(readings, series=series, value=value))

    def _settle(self, one: Series) -> tuple[Series, Conversion]:
        """The series as it is kept, and how its values get there."""
        known = self._units.get(one.name)
        change: Conversion | None = _SAME
        if one.states:
            return one, _SAME
        if {known, one.unit} == {"", KELVIN_OR_THOUSANDS}:
            change = Conversion(1e-3 if known else 1e3)
        elif not known:
            known = self._units[one.name] = one.unit
            self._new |= {one.name: known} if known else {}
        elif one.unit and one.unit != known:
            change = conversion(_shown(one.unit), _shown(known))
        unit, kept = _shown(one.unit), _shown(known or "")
        if change is None:
            name = f"{one.name} ({unit})"
            self.notes[name] = f"{quoted(one.name)} changes from {kept} to {unit}, which goes to {quoted(name)}"
            return replace(one, name=name, unit=unit), _SAME
        if change != _SAME:
            self.notes[one.name] = f"{quoted(one.name)} changes its unit, and is kept in {kept or 'ones'}"
        return one if one.unit == kept else replace(one, unit=kept), change


def _shown(unit: str) -> str:
    return "K" if unit == KELVIN_OR_THOUSANDS else unit


def converted(
    value: NDArray[np.float64], factor: NDArray[np.float64] | float, offset: NDArray[np.float64] | float = 0.0
) -> NDArray[np.float64]:
    """To 12 digits, so that 12300 Wh is 12.3 kWh and not a hair more. It stays finite."""
    with np.errstate(all="ignore"):
        exact = np.nan_to_num(value * factor + offset, nan=np.nan)
        scale = 10.0 ** np.clip(11 - np.floor(np.log10(np.abs(exact) + np.abs(offset))), 0, 22)
        return np.round(exact * scale) / scale
