"""Knowing when numba compiles, which can take minutes on a small machine and is no hang."""

import logging
import time
from functools import cache
from math import inf

log = logging.getLogger(__name__)

_last = -inf


@cache
def watch() -> None:
    """Loads numba. Kernels that come from its cache raise no event."""
    from numba.core import event

    class Listener(event.Listener):
        on_start = on_end = staticmethod(_note)

    event.register("numba:compile", Listener())


def seconds_since(moment: float) -> float:
    """The time since the monotonic `moment`, or since the compiler's last sign of life if that is later."""
    return time.monotonic() - max(moment, _last)


def _note(_: object) -> None:
    global _last
    if _last == -inf:
        log.info("compiling the numeric kernels, once for this version; readings are stored meanwhile")
    _last = time.monotonic()
