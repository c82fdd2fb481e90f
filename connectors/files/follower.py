"""One pass after another over the files of a `[[file]]` table. No file stays open, and none is ever written to."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from connectors.files.buffer import DeliveryBuffer
from connectors.files.cursor import Cursor
from connectors.files.delivering import Deliverer
from connectors.files.file_stations import Stations
from connectors.files.opened import Opened, Stamp, opened
from connectors.files.pieces import Piece, after_ties, last_line, next_piece
from connectors.files.prefixes import Prefixes
from connectors.files.rereading import as_now_read
from connectors.files.rotation import Search, stamp_of
from connectors.files.settings import FileSettings
from connectors.tables.cells import TableError
from connectors.tables.paths import matching

log = logging.getLogger(__name__)

KEY = "file:"
MAX_FILES = 100_000
QUIET_SECONDS = 60
"""A file that arrived whole and has stayed as it is for this long is finished, even without a last line end."""
FORGET_SECONDS = 3600
"""A file that is gone, or rotated out of the pattern, is still looked for this long after it last changed."""
CHECKED_BYTES_A_SECOND = 20 * 2**20
"""How fast the files that changed are searched for an edit in what was read before: about 1% of a core."""
_ARRIVING_SECONDS = 5


@dataclass(frozen=True, slots=True)
class FileProblem:
    message: str
    stamp: Stamp | None
    retry_at: float


class Follower:
    def __init__(
        self,
        settings: FileSettings,
        others: Sequence[FileSettings],
        stored: Mapping[str, str],
        buffer: DeliveryBuffer,
        clock: Callable[[], float] = time.monotonic,
        stored_elsewhere: Callable[[], Iterable[Mapping[str, str]]] = tuple,
    ) -> None:
        self._settings, self._buffer, self._clock = settings, buffer, clock
        self._cursors = {key[len(KEY) :]: Cursor.load(text) for key, text in stored.items() if key.startswith(KEY)}
        self._stations = Stations(settings, self._cursors)
        self._deliverer = Deliverer(Prefixes(settings, others, stored, self._cursors, stored_elsewhere), stored, buffer)
        self._fingerprint = settings.fingerprint
        self._unchecked = dict.fromkeys(path for path, cursor in self._cursors.items() if not cursor.checked)
        """The files whose turn to be searched for an edit is to come, in order."""
        self._next_check = float("-inf")
        self._seen: dict[str, tuple[Stamp | None, float]] = {}
        """Each file as it was at the last pass, and since when."""
        self.matched = 0
        self.problems: dict[str, FileProblem] = {}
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
        self._relocate([path for path in changed if self._seen[path] is not before.get(path)], stamps)
        for path in self._cursors.keys() - stamps.keys():  # where rotated files went
            stamps[path] = self._stamp(path)
            self._seen[path] = stamps[path], self._clock()
        due = [(stamp.modified, path) for path, stamp in stamps.items() if stamp and self._is_due(path, stamp, now)]
        self._stations.survey(matched[-MAX_FILES:])
        for _, path in sorted(due):  # oldest first, so that a rotated file is drained before its successor
            if path in wanted or path in self._cursors:
                self._read(path, stamps[path])
        self._look_for_edits(now)
        for path in [path for path in self._cursors if path not in wanted or not stamps[path]]:
            if now - self._seen[path][1] > FORGET_SECONDS:
                self._forget(path, stamps[path])
        self._buffer.flush()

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
        if cursor is None or cursor.stamp != stamp or not cursor.done or cursor.settings != self._fingerprint:
            return True
        return cursor.unended and not cursor.grown and now - self._seen[path][1] >= QUIET_SECONDS

    def _relocate(self, changed: list[str], stamps: Mapping[str, Stamp | None]) -> None:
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
            new, old = stamps[path], cursor.stamp
            if cursor.grown and new and old and new.size < old.size and (new.inode == old.inode or not moved):
                self._note_truncation(path)
            left.append((path, cursor, moved))
        for path, cursor, moved in left:
            if path not in self._cursors:  # one that is only gone may come back, as it does on a network share
                self._set(path, cursor.successor() if moved or stamps[path] else cursor)
        for path, cursor, moved in left:
            for missed in search.missed(path, cursor, moved):
                self._set(missed, cursor.successor())

    def _note_truncation(self, path: str) -> None:
        """What its writer added just before is in no file that can be found, if it added anything."""
        self.events["truncation"] += 1
        if self.events["truncation"] == 1:
            log.warning(
                "%s was cut short, which can lose its last lines; rotate it by renaming, within its folder", path
            )

    def _look_for_edits(self, now: float) -> None:
        """A file's start and end are compared at each change. All between is compared here, as time allows."""
        while self._unchecked and self._next_check <= now:
            del self._unchecked[path := next(iter(self._unchecked))]
            if (cursor := self._cursors.get(path)) is None:
                continue
            self._next_check = max(self._next_check, now - 1) + cursor.offset / CHECKED_BYTES_A_SECOND
            with suppress(OSError, TableError), opened(path, self._settings.encoding) as file:
                checksum = file.checksum(cursor.offset)
                if cursor.checksum in (None, checksum):
                    self._set(path, replace(cursor, checksum=checksum, checked=True), mended=False)
                elif cursor.continues_in(file):  # if not, it was replaced just now, and the next pass sees to that
                    self.events["rewrite"] += 1
                    self._set(path, cursor.successor())
                    self._read(path, file.stamp)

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
                cursor = self._cursors.get(path) or replace(self._stations.cursor_for(path), settings=self._fingerprint)
                if not cursor.continues_in(file):
                    if file.stamp != stamp:
                        return  # replaced just now: the next pass looks for the old one
                    cursor = cursor.successor()
                if cursor.settings != self._fingerprint:
                    self._set(path, cursor := as_now_read(file, cursor, self._settings))
                cursor, overwritten = self._stations.checked(path, file.size, cursor)
                self._drain(path, file, cursor)
                for other in overwritten:  # this file's readings took the place of some of theirs
                    self._set(other, self._cursors[other].successor())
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
            before = None if cursor.started else self._stations.latest.get(cursor.station)
            piece = after_ties(next_piece(file, cursor, self._settings), before)
            if not cursor.continues_in(file):
                return  # truncated under the read
            cursor = self._deliver(path, piece, again=again)
        if cursor.unended and (idle or file.packed):
            self._deliver(path, last_line(file, cursor, self._settings), again=True)

    def _deliver(self, path: str, piece: Piece, *, again: bool) -> Cursor:
        readings = self._deliverer.readings(path, piece, again=again, clashing=path in self._stations.clashing)
        self._keep(path, piece.cursor)
        self._buffer.add(readings, KEY + path, piece.cursor.dump())
        return piece.cursor

    def _set(self, path: str, cursor: Cursor, *, mended: bool = True) -> None:
        self._keep(path, cursor)
        self._buffer.cursors[KEY + path] = cursor.dump()
        if mended:
            self.problems.pop(path, None)

    def _keep(self, path: str, cursor: Cursor) -> None:
        self._cursors[path] = cursor
        self._stations.note(cursor)
        if not cursor.checked:
            self._unchecked[path] = None

    def _forget(self, path: str, stamp: Stamp | None) -> None:
        if self._cursors.pop(path).unended and stamp:
            self._buffer.refuse("partial", 1, f"a last line that was never finished in {path}")
        self._buffer.cursors[KEY + path] = None

    def _fail(self, path: str, stamp: Stamp | None, error: TableError, pause: float = _ARRIVING_SECONDS) -> None:
        """With a `stamp`, the file is tried again only once it has changed."""
        old, message = self.problems.get(path), error.for_config(path)
        if old is None or stamp:
            self._buffer.refuse(error.reason, 1, error.cause)
        if old is None and len(self.problems) < 20:
            log.warning("%s", message)
        self.problems[path] = FileProblem(message, stamp, self._clock() + pause)
