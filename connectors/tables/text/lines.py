"""The lines of a text table: their cells, their comments, and quotes that run over a line end."""

import csv
import re
from collections.abc import Sequence

import numpy as np

from connectors.tables.cells import BLANK

Row = list[str]
COMMENT = r"^(?:(?:#+|//)(?: |$)|#(?:group|datatype|default)(?:,|$))"
"""Among the rows, where the annotations between the tables of an InfluxDB export count too."""
_QUOTED_LINES = 50


def after_lines(data: bytes, count: int) -> int:
    """The position after so many lines."""
    at = 0
    for _ in range(count):
        at = data.find(b"\n", at) + 1 or len(data)
    return at


def count_of(character: str, data: bytes, start: int) -> int:
    """Several times faster than `bytes.count`."""
    codes, part = np.frombuffer(data, np.uint8), 2**18
    return sum(int(np.count_nonzero(codes[at : at + part] == ord(character))) for at in range(start, len(data), part))


def split(line: str, separator: str) -> Row:
    """With a space as the separator, any run of blanks is one."""
    if '"' not in line:
        return line.split() if separator == " " else [cell.strip() for cell in line.split(separator)]
    try:
        line = line.strip() if separator == " " else line.rstrip("\r")
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def is_blank(line: str) -> bool:
    return bool(re.match(BLANK, line))


def is_comment(line: str) -> bool:
    """In a heading. Not a column called `#`, a spreadsheet's error, a colour or a number."""
    return line.startswith(("#", "//")) and not re.match(
        r"#(?:(?:##+)?[,;\t|]|N/A|NV\b|[A-Z/0]{3,12}[!?]|[0-9A-Fa-f]{6}\b|\d)", line
    )


def whole_row(lines: Sequence[str], at: int) -> list[str] | None:
    """What to put in place of the lines from `at` on, so that no quoted cell of that row runs over a line end.

    That is the row on one line, and a blank for each further line that it took. None if the quote is never closed.
    """
    if lines[at].count('"') % 2 == 0 or not re.search(r'(?:^|[,;|\t]) *"[^"]*$', lines[at].replace('""', "")):
        return [lines[at]]
    for end in range(at + 1, min(at + _QUOTED_LINES, len(lines))):
        if '"' not in (line := lines[end].replace('""', "")):
            continue
        if not re.match(r'[^"]*"(?:[,;|\t]|$)', line):
            break
        if line.count('"') % 2:
            return [" ".join(lines[at : end + 1])] + [""] * (end - at)
    return None
