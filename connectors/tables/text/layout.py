"""How a text table is laid out: what separates its cells, what its columns are called, and where its rows start."""

import re
from dataclasses import dataclass

from connectors.tables.cells import TableError
from connectors.tables.columns.numbers import is_missing
from connectors.tables.limits import LONG_LINE, MAX_COLUMNS, MAX_HEADING_LINES, MAX_LINE_BYTES
from connectors.tables.names import names_time, unique_names
from connectors.tables.text.heading import (
    SAMPLE_COLUMNS,
    Shape,
    find_heading,
    is_marked_row,
    is_value,
    timed_headers,
    usual_width,
)
from connectors.tables.text.lines import Row, close_quote, is_blank, is_comment, split

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
"""In order of preference: the earlier ones are rarer inside cells."""
_SAMPLE_ROWS = 40


@dataclass(frozen=True)
class Layout:
    """Stored with the position in a followed file, so new fields need defaults."""

    separator: str
    names: list[str]
    units: dict[str, str]
    preamble: str
    start: int
    """The number of lines above the first row of data."""
    has_header: bool = True


def find_layout(data: bytes) -> Layout:
    """Raises TableError, with the reason `empty` where more lines could still make a table of it."""
    lines = _first_lines(data)
    comments = {at for at, line in enumerate(lines) if is_comment(line)}
    filled = [at for at, line in enumerate(lines) if not is_blank(line) and at not in comments]
    if sum(len(re.findall(r"[\x01-\x08\x0e-\x1a]", line[:200])) for line in lines[:20]) > 10:
        raise TableError("unreadable", "this is not a text table, JSON Lines or Parquet")
    # Campbell loggers and agencies write several lines before any row, and those can look like a table themselves.
    only_heading = all(re.match(r'[^,;\t]*:"?[,;\t]', lines[at]) for at in filled)
    if only_heading or (data.startswith(b'"TOA5"') and len(filled) <= 4):
        raise TableError("empty", "there are no rows")
    separator = max(SEPARATORS, key=lambda one: _fit([lines[at] for at in filled], one))
    rows = [[] if is_blank(line) else split(line, separator) for line in lines]
    if headers := timed_headers([[] if at in comments else row for at, row in enumerate(rows)]):
        rows = rows[: headers[1]] if headers[1:] else rows
        filled = [at for at in filled if headers[0] < at < len(rows)]
    shape = Shape([rows[at] for at in filled[-_SAMPLE_ROWS:]])
    below = (at for at in comments if filled and at > min(headers[:1] or filled) and at < len(rows))
    comments -= {at for at in below if is_marked_row(lines[at], separator, shape.width)}
    rows = [_uncommented(row, shape.width) if at in comments else row for at, row in enumerate(rows)]
    header, start = find_heading(rows, comments, shape)
    if max(shape.width, len(rows[header or 0])) > MAX_COLUMNS:
        raise TableError("too_many_columns", f"more than the limit of {MAX_COLUMNS:,} columns")
    preamble = "\n".join(lines[: start if header is None else header])[:2000]
    if header is None:
        return Layout(separator, unique_names([""] * shape.width), {}, preamble, start, has_header=False)
    if not any(rows[start:]):
        raise TableError("empty", "there is a header but no rows")
    names = _grouped(rows[header], rows[header - 1] if header else [])
    units = next((row for row in rows[header + 1 : start] if any(row)), [])
    if all(re.fullmatch(r"\d+[sdn]|:?-+:?|", cell) for cell in units):  # widths, or a rule
        units = []
    if (gap := _unnamed(names, shape, separator)) is not None:
        count = shape.width - len(names)
        name = "time" if gap == shape.clock_column else ""
        names, units = names[:gap] + [name] * count + names[gap:], units[:gap] + [""] * count + units[gap:]
    names = unique_names(names)
    given = {name: unit.strip("[]()")[:40] for name, unit in zip(names, units, strict=False) if unit}
    return Layout(separator, names, given, preamble, start)


def _first_lines(data: bytes) -> list[str]:
    """The heading, and rows of data after it."""
    lines: list[str] = []
    at = with_digits = 0
    while at < min(len(data), 4 * MAX_LINE_BYTES) and len(lines) < MAX_HEADING_LINES + _SAMPLE_ROWS:
        end = data.find(b"\n", at, at + MAX_LINE_BYTES + 1)
        if end < 0 and len(data) - at > MAX_LINE_BYTES:
            if len(lines) >= 2:
                break
            raise TableError("line_too_long", LONG_LINE, len(lines) + 1)
        line = data[at : end if end >= 0 else None].decode(errors="replace").replace("\0", "").rstrip("\r")
        lines.append(line)
        at = end + 1 if end >= 0 else len(data)
        with_digits = with_digits + 1 if re.search(r"\d", line) and not is_comment(line) else 0
        if with_digits >= 3 * _SAMPLE_ROWS or (with_digits >= 5 and at > MAX_LINE_BYTES // 4):
            break
    for at in range(len(lines)):
        close_quote(lines, at)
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


def _grouped(names: Row, above: Row) -> Row:
    """Where names repeat, a row of stations above them tells them apart."""
    if len(set(filter(None, names))) == len(list(filter(None, names))) or not 1 < len(above) <= len(names):
        return names
    groups = above + [""] * (len(names) - len(above))
    for at in range(1, len(groups)):
        groups[at] = groups[at] or groups[at - 1]
    joined = [f"{group}/{name}" if group and name else name or group for group, name in zip(groups, names, strict=True)]
    return joined if len(set(joined)) == len(joined) else names


def _unnamed(names: Row, shape: Shape, separator: str) -> int | None:
    """Where the columns are that a short header leaves out. None if there are none, or if the rows are at fault."""
    if len(names) >= shape.width:
        return None
    if len(names) == shape.width - 1:
        if separator == " " and shape.clock_column:  # one name over a date and a time
            return shape.clock_column
        numbered = [row[0] for row in shape.rows if row[0].isdigit()]
        if shape.stamped and shape.stamped[0] and names_time(names[shape.stamped[0] - 1]) and not shape.clock_column:
            return 0
        if not shape.stamped and separator != "," and len(set(numbered)) == len(shape.rows) > 3 and shape.rows[0][-1]:
            return 0  # row names, as R writes them
    if separator == "," and any(row[-1].isdigit() for row in shape.rows):  # decimal commas without quotes
        return None
    return len(names)
