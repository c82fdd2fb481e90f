"""Readings in columns: the one form in which data passes between parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import SWITCH, Series
from connectors.core.times import DAY


@dataclass(frozen=True, slots=True)
class Readings:
    """Reading `i` says that `series[index[i]]` was `value[i]` at `time[i]`.

    Values are finite, since a missing value is no reading. There is no order. `series` has unique names and may list
    series without readings. Positions in `series` and in a series' `states` hold for this object only.
    """

    series: tuple[Series, ...]
    index: NDArray[np.int32]
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    bad: NDArray[np.bool_] | None = None
    """The readings that their own source marked as bad, which are stored but never judged or learned. None if none."""

    def __len__(self) -> int:
        return len(self.index)

    @property
    def timed(self) -> bool:
        """False for the rows of a table without times, which are counted in minutes from the epoch."""
        return not len(self) or not 0 <= self.time.min() < DAY

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Readings":
        bad = None if self.bad is None else self.bad[which]
        return Readings(self.series, self.index[which], self.time[which], self.value[which], bad)

    def good(self) -> "Readings":
        """Without the readings that are marked as bad."""
        return self if self.bad is None else replace(self.take(~self.bad), bad=None)

    @staticmethod
    def empty() -> "Readings":
        return Readings((), np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0))

    @staticmethod
    def from_rows(series: Sequence[Series], time: NDArray[np.int64], values: NDArray[np.float64]) -> "Readings":
        """From a matrix with a row per time and a column per series, NaN where there is no reading."""
        row, column = np.nonzero(np.isfinite(values))
        return Readings(tuple(series), column.astype(np.int32), time[row], values[row, column].astype(np.float64))

    @staticmethod
    def join(parts: Sequence["Readings"]) -> "Readings":
        """All the readings of `parts`, in their order. See `_of_one_type` for a series that is text in only some."""
        if len(parts) <= 1:
            return parts[0] if parts else Readings.empty()
        catalogue = Catalogue()
        index, value = zip(*map(catalogue.renumber, _of_one_type(parts)), strict=True)
        time = [part.time for part in parts]
        bad = None
        if any(part.bad is not None for part in parts):
            bad = np.concatenate([np.zeros(len(part), bool) if part.bad is None else part.bad for part in parts])
        return Readings(catalogue.series, np.concatenate(index), np.concatenate(time), np.concatenate(value), bad)


def _of_one_type(parts: Sequence[Readings]) -> Sequence[Readings]:
    """A switch takes on the further states it shows elsewhere. Other text goes to `name/text`, beside the numbers."""
    listed = [one for series in {id(part.series): part.series for part in parts}.values() for one in series]
    if not (doubtful := _text_and_numbers(listed)):
        return parts
    used = [one for part in parts for at in np.unique(part.index) if (one := part.series[at]).name in doubtful]
    mixed, taken = _text_and_numbers(used), {one.name for one in listed}
    switches = mixed - {one.name for one in used if one.kind != "binary" and one.states[:2] != SWITCH}
    # A description without readings says nothing of the type.
    heard, usual = set(used), {one.name: one for one in [*listed, *used]}

    def settled(one: Series) -> Series:
        if one.name in doubtful and one not in heard:
            one = usual[one.name]
        if one.name in switches:
            return replace(one, kind="state", states=one.states or SWITCH)
        name = one.name
        while one.states and one.name in mixed and name in taken:
            name += "/text"
        return one if name == one.name else replace(one, name=name)

    return [replace(part, series=tuple(map(settled, part.series))) for part in parts]


def _text_and_numbers(series: Sequence[Series]) -> set[str]:
    text = {one.name for one in series if one.states}
    return {one.name for one in series if one.name in text and not one.states}


def recode(value: NDArray[np.float64], index: NDArray[np.int32], codes: dict[int, list[int]]) -> NDArray[np.float64]:
    """`value` with the states of the series in `codes` renumbered, in one pass however many series there are."""
    if not codes or not len(value):
        return value
    offset = np.full(max(int(index.max()), *codes) + 1, -1)
    offset[list(codes)] = np.cumsum([0, *map(len, codes.values())])[:-1]
    own = offset[index] >= 0
    value = value.copy()
    value[own] = np.concatenate(list(codes.values()))[offset[index[own]] + value[own].astype(np.intp)]
    return value


class Catalogue:
    """Gives series and their text states positions that last from one `Readings` to the next.

    A series must stay numbers or text, except that a switch may take on further states.
    """

    def __init__(self, series: Sequence[Series] = ()) -> None:
        self.position = {one.name: i for i, one in enumerate(series)}
        self._known = list(series)
        self._series: tuple[Series, ...] | None = tuple(series)
        self._last: tuple[tuple[Series, ...], NDArray[np.int32], dict[int, list[int]]] | None = None

    @property
    def series(self) -> tuple[Series, ...]:
        """The same tuple for as long as nothing changes."""
        if self._series is None:
            self._series = tuple(self._known)
        return self._series

    def adopt(self, readings: Readings) -> Readings:
        """The same readings, numbered by this catalogue, which grows to hold them."""
        index, value = self.renumber(readings)
        return Readings(self.series, index, readings.time, value, readings.bad)

    def renumber(self, readings: Readings) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """The index and values of `adopt`, at a cost that does not grow with the catalogue."""
        if self._last is None or self._last[0] is not readings.series:
            self._last = (readings.series, *self._merge(readings.series))
        _, positions, recoded = self._last
        return positions[readings.index], recode(readings.value, readings.index, recoded)

    def _merge(self, incoming: Sequence[Series]) -> tuple[NDArray[np.int32], dict[int, list[int]]]:
        known, positions, recoded = self._known, [], {}
        for i, new in enumerate(incoming):
            at = self.position.setdefault(new.name, len(known))
            positions.append(at)
            if at == len(known):
                known.append(new)
                self._series = None
            elif (old := known[at]) is not new and old != new:
                if (both := old.updated(new)) != old:
                    known[at], self._series = both, None
                if both.states[: len(new.states)] != new.states:
                    recoded[i] = [both.states.index(state) for state in new.states]
        return np.array(positions, np.int32), recoded
