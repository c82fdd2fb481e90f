"""Making a sound database from all that can be read of a damaged or deleted one, and from the files beside it."""

import json
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from monitor.store.atomic import write_atomically
from monitor.store.format.rows import Rows, span
from monitor.store.format.schema import ENGINE, SEGMENTS, alert_from, migrate, series_from
from monitor.store.format.segments import Segment, decode

SERIES_COPY = "series.json"
"""What the segments' ids stand for and the store's own id, in case the database is lost."""

Tables = dict[str, list[tuple[Any, ...]]]
_KEYS = {
    "facts": "name", "series": "rowid", "leases": "name", "log": "rowid", "segments": "rowid", "cursors": "source",
    "alerts": "rowid", "engine": "rowid", "renames": "name",
}  # fmt: skip
_UNREADABLE = (sqlite3.Error, UnicodeError, MemoryError)
_PAGE = 4096


def write_series_copy(folder: Path, instance_id: str, series: Sequence[tuple[Any, ...]]) -> None:
    path, data = folder / SERIES_COPY, json.dumps({"instance_id": instance_id, "series": series}).encode()
    if not path.exists() or path.read_bytes() != data:
        write_atomically(path, data)


def sound(connection: sqlite3.Connection) -> bool:
    """Whether the tables and their rows make sense. SQLite's own check looks only at how they are linked."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as model, suppress(*_UNREADABLE):
        migrate(model, 0, until=connection.execute("PRAGMA user_version").fetchone()[0])
        layout = "SELECT type, name, tbl_name, sql FROM sqlite_schema ORDER BY name"
        if connection.execute(layout).fetchall() != model.execute(layout).fetchall():
            return False
        tables = {name for _, name, *_ in model.execute(layout)} & _CHECKS.keys()
        facts = "SELECT name, typeof(value), value GLOB '*[^0-9a-f]*' FROM facts"
        return connection.execute(facts).fetchall() == model.execute(facts).fetchall() and all(
            _CHECKS[table](row) for table in tables for row in connection.execute(f"SELECT * FROM {table}")
        )
    return False


def readable_tables(connection: sqlite3.Connection) -> Tables:
    return {table: list(dict.fromkeys(_readable_rows(connection, table))) for table in _KEYS}


def readable_tables_of(path: Path) -> Tables:
    """The same from a file, which is left as it is."""
    tables: Tables = {name: [] for name in _KEYS}
    if not path.exists():
        return tables
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        copy = Path(scratch, path.name)
        for new_first_page in (False, True):
            for ending in ("", "-wal", "-journal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
            if new_first_page:
                with copy.open("r+b") as file:
                    file.write(_first_page(Path(scratch, "empty")))
            with closing(sqlite3.connect(copy)) as connection, suppress(*_UNREADABLE):
                connection.execute("PRAGMA writable_schema = ON")  # so that SQLite reads a file that was cut short
                for name, rows in readable_tables(connection).items():
                    tables[name] = list(dict.fromkeys(tables[name] + rows))
    return tables


def rebuild(target: Path, tables: Tables, folder: Path) -> str:
    """Write a new database at `target` for the store in `folder`. Returns what it holds and lacks, in words."""
    target.unlink(missing_ok=True)
    with closing(sqlite3.connect(target, isolation_level=None)) as sql:
        migrate(sql, 0)
        sql.execute("BEGIN")
        series = [row for row in tables["series"] if _sound_series(row)]
        facts = [row for row in tables["facts"] if isinstance(row[1], str if row[0] == "instance_id" else int)]
        with suppress(OSError, ValueError, LookupError, TypeError):
            copy = json.loads((folder / SERIES_COPY).read_bytes())
            copied = [tuple(row) for row in copy["series"] if _sound_series(row)]
            # An id never changes its name, so a row that disagrees with the copy is damaged.
            pairs, taken = {row[:2] for row in copied}, {cell for row in copied for cell in row[:2]}
            series = [row for row in series if row[:2] in pairs or taken.isdisjoint(row[:2])] + copied
            facts.append(("instance_id", str(copy["instance_id"])))
        sql.executemany("UPDATE facts SET value = ?2 WHERE name = ?1", facts)
        _insert(sql, "series", ((*row, "", "")[:8] for row in series))
        for table in ("leases", "cursors", "renames", "alerts"):
            _insert(sql, table, filter(_CHECKS[table], tables[table]))
        _insert(sql, "engine", (row for row in tables["engine"] if str(row[0]) in _names_in(folder / ENGINE)))
        ids = _rebuild_log(sql, tables["log"])
        listed = [Segment(*row) for row in tables["segments"] if _CHECKS["segments"](row)]
        ids |= _rebuild_segments(sql, listed, folder)
        # Readings whose series has no name left keep their ids from being given to another series.
        unnamed = ids - {number for (number,) in sql.execute("SELECT id FROM series")}
        _insert(sql, "series", ((one, f"unnamed/{one}", "", None, None, None, "", "") for one in unnamed))
        sql.execute("COMMIT")
        counted = "total(count) FROM log", "total(count) FROM segments", "count(*) FROM alerts", "count(*) FROM log"
        recent, older, alerts, commits = (int(sql.execute(f"SELECT {one}").fetchone()[0]) for one in counted)
    numbers = [row[0] for row in tables["log"] if isinstance(row[0], int)]  # they have no gaps in a sound log
    broken = max(numbers, default=0) - min(numbers, default=1) + 1 - commits
    gone = sum(one.readings for one in listed if not one.path(folder).exists())
    words = f"{recent + older:,} readings and {alerts:,} alerts were kept"
    words += f"; {broken:,} recent commits were damaged, and are lost" if broken else ""
    words += f"; {gone:,} readings are lost with their files" if gone else ""
    return words + (f"; {len(unnamed):,} series have lost their names, and are now under unnamed/" if unnamed else "")


def _first_page(scratch: Path) -> bytes:
    """The page that says where the tables begin. It is the same in every store, but for the file's size."""
    with closing(sqlite3.connect(scratch, isolation_level=None)) as sql:
        migrate(sql, 0)
    page = bytearray(scratch.read_bytes()[:_PAGE])
    page[28:32] = bytes(4)  # no size is stated, so SQLite takes the file's
    return bytes(page)


def _readable_rows(connection: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """From each end up to the damage, and then, by row number, whatever lies between damaged pages."""
    whole = 0
    for order in ("ASC", "DESC"):
        with suppress(*_UNREADABLE):
            yield from connection.execute(f"SELECT * FROM {table} ORDER BY {_KEYS[table]} {order}")
            whole += 1
    after = failures = 0
    while whole < 2 and _KEYS[table] == "rowid" and after < 2**40:
        try:
            query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
            if not (row := connection.execute(query, (after,)).fetchone()):
                return
            after, failures = max(row[0], after + 1), 0
            yield row[1:]
        except _UNREADABLE:
            after, failures = after + int(1.1 ** max(failures - 500, 0)), failures + 1


def _insert(sql: sqlite3.Connection, table: str, rows: Iterable[Sequence[Any]]) -> None:
    for row in rows:
        with suppress(sqlite3.IntegrityError):  # it is there already, or has lost a part
            sql.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*")}


def _sound_series(row: Sequence[Any]) -> bool:
    with suppress(ValueError, TypeError):
        series_from(*row[1:])
        return 0 < row[0] < 2**31 and all(isinstance(cell, str | None) for cell in row[1:])
    return False


def _sound_alert(row: Sequence[Any]) -> bool:
    with suppress(ValueError, TypeError, AttributeError):
        return alert_from(row[-1]).key == tuple(row[:3])
    return False


def _of_types(*types: type) -> Callable[[Sequence[Any]], bool]:
    return lambda row: tuple(map(type, row)) == types


_CHECKS: dict[str, Callable[[Sequence[Any]], bool]] = {
    "series": _sound_series,
    "alerts": _sound_alert,
    "log": _of_types(int, int, int, int, int, bytes),
    "segments": _of_types(*[int] * 7),
    "leases": _of_types(str, int, int),
    "cursors": _of_types(str, bytes, bytes),
    "renames": _of_types(str, str),
    "engine": _of_types(str, int),
}


def _rebuild_log(sql: sqlite3.Connection, entries: Iterable[tuple[Any, ...]]) -> set[int]:
    """Returns the ids of the series in it."""
    whole = []
    for number, *_, checksum, data in entries:
        if isinstance(data, bytes) and data and zlib.crc32(data) == checksum:
            whole.append(rows := Rows.unpack(data))
            _insert(sql, "log", [(number, *span(rows.time), len(rows), checksum, data)])
    if not whole:
        return set()
    rows = Rows.join(whole)
    # A series that comes from the copy lacks the text states that it has shown since then.
    for number, text in sql.execute("SELECT id, states FROM series WHERE states IS NOT NULL").fetchall():
        states = json.loads(text)
        states += [f"unnamed {i}" for i in range(len(states), int(rows.value[rows.id == number].max(initial=0)) + 1)]
        sql.execute("UPDATE series SET states = ? WHERE id = ?", (json.dumps(states), number))
    return set(np.unique(rows.id).tolist())


def _rebuild_segments(sql: sqlite3.Connection, listed: Sequence[Segment], folder: Path) -> set[int]:
    """List every file that can be read. Returns the ids of the series in them."""
    from polars.exceptions import PanicException, PolarsError

    known, ids = {one.id: one for one in listed}, set[int]()
    [(now,)] = sql.execute("SELECT value FROM facts WHERE name = 'running_time'")
    for path in folder.glob(f"{SEGMENTS}/[0-9]*.parquet"):
        if not path.stem.isdecimal():
            continue
        number, data = int(path.stem), b""
        with suppress(OSError):
            data = path.read_bytes()
        checksum, old = zlib.crc32(data), known.get(number)
        # A file that is unsound is listed as such, so that it is reported and set aside like any other.
        segment = old or Segment(number, first=0, last=0, readings=0, size=len(data), checksum=-1, stored=now)
        if not old or old.checksum == checksum:
            with suppress(PolarsError, PanicException, ValueError, LookupError, OSError):
                rows = decode(data)
                segment = Segment(number, *span(rows.time), len(rows), len(data), checksum, segment.stored)
                ids.update(rows.id[rows.starts()].tolist())
        _insert(sql, "segments", [segment])
        sql.execute("UPDATE facts SET value = max(value, ?) WHERE name = 'last_segment'", (number,))
    return ids
