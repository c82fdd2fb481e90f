"""Reading a store, from any process or thread, whether or not a daemon is writing to it."""

import logging
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from io import BufferedIOBase
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.series import Series
from monitor.alerts.alert import Alert
from monitor.store.atomic import cause_of
from monitor.store.format.rows import Rows, read_log
from monitor.store.format.schema import DATABASE, ENGINE, alert_from, connect_to_read, format_of, is_corruption
from monitor.store.format.segments import Segment, decode, open_checked, overlapping
from monitor.store.omissions import note_omission
from monitor.store.series_lookup import Names, used_series

log = logging.getLogger(__name__)

_EVER = 2**62
_BLOCK = 100_000


class _ReplacedError(Exception):
    """Compaction has replaced a segment since the snapshot."""


class StoreReader:
    """It needs no right to write, and holds nothing open between calls. Ranges include `start` and exclude `end`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._reported: set[str] = set()
        self._told_of_overwriting = False

    def exists(self) -> bool:
        with self._errors():
            return (self.folder / DATABASE).exists()

    def series(self) -> tuple[Series, ...]:
        """Every series ever stored, including those whose readings have expired."""
        with self._snapshot() as sql:
            return Names(sql).series

    def span(self) -> tuple[int, int] | None:
        """The times of the earliest and the latest reading, or None if there is none."""
        both = "SELECT first, last FROM segments UNION ALL SELECT first, last FROM log"
        [(first, last)] = self._query(f"SELECT min(first), max(last) FROM ({both})")
        return None if first is None else (first, last)

    def read(self, start: int | None = None, end: int | None = None, names: Collection[str] | None = None) -> Readings:
        """Each reading once, in time order within its series. Only series that have some are listed."""
        readings = Readings.join(list(filter(len, self._stretches(start, end, names))))
        used, position = used_series(readings)
        return replace(readings, series=tuple(used), index=position)

    def blocks(
        self, start: int | None = None, end: int | None = None, names: Collection[str] | None = None
    ) -> Iterator[Readings]:
        """The same in time order, a bounded number at a time. Readings of one instant are in one block."""
        return chain.from_iterable(map(_in_blocks, self._stretches(start, end, names)))

    def alerts(
        self,
        series: str | None = None,
        *,
        covering: str | None = None,
        firing: bool | None = None,
        limit: int | None = None,
    ) -> list[Alert]:
        """Alerts as they last stood, the latest to fire first: all, or the `firing` ones, or the resolved ones.

        `covering` asks for those that name a series as their suspect or among their members.
        """
        conditions = ["?1 IS NULL" if series is None else "series = ?1"]
        conditions.append("(?3 IS NULL OR series = ?3 OR ?3 IN (SELECT value FROM json_each(alert, '$.members')))")
        if firing is not None:
            conditions.append("resolved IS NULL" if firing else "resolved IS NOT NULL")
        query = f"SELECT alert FROM alerts WHERE {' AND '.join(conditions)} ORDER BY fired DESC, series LIMIT ?2"
        alerts = []
        for (text,) in self._query(query, series, -1 if limit is None else limit, covering):
            try:
                alerts.append(alert_from(text))
            except (ValueError, TypeError):
                self._report(f"{self.folder / DATABASE}: a damaged alert is left out")
        return alerts

    def engine_state(self) -> AbstractContextManager[BufferedIOBase | None]:
        """The open file that the engine last saved, unless there is none or it is damaged."""
        tried = None
        while (rows := self._query("SELECT * FROM engine")) and rows != tried:  # a save may replace the file meanwhile
            tried = rows
            with self._errors():
                if file := open_checked(self.folder / ENGINE / rows[0][0], rows[0][1]):
                    return file
        return nullcontext()

    def _stretches(self, start: int | None, end: int | None, wanted: Collection[str] | None) -> Iterator[Readings]:
        """Tidy readings for one stretch of time after another."""
        start, end = -_EVER if start is None else int(start), _EVER if end is None else int(end)
        while start < end:
            with self._snapshot() as sql:
                names, within = Names(sql, wanted), "WHERE last >= ? AND first < ? ORDER BY id"
                groups = overlapping(map(Segment._make, sql.execute(f"SELECT * FROM segments {within}", (start, end))))
                recent, broken = read_log(sql.execute(f"SELECT data, checksum FROM log {within}", (start, end)))
            if broken:
                self._report(f"{self.folder / DATABASE}: {broken} damaged commits are left out")
            recent = recent.take(np.argsort(recent.time, kind="stable"))
            for group in [*groups, []]:
                stop = min(end, max(segment.last for segment in group) + 1) if group else end
                logged = recent.take(slice(*np.searchsorted(recent.time, [start, stop])))
                try:
                    yield self._tidy(names, Rows.join([*self._load(group, start, stop), logged]))
                except _ReplacedError:
                    break  # go on from here with a new snapshot
                start = stop

    def _tidy(self, names: Names, rows: Rows) -> Readings:
        readings, overwritten = names.readings(rows)
        if overwritten and not self._told_of_overwriting:
            self._told_of_overwriting = True
            example = overwritten.example(names.series[overwritten.id].name)
            log.warning("some times have two stored values, of which the later stands: %r", example)
        return readings

    def _load(self, segments: list[Segment], start: int, stop: int) -> list[Rows]:
        parts = []
        for segment in segments:
            with self._errors():
                data = segment.load(self.folder)
            if data is not None:
                parts.append(decode(data).between(start, stop))
            elif self._query("SELECT 1 FROM segments WHERE id = ?", segment.id):
                self._report(segment.loss(self.folder))
            else:
                raise _ReplacedError
        return parts

    def _report(self, damage: str) -> None:
        if damage not in self._reported:
            self._reported.add(damage)
            note_omission(damage)

    def _query(self, query: str, *parameters: object) -> list[Any]:
        with self._snapshot() as sql:
            return sql.execute(query, parameters).fetchall()

    @contextmanager
    def _snapshot(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. Keep it short: the writer's journal grows while it lasts."""
        nothing = InputError(f"{self.folder} holds no store: `grangerd run` makes one in its state_dir")
        with self._errors():
            if not self.exists():
                raise nothing
            with closing(connect_to_read(self.folder)) as connection:
                connection.execute("BEGIN")
                if not format_of(connection, self.folder):
                    raise nothing
                yield connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            advice = ". The daemon salvages it when it starts" if is_corruption(error) else ""
            raise InputError(f"{self.folder}: cannot read the store: {cause_of(error)}{advice}") from None


def _in_blocks(readings: Readings) -> Iterator[Readings]:
    order = np.argsort(readings.time, kind="stable")
    firsts = readings.time[order[::_BLOCK]]
    begins = np.unique(readings.time.searchsorted(firsts, sorter=order)).tolist()
    for begin, stop in pairwise([*begins, len(order)]):
        yield readings.take(order[begin:stop])
