"""Readings as CSV, one to a line."""

from collections.abc import Iterable
from typing import IO

import numpy as np
import polars as pl

from connectors.readings import Readings
from connectors.tables.write import iso_column, write_csv

_BLOCK = 500_000


def write_readings(blocks: Iterable[Readings], target: IO[bytes]) -> None:
    """Write `time,series,value`, each block in order of time."""
    target.write(b"time,series,value\n")
    for block in blocks:
        order = np.argsort(block.time, kind="stable")
        for at in range(0, len(block), _BLOCK):
            write_csv(_lines(block.take(order[at : at + _BLOCK])), target, header=False)


def _lines(readings: Readings) -> pl.DataFrame:
    names = pl.Series("series", [one.name for one in readings.series], pl.String)
    value = pl.Series("value", readings.value)
    counts = np.array([len(one.states) for one in readings.series])
    if counts.any():
        states = pl.Series([state for one in readings.series for state in one.states])
        rows = np.flatnonzero(counts[readings.index])
        places = (np.cumsum(counts) - counts)[readings.index[rows]] + readings.value[rows].astype(np.intp)
        value = value.cast(pl.String).scatter(rows, states.gather(places))
    return pl.DataFrame([iso_column(readings.time), names.gather(readings.index), value])
