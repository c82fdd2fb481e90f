"""Operators' marks. They are files in the state folder, which a running daemon looks at every second."""

import logging
import time
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from connectors.errors import InputError
from connectors.times import iso
from monitor.alerts.alert import Mark
from monitor.engine.settings import matches
from monitor.store.marks import MARKS, add_mark, read_marks, remove_mark
from monitor.store.reader import StoreReader
from monitor.web.formats import plural, printable

log = logging.getLogger(__name__)


class MarkWatch:
    """The marks as they stand, read again only when their folder has changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._marks: list[Mark] = []
        self._stamp: float | None = None

    def current(self) -> list[Mark]:
        try:
            stamp = (self._folder / MARKS).stat().st_mtime
        except OSError:
            return self._marks
        if stamp != self._stamp or abs(time.time() - stamp) < 3:  # two quick changes can leave the same stamp
            marks = read_marks(self._folder)
            if self._stamp is not None:
                for mark in set(marks) ^ set(self._marks):
                    log.info("mark %s: %s", "added" if mark in marks else "removed", describe(mark))
            self._marks, self._stamp = marks, stamp
        return self._marks


def place_mark(folder: Path, mark: Mark) -> str:
    """Add `mark`, and say what it covers."""
    reader = StoreReader(folder)
    names = [series.name for series in reader.series()]
    if not (covered := {name for name in names if matches(mark.match, name)}):
        close = [name for name in names if mark.match.lower() in name.lower()] or get_close_matches(mark.match, names)
        hint = f"did you mean {' or '.join(map(repr, close[:3]))}?" if close else "`grangerd status` lists them"
        raise InputError(f"no series in {folder} matches {mark.match!r}; {hint}")
    add_mark(folder, mark)
    alerts = sum(not covered.isdisjoint((one.series, *one.members)) for one in reader.alerts(firing=True))
    return f"{describe(mark)}\nIt covers {len(covered)} series, with {plural(alerts, 'open alert')}."


def list_marks(folder: Path, action: str, match: str | None) -> str:
    marks = [one for one in read_marks(folder) if one.action == action]
    shown = [one for one in marks if match is None or matches(match, one.match) or matches(one.match, match)]
    return "\n".join(map(describe, shown)) or f"No {action} marks."


def undo_mark(folder: Path, action: str, match: str) -> str:
    mark = _marks_on(folder, action, match)[-1]
    remove_mark(folder, mark)
    return f"Removed: {describe(mark)}"


def end_maintenance(folder: Path, match: str, now: int) -> str:
    """Cut short the periods under way. What they have covered stays ignored."""
    running = [one for one in _marks_on(folder, "ignore", match) if one.start < now and now < (one.end or now + 1)]
    if not running:
        raise InputError(f"{match!r} is not being ignored now")
    for mark in running:
        add_mark(folder, replace(mark, end=now))
        remove_mark(folder, mark)
    return "\n".join(describe(replace(mark, end=now)) for mark in running)


def describe(mark: Mark) -> str:
    span = f"from {_to_second(mark.start)}" + (f" to {_to_second(mark.end)}" if mark.end else "")
    return printable(f"{mark.action} {mark.match} {span}" + (f" ({mark.note})" if mark.note else ""))


def _marks_on(folder: Path, action: str, match: str) -> list[Mark]:
    if marks := [one for one in read_marks(folder) if (one.action, one.match) == (action, match)]:
        return marks
    raise InputError(f"there is no {action} mark on {match!r}; `grangerd {action} --list` shows the marks")


def _to_second(when: int) -> str:
    return iso(when - when % 1000)
