"""A whole file's bytes as cells, whatever its format."""

import numpy as np

from connectors.tables.cells import Cells, Report
from connectors.tables.content import PARQUET, refuse_other_formats, utf8_lines
from connectors.tables.settings import TableSettings
from connectors.tables.text.delimited import read_rows
from connectors.tables.text.json_records import is_json_array, is_json_lines, read_records
from connectors.tables.text.layout import SEPARATORS, Layout, find_layout
from connectors.tables.text.lines import after_lines, split
from connectors.tables.typed import read_parquet


def read_cells(data: bytes, settings: TableSettings, report: Report, *, null_words: bool = True) -> list[Cells]:
    """One part, or one for each header where that changes."""
    if data.startswith(PARQUET):
        report.inferred.append("Parquet")
        return [read_parquet(data)]
    refuse_other_formats(data)
    data = utf8_lines(data, settings.encoding)
    if is_json_lines(data) or is_json_array(data):
        report.inferred.append("JSON")
        return [read_records(data, report)]
    layout = find_layout(data)
    report.inferred.append(describe(layout))
    data = _without_cut_row(data, layout, report)
    return [cells for _, cells in read_rows(data, layout, settings, report, null_words=null_words)]


def describe(layout: Layout) -> str:
    header = f"data from line {layout.start + 1}" if layout.has_header else "no header"
    return f"separated by {SEPARATORS[layout.separator]}; {header}"


def _without_cut_row(data: bytes, layout: Layout, report: Report) -> bytes:
    """A file copied while its logger wrote can end in half a row, whose last number would be wrong."""
    if data.endswith(b"\n"):
        return data
    tail = data[max(after_lines(data, layout.start), len(data) - 65536) :]
    *before, last = (split(line.decode(errors="replace"), layout.separator) for line in tail.split(b"\n")[-6:])
    if len(before) < 2 or not any(last) or len(last) >= min(len(layout.names), *map(len, before[1:])):
        return data
    report.refuse("partial", np.array([data.count(b"\n") + 1]), "a last row that is cut short")
    return data[: data.rfind(b"\n") + 1]
