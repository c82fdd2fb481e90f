"""Readings as CSV, one to a line."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from connectors.core.readings import Readings
from connectors.tables.settings import TableSettings
from connectors.tables.write import as_text, iso_column
from monitor.analysis.common.job_inputs import load, parse_period

_BLOCK = 500_000

Blocks = Callable[[], Iterable[Readings]]
"""Gives the readings from their start, each time it is called."""


def stored_blocks(config: Path, start: str | None, end: str | None, timezone: str | None) -> Blocks:
    """What the daemon has stored, in bounded memory unless Prometheus has history to add."""
    from monitor.config import load_config
    from monitor.store.reader import StoreReader

    loaded = load_config(config)
    first, last = parse_period(start, end, timezone or loaded.timezone)
    if loaded.prometheus:
        readings = load(None, config, start, end, TableSettings(timezone=timezone), with_bad=True).readings
        return lambda: [readings]
    reader = StoreReader(loaded.state_dir)
    reader.span()  # a missing store is reported before anything is written
    return lambda: reader.blocks(first, last)


def last_of_each_time(readings: Readings) -> Readings:
    """Of several values for one series and time, only the last, as everywhere else."""
    index, time = readings.index, readings.time
    if ((index[1:] > index[:-1]) | ((index[1:] == index[:-1]) & (time[1:] > time[:-1]))).all():
        return readings  # in order, as a table's columns usually are, so none repeats
    keys = pl.DataFrame({"series": index, "time": time})
    return readings.take(keys.select(pl.struct(pl.all()).is_last_distinct()).to_series().to_numpy())


def write_readings(blocks: Blocks, target: IO[bytes]) -> None:
    """Write `time,series,value`, each block in order of time. If any reading is marked bad, `quality` says which."""
    marked = any(block.bad is not None and block.bad.any() for block in blocks())
    target.write(b"time,series,value,quality\n" if marked else b"time,series,value\n")
    for whole in blocks():
        block = whole if marked else whole.good()  # the daemon may have stored the first bad one just now
        order = np.argsort(block.time, kind="stable")
        for at in range(0, len(block), _BLOCK):
            # Through Python's own write, so that a closed pipe or a full disk raises the usual error.
            lines = _lines(block.take(order[at : at + _BLOCK]))
            target.write(lines[:, : 3 + marked].write_csv(include_header=False).encode())


def _lines(readings: Readings) -> pl.DataFrame:
    names = as_text(pl.Series("series", [one.name for one in readings.series], pl.String))
    value = pl.Series("value", readings.value)
    counts = np.array([len(one.states) for one in readings.series])
    if counts.any():
        states = as_text(pl.Series([state for one in readings.series for state in one.states]))
        rows = np.flatnonzero(counts[readings.index])
        places = (np.cumsum(counts) - counts)[readings.index[rows]] + readings.value[rows].astype(np.intp)
        value = value.cast(pl.String).scatter(rows, states.gather(places))
    bad = np.zeros(len(readings), bool) if readings.bad is None else readings.bad
    quality = pl.Series("quality", [None, "bad"]).gather(bad.astype(np.uint32))
    return pl.DataFrame([iso_column(readings.time), names.gather(readings.index), value, quality])
