"""What a followed file's series are called.

A station's prefix is decided once, with its first readings. Where it has none, a later column still gets one if another
station has taken that name.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from connectors.core.readings import Readings
from connectors.files.cursor import Cursor
from connectors.files.file_stations import family_of, station_of
from connectors.files.opened import HEAD, opened
from connectors.files.pieces import Piece, next_piece
from connectors.files.settings import FileSettings
from connectors.tables.cells import TableError
from connectors.tables.formats.content import content_of
from connectors.tables.paths import is_pattern, root_of, table_files
from connectors.tables.settings import SEPARATORS
from connectors.tables.stations import with_prefix
from connectors.tables.text.lines import split

KEY = "station:"
_MOST_NAMES = 200


@dataclass(slots=True)
class _Decision:
    """What is stored of a station. Names are held as hashes."""

    prefix: str
    names: list[int]
    """Without a prefix, all the names that it has taken. With one, a few of its columns."""
    late_prefix: str = ""
    late_names: list[int] = field(default_factory=list)
    """The columns that came when another station had their names, and that go under `late_prefix`."""


class Prefixes:
    """Series are named by their headers, unless another station's file, of any `[[file]]` table, has the same ones."""

    def __init__(
        self,
        settings: FileSettings,
        others: Sequence[FileSettings],
        stored: Mapping[str, str],
        cursors: Mapping[str, Cursor],
        stored_elsewhere: Callable[[], Iterable[Mapping[str, str]]],
    ) -> None:
        """`cursors` are the follower's, by path, which say the station of each file that it has begun.

        `stored_elsewhere` gives what the other tables have stored, whose files may be gone.
        """
        self._settings, self._cursors, self._stored_elsewhere = settings, cursors, stored_elsewhere
        self._all = [settings, *(one for one in others if one != settings and one.prefix in (None, ""))]
        self._decisions = _decisions(stored)
        self._stations_with: dict[int, set[str]] = defaultdict(set)
        self._surveyed: set[str] = set()
        self.changes: dict[str, str] = {}
        """To be stored with the next readings."""
        for station, decision in self._decisions.items():
            self._note(station, decision.names)

    def named(self, piece: Piece, *, clashing: bool) -> list[Readings]:
        """The piece's parts. `clashing` says that another station's file is known to have the same columns."""
        station = piece.cursor.station
        if self._settings.prefix is not None:
            prefix = self._settings.prefix.replace("{station}", _label(self._settings.path, station)).rstrip("/")
            return [with_prefix(part, prefix) for part in piece.parts]
        if not piece.names:
            return list(piece.parts)
        decision = self._decide(station, piece, clashing)
        if not decision.late_names:
            return [with_prefix(part, decision.prefix) for part in piece.parts]
        late, parts = set(decision.late_names), []
        for part in piece.parts:
            pairs = zip(part.series, with_prefix(part, decision.late_prefix).series, strict=True)
            parts.append(replace(part, series=tuple(new if _hash(old.name) in late else old for old, new in pairs)))
        return parts

    def _decide(self, station: str, piece: Piece, clashing: bool) -> _Decision:
        decision = self._decisions.get(station)
        if decision and decision.prefix:
            return decision
        names = set() if piece.report.names_stations else set(map(_hash, piece.names))
        if decision is None:
            few = sorted(names)[:_MOST_NAMES]
            apart = names and (clashing or self._collides(station, few) or self._taken(station, names))
            decision = _Decision(self._unique_label(station), few) if apart else _Decision("", sorted(names))
        elif new := names.difference(decision.names, decision.late_names):
            taken = self._taken(station, new)
            late_prefix = decision.late_prefix or (self._unique_label(station) if taken else "")
            decision = _Decision("", [*decision.names, *new - taken], late_prefix, [*decision.late_names, *taken])
        else:
            return decision
        self._decisions[station], self.changes[KEY + station] = decision, json.dumps(asdict(decision))
        self._note(station, decision.names)
        return decision

    def _taken(self, station: str, names: set[int]) -> set[int]:
        """Those of the names that another station is stored under."""
        return {
            name
            for decisions in (self._decisions, *map(_decisions, self._stored_elsewhere()))
            for other, decision in decisions.items()
            if other != station and not decision.prefix
            for name in names.intersection(decision.names)
        }

    def _station(self, pattern: Path, file: str) -> str:
        return self._cursors[file].station if file in self._cursors else station_of(pattern, file)

    def _note(self, station: str, names: Iterable[int]) -> None:
        self._surveyed.add(station)
        for name in names:
            if len(self._stations_with[name]) < 2:
                self._stations_with[name].add(station)

    def _collides(self, station: str, names: list[int]) -> bool:
        def known() -> bool:
            return any(self._stations_with[name] - {station} for name in names)

        for settings in self._all:
            for file in table_files(settings.path) if names and not known() else ():
                other = self._station(settings.path, str(file))
                if other in self._surveyed or other in (station, family_of(station)):
                    continue
                if found := _names_in(file, settings):
                    self._note(other, _hashes(found))
                    if known():
                        return True
        return known()

    def _unique_label(self, station: str) -> str:
        """With the folder's name, if another table follows a file of the same name elsewhere."""
        label = _label(self._settings.path, station)
        others = (
            (one.path, self._station(one.path, str(file))) for one in self._all[1:] for file in table_files(one.path)
        )
        if any(other != station and _label(pattern, other) == label for pattern, other in others):
            return f"{root_of(self._settings.path).name}/{label}"
        return label


def _decisions(stored: Mapping[str, str]) -> dict[str, _Decision]:
    return {key.removeprefix(KEY): _Decision(**json.loads(text)) for key, text in stored.items() if key.startswith(KEY)}


def _label(pattern: Path, station: str) -> str:
    """The part of a station's path that the pattern leaves open."""
    root, path = root_of(pattern), Path(station)
    parts = path.relative_to(root).parts if path.is_relative_to(root) else path.parts[-1:]
    if len(parts) > 1 and not is_pattern(Path(pattern.name)):
        parts = parts[:-1]
    return "/".join(parts).encode(errors="replace").decode() or root.name


def _names_in(path: Path, settings: FileSettings) -> list[str]:
    """The series of a file, or the cells of its first lines if it has no readings yet."""
    with suppress(OSError, TableError), opened(str(path), settings.encoding) as file:
        with suppress(TableError):
            if names := next_piece(file, Cursor(), settings, HEAD).names:
                return names
        content = file.held or content_of(file.read(0, HEAD), settings.encoding)
        lines = content.data[:HEAD].decode(errors="replace").split("\n")[:4]
        return [
            cell
            for line in lines
            for cell in max((split(line, mark) for mark in SEPARATORS if mark != " "), key=len)
            if cell
        ]
    return []


def _hashes(names: list[str]) -> list[int]:
    """The same few of them for any order of columns."""
    return sorted(map(_hash, names))[:_MOST_NAMES]


def _hash(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))
