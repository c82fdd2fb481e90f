"""The store's format: its files, its tables, and how records are written in them."""

import json
import sqlite3
from dataclasses import asdict
from pathlib import Path

from connectors.core.exceptions import InputError
from connectors.core.series import Kind, Series
from monitor.alerts.alert import Alert

DATABASE = "store.db"
SEGMENTS = "segments"
ENGINE = "engine"

# `stored`, `since` and `until` are running times: see `Database.running_time`.
_FORMAT_1 = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE series (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, unit TEXT NOT NULL, kind TEXT, states TEXT, alias TEXT
);
CREATE TABLE leases (name TEXT PRIMARY KEY, since INTEGER NOT NULL, until INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE log (
    id INTEGER PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL, count INTEGER NOT NULL,
    checksum INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE TABLE segments (
    id INTEGER PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL, count INTEGER NOT NULL,
    size INTEGER NOT NULL, checksum INTEGER NOT NULL, stored INTEGER NOT NULL
);
CREATE TABLE cursors (source TEXT, key BLOB, value BLOB NOT NULL, PRIMARY KEY (source, key)) WITHOUT ROWID;
CREATE TABLE alerts (
    series TEXT, kind TEXT, fired INTEGER, resolved INTEGER, stored INTEGER NOT NULL, alert TEXT NOT NULL,
    PRIMARY KEY (series, kind, fired)
);
CREATE INDEX alerts_by_time ON alerts (fired);
CREATE TABLE engine (file TEXT NOT NULL, checksum INTEGER NOT NULL);
INSERT INTO facts VALUES ('instance_id', lower(hex(randomblob(6)))), ('running_time', 0), ('last_segment', 0);
"""
# Format 2 also marks bad readings, in the log and in segments. Those of format 1 are read as they are.
_FORMAT_2 = """
ALTER TABLE series ADD COLUMN device TEXT NOT NULL DEFAULT '';
ALTER TABLE series ADD COLUMN quantity TEXT NOT NULL DEFAULT '';
CREATE TABLE renames (name TEXT PRIMARY KEY, former TEXT NOT NULL) WITHOUT ROWID;
"""
_MIGRATIONS = _FORMAT_1, _FORMAT_2
FORMAT = len(_MIGRATIONS)


def migrate(connection: sqlite3.Connection, found: int, until: int = FORMAT) -> None:
    """Bring a store of format `found` up to date, in one transaction. A new store has format 0."""
    if not found:
        connection.executescript("PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL")
    if found < until:
        connection.executescript(f"BEGIN; {''.join(_MIGRATIONS[found:until])} PRAGMA user_version = {until}; COMMIT")


def connect_to_read(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{(folder / DATABASE).absolute().as_uri()}?mode=ro", timeout=30, uri=True)


def format_of(connection: sqlite3.Connection, folder: Path) -> int:
    """The store's format, or 0 if it is yet to be made. A newer one is refused."""
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise InputError(
            f"{folder}: the store has format {found}, from a newer grangerd; this one reads up to format {FORMAT}. "
            "Upgrade grangerd, or choose another state_dir"
        )
    return found


def is_corruption(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def series_row(series: Series) -> tuple[str, str, Kind | None, str | None, str, str]:
    states = json.dumps(series.states) if series.states else None
    return series.name, series.unit, series.kind, states, series.device, series.quantity


def series_from(
    name: str,
    unit: str,
    kind: Kind | None,
    states: str | None,
    _alias: str | None,
    device: str = "",
    quantity: str = "",
) -> Series:
    """From a row of the `series` table, in any format, without its id."""
    return Series(name, unit, kind, tuple(json.loads(states)) if states else (), device, quantity)


def alert_row(alert: Alert, stored: int) -> tuple[str, str, int, int | None, int, str]:
    resolved = None if alert.resolved is None else int(alert.resolved)
    text = json.dumps(asdict(alert), default=lambda numpy_scalar: numpy_scalar.item())
    return alert.series, alert.kind, int(alert.fired), resolved, stored, text


def alert_from(text: str) -> Alert:
    fields = json.loads(text)
    return Alert(**fields | {key: tuple(value) for key, value in fields.items() if isinstance(value, list)})
