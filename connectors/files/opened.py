"""A followed file, open for a moment and read by position."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from connectors.tables.content import GZIP, PARQUET, ends_lines_with_cr, refuse_other_formats, unpack, utf8_lines
from connectors.tables.text.json_records import is_json_document

MAX_WHOLE_BYTES = 256 * 2**20
"""Of a file that cannot be read piece by piece, after decompression."""
HEAD = 65_536
TAIL = 32_768


class Stamp(NamedTuple):
    """While this stays the same, so does the file."""

    inode: int
    size: int
    modified: int
    changed: int

    @staticmethod
    def of(status: os.stat_result) -> "Stamp":
        return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@dataclass(frozen=True, slots=True)
class Opened:
    """Positions count in the content: for gzip or UTF-16, in the lines that it stands for."""

    stamp: Stamp
    descriptor: int
    encoding: str | None
    """Of what `read` gives, if it is known."""
    held: bytes | None = None
    """The content, where it had to be converted as a whole."""
    packed: bool = False
    has_lines: bool = True

    @property
    def size(self) -> int:
        return self.stamp.size if self.held is None else len(self.held)

    def read(self, start: int, end: int) -> bytes:
        start, end = max(start, 0), min(end, self.size)
        return os.pread(self.descriptor, max(end - start, 0), start) if self.held is None else self.held[start:end]

    def checksums(self, offset: int) -> tuple[int, int]:
        """Of the first and the last bytes before `offset`. They tell a file that grew from one that was replaced."""
        return zlib.crc32(self.read(0, min(HEAD, offset))), zlib.crc32(self.read(offset - TAIL, offset))


@contextmanager
def opened(path: str, encoding: str | None) -> Iterator[Opened]:
    """Raises OSError and TableError. It never waits, even if a pipe has taken the file's place."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        stamp, head = Stamp.of(os.fstat(file.fileno())), os.pread(file.fileno(), 4096, 0)
        refuse_other_formats(head)
        packed = head.startswith(GZIP)
        wide = head.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in "\n".encode(encoding or "ascii")
        if not (packed or wide or ends_lines_with_cr(head) or _is_one_piece(head)):
            yield Opened(stamp, file.fileno(), encoding)
            return
        held = unpack(file, MAX_WHOLE_BYTES)
        if not held.startswith(PARQUET):
            held = utf8_lines(held[: len(held) - len(held) % 2] if wide else held, encoding)
        yield Opened(stamp, file.fileno(), "utf-8", held, packed, not _is_one_piece(held))


def _is_one_piece(head: bytes) -> bool:
    return head.startswith(PARQUET) or is_json_document(head.removeprefix(b"\xef\xbb\xbf"))
