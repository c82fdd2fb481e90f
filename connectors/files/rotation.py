"""Where a file has gone when its path holds something else, or nothing."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath

from connectors.files.cursor import Cursor
from connectors.files.opened import Stamp, opened
from connectors.tables.cells import TableError
from connectors.tables.stations import ROTATED, stem_of, unnumbered

_MOST_COPIES = 8
_MOST_SUBFOLDERS = 20


def stamp_of(path: str) -> Stamp | None:
    """None unless it is an ordinary file. Raises OSError if that cannot be told."""
    try:
        status = os.stat(path)  # noqa: PTH116 - called for every file every second, and pathlib is slow
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Stamp.of(status) if stat.S_ISREG(status.st_mode) else None


class _Listing:
    def __init__(self, folder: PurePath) -> None:
        self.by_inode: dict[int, str] = {}
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        self.subfolders: list[PurePath] = []
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    self.subfolders.append(PurePath(entry.path))
                else:
                    self.by_inode[entry.inode()] = entry.path
                    self.by_stem[_lineage(entry.name)].append(entry.path)


def _lineage(name: str) -> str:
    return re.sub(rf"{ROTATED}$", "", unnumbered(stem_of(PurePath(name))))


class Search:
    """One look around, shared by all the files that went missing at once. `taken` paths have cursors of their own."""

    def __init__(self, taken: Collection[str], encoding: str | None) -> None:
        self._taken, self._encoding = taken, encoding
        self._listings: dict[PurePath, _Listing] = {}

    def new_path(self, path: str, cursor: Cursor) -> str | None:
        """The file that was renamed, or a copy or a compressed copy of it. The inode is a hint; checksums decide."""
        for other in self._candidates(path, cursor) if cursor.offset else ():
            with suppress(OSError, TableError):
                if other != path and other not in self._taken and stamp_of(other):
                    with opened(other, self._encoding) as file:
                        if cursor.continues_in(file):
                            return other
        return None

    def missed(self, path: str, cursor: Cursor, moved: str | None) -> list[str]:
        """The files that were rotated away before any of their rows was read. Their names or inodes show them."""

        def form(name: str) -> str:
            return re.sub(r"\d+", "0", name).removesuffix(".gz")

        renamed = self._listing(PurePath(path).parent).by_inode.get(cursor.stamp.inode) if cursor.stamp else None
        model = moved or (None if cursor.offset or renamed == path else renamed)
        rotated = re.compile(re.escape(path) + ROTATED)
        return [
            other
            for other in self._relatives(path, cursor, {PurePath(path).parent, PurePath(moved or path).parent})
            if rotated.fullmatch(other) or (model and form(other) == form(model) != form(path))
        ]

    def _candidates(self, path: str, cursor: Cursor) -> Iterator[str]:
        folder = PurePath(path).parent
        inode = cursor.stamp.inode if cursor.stamp else -1
        for place in (folder, *self._listing(folder).subfolders[:_MOST_SUBFOLDERS]):  # an archive may be below it
            if renamed := self._listing(place).by_inode.get(inode):
                yield renamed
            yield from self._relatives(path, cursor, [place])[:_MOST_COPIES]

    def _relatives(self, path: str, cursor: Cursor, folders: Iterable[PurePath]) -> list[str]:
        """Files named after this one and written since its cursor was saved, oldest first."""
        lineage = _lineage(PurePath(path).name)
        since = cursor.stamp.modified // 10**9 * 10**9 if cursor.stamp else 0  # gzip may keep only the seconds
        found = []
        for other in (one for folder in folders for one in self._listing(folder).by_stem[lineage]):
            with suppress(OSError):
                if other != path and other not in self._taken and (stamp := stamp_of(other)):
                    found += [(stamp.modified, other)] * (stamp.modified >= since)
        return [other for _, other in sorted(found)]

    def _listing(self, folder: PurePath) -> _Listing:
        if folder not in self._listings:
            self._listings[folder] = _Listing(folder)
        return self._listings[folder]
