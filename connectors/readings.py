"""Readings in columns: the one form in which data passes between parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series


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

    def __len__(self) -> int:
        return len(self.index)

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Readings":
        return Readings(self.series, self.index[which], self.time[which], self.value[which])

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
        """All the readings of `parts`, in their order."""
        if len(parts) <= 1:
            return parts[0] if parts else Readings.empty()
        catalogue = Catalogue()
        parts = [catalogue.adopt(part) for part in parts]
        return Readings(
            parts[-1].series,
            np.concatenate([part.index for part in parts]),
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.value for part in parts]),
        )


class Catalogue:
    """Gives series and their text states positions that last from one `Readings` to the next."""

    def __init__(self, series: Sequence[Series] = ()) -> None:
        self.series = tuple(series)
        self.position = {one.name: i for i, one in enumerate(series)}
        self._last: tuple[tuple[Series, ...], NDArray[np.int32], dict[int, NDArray[np.float64]]] | None = None

    def adopt(self, readings: Readings) -> Readings:
        """The same readings, numbered by this catalogue, which grows to hold them."""
        if self._last is None or self._last[0] is not readings.series:
            self._last = (readings.series, *self._merge(readings.series))
        _, positions, recoded = self._last
        value = readings.value.copy() if recoded else readings.value
        for i, codes in recoded.items():
            own = readings.index == i
            value[own] = codes[value[own].astype(np.intp)]
        return Readings(self.series, positions[readings.index], readings.time, value)

    def _merge(self, incoming: Sequence[Series]) -> tuple[NDArray[np.int32], dict[int, NDArray[np.float64]]]:
        known, positions, recoded = list(self.series), [], {}
        for i, new in enumerate(incoming):
            at = self.position.setdefault(new.name, len(known))
            positions.append(at)
            if at == len(known):
                known.append(new)
            elif (old := known[at]) is not new and old != new:
                states = tuple(dict.fromkeys(old.states + new.states))
                known[at] = Series(new.name, new.unit or old.unit, new.kind or old.kind, states)
                if states[: len(new.states)] != new.states:
                    recoded[i] = np.array([states.index(state) for state in new.states], np.float64)
        if (merged := tuple(known)) != self.series:
            self.series = merged
        return np.array(positions, np.int32), recoded
