"""Operators' marks, in files of their own, so that commands never write to the database.

A file holds one mark, or a list of marks that were added together.
"""

import json
import logging
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from connectors.core.exceptions import InputError
from monitor.alerts.alert import Mark
from monitor.store.atomic import write_atomically

log = logging.getLogger(__name__)

MARKS = "marks"


def add_mark(folder: Path, *marks: Mark) -> None:
    """All of them are stored, or none."""
    if not marks:
        return
    place = folder / MARKS
    try:
        if not place.exists():
            place.mkdir(parents=True)
            place.chmod(0o755)
        if os.geteuid() == 0:  # the daemon must be able to add the marks that come from its pages
            owner = folder.stat()
            os.chown(place, owner.st_uid, owner.st_gid, follow_symlinks=False)
        # Names sort in the order of adding, whatever the clock says.
        number = max((int(path.stem) + 1 for path in _files(folder)), default=0)
        _write(place / f"{max(number, time.time_ns()):020}.json", marks)
    except OSError as error:
        raise _refusal(place, error) from None


def remove_mark(folder: Path, *marks: Mark) -> None:
    unwanted = set(marks)
    try:
        for path in _files(folder):
            if unwanted.isdisjoint(held := _read(path)):
                continue
            if kept := [mark for mark in held if mark not in unwanted]:
                _write(path, kept)
            else:
                path.unlink()
    except OSError as error:
        raise _refusal(folder / MARKS, error) from None


def end_mark(folder: Path, mark: Mark, end: int) -> Mark:
    """Cut a period short, and return the mark that now stands for it."""
    shorter = replace(mark, end=end)
    add_mark(folder, shorter)
    remove_mark(folder, mark)
    return shorter


def read_marks(folder: Path) -> list[Mark]:
    """In the order in which they were added. A file that cannot be read is skipped, and logged once."""
    return [mark for path in _files(folder) for mark in _read(path)]


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(f"{MARKS}/*.json") if path.stem.isdecimal())


def _write(path: Path, marks: Sequence[Mark]) -> None:
    content = asdict(marks[0]) if len(marks) == 1 else [asdict(mark) for mark in marks]
    write_atomically(path, json.dumps(content).encode(), mode=0o644)  # the daemon must be able to read root's marks


def _read(path: Path) -> list[Mark]:
    try:
        content = _parser().validate_json(path.read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError):
        _warn(path)
        return []
    return content if isinstance(content, list) else [content]


@cache
def _parser() -> TypeAdapter[Mark | list[Mark]]:
    return TypeAdapter(Mark | list[Mark])


@cache
def _warn(path: Path) -> None:
    log.warning("%s cannot be read as a mark, and is skipped", path)


def _refusal(place: Path, error: OSError) -> InputError:
    advice = ". Only root and that folder's owner can, and the owner should be the daemon's user"
    return InputError(
        f"{place}: cannot change the marks: {error.strerror}{advice * isinstance(error, PermissionError)}"
    )
