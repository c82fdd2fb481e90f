"""One pass after another over the files of a `[[file]]` table. No file stays open, and none is ever written to."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from connectors.files.cursor import Cursor
from connectors.files.naming import Naming, station_of
from connectors.files.opened import Opened, Stamp, opened
from connectors.files.outbox import Outbox
from connectors.files.pieces import Piece, last_line, next_piece
from connectors.files.repeats import Repeats
from connectors.files.rotation import Search, stamp_of
from connectors.files.settings import FileSettings
from connectors.tables.cells import TableError
from connectors.tables.paths import matching
from connectors.tables.stations import with_prefix

log = logging.getLogger(__name__)

KEY = "file:"
MAX_FILES = 100_000
QUIET_SECONDS = 60
"""A file that arrived whole and has stayed as it is for this long is finished, even without a last line end."""
FORGET_SECONDS = 3600
"""A file that is gone, or rotated out of the pattern, is still looked for this long after it last changed."""
_ARRIVING_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    stamp: Stamp | None
    retry_at: float


class Follower:
    def __init__(
        self,
        settings: FileSettings,
        others: Sequence[FileSettings],
        stored: Mapping[str, str],
        outbox: Outbox,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._outbox, self._clock = settings, outbox, clock
        self._naming, self._repeats = Naming(settings, others, stored), Repeats()
        self._cursors = {key[len(KEY) :]: Cursor.load(text) for key, text in stored.items() if key.startswith(KEY)}
        self._seen: dict[str, tuple[Stamp | None, float]] = {}
        """Each file as it was at the last pass, and since when."""
        self._described: set[str] = set()
        self.matched = 0
        self.problems: dict[str, Problem] = {}
        self.events: Counter[str] = Counter()

    def poll(self) -> None:
        """Read all that is new."""
        matched = matching(self._settings.path)
        before, now = self._seen, self._clock()
        stamps = {path: self._stamp(path) for path in dict.fromkeys([*matched[-MAX_FILES:], *self._cursors])}
        self._seen = {
            path: (stamp, now) if (old := before.get(path)) is None or old[0] != stamp else old
            for path, stamp in stamps.items()
        }
        self.matched = sum(stamps[path] is not None for path in matched[-MAX_FILES:])
        self.problems = {path: one for path, one in self.problems.items() if stamps.get(path) or one.retry_at > now}
        if len(matched) > MAX_FILES:
            cause = f"more than the limit of {MAX_FILES:,} files; only the last by name are read"
            self._fail(str(self._settings.path), None, TableError("too_many_files", cause))
        wanted = set(matched)
        changed = [path for path, cursor in self._cursors.items() if stamps[path] != cursor.stamp]
        self._relocate([path for path in changed if self._seen[path] is not before.get(path)], stamps, wanted)
        due = [(stamp.modified, path) for path, stamp in stamps.items() if stamp and self._is_due(path, stamp, now)]
        for _, path in sorted(due):  # oldest first, so that a rotated file is drained before its successor
            if path in wanted or path in self._cursors:
                self._read(path, stamps[path])
        for path in [path for path in self._cursors if path not in wanted or not stamps[path]]:
            if now - self._seen[path][1] > FORGET_SECONDS:
                self._forget(path, stamps[path])
        self._outbox.flush()

    def _stamp(self, path: str) -> Stamp | None:
        try:
            return stamp_of(path)
        except OSError as error:
            self._fail(path, None, TableError.of(error))
            return None

    def _is_due(self, path: str, stamp: Stamp, now: float) -> bool:
        if problem := self.problems.get(path):
            return problem.stamp != stamp and now >= problem.retry_at
        cursor = self._cursors.get(path)
        if cursor is None or cursor.stamp != stamp or not cursor.done:
            return True
        return cursor.unended and not cursor.grown and now - self._seen[path][1] >= QUIET_SECONDS

    def _relocate(self, changed: list[str], stamps: dict[str, Stamp | None], wanted: set[str]) -> None:
        """Cursors go with their files, and the file that takes a rotated one's place starts at its top."""
        lost = {path: self._cursors.pop(path) for path in changed if not (stamps[path] and self._continues(path))}
        search = Search(self._cursors, self._settings.encoding)
        left = []
        for path, cursor in lost.items():
            if moved := search.new_path(path, cursor):
                self._set(moved, replace(cursor, done=False))
                self.events["rotation"] += 1
            elif stamps[path] and cursor.offset:
                self.events["rewrite"] += 1
            left.append((path, cursor, moved))
        for path, cursor, moved in left:
            if path not in self._cursors:  # one that is only gone may come back, as it does on a network share
                self._set(path, cursor.successor() if moved or stamps[path] else cursor)
        for path, cursor, moved in left:
            for missed in search.missed(path, cursor, moved):
                if missed not in wanted:
                    self._set(missed, cursor.successor())
        for path in self._cursors.keys() - stamps.keys():
            stamps[path] = self._stamp(path)
            self._seen[path] = stamps[path], self._clock()

    def _continues(self, path: str) -> bool:
        try:
            with opened(path, self._settings.encoding) as file:
                return self._cursors[path].offset > 0 and self._cursors[path].continues_in(file)
        except (OSError, TableError):
            return True  # it is asked again, and reported, when the file is read

    def _read(self, path: str, stamp: Stamp | None) -> None:
        began = self._clock()
        try:
            with opened(path, self._settings.encoding) as file:
                cursor = self._cursors.get(path) or Cursor(station_of(self._settings.path, path))
                if not cursor.continues_in(file):
                    if file.stamp != stamp:
                        return  # replaced just now: the next pass looks for the old one
                    cursor = cursor.successor()
                self._drain(path, file, cursor)
            self.problems.pop(path, None)
        except TableError as error:
            if error.reason not in ("unreadable", "no_time") or began - self._seen[path][1] >= _ARRIVING_SECONDS:
                self._fail(path, stamp, error, pause=20 * (self._clock() - began))
        except FileNotFoundError:
            pass
        except OSError as error:
            self._fail(path, None, TableError.of(error))

    def _drain(self, path: str, file: Opened, cursor: Cursor) -> None:
        again = not cursor.offset
        idle = cursor.done and cursor.stamp == file.stamp
        while not (cursor.done and cursor.stamp == file.stamp):
            piece = next_piece(file, cursor, self._settings)
            if not cursor.continues_in(file):
                return  # truncated under the read
            cursor = self._deliver(path, piece, again=again)
        if cursor.unended and (idle or file.packed):
            self._deliver(path, last_line(file, cursor, self._settings), again=True)

    def _deliver(self, path: str, piece: Piece, *, again: bool) -> Cursor:
        cursor, report = piece.cursor, piece.report
        prefix = self._naming.prefix(piece)
        if len(piece.readings) and cursor.station not in self._described:
            self._described.add(cursor.station)
            for note in report.inferences(path):
                log.log(logging.INFO if len(self._described) <= 20 else logging.DEBUG, "%s", note)
        for reason, count in report.rejected.items():
            self._outbox.refuse(reason, count, f"{report.samples[reason][1]} in {path}")
        self._outbox.cursors |= self._naming.changes
        self._naming.changes.clear()
        self._cursors[path] = cursor
        readings = self._repeats.new(cursor.station, with_prefix(piece.readings, prefix), again=again)
        self._outbox.add(readings, KEY + path, cursor.dump())
        return cursor

    def _set(self, path: str, cursor: Cursor) -> None:
        self._cursors[path] = cursor
        self._outbox.cursors[KEY + path] = cursor.dump()
        self.problems.pop(path, None)

    def _forget(self, path: str, stamp: Stamp | None) -> None:
        if self._cursors.pop(path).unended and stamp:
            self._outbox.refuse("partial", 1, f"a last line that was never finished in {path}")
        self._outbox.cursors[KEY + path] = None

    def _fail(self, path: str, stamp: Stamp | None, error: TableError, pause: float = _ARRIVING_SECONDS) -> None:
        """With a `stamp`, the file is tried again only once it has changed."""
        old, message = self.problems.get(path), error.for_config(path)
        if old is None or stamp:
            self._outbox.refuse(error.reason, 1, error.cause)
        if old is None and len(self.problems) < 20:
            log.warning("%s", message)
        self.problems[path] = Problem(message, stamp, self._clock() + pause)
