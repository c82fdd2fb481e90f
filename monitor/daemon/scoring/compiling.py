"""Knowing when numba compiles, which can take minutes on a small machine and is no hang."""

import logging
import time
from collections.abc import Callable
from functools import cache
from math import inf
from typing import Any

log = logging.getLogger(__name__)

_last = -inf


@cache
def watch() -> None:
    listen(lambda _: note_progress())


def listen(callback: Callable[[Any], object]) -> None:
    """Call back as each compilation starts and ends, but not for kernels from the cache. This loads numba."""
    from numba.core import event

    class Listener(event.Listener):
        on_start = on_end = staticmethod(callback)

    event.register("numba:compile", Listener())


def seconds_since(moment: float) -> float:
    """The time since the monotonic `moment`, or since the compiler's last sign of life if that is later."""
    return time.monotonic() - max(moment, _last)


def note_progress() -> None:
    global _last
    if _last == -inf:
        log.info("compiling the numeric kernels, once for this version; readings are stored meanwhile")
    _last = time.monotonic()
