"""Reading a table of technicians' visits: `time,series,kind,offset,note`, of which the first two are required."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from connectors.core.exceptions import InputError
from connectors.core.times import now
from connectors.tables.cells import Cells, Report, TableError, as_written, quoted, some
from connectors.tables.column_names import key
from connectors.tables.columns.numbers import NumberReader
from connectors.tables.formats.content import read_bytes
from connectors.tables.formats.typed import typed_cells
from connectors.tables.parts import read_cells
from connectors.tables.settings import TableSettings
from connectors.tables.time.time_columns import find_clock
from connectors.tables.time.zones import to_utc
from monitor.alerts.alert import Mark, VisitKind
from monitor.analysis.common.job_inputs import Inputs
from monitor.engine.settings import matches
from monitor.store.marks.mark_checks import check_mark, covered_series
from monitor.store.marks.mark_files import read_marks

MAX_BYTES = 20_000_000
_COLUMNS = ("series", "kind", "offset", "note", "author")
_KINDS: dict[str, VisitKind] = {kind: kind for kind in get_args(VisitKind)} | {
    "": "calibrated", "calibration": "calibrated", "cleaning": "cleaned", "replacement": "replaced", "move": "moved",
}  # fmt: skip


def read_visits(path: Path, table: TableSettings, *, names: Collection[str] = ()) -> list[Mark]:
    """The visits in time order. Raises InputError, with the line, at the first thing that is wrong.

    Of `table`, the zone, the order of dates, the decimal mark and the encoding apply. With `names`, every row must
    match one of those series.
    """
    settings = TableSettings(**table.model_dump(include={"timezone", "date_order", "decimal", "encoding"}))
    report, content = Report(), b""
    try:
        content = read_bytes(path, MAX_BYTES)
        parts = read_cells(content, settings, report, null_words=False)
        report.allow_no_refusal()
        visits = [visit for cells in parts for visit in _visits(cells, settings, report, set(names))]
    except TableError as error:
        if error.reason == "empty" and content.strip():  # a log with only its header; an empty file is a failed export
            return []
        raise error.for_command(path) from None
    return sorted(dict.fromkeys(visits), key=lambda visit: visit.start)


def frame_visits(frame: Any, timezone: str) -> list[Mark]:
    """The same from a data frame. Raises TableError, whose line is the row, counted from 1."""
    visits = _visits(typed_cells(frame), TableSettings(timezone=timezone), Report(), set()) if len(frame) else ()
    return sorted(dict.fromkeys(visits), key=lambda visit: visit.start)


def marks_for(inputs: Inputs, path: Path | None, table: TableSettings) -> tuple[list[Mark], list[str]]:
    """The daemon's marks, if there is a config, and the visits at `path`; with a note on those that name no series."""
    stored = read_marks(inputs.config.state_dir) if inputs.config else []
    if path is None:
        return stored, []
    zone = inputs.settings.timezone if "timezone" in inputs.settings.model_fields_set else None
    listed = read_visits(path, table.model_copy(update={"timezone": table.timezone or zone}))
    return [*stored, *listed], unmatched_note(listed, [one.name for one in inputs.readings.series])


def unmatched_note(visits: Sequence[Mark], names: Collection[str]) -> list[str]:
    """A note on the visits that concern none of these series, since a misspelt name would go unnoticed."""
    named = {visit.match for visit in visits} - set(names)
    strays = sorted(match for match in named if not any(matches(match, name) for name in names))
    return [f"visits left out, since no series has their name: {some(list(map(quoted, strays)))}"] if strays else []


def _visits(cells: Cells, settings: TableSettings, report: Report, names: set[str]) -> Iterator[Mark]:
    text = {column.name: _text(column) for column in cells.frame}
    filled = np.array([any(row) for row in zip(*text.values(), strict=True)], bool)
    columns = {wanted: name for name in text for wanted in _COLUMNS if key(name) == wanted}
    if "series" not in columns:
        cause = f"a visits table needs the columns time and series; this has {some(list(map(quoted, text)))}"
        raise TableError("no_column", cause, max(int(cells.line[0]) - 1, 1) if len(cells.line) else 1)
    if not filled.any():
        return
    cells = cells.take(filled)
    times = _times(replace(cells, frame=cells.frame.drop(columns.values())), settings, report)
    offsets = _offsets(cells, columns.get("offset"), settings, report)
    words = (_text(cells.frame[columns[name]]) if name in columns else [""] * len(times) for name in _COLUMNS)
    checked, present = set(names), now()
    for line, time, offset, series, kind, _, note, author in zip(cells.line, times, offsets, *words, strict=True):
        try:
            if not series:
                raise InputError("the row names no series")
            if kind.lower() not in _KINDS:
                raise InputError(f"the kind {quoted(kind)} is not one of {', '.join(get_args(VisitKind))}")
            mark = Mark("visit", series, time, note=note, visit_kind=_KINDS[kind.lower()], offset=offset, author=author)
            check_mark(mark, present)
            if names and series not in checked:
                covered_series(series, names)
                checked.add(series)
        except InputError as error:
            raise TableError("bad_visit", str(error), int(line)) from None
        yield mark


def _times(cells: Cells, settings: TableSettings, report: Report) -> list[int]:
    clock = find_clock(cells, settings, report) if cells.frame.width else None
    if clock is None:
        raise TableError("bad_time", "the row has no time such as 2026-03-10 08:00", int(cells.line[0]))
    times = to_utc(clock.stamps, " ".join(clock.columns), cells, settings.timezone, report, np.arange(len(cells.line)))
    report.allow_no_refusal()
    for row in np.flatnonzero(np.isnan(times)).tolist():
        written = " ".join(_text(cells.frame[name])[row] for name in clock.columns).strip()
        cause = f"{quoted(written)} is not a time such as 2026-03-10 08:00" if written else "the row has no time"
        raise TableError("bad_time", cause, int(cells.line[row]))
    return times.astype(np.int64).tolist()


def _offsets(cells: Cells, name: str | None, settings: TableSettings, report: Report) -> list[float | None]:
    if name is None:
        return [None] * len(cells.line)
    column = NumberReader(cells, [name], settings, report).read(name)
    for row in np.flatnonzero(column.word >= 0).tolist():  # a number with a unit may be in another than the series'
        cause = f"the offset {quoted(column.words[column.word[row]])} is not a plain number"
        raise TableError("bad_value", cause, int(cells.line[row]))
    return [None if np.isnan(number) else number for number in column.number.tolist()]


def _text(column: pl.Series) -> list[str]:
    return [as_written(cell).strip() for cell in column]
