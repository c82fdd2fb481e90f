"""The readings in the next piece of a file, and the cursor after them."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from connectors.files.cursor import Cursor
from connectors.files.opened import TAIL, Opened
from connectors.readings import Readings
from connectors.tables.cells import Report, TableError
from connectors.tables.content import as_utf8
from connectors.tables.formats import describe, read_cells
from connectors.tables.limits import LONG_LINE, MAX_LINE_BYTES
from connectors.tables.melt import melt
from connectors.tables.settings import TableSettings
from connectors.tables.text.delimited import read_rows
from connectors.tables.text.json_records import is_json_lines, is_whole_object, read_records
from connectors.tables.text.layout import Layout, find_layout
from connectors.tables.text.lines import after_lines, split
from connectors.times import HOUR, MINUTE, format_duration, now

PIECE_BYTES = 2 * 2**20
_LARGEST_PIECE = 64 * 2**20


@dataclass(frozen=True, slots=True)
class Piece:
    readings: Readings
    cursor: Cursor
    report: Report


def next_piece(file: Opened, cursor: Cursor, settings: TableSettings, size: int = PIECE_BYTES) -> Piece:
    """Whole lines only. Raises TableError if the file cannot be read on as it is; the cursor then stays."""
    if not file.has_lines:
        report = Report()
        cells = read_cells(file.read(0, file.size), settings.model_copy(update={"encoding": file.encoding}), report)
        readings = Readings.join([melt(part, settings, report) for part in cells if not cursor.offset])
        return Piece(readings, _moved(cursor, file, file.size, file.size), report)
    while True:
        try:
            piece = _lines(file, cursor, settings, size)
            break
        except TableError as error:  # later rows may settle it
            if error.reason != "ambiguous" or cursor.offset + size >= file.size or size >= _LARGEST_PIECE:
                raise
            size *= 4
    if piece.report.assumed_utc and (piece.cursor.done or not cursor.started):
        _refuse_local_time(file, piece, settings)
    return piece


def _refuse_local_time(file: Opened, piece: Piece, settings: TableSettings) -> None:
    """Stamps that would be hours ahead as UTC are local. Reading on would lose the new rows and shift the old."""
    ends = [*piece.readings.time[:1], piece.report.last_time]
    if not piece.cursor.done:
        last_lines = file.read(file.size - TAIL, file.size).partition(b"\n")[2].rpartition(b"\n")[0]
        with suppress(TableError):
            ends.append(_parse(file, piece.cursor, last_lines, settings).report.last_time)
    for time in filter(None, ends):
        if 15 * MINUTE < (ahead := time - now()) < 15 * HOUR:
            cause = (
                f"its times name no zone, and as UTC they are {format_duration(round(ahead / MINUTE) * MINUTE)} ahead"
            )
            raise TableError("ambiguous", cause, None, "timezone", "ZONE")


def last_line(file: Opened, cursor: Cursor, settings: TableSettings) -> Piece:
    """The line without an end in a file that nobody writes to. The offset stays, in case somebody does after all."""
    line = file.read(cursor.offset, file.size)
    after = replace(cursor, unended=False)
    try:
        piece = _parse(file, cursor, line + b"\n", settings)
    except TableError as error:
        if error.reason != "empty":
            raise
        return Piece(Readings.empty(), after, Report())
    layout, last = piece.cursor.layout, line.rpartition(b"\n")[2].decode(errors="replace")
    if cursor.grown or (layout and len(split(last, layout.separator)) < len(layout.names)):
        return _refused(after, "partial", "a last line that was never finished")
    return replace(piece, cursor=after)


def _lines(file: Opened, cursor: Cursor, settings: TableSettings, size: int) -> Piece:
    data = file.read(cursor.offset, cursor.offset + size)
    seen = cursor.offset + len(data) if len(data) == size else file.size
    if cursor.skipping or (b"\n" not in data and len(data) > MAX_LINE_BYTES):
        end = data.find(b"\n") + 1
        offset = cursor.offset + (end or len(data))
        after = replace(_moved(cursor, file, offset, offset if end else seen), skipping=not end, body=offset)
        return (
            Piece(Readings.empty(), after, Report()) if cursor.skipping else _refused(after, "line_too_long", LONG_LINE)
        )
    end = data.rfind(b"\n") + 1
    if seen == file.size and is_whole_object(data[end:]):
        end = len(data)
    if len(data) - end > MAX_LINE_BYTES:
        seen = cursor.offset + end
    try:
        piece = _parse(file, cursor, data[:end], settings) if end else Piece(Readings.empty(), cursor, Report())
    except TableError as error:
        if error.reason == "empty" and seen == file.size:  # the heading so far; it is read again with the first row
            return Piece(Readings.empty(), _moved(cursor, file, cursor.offset, seen), Report())
        if error.reason == "ambiguous" or not (cursor.started or error.reason == "empty"):
            raise
        # A stretch of damage in a file that was fine must not hold up the rows after it.
        piece = _refused(cursor, error.reason, error.cause, data.count(b"\n"))
    return replace(piece, cursor=_moved(piece.cursor, file, cursor.offset + end, seen))


def _moved(cursor: Cursor, file: Opened, offset: int, seen: int) -> Cursor:
    """`seen` is how far the file was looked at."""
    done = seen >= file.size
    grown = cursor.grown or (cursor.stamp is not None and cursor.offset > 0 and file.stamp.size > cursor.stamp.size)
    checksums = file.checksums(offset)
    unended = done and offset < file.size
    return replace(
        cursor, stamp=file.stamp, offset=offset, checksums=checksums, done=done, grown=grown, unended=unended
    )


def _refused(cursor: Cursor, reason: str, cause: str, lines: int = 1) -> Piece:
    report = Report()
    report.refuse(reason, np.ones(lines, np.int64), cause)
    return Piece(Readings.empty(), cursor, report)


def _parse(file: Opened, cursor: Cursor, data: bytes, settings: TableSettings) -> Piece:
    """The rows before `data` are read again with it: one new row says little about what a column holds."""
    report = Report()
    if cursor.started:
        context = file.read(max(cursor.body, cursor.offset - TAIL), cursor.offset)
        context = context.partition(b"\n")[2] if cursor.offset - TAIL > cursor.body else context
        report.first_line += context.count(b"\n") + (context.endswith(b"}") and data.startswith((b"\r", b"\n")))
        start, data = cursor.offset - len(context), context + data
    else:
        cursor, lines = _heading(cursor, as_utf8(data, file.encoding), report)
        start = cursor.offset + after_lines(data, lines)
        cursor, data = replace(cursor, body=start, started=True), data[start - cursor.offset :]
    text, first = as_utf8(data, file.encoding), cursor.layout
    sections = (
        read_rows(text, replace(first, start=0), settings, report) if first else [(None, read_records(text, report))]
    )
    parts = []
    for layout, cells in sections:
        if layout and layout.start:
            cursor = _under(cursor, layout, start + after_lines(data, layout.start))
        report.learned = {}
        known = settings.model_copy(
            update={key: one for key, one in cursor.learned.items() if not getattr(settings, key)}
        )
        parts.append(melt(cells, known, report, previous=cursor.previous))
        previous = cursor.previous if report.last_time is None else report.last_time
        cursor = replace(cursor, learned=cursor.learned | report.learned, previous=previous)
    return Piece(Readings.join(parts), cursor, report)


def _heading(cursor: Cursor, text: bytes, report: Report) -> tuple[Cursor, int]:
    """The cursor with the layout of a file's start, and the number of lines above its rows."""
    if is_json_lines(text):
        return replace(cursor, layout=None, learned={}), 0
    layout, before = find_layout(text), cursor.layout
    start = layout.start
    # After a truncation, a logger goes on without writing its header again.
    if (
        not layout.has_header
        and before
        and (before.separator, len(before.names)) == (layout.separator, len(layout.names))
    ):
        return cursor, start
    report.inferred.append(describe(layout))
    return _under(cursor, layout, 0), start


def _under(cursor: Cursor, layout: Layout, body: int) -> Cursor:
    """What was learned of dates and numbers holds under a new header that has the same time columns."""
    same = cursor.layout is not None and cursor.layout.separator == layout.separator
    columns = {*cursor.learned.get("time_column", ()), *cursor.learned.get("id_column", ())}
    learned = cursor.learned if same and columns <= set(layout.names) else {}
    return replace(cursor, layout=layout, body=body, learned=learned)
