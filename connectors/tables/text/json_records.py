"""JSON Lines, or one JSON document that holds records, as cells. Keys are flattened as they are in MQTT payloads."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from connectors.payloads.values import Refusal, flatten
from connectors.tables.cells import Cells, Report, TableError
from connectors.tables.column_names import TIME, key, names_identity, unique_names
from connectors.tables.size_limits import LONG_LINE, MAX_COLUMNS, MAX_LINE_BYTES, max_cells

_NUMBERS = {float, int, type(None)}


def is_json_lines(data: bytes) -> bool:
    """One of the first lines is enough: a rotation can cut the first, and some tools write a banner."""
    head = data[:4096]
    return bool(re.match(rb"\s*\{", head) or re.match(rb'(?:.*\n){1,3}\{".*\}\s*$', head, re.MULTILINE))


def is_json_array(data: bytes) -> bool:
    return bool(re.match(rb"\s*\[\s*[{\]]", data[:4096]))


def is_json_document(data: bytes) -> bool:
    """An array, or an object that is spread over lines."""
    return is_json_array(data) or bool(re.match(rb"\s*\{[ \r]*\n", data[:4096]))


def is_whole_object(line: bytes) -> bool:
    """A line of JSON shows by itself that it is finished."""
    try:
        return line.startswith(b"{") and line.endswith(b"}") and isinstance(from_json(line), dict)
    except ValueError:
        return False


def read_records(data: bytes, report: Report) -> Cells:
    # Lines with the same keys are gathered, so that a column is built from a few long runs.
    shapes: dict[tuple[str, ...], tuple[list[int], list[Any]]] = {}
    names: dict[str, None] = {}
    lines: list[int] = []
    for line, record in _records(data, report):
        if (shape := shapes.get(keys := tuple(record))) is None:
            shape = shapes[keys] = ([], [])
            names |= dict.fromkeys(keys)
            if len(names) > MAX_COLUMNS:
                raise TableError("too_many_columns", f"more than the limit of {MAX_COLUMNS:,} keys", line)
        shape[0].append(len(lines))
        shape[1].append(record.values())
        lines.append(line)
    if len(lines) * len(names) > max_cells(len(data)):
        raise TableError("too_many_columns", "nearly every line has keys of its own")
    runs: dict[str, tuple[list[int], list[Any]]] = {name: ([], []) for name in names}
    for keys, (rows, records) in shapes.items():
        for name, values in zip(keys, zip(*records, strict=True), strict=True):
            runs[name][0].extend(rows)
            runs[name][1].extend(values)
    columns = (_column(name, *run, len(lines)) for name, run in runs.items())
    frame = pl.DataFrame(dict(zip(unique_names(names), columns, strict=True)))
    return Cells(frame, np.array(lines if names else [], np.int64))


def _document(data: bytes) -> list[Any] | None:
    """The records of a file that is one JSON value. None for JSON Lines."""
    if not is_json_array(data) and not re.match(rb"\s*\{", data[:4096]):
        return None
    try:
        whole = from_json(data)
    except ValueError as error:
        if is_json_document(data):
            raise TableError("unreadable", f"not valid JSON: {error}") from None
        return None
    if isinstance(whole, list):
        return whole
    return _table_in(whole) or ([whole] if b"\n" in data.strip() else None)


def _table_in(whole: dict[str, Any]) -> list[Any] | None:
    """The rows in a web service's answer: its longest list of timed objects, or its lists beside a list of times."""
    if any(key(name) in TIME and not isinstance(value, list) for name, value in whole.items()):
        return None
    tables: list[list[Any]] = []
    for part in [whole, *(value for value in whole.values() if isinstance(value, dict))]:
        lists = {name: value for name, value in part.items() if isinstance(value, list) and value}
        for name, items in lists.items():
            if isinstance(items[0], dict) and any(key(field) in TIME for field in items[0]):
                tables.append(items)
            elif key(name) in TIME:
                columns = {other: cells for other, cells in lists.items() if len(cells) == len(items)}
                tables.append([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])
                break
    return max(tables, key=len, default=None)


def _records(data: bytes, report: Report) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, flat, with its line or its place in the array."""
    items: list[Any] | None = _document(data)
    array = items is not None
    items = data.split(b"\n") if items is None else items
    for line, item in enumerate(items, 1):
        try:
            if not array:
                if len(item) > MAX_LINE_BYTES:
                    raise Refusal("line_too_long", LONG_LINE)
                if not (item := item.strip(b" \t\r\0,")):
                    continue
                item = from_json(item)
            if not isinstance(item, dict):
                raise Refusal("malformed", "a value that is not a JSON object")
            kinds = set(map(type, item.values()))
            yield line, dict(flatten(item)) if dict in kinds or list in kinds else item
        except Refusal as refusal:
            report.refuse(refusal.reason, np.array([line]), refusal.detail)
        except ValueError as error:
            report.refuse("malformed", np.array([line]), f"a line that is not JSON ({str(error).split(' at line')[0]})")


def _column(name: str, rows: list[int], values: list[Any], height: int) -> pl.Series:
    if set(map(type, values)) <= _NUMBERS and not names_identity(name):
        try:
            numbers = np.full(height, np.nan)
            numbers[rows] = values
            return pl.Series(numbers, nan_to_null=True)
        except OverflowError:  # an integer of hundreds of digits is left to fail as text
            pass
    text = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    if len(rows) == height and rows == sorted(rows):
        return text
    return pl.repeat(None, height, dtype=pl.String, eager=True).scatter(rows, text)
