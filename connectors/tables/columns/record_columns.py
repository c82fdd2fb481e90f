"""The cells of a table of records, typed column by column, with a row for each record."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.units import conversion
from connectors.tables.cells import BLANK, Cells, Report, TableError, quoted, sample
from connectors.tables.column_names import spelling
from connectors.tables.columns.interpretation import measures
from connectors.tables.columns.numbers import Column, NumberReader, is_failure
from connectors.tables.columns.one_unit import converted
from connectors.tables.settings import TableSettings
from connectors.tables.time.stamps import Times, is_written_date, parse_stamps
from connectors.tables.time.time_columns import find_clock
from connectors.tables.time.zones import to_utc

_TOTAL = re.compile(r"(?i)\s*((grand |sub)?totals?|sum|summe|gesamt|average|mean):?\s*")
_CATEGORIES = ["none", "unknown", "nil", "mm"]
"""No reading among numbers, but an answer among words."""


def attributes(cells: Cells, settings: TableSettings, report: Report) -> pl.DataFrame:
    cells = _records(cells, report)
    reader = NumberReader(cells, cells.frame.columns, settings, report)
    clock = find_clock(cells, settings, report) if settings.time_column or settings.time_format else None
    for name in ("id_column", "flag_column", "bad_flag", "compass"):
        if getattr(settings, name):
            report.doubt(name, f"the option {name!r} is for readings, and has no effect on a table of records")
    columns = []
    for column in cells.frame:
        if clock and column.name in clock.columns:
            if column.name == clock.columns[0]:
                time = to_utc(clock.stamps, " ".join(clock.columns), cells, settings.timezone, report)
                columns.append(_datetimes(column.name, time))
            continue
        times = _times(cells, column, settings, report)
        columns.append(_numbers_or_text(cells, column, reader, report) if times is None else times)
    named = [one for one in columns if one.count() or not re.fullmatch(r"column \d+", one.name)]
    return pl.DataFrame({one.name: one for one in named or columns})


def _records(cells: Cells, report: Report) -> Cells:
    """Without empty rows and a last row of totals."""
    frame = cells.frame
    filled = np.zeros(frame.height, bool)
    for column in frame:
        if not filled.all():
            has = ~column.str.contains(BLANK) if column.dtype == pl.String else column.is_not_null()
            filled |= has.fill_null(False).to_numpy()
    if not filled.any():
        raise TableError("empty", "there are no rows")
    last = int(np.flatnonzero(filled)[-1])
    name, first = next((name, cell) for name, cell in frame.row(last, named=True).items() if cell is not None)
    if last and isinstance(first, str) and _TOTAL.fullmatch(first) and (frame[name] == first).sum() == 1:
        report.refuse("total", cells.line[last : last + 1], "a row of totals")
        filled[last] = False
    return cells if filled.all() else cells.take(filled)


def _times(cells: Cells, column: pl.Series, settings: TableSettings, report: Report) -> pl.Series | None:
    if column.dtype == pl.Datetime:
        return column.dt.convert_time_zone("UTC")
    few = sample(column)
    if 2 * sum(map(is_written_date, few)) <= len(few):
        return None
    time = to_utc(parse_stamps(column, cells.line, settings.date_order), column.name, cells, settings.timezone, report)
    if np.isfinite(time).sum() < 0.9 * column.count():
        return None
    return _datetimes(column.name, time)


def _datetimes(name: str, time: Times) -> pl.Series:
    return pl.Series(name, time, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))


def _numbers_or_text(cells: Cells, written: pl.Series, reader: NumberReader, report: Report) -> pl.Series:
    """Numbers if nearly all the cells are, else the text as written."""
    column = reader.read(written.name)
    number = np.where(np.isfinite(column.number), column.number, np.nan)
    if column.words:
        odd = column.word >= 0
        if (in_one_unit := _in_one_unit(column, number)) is not None:
            number, odd = in_one_unit, odd & np.isnan(number)
        # A few kinds of number beside a word, as in 2, 3, 4 and `5more`, are categories.
        slips = 10 * odd.sum() <= np.isfinite(number).sum() and len(np.unique(number[~odd])) > 8
        if not slips and not all(is_failure(column.words[at]) for at in np.flatnonzero(np.bincount(column.word[odd]))):
            text = column.cells(slice(None))
            if text.has_nulls():
                rest = written.str.strip_chars()
                kept = rest.str.to_lowercase().is_in(_CATEGORIES).fill_null(False) | pl.Series(np.isfinite(number))
                text = text.fill_null(rest.set(~kept, None))
            return _one_spelling(text).alias(written.name)
        report.refuse("bad_value", cells.line[odd], column.cells(odd), f"in {quoted(written.name)} is not a number")
        number[odd] = np.nan
    return pl.Series(written.name, number, nan_to_null=True)


def _in_one_unit(column: Column, number: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """None unless its cells have units that convert to the first, or multipliers."""
    rows, units = np.flatnonzero(column.word >= 0), list(filter(None, column.units))
    if not units or not len(rows) or not all(map(measures, units)):
        return None
    changes = [conversion(unit or units[0], units[0]) for unit in column.units]
    factors = column.multipliers(rows, np.flatnonzero((column.word < 0) & np.isfinite(number)))
    if (factors == 1).all() and None in changes:
        return None
    factor, offset = (factors, 0.0) if (factors > 1).any() else np.array(changes)[column.word[rows]].T
    number = number.copy()
    number[rows] = np.where((factor == 1) & (offset == 0), number[rows], converted(number[rows], factor, offset))
    return number


def _one_spelling(text: pl.Series) -> pl.Series:
    """Categories that differ only in case are one, spelled as it mostly is."""
    if text.n_unique() > 1000:
        return text
    words = text.drop_nulls().alias("word").value_counts().sort("count", "word", descending=True)["word"].to_list()
    usual: dict[str, str] = {}
    spelled = [usual.setdefault(spelling(word), word) for word in words]
    return text if spelled == words else text.replace(words, spelled)
