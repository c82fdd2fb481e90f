"""A followed file, open for a moment and read by position."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from connectors.tables.formats.content import GZIP, Content, content_of, ends_lines_with_cr, unpack
from connectors.tables.text.json_records import is_json_document

MAX_WHOLE_BYTES = 256 * 2**20
"""Of a file that cannot be read piece by piece, after decompression."""
HEAD = 65_536
TAIL = 32_768
_BLOCK = 2**20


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
    held: Content | None = None
    """The content, where it had to be converted as a whole."""
    packed: bool = False

    @property
    def has_lines(self) -> bool:
        return self.held is None or _has_lines(self.held)

    @property
    def size(self) -> int:
        return self.stamp.size if self.held is None else len(self.held.data)

    def read(self, start: int, end: int) -> bytes:
        start, end = max(start, 0), min(end, self.size)
        return os.pread(self.descriptor, max(end - start, 0), start) if self.held is None else self.held.data[start:end]

    def checksums(self, offset: int) -> tuple[int, int]:
        """Of the first and the last bytes before `offset`. They tell a file that grew from one that was replaced."""
        return zlib.crc32(self.read(0, min(HEAD, offset))), zlib.crc32(self.read(offset - TAIL, offset))

    def checksum(self, offset: int) -> int:
        """Of all the bytes before `offset`."""
        total = 0
        for start in range(0, offset, _BLOCK):
            total = zlib.crc32(self.read(start, min(start + _BLOCK, offset)), total)
        return total


@contextmanager
def opened(path: str, encoding: str | None) -> Iterator[Opened]:
    """Raises OSError and TableError. It never waits, even if a pipe has taken the file's place."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        stamp, head = Stamp.of(os.fstat(file.fileno())), os.pread(file.fileno(), 4096, 0)
        packed, start = head.startswith(GZIP), content_of(head[: len(head) // 2 * 2], encoding)
        # Lines can be found by their position in the file only where the byte 10 ends each.
        wide = b"\0" in "\n".encode(start.encoding or "ascii")
        if packed or wide or ends_lines_with_cr(head) or not _has_lines(start):
            data = unpack(file, MAX_WHOLE_BYTES)
            held = content_of(data[: len(data) // 2 * 2] if wide else data, encoding)
            yield Opened(stamp, file.fileno(), held, packed)
        else:
            yield Opened(stamp, file.fileno())


def _has_lines(content: Content) -> bool:
    return content.kind == "text" and not is_json_document(content.data)
