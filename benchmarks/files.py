"""Reading tables beside polars and pandas, and following files into the real store."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from threading import Event

from report import Figure, cpu_seconds, main

# isort: split
import numpy as np
import pandas as pd
import polars as pl

from connectors.core.times import MINUTE, SECOND, now
from connectors.files.buffer import DeliveryBuffer
from connectors.files.follower import Follower
from connectors.files.settings import FileSettings
from connectors.tables.read import read_readings
from connectors.tables.write import iso_column
from monitor.ingest.sink import Ingest
from monitor.store.writer import Store


def table(rows: int, columns: int, step: int = MINUTE) -> pl.DataFrame:
    walks = np.random.default_rng(0).normal(size=(rows, columns)).cumsum(axis=0).round(2) + 500
    time = iso_column((now() // step - rows + np.arange(rows)) * step)
    return pl.DataFrame([time, *(pl.Series(f"s{at}", walk.round(2).clip(-900)) for at, walk in enumerate(walks.T))])


def european(frame: pl.DataFrame) -> str:
    local = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%SZ").dt.to_string("%d.%m.%Y %H:%M")
    return frame.with_columns(local).write_csv(separator=";", decimal_comma=True)


def reading(folder: Path, rows: int) -> list[Figure]:
    """pandas and polars are told the format, and return a frame rather than readings."""
    frame, clean, messy = table(rows, 40), folder / "clean.csv", folder / "european.csv"
    frame.write_csv(clean)
    messy.write_text(european(frame))
    peers: list[tuple[str, Path, str, Callable[[], object]]] = [
        ("CSV", clean, "polars", lambda: pl.read_csv(clean, try_parse_dates=True)),
        ("CSV", clean, "pandas", lambda: pd.read_csv(clean, parse_dates=["time"])),
        (
            "CSV with decimal commas and day-first dates",
            messy,
            "pandas",
            lambda: pd.read_csv(messy, sep=";", decimal=",", parse_dates=["time"], dayfirst=True),
        ),
    ]
    figures = []
    for case, path, peer, read in peers:
        ours, theirs = cpu_seconds(lambda path=path: read_readings([path]), 5), cpu_seconds(read, 5)
        figures.append(
            Figure(f"read {case}, 40 x {rows:,}", f"{ours:.3f} s", f"{peer} {theirs:.3f} s", f"{theirs / ours:.1f}x")
        )
    return figures


def following(folder: Path, case: str, files: dict[str, str], appended: dict[str, str] | None = None) -> Figure:
    """Readings per CPU second from the files to a compacted store. With `appended`, only what is added is timed."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    store = Store(folder / "state")
    ingest = Ingest(store)

    class Drained:
        def commit(self, delivery) -> bool:  # the engine's part is to empty the queue
            stored = ingest.commit(delivery)
            ingest.drain()
            return stored

    follower = Follower(FileSettings(path=folder), (), {}, DeliveryBuffer("files", Drained(), Event()))

    def work() -> None:
        follower.poll()
        store.maintain(now())

    for name, text in files.items():
        (folder / name).write_text(text)
    if appended:
        work()
        for name, text in appended.items():
            with (folder / name).open("a") as file:
                file.write(text)
    before, seconds = ingest.counts("files").stored, cpu_seconds(work)
    stored = ingest.counts("files").stored - before
    store.close()
    assert stored and not follower.problems and not ingest.counts("files").rejected
    result = f"{1000 * seconds / len(appended):.1f} ms a file" if appended else f"{stored / seconds:,.0f} readings/s"
    return Figure(f"follow {case}", result)


def measure(quick: bool) -> list[Figure]:
    rows, stations = (3000, 10) if quick else (60_000, 200)
    narrow, short = table(4 * rows, 8, SECOND), table(1001, 10)
    lines = "".join(json.dumps(row) + "\n" for row in narrow.iter_rows(named=True))
    long = narrow.unpivot(index="time", variable_name="sensor").sort("time")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *reading(folder, rows),
            following(folder, "a wide CSV", {"log.csv": table(2 * rows, 40).write_csv()}),
            following(folder, "a CSV with decimal commas", {"log.csv": european(table(rows, 40))}),
            following(folder, "a long CSV, one reading a line", {"log.csv": long.write_csv()}),
            following(folder, "JSON Lines of eight fields", {"log.jsonl": lines}),
            following(
                folder,
                f"{stations} new files of 1,000 rows",
                {f"s{at}.csv": short.write_csv() for at in range(stations)},
            ),
            following(
                folder,
                f"one new row in each of {stations} files",
                {f"s{at}.csv": short[:-1].write_csv() for at in range(stations)},
                {f"s{at}.csv": short[-1:].write_csv(include_header=False) for at in range(stations)},
            ),
        ]


if __name__ == "__main__":
    main(measure)
