"""How a text table is laid out: what separates its cells, what its columns are called, and where its rows start."""

import re
from dataclasses import dataclass, field, replace

from connectors.tables.cells import Report, TableError, quoted, some
from connectors.tables.column_names import TIME, is_subheading, key, unique_names
from connectors.tables.columns.numbers import is_missing
from connectors.tables.settings import SEPARATORS, TableSettings
from connectors.tables.size_limits import LONG_LINE, MAX_COLUMNS, MAX_HEADING_LINES, MAX_LINE_BYTES
from connectors.tables.text.header import Header, aligned, continues, joined, widened
from connectors.tables.text.heading import (
    SAMPLE_COLUMNS,
    Shape,
    find_heading,
    is_marked_row,
    is_rule,
    is_value,
    timed_headers,
    usual_width,
)
from connectors.tables.text.lines import Row, is_blank, is_comment, split, whole_row

_SAMPLE_ROWS = 40


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Stored with the position in a followed file, so new fields need defaults."""

    separator: str
    names: list[str]
    units: dict[str, str]
    preamble: str
    start: int
    """The number of lines above the first row of data."""
    has_header: bool = True
    written: list[str] = field(default_factory=list)
    """The header's own cells, where the names differ from them."""
    stations: dict[str, str] = field(default_factory=dict)
    """From the row above the header."""
    left_out: list[str] = field(default_factory=list)


def find_layout(data: bytes, settings: TableSettings, report: Report) -> Layout:
    """Raises TableError, with the reason `empty` where more lines could still make a table of it."""
    given = settings.header_lines
    top = settings.data_from - 1 if settings.data_from else given.stop if given else 0
    if given and top < given.stop:
        raise TableError("unreadable", f"the rows cannot start at line {top + 1} if the header is line {given.stop}")
    lines = _first_lines(data, top)
    separator, rows, comments, shape = _rows(lines, top, settings)
    header, start = _heading(rows, comments, shape, separator, settings)
    if max(shape.width, len(rows[header or 0])) > MAX_COLUMNS:
        raise TableError("too_many_columns", f"more than the limit of {MAX_COLUMNS:,} columns")
    if not any(rows[start:]):
        raise TableError("empty", "there is a header but no rows")
    report.inferred.append(
        f"separated by {SEPARATORS[separator]}s" if separator in SEPARATORS else "separated as given"
    )
    report.inferred.append("no header" if header is None else f"data from line {start + 1}")
    found = Header([""] * shape.width)
    if header is not None:
        own = given or range(header, header + 1)
        found = widened(_header(lines, rows[:start], own, shape, separator, may_grow=not given), shape, separator)
    names = found.names
    if settings.columns:
        names = _given_names(names, rows[start:], settings)
    elif header is not None:
        _check_fit(names, rows[start:], shape, header + 1, report)
    elif start and given is None:
        report.doubt("header", "no line above the rows names their columns", start + 1, "columns", "NAME,NAME")
    unique = unique_names(names)
    return Layout(
        separator=separator,
        names=unique,
        units=units_by_name(unique, found.units),
        preamble="\n".join(lines[: start if header is None else header])[:2000],
        start=start,
        has_header=header is not None,
        written=[] if header is None or rows[header] == unique else rows[header],
        stations={name: one for name, one in zip(unique, found.stations, strict=False) if name.startswith(f"{one}/")},
        left_out=[name for name, cell in zip(unique, names, strict=True) if settings.columns and cell == "-"],
    )


def units_by_name(names: Row, units: Row) -> dict[str, str]:
    return {name: unit.strip("[]()")[:40] for name, unit in zip(names, units, strict=False) if unit}


def _rows(lines: list[str], top: int, settings: TableSettings) -> tuple[str, list[Row], set[int], Shape]:
    """The separator, each line's cells, which lines are comments, and what the rows from `top` on look like."""
    comments = {at for at, line in enumerate(lines) if is_comment(line)}
    filled = [at for at in range(top, len(lines)) if not is_blank(lines[at]) and at not in comments]
    if sum(len(re.findall(r"[\x01-\x08\x0e-\x1a]", line[:200])) for line in lines[top : top + 20]) > 10:
        raise TableError("unreadable", "this is not a text table, a workbook, JSON or Parquet")
    # Campbell loggers and agencies write several lines before any row, and those can look like a table themselves.
    only_heading = all(re.match(r'[^,;\t]*:"?[,;\t]', lines[at]) for at in filled)
    if not filled or (not top and (only_heading or (lines[0].startswith('"TOA5"') and len(filled) <= 4))):
        raise TableError("empty", f"there are no rows from line {top + 1} on" if top else "there are no rows")
    sample = [lines[at] for at in [*(settings.header_lines or ()), *filled]]
    separator = settings.separator or max(SEPARATORS, key=lambda one: _fit(sample, one))
    rows = [[] if is_blank(line) else split(line, separator) for line in lines]
    headers = timed_headers([[] if at in comments else row for at, row in enumerate(rows)])
    if end := next((at for at in headers[0 if top else 1 :] if at > filled[0]), None):  # a second table
        rows = rows[:end]
    first = headers[0] if headers and not top else -1
    filled = [at for at in filled if first < at < len(rows)]
    shape = Shape([rows[at] for at in filled[-_SAMPLE_ROWS:]])
    below = (at for at in comments if (first if first >= 0 else filled[0]) < at < len(rows))
    comments -= {at for at in below if is_marked_row(lines[at], separator, shape.width)}
    rows = [_uncommented(row, shape.width) if at in comments else row for at, row in enumerate(rows)]
    return separator, rows, comments, shape


def _first_lines(data: bytes, top: int) -> list[str]:
    """The heading, which has at least `top` lines, and rows of data after it."""
    lines: list[str] = []
    at = with_digits = above = 0
    while at < min(len(data), above + 4 * MAX_LINE_BYTES) and len(lines) < top + MAX_HEADING_LINES + _SAMPLE_ROWS:
        end = data.find(b"\n", at, at + MAX_LINE_BYTES + 1)
        if end < 0 and len(data) - at > MAX_LINE_BYTES:
            if len(lines) >= top + 2:
                break
            raise TableError("line_too_long", LONG_LINE, len(lines) + 1)
        line = data[at : end if end >= 0 else None].decode(errors="replace").replace("\0", "").rstrip("\r")
        lines.append(line)
        at = end + 1 if end >= 0 else len(data)
        with_digits = with_digits + 1 if re.search(r"\d", line) and not is_comment(line) else 0
        if len(lines) <= top:
            above, with_digits = at, 0
        if with_digits >= 3 * _SAMPLE_ROWS or (with_digits >= 5 and at > above + MAX_LINE_BYTES // 4):
            break
    for at in range(len(lines)):
        if row := whole_row(lines, at):
            lines[at : at + len(row)] = row
    return lines


def _uncommented(row: Row, width: int) -> Row:
    first = row[0].lstrip("#/ ") if row else ""
    return [first, *row[1:]] if first or len(row) <= width else row[1:]


def _fit(lines: list[str], separator: str) -> float:
    """How well a separator does: it gives rows of one width, cells that are values, and a header to match."""
    last = lines[-_SAMPLE_ROWS:]
    rows = [split(line, separator) for line in last] if any(separator in line for line in last) else []
    width, share = usual_width(rows) if rows else (1, 1)
    if width < 2:
        return 0 if separator == "," else -1
    cells = [cell for row in [row for row in rows if len(row) == width][-4:] for cell in row[:SAMPLE_COLUMNS] if cell]
    values = sum(is_value(cell) or is_missing(cell) for cell in cells) / max(len(cells), 1)
    if separator == " " and values < 0.5:
        return -1
    heads = (split(line, separator) for line in lines[:200] if re.search(r"[^\W\d]", line))
    named = any(len(row) == width and not any(map(is_value, row[:SAMPLE_COLUMNS])) for row in heads)
    return values + share / 2 + named / 2 - 0.03 * list(SEPARATORS).index(separator)


def _heading(
    rows: list[Row], comments: set[int], shape: Shape, separator: str, settings: TableSettings
) -> tuple[int | None, int]:
    """The header's last line and the first row of data: as given, and otherwise as found."""
    given, first = settings.header_lines, settings.data_from and settings.data_from - 1
    if given:
        below = (at for at in range(given.stop, len(rows)) if any(rows[at]) and at not in comments)
        data = (at for at in below if shape.is_data(rows[at]) or not shape.is_units(rows[at]))
        return given[-1], next(data, len(rows)) if first is None else first
    header, start = find_heading(rows, comments, shape, separator, first)
    if given is None:
        return header, start
    # What was taken for a header may be a row: in a table of words, or if it is a run of numbers.
    if first is None and header == start - 1 and (not shape.typed or shape.is_data(rows[start - 1])):
        start -= 1
    return None, start


def _header(lines: list[str], rows: list[Row], own: range, shape: Shape, separator: str, *, may_grow: bool) -> Header:
    """From the lines `own`, and the units below them. With `may_grow`, a neighbouring line can be part of the names."""
    base = max(own, key=lambda at: len(rows[at]))

    def cells(at: int) -> Row:
        if separator != " " or len(rows[at]) in (shape.width, len(rows[base])):
            return rows[at]
        return aligned(lines[at].replace("#", " ", 1), lines[base].replace("#", " ", 1))

    names = rows[base]
    if separator == " " and len(names) > shape.width:  # names with spaces in them stand further apart
        apart = re.split(r"\s{2,}|\t", lines[base].strip("# \t"))
        if len(apart) in (shape.width, shape.width - bool(shape.clock_column)):
            return Header(apart)
    below = [at for at in range(own.stop, len(rows)) if any(rows[at]) and not is_rule(rows[at])]
    if may_grow and base and continues(cells(base - 1), names):
        own = range(base - 1, own.stop)
    elif may_grow and own.stop in below and _completes(cells(own.stop), names):
        own, below = range(own.start, own.stop + 1), below[1:]
    header = Header(cells(own[-1]))
    for at in reversed(own[:-1]):
        header = joined(cells(at), header.names)
    return replace(header, units=cells(below[0]) if below else [])


def _completes(below: Row, names: Row) -> bool:
    """Whether the line under repeated names tells them apart, and is not their units."""
    return len(set(names)) < len(names) and not any(map(is_subheading, below)) and continues(below, names)


def _given_names(found: Row, rows: list[Row], settings: TableSettings) -> Row:
    given = [name.strip() for name in settings.columns]
    widths = [len(row) for row in rows if any(row)]
    used = usual_width([row[: max(at for at, cell in enumerate(row, 1) if cell)] for row in rows if any(row)])[0]
    if not used <= len(given) <= max(*widths, len(found)):
        cause = f"{len(given)} columns are named, but the rows have {max(used, min(widths))} cells"
        raise TableError("no_column", cause, None, "columns", "NAME,NAME")
    return [name or own for name, own in zip(given, found + [""] * len(given), strict=False)]


def _check_fit(names: Row, rows: list[Row], shape: Shape, line: int, report: Report) -> None:
    """If no row reaches the last name, any cell may be the one that is left out. The time's place can show which."""
    width = max(map(len, rows))
    if not (unfilled := list(filter(None, names[width:]))):
        return
    cause = f"the header has {len(names)} cells, but every row has only {width}"
    timed = [at for at, name in enumerate(names) if key(name) in TIME]
    if timed and shape.stamped and shape.stamped[0] not in timed:
        raise TableError("ambiguous", f"{cause}, so the names do not fit", line, "columns", "NAME,NAME")
    cause += f", and is taken to lack {some(list(map(quoted, unfilled)))}; another cell may be the missing one"
    report.doubt("width", cause, line, "columns", "NAME,NAME")
