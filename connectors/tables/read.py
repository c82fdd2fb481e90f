"""Tables in, readings or typed frames out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from connectors.errors import InputError
from connectors.readings import Readings
from connectors.series import Series
from connectors.tables.settings import TableSettings

_DEFAULTS = TableSettings()


def read_frame(path: Path, settings: TableSettings = _DEFAULTS) -> tuple[pl.DataFrame, list[str]]:
    """Any table, a row per data row: Float64, String and Datetime (UTC) columns, blanks null."""
    try:
        frame = pl.read_csv(path, infer_schema_length=None, try_parse_dates=True, null_values=["NA", *settings.missing])
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: {error}") from None
    return frame.with_columns(pl.selectors.numeric().cast(pl.Float64), pl.selectors.boolean().cast(pl.String)), []


def read_readings(paths: Sequence[Path], settings: TableSettings = _DEFAULTS) -> tuple[Readings, list[str]]:
    return Readings.join([frame_readings(read_frame(path, settings)[0]) for path in paths]), []


def frame_readings(table: Any) -> Readings:
    """From a polars or pandas frame, a dict of columns or a 2-D array. Without times, rows are a minute apart."""
    frame = pl.DataFrame(table)
    stamps = frame.select(pl.selectors.temporal())
    time = stamps[:, 0].dt.epoch("ms").to_numpy() if stamps.width else np.arange(frame.height) * 60_000
    series, columns = [], []
    for column in frame.drop(stamps.columns):
        states = tuple(column.drop_nulls().unique(maintain_order=True)) if column.dtype == pl.String else ()
        series.append(Series(column.name, kind="state" if states else None, states=states))
        columns.append((column.cast(pl.Enum(states)).to_physical() if states else column).cast(pl.Float64).to_numpy())
    return Readings.from_rows(series, time, np.column_stack(columns))
