"""Operators' marks, a file each, so that commands never write to the database."""

import json
import logging
import time
from dataclasses import asdict
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from connectors.errors import InputError
from monitor.alerts.alert import Mark
from monitor.store.files import write_atomically

log = logging.getLogger(__name__)

MARKS = "marks"


def add_mark(folder: Path, mark: Mark) -> None:
    place = folder / MARKS
    try:
        if not place.exists():
            place.mkdir(parents=True)
            place.chmod(0o755)
        # Names sort in the order of adding, whatever the clock says. The daemon must be able to read root's marks.
        number = max((int(path.stem) + 1 for path in _files(folder)), default=0)
        path = place / f"{max(number, time.time_ns()):020}.json"
        write_atomically(path, json.dumps(asdict(mark)).encode(), mode=0o644)
    except OSError as error:
        raise _refusal(place, error) from None


def remove_mark(folder: Path, mark: Mark) -> None:
    try:
        for path in _files(folder):
            if _read(path) == mark:
                path.unlink()
    except OSError as error:
        raise _refusal(folder / MARKS, error) from None


def read_marks(folder: Path) -> list[Mark]:
    """In the order in which they were added. One that cannot be read is skipped, and logged once."""
    return [mark for path in _files(folder) if (mark := _read(path))]


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(f"{MARKS}/*.json") if path.stem.isdecimal())


def _read(path: Path) -> Mark | None:
    try:
        return _parser().validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        _warn(path)
        return None


@cache
def _parser() -> TypeAdapter[Mark]:
    return TypeAdapter(Mark)


@cache
def _warn(path: Path) -> None:
    log.warning("%s cannot be read as a mark, and is skipped", path)


def _refusal(place: Path, error: OSError) -> InputError:
    advice = ". Run the command as the daemon's user or as root" if isinstance(error, PermissionError) else ""
    return InputError(f"{place}: cannot change the marks: {error.strerror}{advice}")
