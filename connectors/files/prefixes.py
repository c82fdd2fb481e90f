"""What a followed file's series are called. A station's prefix is decided once, with its first readings."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from connectors.files.cursor import Cursor
from connectors.files.opened import HEAD, opened
from connectors.files.pieces import Piece, next_piece
from connectors.files.settings import FileSettings
from connectors.files.stations import family_of, station_of
from connectors.tables.cells import TableError
from connectors.tables.formats.content import content_of
from connectors.tables.paths import is_pattern, root_of, table_files
from connectors.tables.settings import SEPARATORS
from connectors.tables.text.lines import split

KEY = "station:"
_MOST_NAMES = 200


class Prefixes:
    """Series are named by their headers, unless another station's file, of any `[[file]]` table, has the same ones."""

    def __init__(
        self,
        settings: FileSettings,
        others: Sequence[FileSettings],
        stored: Mapping[str, str],
        cursors: Mapping[str, Cursor],
    ) -> None:
        """`cursors` are the follower's, by path, which say the station of each file that it has begun."""
        self._settings, self._cursors = settings, cursors
        self._all = [settings, *(one for one in others if one != settings and one.prefix in (None, ""))]
        self._prefixes: dict[str, str] = {}
        self._stations_with: dict[int, set[str]] = defaultdict(set)
        self._surveyed: set[str] = set()
        self.changes: dict[str, str] = {}
        """To be stored with the next readings."""
        for key, text in stored.items():
            if key.startswith(KEY):
                record = json.loads(text)
                self._prefixes[key.removeprefix(KEY)] = record["prefix"]
                self._note(key.removeprefix(KEY), record["names"])

    def prefix(self, piece: Piece, *, clashing: bool) -> str:
        """`clashing` says that another station's file is known to have the same columns."""
        station = piece.cursor.station
        if self._settings.prefix is not None:
            return self._settings.prefix.replace("{station}", _label(self._settings.path, station)).rstrip("/")
        if station not in self._prefixes and piece.names:
            names = [] if piece.report.names_stations else _hashes(piece.names)
            apart = (clashing and bool(names)) or self._collides(station, names)
            self._prefixes[station] = self._unique_label(station) if apart else ""
            self._note(station, names)
            self.changes[KEY + station] = json.dumps({"prefix": self._prefixes[station], "names": names})
        return self._prefixes.get(station, "")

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
    return sorted(zlib.crc32(name.encode(errors="replace")) for name in names)[:_MOST_NAMES]
