"""The one writer of a store."""

import logging
import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import Self

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import HOUR, MINUTE, iso
from monitor.alerts.alert import Alert
from monitor.store.atomic import Parts, cause_of
from monitor.store.format.rows import Commit, span
from monitor.store.format.schema import ENGINE
from monitor.store.marks.mark_files import MARKS
from monitor.store.settings import StoreSettings
from monitor.store.writing.database import WRITE_ERRORS, Database
from monitor.store.writing.register import Register
from monitor.store.writing.saves import Saves
from monitor.store.writing.upkeep import Upkeep

log = logging.getLogger(__name__)

FLUSH_READINGS = 500_000
FLUSH_ENTRIES = 20_000
FLUSH_AFTER = HOUR
MERGE_AFTER = 10 * MINUTE
"""A segment that has waited this long is merged with its neighbours, however little it adds."""
DISK_SHARE = 0.9
"""Of the room that the disk has for the store. The rest is for compaction, and for other programs."""

Lease = tuple[int, int]
"""Since and until when, in running time, a series holds its place under the cap."""


class Store:
    """Safe to use from any thread. A full or failing disk raises nothing: writes say so, and `problem` says why."""

    def __init__(
        self, folder: Path, settings: StoreSettings | None = None, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self.folder = folder
        self._settings = settings or StoreSettings()
        self._upkeep_lock = threading.Lock()
        self._crowded = False
        try:
            self._database = database = Database(folder, monotonic)
            self._register, self._upkeep, self._saves = Register(database), Upkeep(database), Saves(database)
            (folder / MARKS).mkdir(exist_ok=True)
        except WRITE_ERRORS as error:
            raise InputError(f"{folder}: cannot open the store: {cause_of(error)}") from None
        self.instance_id: str = database.fact("instance_id")
        """Made with the store and never changed."""
        self._count_log()
        self._room = self.size()
        self._flushed = self._last_upkeep = database.running_time()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def writable(self) -> bool:
        return not self.problem

    @property
    def problem(self) -> str:
        """Why readings cannot be stored, or nothing."""
        return self._database.problem

    @property
    def damage(self) -> tuple[str, ...]:
        """What was found damaged and set aside since the start."""
        return tuple(self._database.damage)

    @property
    def overwritten(self) -> int:
        """Readings that gave way to a later value for the same series and time, since the start."""
        return self._database.overwritten

    def configure(self, settings: StoreSettings) -> None:
        self._settings = settings

    def has_room(self) -> bool:
        """Whether it is worth trying to append."""
        self._repair()
        return self._database.has_room()

    def running_time(self) -> int:
        """For how many milliseconds daemons have had this store open. No wall clock can move it."""
        return self._database.running_time()

    def size(self) -> int:
        """Bytes on the disk."""
        return sum(segment.size for segment in self._upkeep.segments) + self._overhead()

    def size_limit(self) -> int:
        """`max_size`, or what the disk has room for. That only grows, so that no other program crowds readings out."""
        with suppress(OSError):
            self._room = max(self._room, int(DISK_SHARE * (self.size() + shutil.disk_usage(self.folder).free)))
        return self._settings.max_size if self.problem else min(self._settings.max_size, self._room)

    def series(self, name: str) -> Series | None:
        with self._database.lock:
            entry = self._register.find(name)
        return entry and entry[1]

    def cursors(self, source: str) -> dict[str, str]:
        rows = self._database.query("SELECT key, value FROM cursors WHERE source = ?", source)
        return {os.fsdecode(key): os.fsdecode(value) for key, value in rows}

    def leases(self) -> dict[str, Lease]:
        return {name: (since, until) for name, since, until in self._database.query("SELECT * FROM leases")}

    def renames(self) -> dict[str, str]:
        """The series that carry on under a name that their source used to give them: from the present name to that."""
        return dict(self._database.query("SELECT * FROM renames"))

    def append(
        self,
        readings: Readings,
        source: str = "",
        cursors: Mapping[str, str | None] | None = None,
        leases: Mapping[str, Lease | None] | None = None,
        renames: Mapping[str, str] | None = None,
    ) -> Commit | None:
        """Commit it all durably and return what was added, which leaves out evident repeats. None if it failed.

        Every series listed is entered, and must stay either numbers or text. A cursor or lease of None is deleted.
        """
        self._repair()
        if self._log_readings > 4 * FLUSH_READINGS:  # upkeep is behind: the source waits for it, or does it
            self._run_upkeep(self._compact)
        with (database := self._database).lock:
            register = self._register
            if not database.has_room():
                return None
            try:
                with database.begin() as sql:
                    rows, series = register.rows(sql, readings)
                    distinct, own = rows.distinct()
                    rows, latest = register.unseen(distinct)
                    count, data = len(rows), rows.pack()
                    if count:
                        entry = *span(rows.time), count, zlib.crc32(data), data
                        sql.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?)", entry)
                    if cursors:
                        _write_cursors(sql, source, cursors)
                    if leases:
                        _write_leases(sql, leases)
                        register.forget([name for name, lease in leases.items() if lease is None])
                    if renames:
                        sql.executemany("REPLACE INTO renames VALUES (?, ?)", renames.items())
                if not database.in_place():
                    raise OSError("its files were deleted")
            except Exception as error:
                register.forget()
                if not isinstance(error, WRITE_ERRORS):
                    raise
                database.failed(error)
                return None
            if count:
                database.succeeded()
                register.remember(rows)
                self._log_entries += 1
                self._log_readings += count
            if own:  # these never reach the log, where compaction would count them
                database.report_overwritten(own)
            repeats = len(readings) - count - (own.readings if own else 0)
            both = own._replace(readings=own.readings + latest.readings) if own and latest else own or latest
            return Commit(count, data, series, both, repeats)

    def show_as(self, alias_of: Callable[[str], str]) -> None:
        """Have readers show each stored series under `alias_of(name)`. The names it was stored under are kept."""
        rows = self._database.query("SELECT name, alias FROM series")
        changed = [(alias, name) for name, old in rows if (alias := alias_of(name)) != (old or name)]
        try:
            with self._database.transaction() as sql:
                sql.executemany("UPDATE series SET alias = nullif(?, name) WHERE name = ?", changed)
        except WRITE_ERRORS as error:
            self._database.failed(error)

    def engine_state(self) -> AbstractContextManager[BufferedIOBase | None]:
        """The open file that the engine last saved, if any. A damaged one is reported and set aside."""
        return self._saves.open_state() or nullcontext()

    def save_engine(self, state: bytes | Parts | None, changed_alerts: Iterable[Alert] = ()) -> bool:
        """Store alert changes and, if given, the engine's state, in one transaction. Commits go on meanwhile.

        On False the previous state stands. Alert changes are never dropped: they are written as soon as possible.
        """
        return self._saves.save([state] if isinstance(state, bytes) else state, changed_alerts)

    def maintain(self, now: int) -> None:
        """Do what compaction and retention are due. Call it every few seconds: mostly it returns at once."""
        self._database.check_in_place()
        self._repair()
        if self._log_full() or self.problem or self.running_time() - self._last_upkeep >= MINUTE:
            self._last_upkeep = self.running_time()
            self._run_upkeep(lambda: self._expire(now))
            self._run_upkeep(self._compact)
            self._run_upkeep(lambda: self._upkeep.check_next())
            self._saves.save(None)

    def compact(self) -> None:
        """Empty the log and merge all that can be merged, now."""
        self._run_upkeep(lambda: self._compact(thorough=True))

    def close(self) -> None:
        if self._database.closed:
            return
        self._repair()
        if self._log_readings >= FLUSH_READINGS // 50:
            self._run_upkeep(self._flush)
            self._run_upkeep(self._compact)
        self._saves.save(None)
        with self._upkeep_lock, self._saves.lock:
            self._database.close()

    def _repair(self) -> None:
        if self._database.needs_repair:
            with self._upkeep_lock, self._saves.lock, (database := self._database).lock:
                try:
                    if database.needs_repair and database.repair():
                        self._register, self._upkeep = Register(database), Upkeep(database)
                        (self.folder / MARKS).mkdir(exist_ok=True)
                        self._count_log()
                except WRITE_ERRORS as error:
                    database.failed(error)

    def _run_upkeep(self, job: Callable[[], None]) -> None:
        with self._upkeep_lock:
            try:
                if not self._database.closed and not self._database.needs_repair:
                    job()
            except WRITE_ERRORS as error:
                self._database.failed(error)

    def _log_full(self) -> bool:
        return self._log_readings >= FLUSH_READINGS or self._log_entries >= FLUSH_ENTRIES

    def _count_log(self) -> None:
        with self._database.lock:
            [(entries, readings)] = self._database.query("SELECT count(*), total(count) FROM log")
            self._log_entries, self._log_readings = int(entries), int(readings)

    def _flush(self) -> None:
        self._upkeep.flush()
        self._count_log()
        self._flushed = self.running_time()

    def _compact(self, thorough: bool = False) -> None:
        while thorough and self._log_entries:
            self._flush()
        if self._log_full() or self.running_time() - self._flushed >= FLUSH_AFTER:
            self._flush()
        due_before = self.running_time() - (0 if thorough else MERGE_AFTER)
        # Segments expire whole, so one covers only a small part of the retention.
        merges = self._upkeep.merges(self._settings.retention // 20, due_before)
        for segments in list(islice(merges, None if thorough else 8)):
            self._upkeep.merge(segments)

    def _expire(self, now: int) -> None:
        retention, limit = self._settings.retention, self.size_limit()
        before = now - retention, self.running_time() - retention
        crowded = self._upkeep.expire(*before, size=max(limit - self._overhead(), limit // 2))
        if crowded and not self._crowded:
            self._crowded = True
            until = iso(max(segment.last for segment in crowded))
            bound = "max_size" if limit == self._settings.max_size else "the room on its disk"
            log.warning(
                "the store has reached %s: the earliest readings go from now on, first those to %s", bound, until
            )
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM alerts WHERE resolved < ? AND stored < ?", before)
        self._database.save_running_time()
        if self._database.has_room():
            self._database.succeeded()

    def _overhead(self) -> int:
        total = 0
        for path in (*self.folder.glob("*"), *self.folder.glob(f"{ENGINE}/*")):
            with suppress(OSError):
                total += path.stat().st_size if path.is_file() else 0
        return total


def _write_cursors(sql: sqlite3.Connection, source: str, cursors: Mapping[str, str | None]) -> None:
    for key, value in cursors.items():  # as bytes, since they hold file names
        if value is None:
            sql.execute("DELETE FROM cursors WHERE source = ? AND key = ?", (source, os.fsencode(key)))
        else:
            sql.execute("REPLACE INTO cursors VALUES (?, ?, ?)", (source, os.fsencode(key), os.fsencode(value)))


def _write_leases(sql: sqlite3.Connection, leases: Mapping[str, Lease | None]) -> None:
    for name, lease in leases.items():
        if lease is None:
            sql.execute("DELETE FROM leases WHERE name = ?", (name,))
        else:
            sql.execute("REPLACE INTO leases VALUES (?, ?, ?)", (name, *lease))
