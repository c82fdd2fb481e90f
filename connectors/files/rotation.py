"""Where a file has gone when its path holds something else, or nothing."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterator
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
    def __init__(self, folder: str) -> None:
        self.by_inode: dict[int, str] = {}
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        self.subfolders: list[str] = []
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    self.subfolders.append(entry.path)
                else:
                    self.by_inode[entry.inode()] = entry.path
                    self.by_stem[_lineage(entry.name)].append(entry.path)


def _lineage(name: str) -> str:
    return re.sub(rf"{ROTATED}$", "", unnumbered(stem_of(PurePath(name))))


class Search:
    """One look around, shared by all the files that went missing at once. `taken` paths have cursors of their own."""

    def __init__(self, taken: Collection[str], encoding: str | None) -> None:
        self._taken, self._encoding = taken, encoding
        self._listings: dict[str, _Listing] = {}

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

        renamed = self._listing(str(PurePath(path).parent)).by_inode.get(cursor.stamp.inode) if cursor.stamp else None
        model = moved or (None if cursor.offset or renamed == path else renamed)
        rotated = re.compile(re.escape(path) + ROTATED)
        relatives = self._relatives(path, cursor)
        return [other for other in relatives if rotated.fullmatch(other) or (model and form(other) == form(model))]

    def _candidates(self, path: str, cursor: Cursor) -> Iterator[str]:
        listing = self._listing(str(PurePath(path).parent))
        inode = cursor.stamp.inode if cursor.stamp else -1
        if inode in listing.by_inode:
            yield listing.by_inode[inode]
        yield from self._relatives(path, cursor)[:_MOST_COPIES]
        if inode not in listing.by_inode:  # moved into an archive
            below = (self._listing(folder).by_inode for folder in listing.subfolders[:_MOST_SUBFOLDERS])
            yield from (files[inode] for files in below if inode in files)

    def _relatives(self, path: str, cursor: Cursor) -> list[str]:
        """Files named after this one and written since its cursor was saved, oldest first."""
        name = PurePath(path)
        since = cursor.stamp.modified // 10**9 * 10**9 if cursor.stamp else 0  # gzip may keep only the seconds
        found = []
        for other in self._listing(str(name.parent)).by_stem[_lineage(name.name)]:
            with suppress(OSError):
                if (
                    other != path
                    and other not in self._taken
                    and (stamp := stamp_of(other))
                    and stamp.modified >= since
                ):
                    found.append((stamp.modified, other))
        return [other for _, other in sorted(found)]

    def _listing(self, folder: str) -> _Listing:
        if folder not in self._listings:
            self._listings[folder] = _Listing(folder)
        return self._listings[folder]
