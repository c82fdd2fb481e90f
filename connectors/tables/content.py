"""A file's bytes: unpacked within the limit, and as UTF-8 lines where they are text."""

import gzip
import os
import zlib
from io import BufferedReader

from connectors.tables.cells import TableError

GZIP = b"\x1f\x8b"
PARQUET = b"PAR1"
_OTHERS = {
    b"PK\x03\x04": "a workbook or a zip archive; save or unpack it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b'"TOB': "a binary Campbell file; convert it to TOA5",
    b"\xfd7zXZ": "compressed with xz; only gzip is read",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; only gzip is read",
    b"BZh91AY": "compressed with bzip2; only gzip is read",
    b"SQLite format": "a database; export a table as CSV",
}


def unpack(file: BufferedReader, limit: int) -> bytes:
    """All of `file`, which may be a pipe, decompressed if it is gzip."""
    stored = os.fstat(file.fileno()).st_size
    if stored > limit:
        raise _too_large(limit)
    packed = file.peek(2).startswith(GZIP)
    stream = gzip.GzipFile(fileobj=file) if packed else file
    step = 2**25 if packed or not file.seekable() else stored + 2**16  # in one piece, nothing is joined
    parts, size = [], 0
    try:
        while size <= limit and (part := stream.read(step)):
            parts.append(part)
            size += len(part)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TableError("unreadable", "the gzip data is damaged or incomplete") from None
    if size > limit:
        raise _too_large(limit)
    return b"".join(parts)


def _too_large(limit: int) -> TableError:
    return TableError("too_large", f"more than the limit of {limit // 2**20:,} MiB; split the file")


def refuse_other_formats(data: bytes) -> None:
    for magic, what in _OTHERS.items():
        if data.startswith(magic):
            raise TableError("unreadable", f"this is {what}")


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding:
        return data.decode(encoding, "replace").removeprefix("\ufeff").encode(errors="replace")
    if data.isascii():
        return data
    from bs4.dammit import UnicodeDammit  # slow to import, and most files are ASCII

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])
    return (text.unicode_markup or "").encode(errors="replace")


def utf8_lines(data: bytes, encoding: str | None) -> bytes:
    """`data` as UTF-8, with a line feed in each line end."""
    data = as_utf8(data, encoding)
    return data.replace(b"\r", b"\n") if ends_lines_with_cr(data) else data


def ends_lines_with_cr(data: bytes) -> bool:
    head = data[:65536].rstrip()
    return b"\r" in head and b"\n" not in head
