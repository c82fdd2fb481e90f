"""The one connection that writes: its lock, its transactions, and what it does when the disk is full."""

import errno
import fcntl
import logging
import os
import resource
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from connectors.core.exceptions import InputError
from connectors.core.times import HOUR, SECOND
from monitor.store.atomic import DAMAGED, cause_of, sync_folder
from monitor.store.format.rows import Overwritten
from monitor.store.format.schema import DATABASE, ENGINE, SEGMENTS, connect_to_read, format_of, is_corruption, migrate
from monitor.store.writing.salvage import (
    SERIES_COPY,
    Tables,
    readable_tables,
    readable_tables_of,
    rebuild,
    sound,
    write_series_copy,
)

log = logging.getLogger(__name__)

RESERVE = 4 * 2**20
"""Bytes set aside for when the disk is full: even deleting takes space, and alerts must still be stored."""
RESTING_RESERVE = 2**18
"""What is left of the reserve while no daemon runs: enough to start one."""
WRITE_ERRORS = (OSError, sqlite3.Error)


class Database:
    def __init__(self, folder: Path, monotonic: Callable[[], float] = time.monotonic) -> None:
        self.folder = folder
        self.problem = ""
        """Why readings cannot be stored, if they cannot."""
        self.damage: list[str] = []
        """What was found damaged since the start."""
        self.overwritten = 0
        """Readings that gave way to another value for the same series and time, since the start."""
        self.needs_repair = False
        """Whether it has turned out to be damaged or deleted while it is open."""
        self.closed = False
        self.lock = threading.RLock()
        self._monotonic = monotonic
        self._reserve = folder / "reserve"
        self._retry_at = 0.0
        self._log_overwritten_at = 0
        self._files: dict[Path, int] = {}
        self._claim = _claim(folder)
        try:
            self._reserve.unlink(missing_ok=True)
            self._connection = self._open()
        except BaseException:
            os.close(self._claim)
            raise
        self._zero = monotonic() - self.fact("running_time") / SECOND
        if self.has_room():
            with suppress(*WRITE_ERRORS):  # it is tried again before any segment is written
                self.copy_series()

    def running_time(self) -> int:
        """For how many milliseconds daemons have had this store open. No wall clock can move it."""
        return round((self._monotonic() - self._zero) * SECOND)

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with self.lock:
            return self._connection.execute(sql, parameters).fetchall()

    def fact(self, name: str) -> Any:
        return self.query("SELECT value FROM facts WHERE name = ?", name)[0][0]

    def begin(self) -> sqlite3.Connection:
        """Under the lock: `with database.begin() as sql` is all or nothing, and on the disk when it ends."""
        self._connection.execute("BEGIN IMMEDIATE")
        return self._connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The same, taking the lock. Raises one of WRITE_ERRORS."""
        with self.lock, self.begin() as sql:
            yield sql

    def save_running_time(self) -> None:
        with self.transaction() as sql:
            sql.execute("UPDATE facts SET value = ? WHERE name = 'running_time'", (self.running_time(),))

    def failed(self, error: Exception) -> None:
        """Stop taking readings, and free the reserve for everything else."""
        with self.lock:
            self.needs_repair |= is_corruption(error) or not self.in_place()
            problem = f"cannot write to the store in {self.folder}: {cause_of(error)}"
            if not self.problem:
                log.error("%s. Sources are held back until it works again", problem)
            self.problem, self._retry_at = problem, self._monotonic() + 1
            with suppress(OSError):
                self._reserve.unlink(missing_ok=True)

    def succeeded(self) -> None:
        with self.lock:
            if self.problem and self._reserve.exists() and not self.needs_repair:
                self.problem = ""
                log.info("the store takes readings again")

    def has_room(self) -> bool:
        """Whether readings may be written, which takes the reserve being in place."""
        with self.lock:
            if self.closed or self.needs_repair:
                return False
            if os.access(self._reserve, os.F_OK):
                return True
            if self._monotonic() < self._retry_at:
                return False
            try:
                disk = shutil.disk_usage(self.folder)
                size = min(RESERVE, disk.total // 8)
                if disk.free < 2 * size:  # asking for more than is kept stops a nearly full disk going on and off
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                self._set_reserve(size)
            except OSError as error:
                self.failed(error)
                return False
            return True

    def report_damage(self, message: str) -> None:
        log.error("%s", message)
        self.damage.append(message)

    def report_overwritten(self, overwritten: Overwritten) -> None:
        with self.lock:
            self.overwritten += overwritten.readings
            if self.running_time() >= self._log_overwritten_at:
                self._log_overwritten_at = self.running_time() + HOUR
                example = overwritten.example(self.name_of(overwritten.id))
                log.warning("%d readings so far gave way to a later value, such as %r", self.overwritten, example)

    def name_of(self, number: int) -> str:
        return "".join(name for (name,) in self.query("SELECT name FROM series WHERE id = ?", number))

    def copy_series(self) -> None:
        write_series_copy(self.folder, self.fact("instance_id"), self.query("SELECT * FROM series"))

    def in_place(self) -> bool:
        """Whether the files that it has open are still the ones in the folder."""
        try:
            return all(path.stat().st_ino == inode for path, inode in self._files.items())
        except OSError:
            return False

    def check_in_place(self) -> None:
        with self.lock:
            if not (self.closed or self.needs_repair or self.in_place()):
                self.failed(OSError("its files were deleted"))

    def repair(self) -> bool:
        """Put a sound database in place of the open one, from all that can still be read of that."""
        with self.lock:
            if self.closed or self._monotonic() < self._retry_at:
                return False
            try:
                self._check_folder_is_ours()
                cause = "is damaged" if self.in_place() else "was deleted while the daemon ran"
                with suppress(*WRITE_ERRORS):
                    self.save_running_time()
                self._salvage(cause, readable_tables(self._connection) if self._files else None)
                self._connection = self._connect()
                self.needs_repair = False
                self.copy_series()
            except (*WRITE_ERRORS, InputError) as error:
                self.failed(error)
            return not self.needs_repair

    def shrink(self) -> None:
        """Give the file's free pages back."""
        with self.lock:
            self._connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        with self.lock:
            self.closed = True
            with suppress(*WRITE_ERRORS):
                self.save_running_time()
            # Those who cannot write to the folder can read a database in WAL mode only with its side files. So leave
            # that mode; if that fails, a read-only connection that closes last keeps the files from being removed.
            with suppress(*WRITE_ERRORS):
                if self.in_place():  # or the side files are another store's
                    self._connection.execute("PRAGMA journal_mode = DELETE")
            with suppress(*WRITE_ERRORS), closing(connect_to_read(self.folder)) as keeper, closing(self._connection):
                keeper.execute("PRAGMA user_version")
            self._connection.close()
            with suppress(OSError):
                self._set_reserve(RESTING_RESERVE)
            os.close(self._claim)

    def _set_reserve(self, size: int) -> None:
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        # Random, because some file systems compress.
        self._reserve.write_bytes(os.urandom(size if limit == resource.RLIM_INFINITY else min(size, limit)))

    def _check_folder_is_ours(self) -> None:
        lock, path = self.folder / "lock", self.folder / DATABASE
        if not (lock.exists() and os.path.samestat(lock.stat(), os.fstat(self._claim))):
            claim, self._claim = self._claim, _claim(self.folder)
            os.close(claim)
        if path in self._files and path.exists() and path.stat().st_ino != self._files[path]:
            raise OSError(f"another {DATABASE} was put there. Restart the daemon to use it")

    def _open(self) -> sqlite3.Connection:
        path = self.folder / DATABASE
        used_before = (self.folder / SERIES_COPY).exists() or any(self.folder.glob(f"{SEGMENTS}/*.parquet"))
        if used_before and not (path.exists() and path.stat().st_size):
            self._salvage("is missing or empty")
        try:
            return self._connect()
        except sqlite3.DatabaseError as error:
            if not is_corruption(error):
                raise
            self._salvage(f"is damaged ({error})")
            return self._connect()

    def _salvage(self, cause: str, from_connection: Tables | None = None) -> None:
        """The old files are copied, and replaced last, so that a crash on the way loses nothing."""
        path, new = self.folder / DATABASE, self.folder / "salvaged.db"
        place = self.folder / DAMAGED / str(time.time_ns())
        try:
            for one in self.folder.glob(f"{DATABASE}*"):
                place.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(one, place / one.name)
            tables = from_connection or readable_tables_of(place / DATABASE)
            result = rebuild(new, tables, self.folder)
        except BaseException:
            shutil.rmtree(place, ignore_errors=True)
            raise
        if from_connection:
            self._connection.close()
            self._files = {}
        for one in self.folder.glob(f"{DATABASE}-*"):
            one.unlink()
        new.replace(path)
        sync_folder(self.folder)
        kept = f". The old file is in {place}" if place.exists() else ""
        self.report_damage(f"{path} {cause}, and was made anew: {result}{kept}")

    def _connect(self) -> sqlite3.Connection:
        path = self.folder / DATABASE
        connection = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        try:
            migrate(connection, _checked_format(connection, self.folder))
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                "PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 2500000; SELECT * FROM facts"
            )
            for name in (SEGMENTS, ENGINE):
                (self.folder / name).mkdir(exist_ok=True)
            self._files = {one: one.stat().st_ino for one in (path, self.folder / f"{DATABASE}-wal")}
        except BaseException:
            connection.close()
            raise
        return connection


def _checked_format(connection: sqlite3.Connection, folder: Path) -> int:
    """The store's format, once it is found sound."""
    try:
        found = format_of(connection, folder)
        if connection.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok" and (not found or sound(connection)):
            return found
    except UnicodeError:
        pass
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:  # with that one, SQLite cannot make sense of the header
            raise
    damage = sqlite3.DatabaseError("it fails the check at the start")
    damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    raise damage


def _claim(folder: Path) -> int:
    """Lock the folder for as long as the descriptor is open. The system frees it however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        process = os.read(descriptor, 20).decode(errors="replace").strip() or "unknown"
        os.close(descriptor)
        raise InputError(
            f"{folder} is in use by another grangerd (process {process}). Stop it, or choose another state_dir"
        ) from None
    with suppress(OSError):
        os.write(descriptor, f"{os.getpid():<19}\n".encode())
    return descriptor
