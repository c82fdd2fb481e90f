"""The readings in the next piece of a file, and the cursor after them."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from connectors.core.readings import Readings
from connectors.core.times import HOUR, MINUTE, SECOND, format_duration, now
from connectors.files.cursor import Cursor
from connectors.files.opened import TAIL, Opened
from connectors.tables.cells import Report, TableError
from connectors.tables.formats.content import decode
from connectors.tables.melt import melt
from connectors.tables.parts import is_json, read_parts
from connectors.tables.settings import TableSettings
from connectors.tables.size_limits import LONG_LINE, MAX_LINE_BYTES
from connectors.tables.text.delimited import read_rows
from connectors.tables.text.json_records import is_whole_object, read_records
from connectors.tables.text.layout import Layout, find_layout
from connectors.tables.text.lines import after_lines, split

PIECE_BYTES = 2 * 2**20
_LARGEST_PIECE = 64 * 2**20


@dataclass(frozen=True, slots=True)
class Piece:
    parts: list[Readings]
    """For `OneUnit` to join."""
    cursor: Cursor
    report: Report

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(one.name for part in self.parts for one in part.series))


def next_piece(file: Opened, cursor: Cursor, settings: TableSettings, size: int = PIECE_BYTES) -> Piece:
    """Whole lines only. Raises TableError if the file cannot be read on as it is; the cursor then stays."""
    piece = _settled_lines(file, cursor, settings, size) if file.has_lines else _whole(file, cursor, settings)
    if piece.report.assumed_utc and (piece.cursor.done or not cursor.started):
        _refuse_local_time(file, piece, settings)
    return piece


def _whole(file: Opened, cursor: Cursor, settings: TableSettings) -> Piece:
    """A workbook, Parquet or a JSON document."""
    report, parts = Report(), []
    if file.held and not cursor.offset:
        order = {"date_order": settings.date_order or cursor.learned.get("date_order")}
        try:
            parts = read_parts(file.held, settings.model_copy(update=order), report)
        except TableError as error:
            if error.reason != "empty":
                raise
    after = replace(
        cursor, started=True, learned=cursor.learned | report.learned, previous=report.last_time or cursor.previous
    )
    return Piece(parts, _moved(after, file, file.read(cursor.offset, file.size), file.size), report)


def _settled_lines(file: Opened, cursor: Cursor, settings: TableSettings, size: int) -> Piece:
    while True:
        try:
            return _lines(file, cursor, settings, size)
        except TableError as error:  # later rows may settle it
            if error.reason != "ambiguous" or cursor.offset + size >= file.size or size >= _LARGEST_PIECE:
                raise
            size *= 4


def _refuse_local_time(file: Opened, piece: Piece, settings: TableSettings) -> None:
    """Stamps that would be hours ahead as UTC are local. Reading on would lose the new rows and shift the old."""
    ends = [*(time for part in piece.parts for time in part.time[:1]), piece.report.last_time]
    if not piece.cursor.done:
        ends.append(last_rows(file, piece.cursor, settings).report.last_time)
    for time in filter(None, ends):
        if 15 * MINUTE < (ahead := time - now()) < 15 * HOUR:
            cause = (
                f"its times name no zone, and as UTC they are {format_duration(round(ahead / MINUTE) * MINUTE)} ahead"
            )
            raise TableError("ambiguous", cause, None, "timezone", "ZONE")


def after_ties(piece: Piece, before: Cursor | None) -> Piece:
    """A rotation can fall within a second that has several rows. `before` is the earlier file's, for a first piece."""
    cursor = piece.cursor
    if (
        before
        and before.ties
        and min((part.time.min() for part in piece.parts if len(part)), default=0) == before.previous
    ):
        cursor = replace(cursor, shared=(before.previous or 0, before.ties))
    stamp, taken = cursor.shared
    if not taken:
        return piece
    parts = [replace(part, time=part.time + taken * (part.time // SECOND == stamp // SECOND)) for part in piece.parts]
    return Piece(parts, cursor, piece.report)


def last_rows(file: Opened, cursor: Cursor, settings: TableSettings) -> Piece:
    """A look at the end of a file whose first piece has been read."""
    lines = file.read(file.size - TAIL, file.size).partition(b"\n")[2].rpartition(b"\n")[0]
    with suppress(TableError):
        return _parse(file, cursor, lines, settings)
    return Piece([], cursor, Report())


def last_line(file: Opened, cursor: Cursor, settings: TableSettings) -> Piece:
    """The line without an end in a file that nobody writes to. The offset stays, in case somebody does after all."""
    line = file.read(cursor.offset, file.size)
    after = replace(cursor, unended=False)
    try:
        piece = _parse(file, cursor, line + b"\n", settings)
    except TableError as error:
        if error.reason != "empty":
            raise
        return Piece([], after, Report())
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
        after = replace(
            _moved(cursor, file, data[: end or None], offset if end else seen), skipping=not end, body=offset
        )
        return Piece([], after, Report()) if cursor.skipping else _refused(after, "line_too_long", LONG_LINE)
    end = data.rfind(b"\n") + 1
    if seen == file.size and is_whole_object(data[end:]):
        end = len(data)
    if len(data) - end > MAX_LINE_BYTES:
        seen = cursor.offset + end
    try:
        piece = _parse(file, cursor, data[:end], settings) if end else Piece([], cursor, Report())
    except TableError as error:
        if error.reason == "empty" and seen == file.size:  # the heading so far; it is read again with the first row
            return Piece([], _moved(cursor, file, b"", seen), Report())
        if error.reason == "ambiguous" or not (cursor.started or error.reason == "empty"):
            raise
        # A stretch of damage in a file that was fine must not hold up the rows after it.
        piece = _refused(cursor, error.reason, error.cause, data.count(b"\n"))
    return replace(piece, cursor=_moved(piece.cursor, file, data[:end], seen))


def _moved(cursor: Cursor, file: Opened, read: bytes, seen: int) -> Cursor:
    """The cursor after the bytes `read`. `seen` is how far the file was looked at."""
    offset, done = cursor.offset + len(read), seen >= file.size
    changed = cursor.stamp is not None and cursor.offset > 0 and cursor.stamp != file.stamp
    return replace(
        cursor,
        stamp=file.stamp,
        offset=offset,
        checksums=file.checksums(offset),
        checksum=None if cursor.checksum is None else zlib.crc32(read, cursor.checksum),
        checked=cursor.checked and not changed,
        done=done,
        grown=cursor.grown or bool(changed and cursor.stamp and file.stamp.size > cursor.stamp.size),
        unended=done and offset < file.size,
    )


def _refused(cursor: Cursor, reason: str, cause: str, lines: int = 1) -> Piece:
    report = Report()
    report.refuse(reason, np.ones(lines, np.int64), cause)
    return Piece([], cursor, report)


def _parse(file: Opened, cursor: Cursor, data: bytes, settings: TableSettings) -> Piece:
    """The rows before `data` are read again with it: one new row says little about what a column holds."""
    report, start = Report(), cursor.offset
    if cursor.started:
        context = file.read(max(cursor.body, cursor.offset - TAIL), cursor.offset)
        context = context.partition(b"\n")[2] if cursor.offset - TAIL > cursor.body else context
        report.first_line += context.count(b"\n") + (context.endswith(b"}") and data.startswith((b"\r", b"\n")))
        start, data = cursor.offset - len(context), context + data
    text, encoding = (data, None) if file.held else decode(data, settings.encoding or cursor.encoding)
    cursor, top = replace(cursor, encoding=encoding), 0
    if not cursor.started:
        cursor, top = _heading(cursor, text, settings, report)
        cursor = replace(cursor, body=start + after_lines(data, top), started=True)
    first = cursor.layout and replace(cursor.layout, start=top)
    parts = []
    for layout, cells in read_rows(text, first, settings, report) if first else [(None, read_records(text, report))]:
        if layout and layout is not first:
            cursor = _under(cursor, layout, start + after_lines(data, layout.start))
        # What an earlier file or header showed of its columns holds while they are there.
        report.learned = {
            key: one
            for key, one in cursor.learned.items()
            if not key.endswith("_column") or not cells.frame.height or set(one) <= set(cells.frame.columns)
        }
        parts.append(melt(cells, _with_learned(settings, report.learned), report, previous=cursor.previous).readings)
        cursor = replace(cursor, learned=report.learned)
        if report.last_time is not None:
            cursor = replace(cursor, previous=report.last_time, ties=report.last_ties)
    return Piece(parts, cursor, report)


def _with_learned(settings: TableSettings, learned: Mapping[str, object]) -> TableSettings:
    """What the user gave wins."""
    unset = (key for key in TableSettings.model_fields if key in learned and not getattr(settings, key))
    return settings.model_copy(update={key: learned[key] for key in unset})


def _heading(cursor: Cursor, text: bytes, settings: TableSettings, report: Report) -> tuple[Cursor, int]:
    """The cursor with the layout of a file's start, and the number of lines above its rows."""
    if is_json(text, settings):
        return replace(cursor, layout=None), 0
    before = cursor.layout
    if before and (settings.header or settings.data_from):  # those lines may be rows now
        with suppress(TableError):
            bare = find_layout(text, TableSettings(separator=before.separator), Report())
            if not bare.has_header and not bare.start and (before.has_header or before.preamble):
                return cursor, 0
    layout = find_layout(text, settings, report)
    # After a truncation, a logger goes on without writing its header again.
    if (
        before
        and not layout.has_header
        and (before.separator, len(before.names)) == (layout.separator, len(layout.names))
    ):
        return cursor, layout.start
    return _under(cursor, layout, 0), layout.start


def _under(cursor: Cursor, layout: Layout, body: int) -> Cursor:
    """What was learned of dates and numbers holds under a new header, unless the separator changes too."""
    same = cursor.layout is None or cursor.layout.separator == layout.separator
    return replace(cursor, layout=layout, body=body, learned=cursor.learned if same else {})
