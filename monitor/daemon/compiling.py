"""Knowing when numba compiles, which can take minutes on a small machine and is no hang."""

import logging
import time
from typing import Any

log = logging.getLogger(__name__)


class Compiler:
    def __init__(self) -> None:
        self._last = -float("inf")
        self._watching = False

    def watch(self) -> None:
        """Loads numba. Kernels that come from the cache raise no event."""
        from numba.core import event

        class Listener(event.Listener):
            on_start = on_end = self._note

        if not self._watching:
            self._watching = True
            event.register("numba:compile", Listener())

    def seconds_since(self, moment: float) -> float:
        """The time since the monotonic `moment`, or since the compiler's last sign of life if that is later."""
        return time.monotonic() - max(moment, self._last)

    def _note(self, event: Any) -> None:
        if self._last < 0:
            log.info("compiling the numeric kernels, once for this version; readings are stored meanwhile")
        self._last = time.monotonic()
