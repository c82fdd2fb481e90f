"""The rows of a text table as cells. Clean rows go straight through polars; others are first mended line by line."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.tables.cells import BLANK, Cells, Report, TableError, quoted
from connectors.tables.column_names import TIME, key, unique_names
from connectors.tables.columns.numbers import is_number
from connectors.tables.settings import TableSettings
from connectors.tables.size_limits import LONG_LINE, MAX_COLUMNS, MAX_HEADER_CHANGES, MAX_LINE_BYTES, max_cells
from connectors.tables.text.fast import parse_csv, read_clean
from connectors.tables.text.heading import is_marked_row, is_value
from connectors.tables.text.layout import Layout, units_by_name
from connectors.tables.text.lines import COMMENT, after_lines, count_of, split, whole_row
from connectors.tables.time.stamps import is_stamp

_TIME_CELL = rf"(?i)(?:^|[\s,;|\"#_])(?:{'|'.join(sorted(TIME))})(?:$|[\s,;|\"_(\[])"


def read_rows(
    data: bytes, layout: Layout, settings: TableSettings, report: Report, *, null_words: bool = True
) -> list[tuple[Layout, Cells]]:
    """The lines from `layout.start` on, a part for each header among them. `null_words` lets polars blank `NA`."""
    if not data.endswith(b"\n"):
        data += b"\n"
    start = after_lines(data, layout.start)
    count, size = count_of("\n", data, start), len(data) - start
    _check_size(count, layout, size)
    line = np.arange(count) + layout.start + 1
    if cells := read_clean(data, line, layout, settings, null_words):
        return [(layout, _described(cells, layout))]
    lines = pl.Series([data.decode(errors="replace")]).str.split("\n")[0].slice(layout.start, count)
    lines = _mend(lines, line, layout, report)
    parts = []
    for own, rows in _sections(lines, layout):
        _check_size(count, own, size)
        if settings.columns and own.names != layout.names:
            report.doubt("header", "the header changes, so the given names hold only above it", own.start)
        parts.append((own, _described(_read_mended(lines.gather(rows), line[rows], own, report), own)))
    return parts


def _described(cells: Cells, layout: Layout) -> Cells:
    frame = (
        cells.frame[[name for name in layout.names if name not in layout.left_out]] if layout.left_out else cells.frame
    )
    return replace(
        cells,
        frame=frame,
        units=layout.units,
        preamble=layout.preamble,
        separator=layout.separator,
        stations=layout.stations,
    )


def _check_size(rows: int, layout: Layout, text_bytes: int) -> None:
    if len(layout.names) > MAX_COLUMNS or rows * len(layout.names) > max_cells(text_bytes):
        raise TableError("too_many_columns", "the header has far more columns than the rows have cells")


def _mend(lines: pl.Series, line: NDArray[np.int64], layout: Layout, report: Report) -> pl.Series:
    """Lines that are each one well-quoted row, or else empty. With spaces as the separator, tabs take their place."""
    long = lines.str.len_bytes() > MAX_LINE_BYTES
    report.refuse("line_too_long", line[long.to_numpy()], LONG_LINE)
    lines = lines.set(long, "").str.replace_many(["\0", "\r", "\ufeff", "\x1a"], [""] * 4)
    comments = lines.str.contains(COMMENT).to_numpy(writable=True)
    for at in np.flatnonzero(comments):
        comments[at] = not is_marked_row(lines[int(at)], layout.separator, len(layout.names))
    passed = (pl.Series(comments) & ~lines.str.contains(_TIME_CELL)) | lines.str.contains(BLANK)
    if comments.any():
        report.inferred.append(f"comments among the rows are left out, such as {quoted(lines[int(comments.argmax())])}")
    lines = lines.set(passed, "")
    mark = pl.escape_regex(layout.separator)
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
    well_quoted = rf"^{cell}(?:{mark}{cell})*$"
    has_quote = lines.str.contains('"', literal=True)
    if layout.separator == " ":
        odd = has_quote
        lines = lines.zip_with(odd, lines.str.strip_chars().str.replace_all(r"\s+", "\t"))
    else:
        odd = has_quote & ~lines.str.contains(well_quoted) if has_quote.any() else has_quote
    if not odd.any():
        return lines
    text, broken = lines.to_list(), []
    for at in odd.arg_true():
        if row := whole_row(text, at):
            text[at : at + len(row)] = row
        else:
            broken.append(at)
            text[at] = ""
        if text[at]:
            cells = ('"' + one.replace('"', '""') + '"' for one in split(text[at], layout.separator))
            text[at] = _separator(layout).join(cells)
    report.refuse("malformed", line[broken], "a row with a quote that is never closed")
    return pl.Series(text, dtype=pl.String)


def _separator(layout: Layout) -> str:
    return "\t" if layout.separator == " " else layout.separator


def _sections(lines: pl.Series, layout: Layout) -> list[tuple[Layout, NDArray[np.intp]]]:
    """The rows under each header. A logger that restarts writes its header again, not always the same one."""
    data = (lines != "").to_numpy(writable=True)
    like_header = _TIME_CELL + rf'|^[#" ]*{pl.escape_regex(layout.names[0][:100])}\b'
    layouts = [layout]
    for at in lines.str.contains(like_header).arg_true():
        if not data[at]:  # the units under the header before
            continue
        cells = split(lines[at].lstrip("# \t") if re.match(r"#\s*\w", lines[at]) else lines[at], _separator(layout))
        if any(is_number(cell) or is_stamp(cell) for cell in cells if cell not in layout.names):
            data[at] = not lines[at].startswith("# ") or is_marked_row(lines[at], _separator(layout), len(layout.names))
            continue
        last = layouts[-1]
        names, known = last.names if cells == last.written else unique_names(cells), last.names
        units = _units_below(lines, at, last, len(cells))
        timed = any(key(name) in TIME for name in names) and any(key(name) in TIME for name in known)
        if names == known[: len(names)] and all(name.startswith("column ") for name in known[len(names) :]):
            changed = replace(last, units=units_by_name(known, units)) if units else last
        elif len(names) > 1 and (
            2 * len(set(names) & set(known)) > len(known) or (timed and _is_new_header(lines, at))
        ):
            own = units_by_name(names, units) if units else last.units
            changed = replace(last, names=names, units=own, has_header=True, written=[], left_out=[])
        else:
            data[at] &= not (re.match(COMMENT, lines[at]) or (lines[at].startswith("#") and len(cells) != len(known)))
            continue
        data[at : at + 1 + bool(units)] = False
        if changed != last:
            if len(layouts) > MAX_HEADER_CHANGES:
                raise TableError("malformed", f"the header changes more than {MAX_HEADER_CHANGES} times")
            layouts.append(replace(changed, start=layout.start + at + 1 + bool(units)))
    rows = np.flatnonzero(data)
    starts = np.searchsorted(rows, [one.start - layout.start for one in layouts[1:]])
    return list(zip(layouts, np.split(rows, starts), strict=True))


def _units_below(lines: pl.Series, at: int, layout: Layout, width: int) -> list[str]:
    """The line under a later header, in a table whose first header had a line of units."""
    cells = split(lines[at + 1], _separator(layout)) if layout.units and at + 1 < len(lines) else []
    return cells if len(cells) == width and not any(map(is_value, cells)) else []


def _is_new_header(lines: pl.Series, at: int) -> bool:
    """Not a comment, and not the `TS,RN` row under a Campbell header."""
    return not re.match(r'#|"?TS"?,"?RN\b', lines[at])


def _read_mended(lines: pl.Series, line: NDArray[np.int64], layout: Layout, report: Report) -> Cells:
    separator, width = _separator(layout), len(layout.names)
    bare = lines.str.replace_all(r'"[^"]*"', "q") if lines.str.contains('"', literal=True).any() else lines
    cells = bare.str.count_matches(separator, literal=True).to_numpy() + 1
    if (cells > width).any():  # separators at the end of a row are harmless
        lines = lines.str.replace(rf'(?:{pl.escape_regex(separator)} *(?:"")?)+$', "").zip_with(
            pl.Series(cells > width), lines
        )
        bare = lines.str.replace_all(r'"[^"]*"', "q")
        cells = bare.str.count_matches(separator, literal=True).to_numpy() + 1
    # Where spaces separate, nothing shows which cell a short row lacks.
    wrong = cells != width if layout.separator == " " else cells > width
    report.refuse("malformed", line[wrong], lines.filter(wrong), f"does not have the header's {width} cells")
    body = (lines.filter(~wrong) + "\n").str.join("").cast(pl.Binary)[0]
    frame = parse_csv(body, 0, separator, dict.fromkeys(layout.names, pl.String))
    if frame.height != (~wrong).sum():
        raise TableError("malformed", "the quotes do not pair up")
    return Cells(frame, line[~wrong])
