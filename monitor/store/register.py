"""The writer's view of the `series` table: lasting ids, and lasting positions for text states."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from connectors.readings import Readings, recode
from connectors.series import Series
from monitor.store.database import Database
from monitor.store.names import used_series
from monitor.store.rows import Rows
from monitor.store.schema import series_from, series_row


class Register:
    """Use it under the database's lock. It caches what it looks up, so a commit costs only the series in it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[str, tuple[int, Series]] = {}
        self._time = np.empty(0, np.int64)
        self._value = np.empty(0)

    def find(self, name: str) -> tuple[int, Series] | None:
        if name not in self._known:
            for number, *row in self._database.query(
                "SELECT id, name, unit, kind, states FROM series WHERE name = ?", name
            ):
                self._known[name] = number, series_from(*row)
        return self._known.get(name)

    def forget(self, names: Sequence[str] | None = None) -> None:
        """Drop `names` from the cache, or everything, as is needed when a transaction fails."""
        for name in list(self._known) if names is None else names:
            self._known.pop(name, None)

    def rows(self, sql: sqlite3.Connection, readings: Readings) -> Rows:
        """The readings under their ids. Series that are new or changed are written in the open transaction."""
        used, position = used_series(readings)
        ids, recoded = [], {}
        for i, series in enumerate(used):
            entry = self._known.get(series.name)
            if entry is None or (entry[1] is not series and entry[1] != series):
                entry = self._enter(sql, series)
                if entry[1].states[: len(series.states)] != series.states:
                    recoded[i] = [entry[1].states.index(state) for state in series.states]
            ids.append(entry[0])
        return Rows(np.array(ids, np.int32)[position], readings.time, recode(readings.value, position, recoded))

    def unseen(self, rows: Rows) -> Rows:
        """Tidy `rows` without those that repeat their series' latest commit, as cached messages do."""
        if (missing := int(rows.id[-1]) + 1 - len(self._time)) > 0:
            more = max(missing, len(self._time))
            self._time, self._value = (
                np.pad(self._time, (0, more)),
                np.pad(self._value, (0, more), constant_values=np.nan),
            )
        seen = (self._time[rows.id] == rows.time) & (self._value[rows.id] == rows.value)
        return rows.take(~seen) if seen.any() else rows

    def remember(self, rows: Rows) -> None:
        """Note the last of each series in tidy `rows`, once they are committed."""
        last = rows.starts() - 1
        self._time[rows.id[last]], self._value[rows.id[last]] = rows.time[last], rows.value[last]

    def _enter(self, sql: sqlite3.Connection, new: Series) -> tuple[int, Series]:
        if (entry := self.find(new.name)) is None:
            added = sql.execute("INSERT INTO series (name, unit, kind, states) VALUES (?, ?, ?, ?)", series_row(new))
            entry = added.lastrowid or 0, new
        else:
            number, old = entry
            if (both := old.updated(new)) != old:
                sql.execute("UPDATE series SET unit = ?2, kind = ?3, states = ?4 WHERE name = ?1", series_row(both))
            entry = number, new if both == new else both
        self._known[new.name] = entry
        return entry
