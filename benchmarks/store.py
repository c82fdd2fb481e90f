"""The store and the sink before it, beside SQLite with a keyed row per reading and the same durability."""

import sqlite3
import tempfile
from collections.abc import Callable
from pathlib import Path

from report import Figure, cpu_seconds, main

# isort: split
import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.source import Delivery
from connectors.core.times import SECOND, now
from monitor.ingest.sink import Ingest
from monitor.store.reader import StoreReader
from monitor.store.writer import Store

STEP = 10 * SECOND


def sensors(series: int, steps: int, decimals: int = 2) -> Readings:
    """Random walks, each series with its own phase and each reading up to half a second late."""
    rng = np.random.default_rng(0)
    value = (rng.uniform(0, 1000, series) + rng.normal(0, 0.1, (steps, series)).cumsum(axis=0)).round(decimals)
    phase = np.sort(rng.integers(0, STEP - 500, series))
    time = now() - STEP * np.arange(steps, 0, -1)[:, None] + phase + rng.integers(0, 500, (steps, series))
    names = tuple(Series(f"station{i // 8}/sensor{i % 8}") for i in range(series))
    return Readings(names, np.tile(np.arange(series, dtype=np.int32), steps), time.ravel(), value.ravel())


def batches(readings: Readings, size: int) -> list[Readings]:
    return [readings.take(slice(at, at + size)) for at in range(0, len(readings), size)]


def write_store(folder: Path, known: Readings, parts: list[Readings]) -> float:
    """CPU seconds for committing `parts`, handing them to the engine, and compacting them fully."""
    with Store(folder) as store:
        ingest = Ingest(store)

        def work(deliveries: list[Readings]) -> None:
            for number, part in enumerate(deliveries):
                if not ingest.commit(Delivery("bench", part, cursors={"at": str(number)})):
                    raise RuntimeError(ingest.problem)
                if ingest.backlog >= 1000:
                    ingest.drain()
                    store.maintain(now())
            store.compact()

        work([known])
        return cpu_seconds(lambda: work(parts))


def write_rows(folder: Path, known: Readings, parts: list[Readings]) -> float:
    folder.mkdir()
    sql = sqlite3.connect(folder / "rows.db")
    sql.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE readings (series, time, value REAL, PRIMARY KEY (series, time)) WITHOUT ROWID;"
        "CREATE TABLE cursors (key PRIMARY KEY, value) WITHOUT ROWID"
    )

    def work(deliveries: list[Readings]) -> None:
        for number, part in enumerate(deliveries):
            with sql:
                rows = zip(part.index.tolist(), part.time.tolist(), part.value.tolist(), strict=True)
                sql.executemany("REPLACE INTO readings VALUES (?, ?, ?)", rows)
                sql.execute("REPLACE INTO cursors VALUES ('at', ?)", (number,))

    work([known])
    spent = cpu_seconds(lambda: work(parts))
    sql.close()
    return spent


def read_rows(folder: Path) -> object:
    sql = sqlite3.connect(folder / "rows.db")
    return np.fromiter(sql.execute("SELECT * FROM readings"), [("series", "i4"), ("time", "i8"), ("value", "f8")])


def disk(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def compare(case: str, ours: float, theirs: float, show: Callable[[float], str]) -> Figure:
    return Figure(case, show(ours), f"{show(theirs)} (SQLite rows)", f"{theirs / ours:.1f}x")


def case(series: int, steps: int, size: int, decimals: int = 2) -> list[Figure]:
    readings = sensors(series, steps, decimals)
    known, parts = readings.take(slice(series)), batches(readings.take(slice(series, None)), size)
    count, label = len(readings) - series, f"{series:,} series"
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "store"), Path(scratch, "rows")
        spent = write_store(ours, known, parts), write_rows(theirs, known, parts)
        what = f"Storing, {label}, {size:,} readings a commit"
        if size < 100:
            return [compare(what, *spent, lambda seconds: f"{seconds / len(parts) * 1e6:.0f} µs a commit")]
        sizes = disk(ours) / len(readings), disk(theirs) / len(readings)
        values = "unrounded" if decimals > 6 else f"{decimals} decimals"
        on_disk = compare(f"Whole store, {label}, {values}", *sizes, lambda size: f"{size:.1f} bytes a reading")
        if decimals > 6:
            return [on_disk]
        read = cpu_seconds(StoreReader(ours).read), cpu_seconds(lambda: read_rows(theirs))

    def rate(seconds: float) -> str:
        return f"{count / seconds / 1e6:.2f} M readings/s"

    return [compare(what, *spent, rate), compare(f"Reading it all, {label}", *read, rate), on_disk]


def measure(quick: bool) -> list[Figure]:
    scale = 10 if quick else 1
    return [
        *case(40, 100_000 // scale, 100_000),
        *case(10_000, 200 // scale, 1000),
        *case(10_000, 2 if quick else 5, 8),
        *case(1000, 1000 // scale, 100_000, decimals=14),
    ]


if __name__ == "__main__":
    main(measure)
