"""The one way kernels are compiled: cached, free of the GIL, and faithful to NaN.

numba compiles imported kernels and constants in, but voids a cached kernel only when its own file changes. So each
module's kernels are cached in a folder that is named for its source and for all the source that it imports.
"""

import logging
import os
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

_IMPORT = re.compile(rb"^(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)
_FREE_BYTES = 64 * 2**20  # numba raises an error from the kernel's call if it cannot save it
_KEEP_OLD_SECONDS = 7 * 86_400
_setting_folder = threading.Lock()


def kernel(function: F) -> F:
    """Compile `function`, keeping the order of its floating-point operations."""
    return _compiled(function, fastmath=False)


def vector_kernel(function: F) -> F:
    """Compile `function`, letting sums be reordered so that its loops vectorise."""
    return _compiled(function, fastmath={"reassoc", "contract"})


def _compiled(function: F, fastmath: bool | set[str]) -> F:
    folder = _cache_folder(function.__module__)
    decorate = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, cache=folder is not None)
    config: Any = numba.config
    with _setting_folder:
        usual, config.CACHE_DIR = config.CACHE_DIR, str(folder or "")
        try:
            return cast(F, decorate(function))
        finally:
            config.CACHE_DIR = usual


@cache
def _cache_folder(module: str) -> Path | None:
    if (root := _cache_root()) is None:
        return None
    digest = sha256(b"".join(map(_source, sorted(_with_imports(module))))).hexdigest()
    folder = root / module / digest[:24]
    if not folder.exists():
        for old in folder.parent.glob("*"):
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > _KEEP_OLD_SECONDS:
                    shutil.rmtree(old)
    return folder if _writable(folder) else None


@cache
def _cache_root() -> Path | None:
    """The first of these folders that can be written. Without any, each process compiles for itself."""
    chosen, home = os.environ.get("NUMBA_CACHE_DIR"), os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folders = [Path(__file__).parent / "__pycache__", Path(os.path.expanduser(home), "grangerd")]  # noqa: PTH111
    for folder in [Path(chosen).absolute(), *folders] if chosen else folders:
        if folder.is_absolute() and _writable(folder / "kernels"):
            return folder / "kernels"
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"grangerd-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        # Cached kernels are run, so a folder that another user made or can write is not used.
        found = folder.lstat()
        if found.st_uid == os.getuid() and not found.st_mode & 0o077 and _writable(folder):
            return folder
    log.warning("no folder can be written, so the numeric kernels are compiled at every start: set NUMBA_CACHE_DIR")
    return None


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK | os.X_OK) and shutil.disk_usage(folder).free > _FREE_BYTES
    except OSError:
        return False


def _with_imports(module: str) -> set[str]:
    """The module and, in turn, those of this project or its own package that it imports at its top level."""
    packages = {"monitor", "connectors", module.partition(".")[0]}
    found, pending = set(), [module]
    while pending:
        if (name := pending.pop()) not in found and name.partition(".")[0] in packages and name in sys.modules:
            found.add(name)
            pending += _imported_names(name)
    return found


@cache
def _imported_names(module: str) -> list[str]:
    """The full name of everything that the module imports, whether or not it is a module."""
    names: list[str] = []
    for origin, listed in _IMPORT.findall(_source(module)):
        words, parent = re.findall(r"[\w.]+", listed.decode()), origin.decode()
        names += [parent, *(f"{parent}.{word}" for word in words)] if parent else words
    return names


@cache
def _source(module: str) -> bytes:
    path = getattr(sys.modules[module], "__file__", None)
    return Path(path).read_bytes() if path else b""
