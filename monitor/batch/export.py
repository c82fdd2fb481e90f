"""Readings as CSV, one to a line."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from connectors.readings import Readings
from connectors.tables.settings import TableSettings
from connectors.tables.write import as_text, iso_column
from monitor.batch.inputs import load, parse_period

_BLOCK = 500_000


def stored_blocks(config: Path, start: str | None, end: str | None, timezone: str | None) -> Iterator[Readings]:
    """What the daemon has stored, in bounded memory unless Prometheus has history to add."""
    from monitor.config import load_config
    from monitor.store.reader import StoreReader

    loaded = load_config(config)
    first, last = parse_period(start, end, timezone or loaded.timezone)
    if loaded.prometheus:
        return iter([load(None, config, start, end, TableSettings(timezone=timezone)).readings])
    reader = StoreReader(loaded.state_dir)
    reader.span()  # a missing store is reported before anything is written
    return reader.blocks(first, last)


def write_readings(blocks: Iterable[Readings], target: IO[bytes]) -> None:
    """Write `time,series,value`, each block in order of time."""
    target.write(b"time,series,value\n")
    for block in blocks:
        order = np.argsort(block.time, kind="stable")
        for at in range(0, len(block), _BLOCK):
            # Through Python's own write, so that a closed pipe or a full disk raises the usual error.
            target.write(_lines(block.take(order[at : at + _BLOCK])).write_csv(include_header=False).encode())


def _lines(readings: Readings) -> pl.DataFrame:
    names = as_text(pl.Series("series", [one.name for one in readings.series], pl.String))
    value = pl.Series("value", readings.value)
    counts = np.array([len(one.states) for one in readings.series])
    if counts.any():
        states = as_text(pl.Series([state for one in readings.series for state in one.states]))
        rows = np.flatnonzero(counts[readings.index])
        places = (np.cumsum(counts) - counts)[readings.index[rows]] + readings.value[rows].astype(np.intp)
        value = value.cast(pl.String).scatter(rows, states.gather(places))
    return pl.DataFrame([iso_column(readings.time), names.gather(readings.index), value])
