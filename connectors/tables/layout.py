"""Where a text table starts, what separates its cells, and what its columns are called."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, pairwise

from connectors.tables.cells import TableError
from connectors.tables.limits import LONG_LINE, MAX_COLUMNS, MAX_HEADING_LINES, MAX_LINE_BYTES
from connectors.tables.names import TIME, is_subheading, key, names_time, unique_names
from connectors.tables.numbers import is_missing, is_number
from connectors.tables.stamps import is_clock, is_stamp

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
"""In order of preference: the earlier ones are rarer inside cells."""
HEAD_BYTES = 4 * MAX_LINE_BYTES
"""Enough of a file to find its layout in."""
_SAMPLE_ROWS = 40
_SAMPLE_COLUMNS = 60
_BLANK = ' \t\r,;|"\0'

Row = list[str]


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    names: list[str]
    units: dict[str, str]
    preamble: str
    start: int
    """The number of lines above the first row of data."""
    has_header: bool = True


def split(line: str, separator: str) -> Row:
    if '"' not in line:
        return line.split() if separator == " " else [cell.strip() for cell in line.split(separator)]
    try:
        line = line.strip() if separator == " " else line.rstrip("\r")
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def find_layout(data: bytes) -> Layout:
    """Raises TableError, with the reason `empty` where more lines could still make a table of it."""
    lines = _first_lines(data)
    filled = [line for line in lines if line.strip(_BLANK) and not _is_comment(line)]
    if sum(len(re.findall(r"[\x01-\x08\x0e-\x1a]", line[:200])) for line in filled[:20]) > 10:
        raise TableError("unreadable", "this is not a text table, JSON Lines or Parquet")
    if not filled:
        raise TableError("empty", "there are no rows")
    # Blank lines and rows of bare separators say nothing; the last lines of the sample are the likeliest data.
    last = filled[-_SAMPLE_ROWS:]
    separator = max(SEPARATORS, key=lambda one: _fit(filled, last, one))
    rows = [split(line, separator) if line.strip(_BLANK) else [] for line in lines]
    shape = _Shape([split(line, separator) for line in last])
    if shape.width > MAX_COLUMNS:
        raise TableError("too_many_columns", f"more than the limit of {MAX_COLUMNS:,} columns")
    comments = {at for at, line in enumerate(lines) if _is_comment(line)}
    for at in comments:
        rows[at] = _uncommented(rows[at], shape.width)
    header, start = _find_heading(rows, comments, shape)
    preamble = "\n".join(lines[: start if header is None else header])[:2000]
    if header is None:
        return Layout(separator, unique_names([""] * shape.width), {}, preamble, start, has_header=False)
    if start >= len(rows) or not any(rows[start:]):
        raise TableError("empty", "there is a header but no rows")
    names = _grouped(rows[header], rows[header - 1] if header else [])
    units = next((row for row in rows[header + 1 : start] if any(row)), [])
    if separator == " " and len(names) == shape.width - 1 and shape.clock_column:  # one name over a date and a time
        names, units = ([*row[: shape.clock_column], "time", *row[shape.clock_column :]] for row in (names, units))
    if len(names) > MAX_COLUMNS:
        raise TableError("too_many_columns", f"more than the limit of {MAX_COLUMNS:,} columns")
    names = unique_names(names + [""] * shape.unnamed(len(names)))
    if all(re.fullmatch(r"\d+[sdn]|-+|", cell) for cell in units):  # widths, or a rule
        units = []
    given = {name: unit.strip("[]()")[:40] for name, unit in zip(names, units, strict=False) if unit}
    return Layout(separator, names, given, preamble, start)


def _first_lines(data: bytes) -> list[str]:
    """The heading and a few dozen rows of data. A last line that may be cut short is left out."""
    lines: list[str] = []
    at = with_digits = 0
    while at < min(len(data), HEAD_BYTES) and len(lines) < MAX_HEADING_LINES + _SAMPLE_ROWS:
        end = data.find(b"\n", at, at + MAX_LINE_BYTES + 1)
        if end < 0 and len(data) - at > MAX_LINE_BYTES:
            if len(lines) >= 2:
                break
            raise TableError("line_too_long", LONG_LINE, len(lines) + 1)
        line = data[at : end if end >= 0 else None].decode(errors="replace").replace("\0", "").rstrip("\r")
        lines.append(line)
        at = end + 1 if end >= 0 else len(data)
        with_digits = with_digits + 1 if re.search(r"\d", line) and not _is_comment(line) else 0
        if with_digits >= 3 * _SAMPLE_ROWS or (with_digits >= 5 and at > MAX_LINE_BYTES // 4):
            break
    return lines


def _is_comment(line: str) -> bool:
    return line.startswith(("#", "//")) and not re.match(r"#(?:[,;\t|]|N/A|[0-9A-Fa-f]{6}\b|\d)", line)


def _uncommented(row: Row, width: int) -> Row:
    first = row[0].lstrip("#/ ") if row else ""
    return [first, *row[1:]] if first or len(row) <= width else row[1:]


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_stamp(cell) or is_clock(cell)


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, the greater if two tie, and the share of rows that have it."""
    count, width = max((count, width) for width, count in Counter(map(len, rows[len(rows) // 3 :])).items())
    return width, count / len(rows[len(rows) // 3 :])


def _fit(lines: list[str], last: list[str], separator: str) -> float:
    """How well a separator does: it gives rows of one width, cells that are values, and a header to match."""
    if not any(separator in line for line in last):
        return -1 if separator != "," else 0
    rows = [split(line, separator) for line in last]
    width, share = _usual_width(rows)
    if width < 2:
        return -1
    cells = [cell for row in [row for row in rows if len(row) == width][-8:] for cell in row[:_SAMPLE_COLUMNS] if cell]
    values = sum(_is_value(cell) or is_missing(cell) for cell in cells) / max(len(cells), 1)
    heads = (split(line, separator) for line in lines[:200])
    named = any(len(row) == width and not any(map(_is_value, row[:_SAMPLE_COLUMNS])) for row in heads)
    if separator == " ":
        return values + share / 2 - 0.15 + named / 2 if values >= 0.5 else -1
    return values + share / 2 + named / 2 - 0.02 * list(SEPARATORS).index(separator)


class _Shape:
    """What rows of data look like, judged from a sample that is mostly such rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.width, _ = _usual_width(rows)
        self._rows = [row for row in rows[len(rows) // 3 :] if len(row) == self.width]
        self._columns = [
            [row[at] for row in self._rows if not is_missing(row[at])] for at in range(min(self.width, _SAMPLE_COLUMNS))
        ]
        self.used = [at for at, cells in enumerate(self._columns) if cells]
        dated = [row for row in self._rows if any(map(is_stamp, row[:_SAMPLE_COLUMNS]))]
        if len(self._rows) <= 5 and dated:  # so few rows that the heading may be most of them
            self._columns = [[cell] if not is_missing(cell) else [] for cell in dated[-1][:_SAMPLE_COLUMNS]]
        self.typed = [at for at, cells in enumerate(self._columns) if 2 * sum(map(_is_value, cells)) >= len(cells) > 0]
        stamped = [at for at in self.typed if 2 * sum(map(is_stamp, self._columns[at])) >= len(self._columns[at])]
        self.stamped = [at for at in stamped if not self._columns[at][-1].isdigit()]
        clocks = (at + 1 for at in stamped if at + 1 in self.typed and is_clock(self._columns[at + 1][-1]))
        self.clock_column = next(clocks, None)

    def unnamed(self, names: int) -> int:
        """How many columns a header of so many names leaves out. Values without a name point to a damaged row."""
        return 0 if self.used and names <= self.used[-1] and names > 1 and not self._rows[1:] else self.width - names

    def is_data(self, row: Row) -> bool:
        typed = [row[at] for at in self.typed if at < len(row)]
        values = sum(map(_is_value, typed))
        if not values or any(key(cell) in TIME for cell in typed):
            return False
        if self.stamped:
            return any(at < len(row) and is_stamp(row[at]) for at in self.stamped) and not row[0].endswith(":")
        words = sum(not _is_value(cell) and not is_missing(cell) for cell in typed)
        return values >= words and 2 * len(row) > self.width and not all(map(is_subheading, filter(None, row)))

    def could_be_header(self, row: Row) -> bool:
        named = sum(at < len(row) and bool(row[at]) for at in self.used)
        enough = named >= 0.6 * len(self.used) or (named == len(self.used) - 1 and not row[0])
        return bool(row) and named > 0 and enough

    def is_numbered_header(self, row: Row) -> bool:
        """Such as `country,2019,2020` or `0,1,2`, which look like data."""
        numbers = [row[at] for at in self.typed if at < len(row) and row[at]]
        if self.stamped or len(numbers) < 2 or not all(cell.isascii() and cell.isdigit() for cell in numbers):
            return False
        steps = {int(b[:18]) - int(a[:18]) for a, b in pairwise(numbers)}
        return len(steps) == 1 and min(steps) > 0 and (len(numbers) < len(row) or numbers[:2] == ["0", "1"])


def _find_heading(rows: list[Row], comments: set[int], shape: _Shape) -> tuple[int | None, int]:
    """The header's row, if there is one, and the first row of data."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    data = [at for at in filled if at not in comments and shape.is_data(rows[at])]
    heads = [at for at in sorted(set(filled) - set(data)) if shape.could_be_header(rows[at])]
    if not data:
        header = next((at for at in heads if at not in comments), filled[0])
        timed = any(key(cell) in TIME for at in heads[:4] for cell in rows[at][:_SAMPLE_COLUMNS])
        return header, len(rows) if timed and len(filled) <= 4 and not shape.typed else header + 1
    for start in data:
        above = [at for at in heads if at < start]
        header = max(above, key=lambda at: _header_score(rows[at], at, at in comments, shape), default=None)
        named_time = header is not None and any(map(names_time, rows[header][:_SAMPLE_COLUMNS]))
        if (named_time and shape.stamped) or not any(start < at <= start + 2 for at in heads) or start == data[-1]:
            break  # else it was a line of a preamble, with the header still to come
    if header is None or (header in comments and len(rows[header]) != shape.width):
        return (start, start + 1) if shape.is_numbered_header(rows[start]) else (None, start)
    # Rows under the header that are no units are data, however odd.
    below = (at for at in filled if header < at < start and at not in comments)
    return header, next((at for at in below if not _is_units(rows[at], shape)), start)


def _is_units(row: Row, shape: _Shape) -> bool:
    cells = [cell for cell in row[:_SAMPLE_COLUMNS] if cell]
    known = sum(map(is_subheading, cells))
    return 3 * known >= len(cells) or (bool(shape.stamped) and not any(map(_is_value, cells)))


def _header_score(row: Row, at: int, comment: bool, shape: _Shape) -> float:
    cells = [cell for cell in row[:_SAMPLE_COLUMNS] if cell]
    score = len(cells) / min(max(len(row), shape.width), _SAMPLE_COLUMNS) + (len(row) == shape.width) / 2
    score -= 1.5 * sum(map(is_subheading, cells)) / len(cells) + comment / 4 + cells[0].endswith(":")
    where = [row[place] for place in shape.stamped if place < len(row)] if shape.stamped else cells
    if any(map(names_time, where)):
        return score + 2 - at / 1e6
    return score + at / 1e6


def _grouped(names: Row, above: Row) -> Row:
    """Where names repeat, a row of stations above them tells them apart."""
    if len(set(filter(None, names))) == len(list(filter(None, names))) or not 1 < len(above) <= len(names):
        return names
    groups = list(accumulate(above + [""] * (len(names) - len(above)), lambda before, cell: cell or before))
    joined = [f"{group}/{name}" if group and name else name or group for group, name in zip(groups, names, strict=True)]
    return joined if len(set(joined)) == len(joined) else names
