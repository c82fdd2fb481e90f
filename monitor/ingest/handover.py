"""The bounded queue between the sources' threads and the engine's."""

import threading

import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from monitor.store.format.rows import Commit, Rows

MAX_READINGS = 2_000_000
MAX_DEVICES = 100_000


class Handover:
    """It passes on the very rows that the store wrote, so the engine sees now what it would read after a restart."""

    def __init__(self) -> None:
        self.waiting = 0
        self._lock = threading.Lock()
        self._room = threading.Condition(self._lock)
        self._packed: list[bytes] = []
        self._series: dict[int, Series] = {}
        self._online: dict[str, bool | None] = {}

    def wait_for_room(self) -> bool:
        if self.waiting < MAX_READINGS:
            return True
        with self._lock:
            return self._room.wait_for(lambda: self.waiting < MAX_READINGS, timeout=1)

    def put(self, commit: Commit) -> None:
        with self._lock:
            self.waiting += commit.readings
            self._packed.append(commit.data)
            self._series |= commit.series

    def set_online(self, device: str, up: bool | None) -> None:
        with self._lock:
            if len(self._online) < MAX_DEVICES or device in self._online:
                self._online[device] = up

    def take(self) -> tuple[Readings, dict[str, bool | None]]:
        with self._lock:
            packed, series, online = self._packed, self._series, self._online
            self._packed, self._series, self._online, self.waiting = [], {}, {}, 0
            self._room.notify_all()
        rows, ids = Rows.unpack(b"".join(packed)), np.fromiter(series, np.intp, len(series))
        position = np.empty(ids.max(initial=0) + 1, np.int32)
        position[ids] = np.arange(len(ids))
        return Readings(tuple(series.values()), position.take(rows.id), rows.time, rows.value, rows.bad), online
