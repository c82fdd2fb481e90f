"""The files that a path stands for."""
# Thousands of names are listed every second, and pathlib is several times slower.
# ruff: noqa: PTH112, PTH113, PTH119, PTH207

import glob
import os
import re
from pathlib import Path

from connectors.tables.stations import TABLE_SUFFIX

_TABLE = re.compile(rf"(?i).*{TABLE_SUFFIX}")
# What editors, downloads and copies call a file that is not finished, and what is never a table.
_UNFINISHED = re.compile(r"(?i)[.~].*|.*(?:~|\.(?:tmp|temp|part|partial|filepart|crdownload|swp|lock))|readme.*")


def is_pattern(path: Path) -> bool:
    return "*" in str(path) or "?" in str(path)


def root_of(path: Path) -> Path:
    """The folder that holds everything that `path` can stand for."""
    if is_pattern(path):
        return next(parent for parent in path.parents if not is_pattern(parent))
    return path if os.path.isdir(path) else path.parent


def table_files(path: Path) -> list[Path]:
    """A file itself, the tables in a folder, or the matches of a pattern, in which only `*` and `?` are special."""
    return [Path(name) for name in matching(path) if os.path.isfile(name)]


def matching(path: Path) -> list[str]:
    """As `table_files`, but without a look at what kind of thing each name is."""
    if folder := os.path.isdir(path):
        pattern = f"{glob.escape(str(path))}/*"
    elif is_pattern(path):
        pattern = str(path).replace("[", "[[]")
    else:
        return [str(path)]
    found = ((name, os.path.basename(name)) for name in glob.iglob(pattern, recursive=True))
    return sorted(
        name for name, last in found if not _UNFINISHED.fullmatch(last) and (not folder or _TABLE.fullmatch(last))
    )
