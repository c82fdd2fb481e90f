"""Noticing when the host's clock is set, or the host wakes from sleep."""

import time

from connectors.core import times
from connectors.core.times import SECOND

JUMP = 10 * SECOND


def _offset() -> int:
    return times.now() - time.monotonic_ns() // 1_000_000


class HostClock:
    def __init__(self) -> None:
        self._offset = _offset()

    def jump(self) -> int:
        """How far the clock has jumped since the last call; 0 if it has not."""
        before, self._offset = self._offset, _offset()
        moved = self._offset - before
        return moved if abs(moved) >= JUMP else 0
