"""Tables that carry their own types, as cells: Parquet files, data frames and arrays."""

import io
from typing import Any

import numpy as np
import polars as pl

from connectors.tables.cells import Cells, TableError
from connectors.tables.column_names import names_identity, unique_names
from connectors.tables.size_limits import MAX_COLUMNS, MAX_PARQUET_CELLS


def read_parquet(data: bytes) -> Cells:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        width = len(scan.collect_schema())
        if width > MAX_COLUMNS or width * scan.select(pl.len()).collect().item() > MAX_PARQUET_CELLS:
            raise TableError(
                "too_large", f"more than the limit of {MAX_COLUMNS:,} columns or {MAX_PARQUET_CELLS:,} cells"
            )
        return typed_cells(scan.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise TableError("unreadable", "the Parquet data is damaged or incomplete") from None


def typed_cells(table: Any) -> Cells:
    """From a polars or pandas frame, a dict of columns, or a 2-D array, whose columns are named by their numbers."""
    if isinstance(table, pl.DataFrame):
        given = table.get_columns()
    elif hasattr(table, "iloc"):
        index = [(table.index.name or "time", table.index)] if table.index.dtype.kind == "M" else []
        given = [_from_pandas(str(name), column) for name, column in [*index, *table.items()]]
    elif isinstance(table, dict):
        given = [pl.Series(str(name), column, strict=False) for name, column in table.items()]
    elif (array := np.asarray(table)).ndim == 2 and array.dtype.kind in "biuf":
        given = [pl.Series(str(at), column) for at, column in enumerate(array.T.astype(np.float64))]
    else:
        raise TableError("unreadable", "expected a data frame, or a 2-D array of numbers with a row per step")
    columns = [plain for column in given for plain in _plain(column)]
    if len({len(column) for column in columns}) > 1:
        raise TableError("unreadable", "the columns differ in length")
    frame = pl.DataFrame(dict(zip(unique_names(column.name for column in columns), columns, strict=True)))
    return Cells(frame, np.arange(frame.height) + 1)


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Through numpy, since polars' own conversion needs pyarrow."""
    if column.dtype.kind == "M":
        times = pl.Series(name, column.to_numpy("datetime64[ms]"))
        return times.dt.replace_time_zone("UTC") if getattr(column.dtype, "tz", None) else times
    if column.dtype.kind in "iuf":
        return pl.Series(name, column.to_numpy(np.float64, na_value=np.nan))
    return pl.Series(
        name, [None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)], pl.String
    )


def _plain(column: pl.Series) -> list[pl.Series]:
    """As text, floats or datetimes. Fields of a struct become columns; lists and binary data give none."""
    kind = column.dtype
    if kind == pl.Struct:
        fields = column.struct.unnest()
        return [plain for field in fields for plain in _plain(field.alias(f"{column.name}/{field.name}"))]
    if kind == pl.Datetime:
        return [column.dt.cast_time_unit("ms")]
    if kind.is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
        return []
    if kind == pl.Float32:  # by way of its digits, or 21.3 would become 21.299999
        return [column.cast(pl.String).cast(pl.Float64)]
    if kind.is_numeric() and not (kind.is_integer() and names_identity(column.name)):
        return [column.cast(pl.Float64)]
    return [column.cast(pl.String)]
