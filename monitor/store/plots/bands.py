"""What the engine expected of each step, kept for the plots.

It is a database of its own, since nothing but plots depends on it: trouble here never stops a reading or an alert.
"""

import logging
import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from threading import Lock

import numpy as np

from monitor.engine.views import Scored, Trace
from monitor.store.plots.packing import pack, pack_many, unpack
from monitor.store.plots.traces import between, join_traces

log = logging.getLogger(__name__)

BANDS = "bands.db"
BLOCK_STEPS = 512
_FEWEST_PENDING, _MOST_PENDING, _PENDING_PER_SERIES = 50_000, 1_000_000, 200  # values, before they are written
_MOST_PIECES = 8
_SERIES_A_PASS = _BLOCKS_A_READ = 200
_FIELDS = ("time", "observed", "expected", "low", "high", "score", "flag")
_TABLES = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS blocks (
    series BLOB, start INTEGER, step INTEGER, end INTEGER NOT NULL, pieces INTEGER NOT NULL, data BLOB NOT NULL,
    UNIQUE (series, start, step)
);
CREATE INDEX IF NOT EXISTS blocks_by_end ON blocks (end);
"""


class Bands:
    """Blocks of `BLOCK_STEPS` steps of one series. Any thread may use it. A step keeps its first expectation."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / BANDS
        self._connection: sqlite3.Connection | None = None
        self._pending: dict[tuple[tuple[str, ...], int], list[list[np.ndarray]]] = defaultdict(list)
        self._values, self._series, self._written, self._failing = 0, 0, time.monotonic(), False
        self._pending_lock, self._lock = Lock(), Lock()

    def record(self, scored: Scored) -> None:
        """The engine's `record` hook. It writes only when much has piled up, as in a replay of history."""
        if not len(scored.time):
            return
        with self._pending_lock:
            self._series += len(scored.names) * ((scored.names, scored.step) not in self._pending)
            self._pending[scored.names, scored.step].append([np.array(getattr(scored, name)) for name in _FIELDS])
            self._values += scored.observed.size + 20
        if self._values > min(max(_PENDING_PER_SERIES * self._series, _FEWEST_PENDING), _MOST_PENDING):
            self.flush()

    def due(self) -> bool:
        """Whether to `flush`. That touches a block of every series, so a large network does it less often."""
        return time.monotonic() - self._written >= min(max(30, self._series / 5), 500)

    def trim(self, earliest: int, max_size: int) -> None:
        """Drop the blocks before `earliest`, and the oldest beyond `max_size` bytes."""
        with self._transaction() as sql:
            sql.execute("DELETE FROM blocks WHERE end <= ?", (earliest,))
            if (size := self._path.stat().st_size) > max_size:
                oldest = (
                    "SELECT rowid FROM blocks ORDER BY end LIMIT (SELECT 1 + cast(count(*) * ? AS INT) FROM blocks)"
                )
                sql.execute(f"DELETE FROM blocks WHERE rowid IN ({oldest})", (1 - 0.95 * max_size / size,))

    def flush(self) -> None:
        with self._pending_lock:
            pending, self._pending = self._pending, defaultdict(list)
            self._values, self._series, self._written = 0, 0, time.monotonic()
        if pending:
            with self._transaction() as sql:
                for (names, step), parts in pending.items():
                    _write(sql, names, step, *(np.concatenate(column) for column in zip(*parts, strict=True)))

    def close(self) -> None:
        self.flush()
        with self._lock:
            self._disconnect()

    def read(self, name: str, start: int, end: int) -> Iterator[Trace]:
        """The written steps from `start` to `end`, in time order, a bounded number at a time."""
        query = (
            "SELECT start, data FROM blocks WHERE series = ? AND start > ? AND start <= ? AND end > ? ORDER BY start"
        )
        after = -(2**62)
        while True:
            rows = []
            with self._transaction() as sql:
                rows = sql.execute(f"{query} LIMIT {_BLOCKS_A_READ}", (_key(name), after, end, start)).fetchall()
            if not rows:
                return
            parts = []
            for _, data in rows:
                # Blocks overlap where the step has changed.
                if len((part := between(_unpacked(data), start, end)).time):
                    parts.append(part)
                    start = int(part.time[-1]) + 1
            after = rows[-1][0]
            yield join_traces(parts)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """A failure is logged and ends the caller's block. A damaged file is begun anew."""
        with self._lock:
            try:
                self._connection = self._connection or sqlite3.connect(self._path, check_same_thread=False)
                self._connection.executescript(_TABLES)
                connection = self._connection
            except sqlite3.Error as error:
                self._failed(error)
                connection = sqlite3.connect(":memory:")
                connection.executescript(_TABLES)
            try:
                with connection:
                    yield connection
            except (sqlite3.Error, OSError) as error:
                self._failed(error)

    def _failed(self, error: Exception) -> None:
        if not self._failing:
            log.warning("%s: the plots will lack some expected bands: %s", self._path, error)
        self._failing = True
        self._disconnect()
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            with suppress(OSError):
                self._path.unlink()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _write(sql: sqlite3.Connection, names: Sequence[str], step: int, times: np.ndarray, *columns: np.ndarray) -> None:
    """Add a piece to each series' block. Packing many series at once is cheap, and so only small pieces are joined."""
    length = BLOCK_STEPS * step
    edges = np.flatnonzero((np.diff(times // length) != 0) | (np.diff(times) <= 0)) + 1
    for first, stop in pairwise([0, *edges.tolist(), len(times)]):
        observed, expected = (column[first:stop] for column in columns[:2])
        filled = np.flatnonzero((np.isfinite(observed) | np.isfinite(expected)).any(axis=0))
        start, end = int(times[first]) // length * length, int(times[stop - 1]) + step
        for at in range(0, len(filled), _SERIES_A_PASS):
            some = filled[at : at + _SERIES_A_PASS]
            pieces = pack_many(times[first:stop], [column[first:stop, some].T for column in columns])
            for j, piece in zip(some.tolist(), pieces, strict=True):
                _append(sql, (_key(names[j]), start, step), end, piece)


def _append(sql: sqlite3.Connection, key: tuple[bytes, int, int], end: int, piece: bytes) -> None:
    found = sql.execute("SELECT end, pieces, data FROM blocks WHERE (series, start, step) = (?, ?, ?)", key).fetchone()
    old_end, pieces, data = found or (end, 0, b"")
    pieces, data = pieces + 1, data + piece
    if pieces > _MOST_PIECES:
        pieces, data = 1, pack(_unpacked(data))
    sql.execute("REPLACE INTO blocks VALUES (?, ?, ?, ?, ?, ?)", (*key, max(end, old_end), pieces, data))


def _unpacked(data: bytes) -> Trace:
    """As far as it is undamaged."""
    pieces: list[Trace] = []
    with suppress(zlib.error):
        pieces.extend(unpack(data))
    return join_traces(pieces)


def _key(name: str) -> bytes:
    return name.encode(errors="backslashreplace")
