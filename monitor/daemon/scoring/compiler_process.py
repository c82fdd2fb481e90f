"""Compiling kernels in a child process, since numba never gives back the hundreds of megabytes that it takes.

The child fills numba's cache, the daemon loads the kernels from there, and the child ends once it is idle.
Importing this loads numba.
"""

import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from subprocess import DEVNULL, PIPE, Popen
from threading import Lock, Timer, local
from typing import Any

from numba.extending import is_jitted

from monitor.daemon.scoring import compiling

log = logging.getLogger(__name__)

IDLE_SECONDS = 15.0
_WORKING, _DONE = b".", b"\n"
_BLAS = "scipy.linalg.cython_blas"


class _NotCachedError(Exception):
    pass


class _Child:
    """It is started when it is needed, but not again after it has failed."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._process: Any = None
        self._idle = Timer(0, self._end)
        self._failed = False

    def compile(self, module: str, name: str, signature: object) -> None:
        with self._lock:
            if self._failed:
                return
            self._idle.cancel()
            if self._ask(pickle.dumps((module, name, signature))) != _DONE:
                log.warning("the compiler's process failed, so the daemon compiles, and needs more memory in this run")
                self._failed = True
            self._idle = Timer(IDLE_SECONDS, self._end)
            self._idle.daemon = True
            self._idle.start()

    def _ask(self, request: bytes) -> bytes | None:
        with suppress(OSError):
            command = [sys.executable, "-P", "-m", __name__]
            self._process = self._process or Popen(command, 0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, process_group=0)
            self._process.stdin.write(request)
            while (answer := self._process.stdout.read(1)) == _WORKING:
                compiling.note_progress()
            return bytes(answer)
        return None

    def _end(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.communicate()
                self._process = None


_child = _Child()
_this_thread = local()


def take_over(package: str = "monitor") -> None:
    """Send the kernels that `package` has imported so far to the child. Those without a cache are compiled here."""
    for module in [module for name, module in sys.modules.copy().items() if name.startswith(f"{package}.")]:
        kernels: list[Any] = [one for one in vars(module).copy().values() if is_jitted(one)]
        for kernel in kernels:
            if kernel.stats.cache_path and not isinstance(kernel.compile, partial):
                kernel.compile = partial(_load, kernel, kernel.compile)


def skip_blas() -> None:
    """numba imports all of `scipy.linalg`, some 20 MB, just to see whether it is there. No kernel needs it."""
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]


def _load(kernel: Any, load_or_compile: Callable[[object], object], signature: object) -> object:
    """numba calls this when `kernel` meets new types. `load_or_compile` is its own way, which tries the cache first."""
    _this_thread.only_loading = kernel
    try:
        with suppress(_NotCachedError):
            return load_or_compile(signature)
    finally:
        _this_thread.only_loading = None
    _child.compile(kernel.py_func.__module__, kernel.py_func.__name__, signature)
    return load_or_compile(signature)


def _refuse_while_loading(event: Any) -> None:
    if event.is_start and event.data["dispatcher"] is getattr(_this_thread, "only_loading", None):
        raise _NotCachedError


compiling.listen(_refuse_while_loading)

if __name__ == "__main__":
    compiling.listen(lambda _: os.write(1, _WORKING))
    while True:  # until the daemon ends it, or is gone
        module, name, signature = pickle.load(sys.stdin.buffer)
        getattr(import_module(module), name).compile(signature)
        os.write(1, _DONE)
