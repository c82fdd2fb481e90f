"""The names and units of the columns, from the lines of a header."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby

from connectors.tables.column_names import is_subheading, names_time
from connectors.tables.text.heading import Shape
from connectors.tables.text.lines import Row


@dataclass(frozen=True, slots=True)
class Header:
    """A cell for each column; `units` and `stations` may be empty."""

    names: Row
    units: Row = field(default_factory=list)
    stations: Row = field(default_factory=list)


def aligned(line: str, base: str) -> Row:
    """Where spaces separate: for each word of `base`, the words of `line` that stand nearest to it."""
    spans = [found.span() for found in re.finditer(r"\S+", base)]
    cells, at = [""] * len(spans), 0
    for word in re.finditer(r"\S+", line) if spans else ():
        while at + 1 < len(spans) and _gap(word.span(), spans[at + 1]) < _gap(word.span(), spans[at]):
            at += 1
        cells[at] = f"{cells[at]} {word[0]}".lstrip()
    return cells


def _gap(one: tuple[int, int], other: tuple[int, int]) -> int:
    """Negative where they overlap."""
    return max(one[0], other[0]) - min(one[1], other[1])


def continues(extra: Row, names: Row) -> bool:
    """Whether the row above or below the names is part of them: it tells repeated ones apart, or is words like them."""
    cells = list(filter(None, extra))
    if not 1 < len(extra) <= len(names) or not cells:
        return False
    if _repeat(names):
        return len(cells) > 1 and len(set(joined(extra, names).names)) > len(set(names))
    words = all(re.fullmatch(r"[^\W\d]+\.?", cell) for cell in cells) and 2 * sum(map(is_subheading, cells)) < len(
        cells
    )
    return words and not extra[0] and len(cells) > max(1, len(names) / 2 - 1) and not _stations(extra, names)


def _repeat(names: Row) -> bool:
    return len(set(filter(None, names))) < len(list(filter(None, names)))


def joined(upper: Row, lower: Row) -> Header:
    """`north` over `t` and `rh` gives `north/t` and `north/rh`; `Hi` over `Temp` gives `Hi Temp`."""
    width = max(len(upper), len(lower))
    upper, lower = (row + [""] * (width - len(row)) for row in (upper, lower))
    stations = _stations(upper, lower)
    pairs = zip(stations or upper, lower, strict=True)
    return Header([("/" if stations else " ").join(filter(None, pair)) for pair in pairs], stations=stations)


def _stations(upper: Row, lower: Row) -> Row:
    """Each column's station, if `upper` names stations: each once, over several columns or over the same ones."""
    filled: Row = []
    for cell in upper + [""] * (len(lower) - len(upper)):
        filled.append(cell or (filled[-1] if filled else ""))
    under = defaultdict(list)
    for station, name in zip(filled, lower, strict=True):
        under[station].append(name)
    if len(under) != len(list(groupby(filled))):
        return []
    blocks = [tuple(names) for station, names in under.items() if station]
    alike = sum(count for count in Counter(blocks).values() if count > 1)
    return filled if blocks and (alike == len(blocks) or sum(map(len, blocks)) >= 1.5 * len(blocks)) else []


def widened(header: Header, shape: Shape, separator: str) -> Header:
    """With a place for the columns that a short header leaves out, unless the rows are at fault."""
    names = header.names
    if (count := shape.width - len(names)) <= 0:
        return header
    numbered = {row[0] for row in shape.rows if row[0].isdigit()}
    row_names = not shape.stamped and separator != "," and len(numbered) == len(shape.rows) > 3 and shape.rows[0][-1]
    stamp = shape.stamped[0] if shape.stamped and not shape.clock_column else 0
    if count == 1 and separator == " " and shape.clock_column:  # one name over a date and a time
        at, name = shape.clock_column, "time"
    elif count == 1 and (row_names or (stamp and names_time(names[stamp - 1]))):  # as R writes them
        at, name = 0, ""
    elif separator == "," and any(row[-1].isdigit() for row in shape.rows):  # decimal commas without quotes
        return header
    else:
        return header if not names else replace(header, names=names + [""] * count)
    rows = zip((names, header.units, header.stations), (name, "", ""), strict=True)
    return Header(*(row and [*row[:at], cell, *row[at:]] for row, cell in rows))
