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

from connectors.errors import InputError
from connectors.times import SECOND
from monitor.store.files import cause_of, set_aside
from monitor.store.schema import DATABASE, ENGINE, SEGMENTS, TABLES, connect_to_read, format_of, is_corruption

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
        self.closed = False
        self.lock = threading.RLock()
        self._monotonic = monotonic
        self._reserve = folder / "reserve"
        self._retry_at = 0.0
        self._claim = _claim(folder)
        try:
            self._reserve.unlink(missing_ok=True)
            self._connection = self._open()
        except BaseException:
            os.close(self._claim)
            raise
        self._zero = monotonic() - self.fact("running_time") / SECOND
        self.has_room()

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
            problem = f"cannot write to the store in {self.folder}: {cause_of(error)}"
            if not self.problem:
                log.error("%s. Sources are held back until it works again", problem)
            self.problem, self._retry_at = problem, self._monotonic() + 1
            with suppress(OSError):
                self._reserve.unlink(missing_ok=True)

    def succeeded(self) -> None:
        with self.lock:
            if self.problem and self._reserve.exists():
                self.problem = ""
                log.info("the store takes readings again")

    def has_room(self) -> bool:
        """Whether readings may be written, which takes the reserve being in place."""
        with self.lock:
            if self.closed:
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

    def _open(self) -> sqlite3.Connection:
        try:
            return self._connect()
        except sqlite3.DatabaseError as error:
            if not is_corruption(error):
                raise
            self._start_afresh(f"is damaged ({error})")
            return self._connect()

    def _start_afresh(self, cause: str) -> None:
        place = set_aside(self.folder, *self.folder.glob(f"{DATABASE}*"), self.folder / SEGMENTS, self.folder / ENGINE)
        self.report_damage(f"{self.folder / DATABASE} {cause}. The store was moved to {place} and a new one begun")

    def _connect(self) -> sqlite3.Connection:
        path = self.folder / DATABASE
        if not (path.exists() and path.stat().st_size) and any(self.folder.glob(f"{SEGMENTS}/*.parquet")):
            self._start_afresh("is missing or empty")
        connection = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        try:
            found = format_of(connection, self.folder)
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                error = sqlite3.DatabaseError("it fails SQLite's check")
                error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
                raise error
            if not found:
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                "PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 2500000"
            )
            if not found:
                connection.executescript(TABLES)
            for name in (SEGMENTS, ENGINE):
                (self.folder / name).mkdir(exist_ok=True)
        except BaseException:
            connection.close()
            raise
        return connection


def _claim(folder: Path) -> int:
    """Lock the folder for as long as the descriptor is open. The system frees it however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        holder = os.read(descriptor, 20).decode(errors="replace").strip() or "unknown"
        os.close(descriptor)
        raise InputError(
            f"{folder} is in use by another grangerd (process {holder}). Stop it, or choose another state_dir"
        ) from None
    with suppress(OSError):
        os.write(descriptor, f"{os.getpid():<19}\n".encode())
    return descriptor
