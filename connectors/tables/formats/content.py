"""A file's bytes: unpacked within the limit, and as UTF-8 lines where they are text."""

import gzip
import os
import zlib
from io import BufferedReader
from pathlib import Path
from typing import Literal, NamedTuple

from connectors.tables.cells import TableError

GZIP = b"\x1f\x8b"
_OTHERS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook; save it as .xlsx or CSV",
    b'"TOB': "a binary Campbell file; convert it to TOA5",
    b"\xfd7zXZ": "compressed with xz; only gzip is read",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; only gzip is read",
    b"BZh91AY": "compressed with bzip2; only gzip is read",
    b"SQLite format": "a database; export a table as CSV",
}


class Content(NamedTuple):
    kind: Literal["text", "Parquet", "workbook"]
    data: bytes
    """Text is UTF-8, with a line feed in each line end."""
    encoding: str | None = None
    """What the text was written in. None if it is ASCII, which leaves that open."""


def content_of(data: bytes, encoding: str | None) -> Content:
    for magic, what in _OTHERS.items():
        if data.startswith(magic):
            raise TableError("unreadable", f"this is {what}")
    if data.startswith((b"PAR1", b"PK\x03\x04")):
        return Content("Parquet" if data.startswith(b"PAR1") else "workbook", data)
    text, encoding = decode(data, encoding)
    return Content("text", text.replace(b"\r", b"\n") if ends_lines_with_cr(text) else text, encoding)


def decode(data: bytes, encoding: str | None) -> tuple[bytes, str | None]:
    """The only place where bytes become text. Returns it as UTF-8, and its encoding unless that is ASCII."""
    if encoding:
        return data.decode(encoding, "replace").removeprefix("\ufeff").encode(errors="replace"), encoding
    if data.isascii():
        return data, None
    from bs4.dammit import UnicodeDammit  # most files need none of its megabytes

    found = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])
    return (found.unicode_markup or "").encode(errors="replace"), found.original_encoding


def ends_lines_with_cr(data: bytes) -> bool:
    head = data[:65536].rstrip()
    return b"\r" in head and b"\n" not in head


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return unpack(file, limit)
    except OSError as error:
        raise TableError.of(error) from None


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
