"""Which of a table's first rows is the header, and where the data starts."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from connectors.tables.column_names import TIME, is_subheading, key, names_time
from connectors.tables.columns.numbers import is_failure, is_missing, is_number
from connectors.tables.text.lines import Row, split
from connectors.tables.time.stamps import is_clock, is_stamp

SAMPLE_COLUMNS = 40
_RUN = 12
"""After so many rows of data in a row, no header is to come."""


def is_value(cell: str) -> bool:
    return is_number(cell) or is_stamp(cell) or is_clock(cell)


def is_marked_row(line: str, separator: str, width: int) -> bool:
    """Whether a line that starts like a comment is a row: it has all its cells, and a value after the first."""
    first, *rest = split(line, separator)
    commented_out = is_stamp(first.lstrip("#/ ")) or (separator == " " and not first.strip("#/"))
    return len(rest) == width - 1 and not commented_out and any(map(_is_plain_value, rest[:SAMPLE_COLUMNS]))


def _is_plain_value(cell: str) -> bool:
    return is_value(cell) and not is_subheading(cell)


def is_rule(row: Row) -> bool:
    """A line under a header, or the widths of its columns."""
    return all(re.fullmatch(r"\d+[sdn]|:?[-=_]+:?|", cell) for cell in row)


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells in the later rows, the greater if two tie, and the share of rows that have it."""
    later = rows[len(rows) // 3 :]
    count, width = max((count, width) for width, count in Counter(map(len, later)).items())
    return width, count / len(later)


def timed_headers(rows: list[Row]) -> list[int]:
    """The rows that name a time above a row that has one, with no such row in between."""
    found: list[int] = []
    filled = [at for at, row in enumerate(rows) if any(row)]
    free = 0
    for place, at in enumerate(filled):
        row = rows[at][:SAMPLE_COLUMNS]
        columns = [column for column, cell in enumerate(row) if not cell[:1].isdigit() and key(cell) in TIME]
        if at < free or not columns or any(map(_is_time, row)):
            continue
        for below in filled[place + 1 : place + 5]:
            if len(rows[below]) == len(rows[at]) and any(_is_time(rows[below][column]) for column in columns):
                found.append(at)
                free = below
                break
    return found


def _is_time(cell: str) -> bool:
    return is_stamp(cell) or (len(cell) >= 10 and cell[:10].isdigit())


def _half_are(test: Callable[[str], bool], cells: Row) -> bool:
    """Whether at least half of the cells pass. The later ones are tested only if they can change that."""
    middle = len(cells) // 2 + 1
    passed = sum(map(test, cells[:middle]))
    return 2 * passed >= len(cells) or (passed > 0 and 2 * (passed + sum(map(test, cells[middle:]))) >= len(cells))


class Shape:
    """What rows of data look like, judged from a sample that ends in such rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.width, _ = usual_width(rows)
        self.rows = [row for row in rows[len(rows) // 3 :] if len(row) == self.width]
        dated = [row for row in self.rows if any(map(_is_time, row[:SAMPLE_COLUMNS]))]
        if dated and (len(self.rows) <= 12 or 2 * len(dated) > len(self.rows)):
            self.rows = dated[len(dated) // 2 :]
        columns = [
            [row[at] for row in self.rows if not is_missing(row[at])] for at in range(min(self.width, SAMPLE_COLUMNS))
        ]
        self.used = [at for at, cells in enumerate(columns) if cells]
        self.typed = [at for at in self.used if _half_are(is_value, columns[at])]
        timed = [at for at in self.typed if _half_are(is_stamp, columns[at])]
        self.stamped = [at for at in timed if not columns[at][-1].isdigit()]
        clocks = (at + 1 for at in timed if at + 1 in self.typed and is_clock(columns[at + 1][-1]))
        self.clock_column = next(clocks, None)

    def _tally(self, row: Row) -> tuple[int, int]:
        """How many values, and how many words, a row has where the data has values."""
        cells = [row[at] for at in self.typed if at < len(row)]
        cells = [cell for cell in cells if not is_missing(cell) and not is_failure(cell)]
        values = sum(map(is_value, cells))
        return values, len(cells) - values

    def is_data(self, row: Row) -> bool:
        values, words = self._tally(row)
        if not values or row[0].endswith(":") or any(key(row[at]) in TIME for at in self.typed if at < len(row)):
            return False
        if self.stamped:
            return any(at < len(row) and is_stamp(row[at]) for at in self.stamped)
        return values >= words and 2 * len(row) > self.width and not all(map(is_subheading, filter(None, row)))

    def could_be_header(self, row: Row) -> bool:
        named = sum(at < len(row) and bool(row[at]) for at in self.used)
        enough = named >= 0.6 * len(self.used) or (named == len(self.used) - 1 > 0 and not row[0])
        return enough and (not self.typed or self._tally(row)[1] > 0) and not any(map(_is_time, row[:SAMPLE_COLUMNS]))

    def is_numbered_header(self, row: Row) -> bool:
        """Such as `country,2019,2020` or `0,1,2`, which look like data."""
        numbers = [row[at] for at in self.typed if at < len(row) and row[at]]
        if self.stamped or len(numbers) < 2 or not all(cell.isascii() and cell.isdigit() for cell in numbers):
            return False
        steps = {int(b[:18]) - int(a[:18]) for a, b in pairwise(numbers)}
        return len(steps) == 1 and min(steps) > 0 and (len(numbers) < len(row) or numbers[:2] == ["0", "1"])

    def _has_readings(self, row: Row) -> bool:
        """Whether it is a row of data whose time is blank or spoilt."""
        times = [row[at] for at in self.stamped if at < len(row)]
        spoilt = all(is_missing(cell) or is_failure(cell) or cell.lstrip("#/ ")[:1].isdigit() for cell in times)
        return spoilt and any(map(_is_plain_value, row[:SAMPLE_COLUMNS]))

    def is_units(self, row: Row) -> bool:
        cells = [cell for cell in row[:SAMPLE_COLUMNS] if cell]
        if self.stamped:
            return not any(map(is_stamp, cells)) and not self._has_readings(row)
        if set(cells) == {"-"}:
            return True
        return self._tally(row)[1] > 0 and 3 * sum(map(is_subheading, cells)) >= len(cells)


def find_heading(
    rows: list[Row], comments: set[int], shape: Shape, separator: str, start: int | None
) -> tuple[int | None, int]:
    """The header's row, if there is one, and the first row of data, unless `start` says which that is."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    if start is not None:
        above = [at for at in filled if at < start and not shape.is_data(rows[at]) and shape.could_be_header(rows[at])]
        return _best_header(rows, above, comments, shape, separator, start), start
    data: list[int] = []
    for place, at in enumerate(filled):
        data += [at] if at not in comments and shape.is_data(rows[at]) else []
        if len(data) >= _RUN and data[-_RUN] == filled[place + 1 - _RUN]:
            filled = filled[: place + 1]
            break
    heads = [at for at in sorted(set(filled) - set(data)) if shape.could_be_header(rows[at])]
    heads = [at for at in heads if at not in comments or len(rows[at]) == shape.width]
    if not data:  # all text
        first = next((at for at in [*heads, *filled] if at not in comments), 0)
        return first, first + 1
    # What looks like data may be part of a preamble: so it is if a header with a time, or a blank line, comes next.
    start = data[0]
    named = [at for at in heads if at < data[-1] and any(key(cell) in TIME for cell in rows[at][:SAMPLE_COLUMNS])]
    after_gap = [at for at in heads if start < at < min(start + 8, data[-1]) and not any(rows[at - 1])]
    if later := named or after_gap:
        start = next(at for at in data if at > later[0])
    header = _best_header(rows, [at for at in heads if at < start], comments, shape, separator, start)
    if header is None:
        return (start, start + 1) if shape.is_numbered_header(rows[start]) else (None, start)
    below = (at for at in filled if header < at < start and at not in comments)
    return header, next((at for at in below if not shape.is_units(rows[at])), start)


def _best_header(
    rows: list[Row], above: list[int], comments: set[int], shape: Shape, separator: str, start: int
) -> int | None:
    """A line of a preamble can have as many cells as a row by chance, so a header needs more to show for itself."""

    def belongs(at: int) -> bool:
        row, commented = rows[at][:SAMPLE_COLUMNS], at in comments
        fits = not commented and len(rows[at]) == shape.width
        timed = any(key(cell) in TIME for cell in row) or (len(rows[at]) == shape.width and any(map(names_time, row)))
        if ":" in row or "=" in row or (not timed and not fits and any(map(is_number, row))):
            return False
        if timed or (fits and separator != " "):
            return True
        between = (rows[one] for one in range(at + 1, start) if commented or one not in comments)
        others = (one[:SAMPLE_COLUMNS] for one in between if commented or len(one) not in (len(rows[at]), shape.width))
        return all(is_rule(one) or 2 * sum(map(is_subheading, one)) >= sum(map(bool, one)) for one in others)

    ranked = sorted(
        above, key=lambda at: (_header_score(rows[at], shape) - (at in comments) / 4, any(rows[at + 1]), -at)
    )
    return next(filter(belongs, reversed(ranked[-20:])), None)


def _header_score(row: Row, shape: Shape) -> float:
    cells = [cell for cell in row[:SAMPLE_COLUMNS] if cell] or [""]
    score = len(cells) / min(max(len(row), shape.width), SAMPLE_COLUMNS) + (len(row) == shape.width) / 2
    score -= cells[0].endswith(":") + 0.4 * sum(map(is_number, cells)) / len(cells)
    where = [row[at] for at in shape.stamped if at < len(row)] if shape.stamped else cells
    score += any(map(names_time, where)) + any(key(cell) in TIME for cell in where)
    # One-letter names look like units too, so this only tells apart rows that are otherwise close.
    return score - (0.6 if shape.stamped else 0) * sum(map(is_subheading, cells)) / len(cells)
