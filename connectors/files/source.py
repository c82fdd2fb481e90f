"""Followed files as a source."""

import os
from collections.abc import Sequence
from contextlib import suppress
from threading import Event

from connectors.core.source import Sink, SourceHealth
from connectors.core.times import SECOND
from connectors.files.buffer import DeliveryBuffer, Stopped
from connectors.files.cursor import Cursor
from connectors.files.follower import Follower
from connectors.files.opened import opened
from connectors.files.pieces import next_piece
from connectors.files.settings import FileSettings
from connectors.tables.cells import TableError
from connectors.tables.paths import is_pattern, root_of, table_files

_PROBED_FILES = 20


class FileSource:
    def __init__(self, settings: FileSettings, others: Sequence[FileSettings] = ()) -> None:
        """`others` are all the `[[file]]` tables, so that two stations with the same headers are kept apart."""
        self._settings, *self._others = (
            one.model_copy(update={"path": one.path.absolute()}) for one in (settings, *others)
        )
        self.name = settings.label
        self._other_names = [one.label for one in others if one.label != self.name]
        self._health = SourceHealth(False, "not read yet")

    def run(self, sink: Sink, stop: Event) -> None:
        stored = sink.cursors(self.name)
        follower = Follower(
            self._settings,
            self._others,
            stored,
            DeliveryBuffer(self.name, sink, stop),
            stored_elsewhere=lambda: map(sink.cursors, self._other_names),
        )
        had_files = bool(stored)
        # The first pass can be long.
        self._health = SourceHealth(*self._judge(len(table_files(self._settings.path)), [], had_files))
        with suppress(Stopped):
            while not stop.is_set():
                follower.poll()
                had_files |= follower.matched > 0
                problems = [problem.message for problem in follower.problems.values()]
                self._health = SourceHealth(*self._judge(follower.matched, problems, had_files), dict(follower.events))
                stop.wait(max(self._settings.poll / SECOND, follower.matched / 5000))

    def health(self) -> SourceHealth:
        return self._health

    def probe(self) -> SourceHealth:
        files, problems, doubts = table_files(self._settings.path)[-_PROBED_FILES:], [], []
        for path in files:
            try:
                with opened(str(path), self._settings.encoding) as file:
                    report = next_piece(file, Cursor(), self._settings).report
                doubts += [doubt.for_config(path) for doubt in report.doubts.values()]
            except OSError as error:
                problems.append(TableError.of(error).for_config(path))
            except TableError as error:
                problems.append(error.for_config(path))
        up, detail = self._judge(len(files), problems, had_files=False)
        return SourceHealth(up and not problems, detail or next(iter(doubts), ""))

    def _judge(self, files: int, problems: list[str], had_files: bool) -> tuple[bool, str]:
        """Whether it is up, as it is while some file can be read, and what is wrong. A drop folder may be empty."""
        path, root = self._settings.path, root_of(self._settings.path)
        if problems:
            more = f" (and {len(problems) - 1} more files)" if problems[1:] else ""
            return files > len(problems), problems[0] + more
        if not files and not os.access(root, os.R_OK | os.X_OK):
            return False, f"{root}: the folder is missing or may not be read"
        if files or path == root or (had_files and is_pattern(path)):
            return True, ""
        return False, f"{path}: no such file"


def make_source(settings: FileSettings, siblings: Sequence[FileSettings], instance_id: str) -> FileSource:
    return FileSource(settings, siblings)
