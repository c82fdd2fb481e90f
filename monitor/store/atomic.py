"""Files that are either whole or absent after a crash."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

DAMAGED = "damaged"

Parts = Sequence[bytes | memoryview]
"""A file's content, where it is too large to be joined in memory."""


def cause_of(error: Exception) -> str:
    """Without the number and the path that an OSError adds."""
    return getattr(error, "strerror", None) or str(error)


def write_atomically(path: Path, data: bytes | Parts, mode: int | None = None) -> None:
    """Put `data` at `path` durably. On OSError `path` is as it was."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(exist_ok=True)
        with temporary.open("wb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def move_to_damaged(folder: Path, *paths: Path) -> Path:
    """Move those of `paths` that exist to a new place under the store's `damaged` folder, and return it."""
    place = folder / DAMAGED / str(time.time_ns())
    for path in paths:
        if path.exists():
            place.mkdir(parents=True, exist_ok=True)
            path.rename(place / path.name)
    return place
