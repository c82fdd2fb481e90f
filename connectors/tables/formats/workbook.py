"""The sheets of an .xlsx workbook as tab-separated text, so that they are read like any other table."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from connectors.tables.cells import TableError, quoted, some
from connectors.tables.size_limits import MAX_COLUMNS, MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

_STAMP = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?$"
_DAMAGED = "the workbook is damaged or incomplete"


def sheet_texts(data: bytes, wanted: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """The `wanted` sheets, by name or number, or else all that are not hidden. A line is a row of the sheet."""
    import fastexcel

    _check_size(data)
    try:
        book = fastexcel.read_excel(data)
        for name in dict.fromkeys(_find_sheet(book.sheet_names, one) for one in wanted) or book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (wanted or sheet.visible == "visible"):
                exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
                frame = pl.DataFrame(map(_as_written, sheet.to_polars(), exact))
                yield name, frame.write_csv(separator="\t", include_header=False).encode()
    except (fastexcel.FastExcelError, RuntimeError):
        raise TableError("unreadable", _DAMAGED) from None


def _find_sheet(names: list[str], wanted: str) -> str:
    numbered = {str(at): name for at, name in enumerate(names, 1)}
    if found := (numbered | {name.casefold(): name for name in names}).get(wanted.casefold()):
        return found
    cause = f"there is no sheet {quoted(wanted)}, only {some(list(map(quoted, names)))}"
    raise TableError("no_column", cause, None, "sheet", "NAME")


def _as_written(text: pl.Series, exact: pl.Series) -> pl.Series:
    """Numbers with all their digits, and times without the spreadsheet's rounding errors and its day zero."""
    if not text.count():
        return text
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    # A fourth decimal, since 1.234 could be taken for thousands.
    text = exact.cast(pl.String).zip_with(rounded, text).str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
    stamped = text.str.contains(_STAMP).fill_null(False)
    if stamped.any():
        times = text.set(~stamped, None).str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ms", strict=False)
        whole = times.dt.round("1s")
        times = whole.zip_with((times - whole).dt.total_milliseconds().abs() <= 5, times)
        written = times.dt.to_string("%Y-%m-%d" if (times == times.dt.truncate("1d")).all() else "%Y-%m-%d %H:%M:%S%.f")
        written = written.str.replace(r"^1899-12-3[01]$", "00:00:00").str.replace(r"^1899-12-3[01] ", "")
        text = written.str.replace(r"^1900-01-01(?: 00:00:00)?$", "24:00:00").fill_null(text)
    return text.str.replace_all(r"[\r\n\t]+", " ")


def _check_size(data: bytes) -> None:
    """A sheet is loaded as the whole rectangle around its cells, so one far cell could take any amount of memory."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise TableError(
                    "unreadable", "this is a zip archive and no .xlsx workbook; unpack it or save it as one"
                )
            if sum(one.file_size for one in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise TableError("too_large", f"more than the limit of {MAX_WORKBOOK_BYTES // 2**20} MiB, unpacked")
            for name in archive.namelist():
                width, height = _extent(archive.read(name))
                if width > MAX_COLUMNS or width * height > MAX_SHEET_CELLS:
                    limit = f"{MAX_COLUMNS:,} columns or {MAX_SHEET_CELLS:,} cells"
                    raise TableError("too_large", f"a sheet spans more than the limit of {limit}")
    except TableError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        raise TableError("unreadable", _DAMAGED) from None


def _extent(xml: bytes) -> tuple[int, int]:
    """The last column and the last row that have a cell with anything in it."""
    rows = pl.Series([xml.decode("latin-1")]).str.split("row>")[0]
    # A cell that does not say where it is follows the one before it, in the row that its `<row>` names.
    placed = rows.str.count_matches(r"""\sr\s*=\s*["'][A-Za-z]""").cast(pl.Int64)
    unplaced = int(np.max((rows.str.count_matches(r"[<:]c[\s>]") - placed).to_numpy(), initial=0))
    place = r"""\sr\s*=\s*["'][A-Za-z]""" + ("*" if unplaced else "+") + r"""[0-9]+["'](?:[^>]*[^>/])?>"""
    tags = rows.str.extract_all(place).explode().drop_nulls().str.to_uppercase()
    letters, digits = tags.str.extract_groups("([A-Z]*)([0-9]+)").struct.unnest()
    columns = (sum((ord(c) - 64) * 26**at for at, c in enumerate(one[::-1][:9])) for one in letters.unique())
    height = max(np.max(digits.cast(pl.Float64).to_numpy(), initial=0), len(rows))
    return max(columns, default=0) + unplaced, int(min(height, 1e12))
