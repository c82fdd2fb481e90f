"""The writer's view of the `series` table: lasting ids, and lasting positions for text states."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from connectors.core.readings import Readings, recode
from connectors.core.series import Series
from monitor.store.format.rows import Overwritten, Rows
from monitor.store.format.schema import series_from, series_row
from monitor.store.writing.database import Database


class Register:
    """Use it under the database's lock. It caches what it looks up, so a commit costs only the series in it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[str, tuple[int, Series]] = {}
        # By id: each series' latest reading.
        self._time, self._value, self._bad = np.empty(0, np.int64), np.empty(0), np.empty(0, bool)

    def find(self, name: str) -> tuple[int, Series] | None:
        if name not in self._known:
            for number, *row in self._database.query("SELECT * FROM series WHERE name = ?", name):
                self._note(number, series_from(*row))
        return self._known.get(name)

    def forget(self, names: Sequence[str] | None = None) -> None:
        """Drop `names` from the cache, or everything, as is needed when a transaction fails."""
        for name in list(self._known) if names is None else names:
            self._known.pop(name, None)

    def rows(self, sql: sqlite3.Connection, readings: Readings) -> tuple[Rows, dict[int, Series]]:
        """The readings and their series by id. Series that are new or changed are written in the open transaction."""
        by_id: dict[int, Series] = {}
        recoded = {}
        for series in readings.series:
            entry = self._known.get(series.name)
            if entry is None or (entry[1] is not series and entry[1] != series):
                entry = self._enter(sql, series)
                if entry[1].states[: len(series.states)] != series.states:
                    recoded[len(by_id)] = [entry[1].states.index(state) for state in series.states]
            by_id[entry[0]] = entry[1]
        ids = np.fromiter(by_id, np.int32, len(by_id)).take(readings.index)
        return Rows(ids, readings.time, recode(readings.value, readings.index, recoded), readings.bad), by_id

    def unseen(self, rows: Rows) -> tuple[Rows, Overwritten | None]:
        """Distinct `rows` without those that repeat their series' latest, as cached messages do."""
        if not np.count_nonzero(again := self._time.take(rows.id) == rows.time):
            return rows, None
        old = self._value.take(rows.id)
        seen = again & (old == rows.value) & (self._bad.take(rows.id) == rows.marks())
        again &= ~np.isnan(old)
        return rows.take(~seen), rows.take(again).replacing(old[again])

    def remember(self, rows: Rows) -> None:
        """Note the last of each series, once `rows` are committed."""
        self._time.put(rows.id, rows.time)
        self._value.put(rows.id, rows.value)
        self._bad.put(rows.id, False if rows.bad is None else rows.bad)

    def _enter(self, sql: sqlite3.Connection, new: Series) -> tuple[int, Series]:
        if (entry := self.find(new.name)) is None:
            added = sql.execute("INSERT INTO series VALUES (NULL, ?, ?, ?, ?, NULL, ?, ?)", series_row(new))
            return self._note(added.lastrowid or 0, new)
        number, old = entry
        if (both := old.updated(new)) != old:
            changes = "unit = ?2, kind = ?3, states = ?4, device = ?5, quantity = ?6"
            sql.execute(f"UPDATE series SET {changes} WHERE name = ?1", series_row(both))
        return self._note(number, new if both == new else both)

    def _note(self, number: int, series: Series) -> tuple[int, Series]:
        if number >= len(self._time):
            more = 0, 2 * number - len(self._time) + 1
            self._time, self._value = np.pad(self._time, more), np.pad(self._value, more, constant_values=np.nan)
            self._bad = np.pad(self._bad, more)
        entry = self._known[series.name] = number, series
        return entry
