"""A whole file's content as cells or as readings, whatever its format."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from connectors.core.readings import Readings
from connectors.tables.cells import Cells, Report, TableError, quoted
from connectors.tables.columns.one_unit import OneUnit
from connectors.tables.formats.content import Content, content_of
from connectors.tables.formats.typed import read_parquet
from connectors.tables.formats.workbook import sheet_texts
from connectors.tables.melt import melt
from connectors.tables.settings import LAYOUT_SETTINGS, TableSettings
from connectors.tables.stations import station_prefixes, with_prefix
from connectors.tables.text.delimited import read_rows
from connectors.tables.text.json_records import is_json_array, is_json_lines, read_records
from connectors.tables.text.layout import Layout, find_layout
from connectors.tables.text.lines import after_lines, split


def read_cells(data: bytes, settings: TableSettings, report: Report, *, null_words: bool = True) -> list[Cells]:
    """One part, or one for each header where that changes. Of a workbook, the sheet that holds the most."""
    return _cells(content_of(data, settings.encoding), settings, report, null_words)


def _cells(content: Content, settings: TableSettings, report: Report, null_words: bool = True) -> list[Cells]:
    data = content.data
    if content.kind == "workbook":
        sheets = dict(sheet_texts(data, settings.sheet)) or {"": b""}
        name = max(sheets, key=lambda name: len(sheets[name]))
        report.inferred.append(f"sheet {quoted(name)}")
        report.set_aside |= {f"sheet {quoted(other)}": "only one is read" for other in sheets if other != name}
        return _cells(Content("text", sheets[name]), _for_sheet(settings), report, null_words)
    if content.kind == "Parquet":
        refuse_settings(settings, "Parquet", "sheet", *LAYOUT_SETTINGS)
        report.inferred.append("Parquet")
        return [read_parquet(data)]
    if content.encoding not in (None, "utf-8"):
        report.inferred.append(f"text in {content.encoding}")
    if is_json(data, settings):
        report.inferred.append("JSON")
        return [read_records(data, report)]
    layout = find_layout(data, settings, report)
    data = _without_cut_row(data, layout, report)
    return [cells for _, cells in read_rows(data, layout, settings, report, null_words=null_words)]


def is_json(text: bytes, settings: TableSettings) -> bool:
    """Whether text is JSON rather than delimited. Settings that cannot apply to it are refused."""
    refuse_settings(settings, "text", "sheet")
    if found := not settings.separator and (is_json_lines(text) or is_json_array(text)):
        refuse_settings(settings, "JSON", *LAYOUT_SETTINGS)
    return found


def refuse_settings(settings: TableSettings, kind: str, *names: str) -> None:
    if given := next((name for name in names if getattr(settings, name)), None):
        raise TableError("unreadable", f"this is {kind}, to which the option {given!r} does not apply")


def read_parts(content: Content, settings: TableSettings, report: Report, *, untimed: bool = False) -> list[Readings]:
    """The readings under each header or in each sheet, for `OneUnit` to join. Refuses a file that is mostly skipped."""
    if content.kind == "workbook":
        return _read_sheets(content, settings, report, untimed)
    sections = _cells(content, settings, report)
    rows = sum(cells.frame.height for cells in sections)
    parts = [melt(cells, settings, report, untimed=untimed).readings for cells in sections]
    for reason in ("malformed", "line_too_long", "bad_time"):
        if (count := report.rejected[reason]) > (max(5, rows / 2) if any(map(len, parts)) else 0):
            line, cause = report.samples[reason]
            raise TableError(reason, cause + (f"; {count - 1:,} more rows are like it" if count > 1 else ""), line)
    if not any(map(len, parts)):
        aside = f"; not read: {report.columns_set_aside()}" if report.set_aside else ""
        raise TableError("empty", f"there are no readings{aside}" if rows else "there are no rows")
    return parts


def _read_sheets(content: Content, settings: TableSettings, report: Report, untimed: bool) -> list[Readings]:
    """Sheets are joined like files: end to end, or as stations if they have the same columns and times."""
    read: dict[str, tuple[list[Readings], Report]] = {}
    failures: list[TableError] = []
    described = set()
    for name, text in sheet_texts(content.data, settings.sheet):
        own = Report()
        try:
            read[name] = read_parts(Content("text", text), _for_sheet(settings), own), own
        except TableError as error:
            report.set_aside[f"sheet {quoted(name)}"] = "no readings"
            failures.append(error.within(f"sheet {quoted(name)}"))
            if error.reason not in ("no_time", "empty") + ("bad_time", "no_column") * (not settings.sheet):
                raise failures[-1] from None
            continue
        # A sheet that describes the logger has a few times too, among many other rows.
        times = max(len(np.unique(part.time[:1000])) for part in read[name][0])
        if times < min(5, text.count(b"\n") / 2) and not settings.sheet:
            described.add(name)
    sheets = {name: parts for name, (parts, _) in read.items() if name not in described or described == read.keys()}
    for name, (_, own) in read.items():
        if name in sheets:
            report.include(own, f"sheet {quoted(name)}")
        else:
            report.set_aside[f"sheet {quoted(name)}"] = "mostly text"
    if not sheets and untimed:
        return [melt(cells, settings, report, untimed=True).readings for cells in _cells(content, settings, report)]
    if not sheets or (failures and settings.sheet):
        raise min(failures, key=lambda error: error.reason == "empty", default=TableError("empty", "there are no rows"))
    prefixes = station_prefixes(list(map(PurePath, sheets)), [OneUnit().join(parts) for parts in sheets.values()])
    return list(with_prefixes(list(sheets.values()), prefixes))


def with_prefixes(tables: list[list[Readings]], prefixes: list[str]) -> Iterator[Readings]:
    return (with_prefix(part, prefix) for parts, prefix in zip(tables, prefixes, strict=True) for part in parts)


def _for_sheet(settings: TableSettings) -> TableSettings:
    refuse_settings(settings, "a workbook", "separator")
    return settings.model_copy(update={"separator": "\t", "sheet": ()})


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
