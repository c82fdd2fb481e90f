"""Which station each followed file is from.

Files whose names differ only in dates and numbers are a family, and one station. A file keeps its number, as
`room_2021.csv` does beside `room_2022.csv`, if another of its family has other readings for the same times.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from connectors.core.readings import Readings
from connectors.files.cursor import Cursor
from connectors.files.opened import HEAD, Stamp, opened
from connectors.files.pieces import last_rows, next_piece
from connectors.files.rotation import stamp_of
from connectors.files.settings import FileSettings
from connectors.tables.cells import TableError
from connectors.tables.columns.one_unit import OneUnit
from connectors.tables.paths import root_of
from connectors.tables.stations import (
    DATE,
    Span,
    disagree,
    is_numbered_like_a_year,
    overlap,
    span_of,
    stem_of,
    undated,
    unnumbered,
)

_NEIGHBOURS = 2
_COMPARED_READINGS = 20_000


@lru_cache(maxsize=40_000)
def station_of(pattern: Path, file: str, *, numbered: bool = False) -> str:
    """The path of a file without its dates and, unless it is `numbered`, without its years and counters."""
    root, path = root_of(pattern), Path(file)
    folders, bare = str(path.parent.relative_to(root)), undated if numbered else unnumbered
    folders = re.sub(rf"(?<![^/])(19|20)\d\d(/\d\d){{{int(numbered)},3}}(?![^/])", "", folders)
    return str(root.joinpath(*map(bare, folders.split("/")), bare(stem_of(path))))


def family_of(station: str) -> str:
    return str(Path(station).parent / unnumbered(Path(station).name))


class Stations:
    def __init__(self, settings: FileSettings, cursors: Mapping[str, Cursor]) -> None:
        """`cursors` are the follower's, by path."""
        self._settings, self._cursors = settings, cursors
        self.latest: dict[str, Cursor] = {}
        """By station: a new file of it starts with what this cursor has learned."""
        self._listed: set[str] = set()
        self._neighbours: dict[str, list[str]] | None = None
        self._spans: dict[str, tuple[Stamp | None, Span | None]] = {}
        self._compared: dict[str, int] = {}
        """Each file's size when it was last compared with its family."""
        self.clashing: set[str] = set()
        for cursor in sorted(cursors.values(), key=lambda cursor: cursor.stamp.modified if cursor.stamp else 0):
            self.note(cursor)

    def survey(self, files: Sequence[str]) -> None:
        """Say which files there are now."""
        if (there := set(files)) != self._listed:
            self._listed, self._neighbours = there, None
            self._spans = {path: one for path, one in self._spans.items() if path in there}
            self._compared = {path: one for path, one in self._compared.items() if path in there}
            self.clashing &= there

    def note(self, cursor: Cursor) -> None:
        if cursor.started:
            self.latest[cursor.station] = cursor
            if not cursor.numbered:  # an earlier version may have left the year in; the next year goes on from it
                self.latest[family_of(cursor.station)] = cursor

    def cursor_for(self, path: str) -> Cursor:
        """For a new file."""
        family, own = self._names(path)
        known = self.latest.get(own) or self.latest.get(family)
        return known.sibling() if known else Cursor(station=family)

    def checked(self, path: str, size: int, cursor: Cursor) -> tuple[Cursor, list[str]]:
        """The cursor, or one at the top under a station of its own; and the files that it was mixed up with so far.

        A file is compared before its first readings, and whenever it has doubled: a few rows may agree by chance.
        """
        prefix = self._settings.prefix
        if path not in self._listed or (prefix is not None and "{station}" not in prefix):
            return cursor, []
        family, own = self._names(path)
        if own in (family, cursor.station):
            return cursor, []
        if cursor.started and size < 2 * self._compared.get(path, 0):
            return cursor, []
        self._compared[path] = size
        if (span := self._span(path)) is None:
            return cursor, []
        differing = [other for other in self._near(path) if self._differ(path, other)]
        mixed = [one for one in differing if one in self._cursors and self._cursors[one].station == cursor.station]
        if established := cursor.previous is not None:  # the station stays with the file that was there first
            apart = any(self._names(one)[1] == family or (self._start(one), one) < (span[0], path) for one in mixed)
        else:
            apart = bool(differing) or (family not in self.latest and is_numbered_like_a_year(Path(own).name, span[0]))
        if not apart:
            return cursor, []
        self.clashing |= {path} if differing else set()
        return replace(cursor.sibling(), station=own, numbered=True), mixed if established else []

    def _names(self, path: str) -> tuple[str, str]:
        return station_of(self._settings.path, path), station_of(self._settings.path, path, numbered=True)

    def _near(self, path: str) -> list[str]:
        """The few files of its family that come next to it by date and name, and have another number."""
        if self._neighbours is None:
            families = defaultdict(list)
            for file in sorted(self._listed, key=lambda file: (DATE.findall(file), file)):
                families[self._names(file)[0]].append(file)
            self._neighbours = {
                file: files[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1]
                for files in families.values()
                for at, file in enumerate(files)
            }
        return [other for other in self._neighbours.get(path, ()) if self._names(other) != self._names(path)]

    def _differ(self, path: str, other: str) -> bool:
        one, two = self._span(path), self._span(other)
        shared = overlap(one, two) if one and two else None
        if shared is None:
            return False
        first = self._during(path, shared)
        shared = span_of(first)
        return disagree(first, self._during(other, shared, whole=True), shared)

    def _start(self, path: str) -> int:
        return (self._span(path) or (0, 0))[0]

    def _span(self, path: str) -> Span | None:
        """From a file's first and last rows. None if it has no readings."""
        with suppress(OSError, TableError):
            if path not in self._spans or self._spans[path][0] != stamp_of(path):
                with opened(path, self._settings.encoding) as file:
                    pieces = [next_piece(file, self.cursor_for(path), self._settings, HEAD)]
                    pieces += [] if pieces[0].cursor.done else [last_rows(file, pieces[0].cursor, self._settings)]
                    readings = OneUnit().join(part for piece in pieces for part in piece.parts)
                    self._spans[path] = file.stamp, span_of(readings) if len(readings) else None
            return self._spans[path][1]
        return None

    def _during(self, path: str, span: Span, *, whole: bool = False) -> Readings:
        """A file's first readings in that time or, with `whole`, all of them."""
        parts = []
        for part in self._parts(path):
            parts.append(part.take((part.time >= span[0]) & (part.time <= span[1])))
            if not whole and sum(map(len, parts)) >= _COMPARED_READINGS:
                break
        return OneUnit().join(parts)

    def _parts(self, path: str) -> Iterator[Readings]:
        with suppress(OSError, TableError), opened(path, self._settings.encoding) as file:
            cursor = self.cursor_for(path)
            while not cursor.done:
                piece = next_piece(file, cursor, self._settings)
                cursor = piece.cursor
                yield from piece.parts
