"""CRC-32 of what is too large to be held in one piece."""

import zlib
from collections.abc import Iterable
from functools import partial
from io import BufferedIOBase


def of_parts(parts: Iterable[bytes | memoryview]) -> int:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum


def of_rest(file: BufferedIOBase) -> int:
    """From where the file stands, and stands again afterwards, to its end."""
    start = file.tell()
    checksum = of_parts(iter(partial(file.read, 2**20), b""))
    file.seek(start)
    return checksum
