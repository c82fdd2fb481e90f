"""The fast way through a text table: polars parses the numbers, as long as no line is odd."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.tables.cells import Cells
from connectors.tables.column_names import names_identity
from connectors.tables.columns.numbers import hundreds_beside_thousands, is_missing, is_number
from connectors.tables.settings import TableSettings
from connectors.tables.size_limits import MAX_LINE_BYTES
from connectors.tables.text.layout import Layout
from connectors.tables.text.lines import COMMENT, after_lines, count_of, split

_FLOAT = {mark: re.compile(rf"[-+]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.ASCII) for mark in ".,"}
_CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that a float would not give back as written. They may turn out to name a station."""
_SAMPLE_BYTES = 8192
_SAMPLE_ROWS = 30


def read_clean(
    data: bytes, line: NDArray[np.int64], layout: Layout, settings: TableSettings, null_words: bool
) -> Cells | None:
    """Floats where the first rows have nothing else, and text elsewhere. None if any line turns out to be odd."""
    start, half = after_lines(data, layout.start), MAX_LINE_BYTES // 2
    long_line = any(data.find(b"\n", at, at + half) < 0 for at in range(start, len(data), half))
    if layout.separator == " " or long_line or data.find(b"\0", start) >= 0:
        return None
    sample = data[start : data.find(b"\n", min(start + _SAMPLE_BYTES, len(data) - 1))].decode(errors="replace")
    if not (mark := _decimal_mark(sample, layout, settings)):
        return None
    rows = (split(text, layout.separator) for text in sample.split("\n")[:_SAMPLE_ROWS])
    whole_rows = [row for row in rows if len(row) == len(layout.names)]
    given = {name.strip().casefold() for name in settings.id_column}
    labels = {
        name for at, name in enumerate(layout.names, 1) if names_identity(name) or {name.casefold(), str(at)} & given
    }
    floats: dict[str, tuple[str, ...]] = {}
    blanks: set[str] = set()
    for name, cells in zip(layout.names, zip(*whole_rows, strict=True), strict=False):
        filled = set(cells) - {""}
        odd = {cell for cell in filled if not _FLOAT[mark].fullmatch(cell)}
        if any(("," if mark == "." else ".") in cell and is_number(cell) for cell in odd):
            return None
        if name in labels or any(map(_CODE.fullmatch, filled)):
            continue
        if odd < filled and all(null_words and is_missing(one, settings.missing) for one in odd):
            floats[name] = cells
            blanks |= odd
    if not floats:
        return None
    schema = {name: pl.Float64 if name in floats else pl.String for name in layout.names}
    try:
        frame = parse_csv(data, layout.start, layout.separator, schema, blanks=blanks, comma=mark == ",")
    except pl.exceptions.PolarsError:
        return None
    first = frame.to_series()
    if frame.height != len(line) or (first.dtype == pl.String and first.str.contains(COMMENT).any()):
        return None
    if blanks and any(frame[name].has_nulls() for name in labels):  # a station may be called NA
        return None
    if mark == "," and _may_group_thousands(frame, floats, count_of(".", data, start), layout.separator):
        return None
    return Cells(frame, line, decimal="comma" if mark == "," else "point")


def parse_csv(
    data: bytes,
    skip: int,
    separator: str,
    schema: Mapping[str, type[pl.DataType]],
    *,
    blanks: Collection[str] = (),
    comma: bool = False,
) -> pl.DataFrame:
    """The lines after the first `skip`, which polars passes over faster than the rest could be copied."""
    if data.startswith(b"x"):  # polars would take `x^` for the start of zlib data
        data, skip = b"\n" + data, skip + 1
    return pl.read_csv(
        data,
        has_header=False,
        skip_lines=skip,
        separator=separator,
        quote_char='"' if b'"' in data else None,
        schema=schema,
        missing_columns="insert",
        null_values=list(blanks) or None,
        decimal_comma=comma,
        raise_if_empty=False,
    )


def _decimal_mark(sample: str, layout: Layout, settings: TableSettings) -> str | None:
    """None if the first rows leave it open."""
    separator = layout.separator
    if settings.decimal == "comma" or (not settings.decimal and separator != "," and _proves(",", sample, separator)):
        return None if separator == "," else ","
    return None if separator == ";" and "." in sample and not _proves(".", sample, separator) else "."


def _proves(mark: str, sample: str, separator: str) -> bool:
    """Whether some cell has `mark` where it cannot be grouping thousands."""
    edge = rf'[\n\r" {re.escape(separator)}]'
    return bool(re.search(rf"{edge}-?(?:0[{mark}]\d+|\d{{1,20}}[{mark}](?:\d\d?|\d{{4,20}})){edge}", sample + "\n"))


def _may_group_thousands(frame: pl.DataFrame, floats: dict[str, tuple[str, ...]], points: int, separator: str) -> bool:
    """Beside decimal commas, polars takes the point in a late 1.234 for a decimal mark, and the comma in 1,013 too."""
    texts = (column for column in frame if column.dtype == pl.String)
    if points != sum(int(column.str.count_matches(".", literal=True).sum()) for column in texts):
        return True
    unproven = (name for name, cells in floats.items() if not _proves(",", " ".join(["", *cells]), separator))
    return any(hundreds_beside_thousands(frame[name].to_numpy()) for name in unproven)
