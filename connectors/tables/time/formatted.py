"""Times in the format that the user gave."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from connectors.core.times import DAY
from connectors.tables.column_names import names_time
from connectors.tables.time.numeric import floats, midnights, on_day_of_year, with_century
from connectors.tables.time.stamps import Stamps, Times, clock_of, month_number
from connectors.tables.time_format import TimeFormat

_TRIED_COLUMNS = 40


def fitting_columns(frame: pl.DataFrame, form: TimeFormat) -> Iterator[list[str]]:
    """The runs of neighbouring columns that the format could be about, the likeliest first."""
    names, head = frame.columns[:_TRIED_COLUMNS], frame.head(20)
    runs = [names[at : at + count] for count in range(1, len(form.widths) + 1) for at in range(len(names) - count + 1)]
    for run in sorted(runs, key=lambda run: not names_time(run[0])):
        if 2 * np.isfinite(read_formatted(head, run, form).wall).sum() >= head.height:
            yield run


def read_formatted(frame: pl.DataFrame, columns: list[str], form: TimeFormat) -> Stamps:
    """The format is about the cells of `columns`, joined with spaces."""
    zone = "Z" if form.in_utc else None
    if form.step is not None:
        count = floats(frame[columns[0]]) if len(columns) == 1 else np.full(frame.height, np.nan)
        return Stamps(np.round((form.origin or 0) + count * form.step), zone)
    widths = form.widths if len(form.widths) == len(columns) else [0] * len(columns)
    text = pl.select(pl.concat_str(map(_written, frame[columns], widths), separator=" ")).to_series()
    parts = text.str.extract_groups(form.pattern).struct.unnest()
    clock = np.where(parts.to_series().is_null().to_numpy(), np.nan, clock_of(parts))
    return Stamps(
        np.round(_dates(parts, clock, form.origin) + clock), parts["zone"] if "zone" in parts.columns else zone
    )


def _written(column: pl.Series, width: int) -> pl.Series:
    """With the leading zeros that a number has lost: 959 is 0959."""
    text = column.cast(pl.String).str.strip_chars()
    return (text.str.strip_suffix(".0") if column.dtype == pl.Float64 else text).str.zfill(width)


def _dates(parts: pl.DataFrame, clock: Times, origin: float | None) -> Times:
    """A time that leaves out its date, or its year, is in the next one whenever it falls back by over half of one."""
    ones = np.ones(parts.height)
    if {"year", "month", "month_name", "day", "doy"}.isdisjoint(parts.columns):
        return (origin or 0) // DAY * DAY + _falls(clock, DAY / 2) * DAY
    month, day, doy = (floats(parts[part]) if part in parts else ones for part in ("month", "day", "doy"))
    if "month_name" in parts:
        names = parts["month_name"]
        known = {name: month_number(name) for name in names.drop_nulls().unique()}
        month = floats(names.replace_strict(known, default=None, return_dtype=pl.Float64))
    if "year" in parts:
        year = with_century(floats(parts["year"]))
    else:
        first = np.datetime64(int(origin or 0), "ms").astype("datetime64[Y]").astype(int) + 1970
        year = first + _falls(month * 30 + doy, 180)
    return on_day_of_year(year, doy) if "doy" in parts else midnights(year, month, day)


def _falls(values: Times, least: float) -> Times:
    """How often, up to each row, the values have fallen by more than `least`."""
    filled = pl.Series(values, nan_to_null=True).forward_fill().to_numpy()
    return np.cumsum(np.diff(filled, prepend=np.nan) < -least, dtype=np.float64)
