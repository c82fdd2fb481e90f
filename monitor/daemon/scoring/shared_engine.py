"""The engine, shared between the thread that drives it and those that look at it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING

from monitor.engine.views import Snapshot, Trace

if TYPE_CHECKING:
    from monitor.engine.engine import Engine

WAIT_SECONDS = 0.3
OLDEST_SNAPSHOT_SECONDS = 60.0


class SharedEngine:
    """A snapshot is built when one is asked for, or the last is old. Nobody waits long: they get the last instead."""

    def __init__(self) -> None:
        self.engine: Engine | None = None
        self._lock = Lock()
        self._snapshot = Snapshot()
        self._stale = self._asked = False
        self._gave_up = self._taken = 0.0
        self.troubled = False
        """The engine's, as of its last change."""

    def replace(self, engine: "Engine | None") -> None:
        with self._lock:
            self.engine, self._stale = engine, False

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except Exception:
                self.engine = None  # half changed, it must be neither shown nor saved
                raise
            self._stale, self.troubled = True, bool(self.engine and self.engine.troubled)
            if self._asked or time.monotonic() - self._taken > OLDEST_SNAPSHOT_SECONDS:
                self._refresh()

    @contextmanager
    def looking(self, seconds: float) -> Iterator["Engine | None"]:
        """The engine, if there is one and it is free within `seconds`."""
        if not self._lock.acquire(timeout=seconds):
            self._gave_up = time.monotonic()
            yield None
            return
        try:
            yield self.engine
        finally:
            self._lock.release()

    def snapshot(self) -> Snapshot:
        if self._stale:
            self._asked = True
            with self.looking(self._wait()) as engine:
                if engine:
                    self._refresh()
        return self._snapshot

    def trace(self, series: str) -> Trace | None:
        with self.looking(self._wait()) as engine:
            return engine.trace(series) if engine else None

    def _wait(self) -> float:
        """A page asks many times, and must not wait each time."""
        return 0 if time.monotonic() - self._gave_up < 1 else WAIT_SECONDS

    def _refresh(self) -> None:
        self._asked = False
        if self._stale and self.engine:
            self._snapshot, self._stale, self._taken = self.engine.snapshot(), False, time.monotonic()
