"""Operators' marks. They are files in the state folder, which a running daemon looks at every second."""

import logging
import time
from pathlib import Path

from connectors.core.times import iso
from monitor.alerts.alert import Mark
from monitor.outputs.display import printable
from monitor.store.marks.mark_files import MARKS, read_marks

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
                for change, some, others in (("added", marks, self._marks), ("removed", self._marks, marks)):
                    for mark in set(some) - set(others):
                        log.info("mark %s: %s", change, describe(mark))
            self._marks, self._stamp = marks, stamp
        return self._marks


def describe(mark: Mark) -> str:
    words = [mark.action, mark.match, "at" if mark.action == "visit" else "from", _to_second(mark.start)]
    if mark.end:
        words.append(f"to {_to_second(mark.end)}")
    if mark.visit_kind:
        words.append(mark.visit_kind + ("" if mark.offset is None else f", offset {mark.offset:g}"))
    if mark.note:
        words.append(f"({mark.note})")
    if mark.author:
        words.append(f"by {mark.author}")
    return printable(" ".join(words))


def _to_second(when: int) -> str:
    return iso(when - when % 1000)
