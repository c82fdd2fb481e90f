"""From stored ids back to series, and which series a delivery uses."""

import sqlite3
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings, recode
from connectors.core.series import Series
from monitor.store.format.rows import Overwritten, Rows
from monitor.store.format.schema import series_from


class Names:
    """The `series` table as readers see it: series that share an alias are one, unless only some of them are text."""

    def __init__(self, sql: sqlite3.Connection, wanted: Collection[str] | None = None) -> None:
        rows = sql.execute("SELECT * FROM series ORDER BY alias IS NOT NULL, id")
        wanted = None if wanted is None else set(wanted)
        shown: dict[str, tuple[int, Series]] = {}
        positions: dict[int, int] = {}
        self._codes: dict[int, list[int]] = {}
        for number, name, unit, kind, states, alias, *labels in rows:
            if alias and (alias not in shown or bool(shown[alias][1].states) == bool(states)):
                name = alias
            if wanted is None or name in wanted:
                one = series_from(name, unit, kind, states, alias, *labels)
                at, known = shown.setdefault(name, (len(shown), one))
                positions[number] = at
                if known is not one:
                    shown[name] = at, (both := known.updated(one))
                    if one.states:
                        self._codes[number] = [both.states.index(state) for state in one.states]
        self.series = tuple(one for _, one in shown.values())
        self._position = np.full(max(positions, default=0) + 2, -1, np.int32)
        self._position[list(positions)] = list(positions.values())

    def readings(self, rows: Rows) -> tuple[Readings, Overwritten | None]:
        """The wanted readings of `rows`, tidy, and those that gave way, by their position in `series`."""
        position = self._position.take(rows.id, mode="clip")
        rows = Rows(position, rows.time, recode(rows.value, rows.id, self._codes), rows.bad)
        rows, overwritten = (rows if (position >= 0).all() else rows.take(position >= 0)).tidy()
        return Readings(self.series, rows.id, rows.time, rows.value, rows.bad), overwritten


def used_series(readings: Readings) -> tuple[list[Series], NDArray[np.int32]]:
    """The series that have readings, and each reading's position among them."""
    if len(readings) <= 100:  # a small commit should not pay for every series that its source knows
        found: dict[int, int] = {}
        among = [found.setdefault(i, len(found)) for i in readings.index.tolist()]
        return [readings.series[i] for i in found], np.array(among, np.int32)
    used = np.flatnonzero(np.bincount(readings.index) > 0)
    position = np.empty(len(readings.series), np.int32)
    position[used] = np.arange(len(used))
    return [readings.series[i] for i in used.tolist()], position[readings.index]
