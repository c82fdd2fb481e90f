"""The bounded queue between the sources' threads and the engine's."""

import threading
from collections.abc import Mapping

from connectors.readings import Readings

MAX_READINGS = 2_000_000
MAX_DEVICES = 100_000
_LOOSE_PARTS = 1000


class Handover:
    def __init__(self) -> None:
        self.waiting = 0
        self._room = threading.Condition()
        self._joined: list[Readings] = []
        self._loose: list[Readings] = []
        self._online: dict[str, bool] = {}

    def wait_for_room(self) -> bool:
        with self._room:
            return self._room.wait_for(lambda: self.waiting < MAX_READINGS, timeout=1)

    def put(self, readings: Readings, online: Mapping[str, bool]) -> None:
        with self._room:
            for name, up in online.items():
                if len(self._online) < MAX_DEVICES or name in self._online:
                    self._online[name] = up
            if len(readings):
                self.waiting += len(readings)
                self._loose.append(readings)
            if len(self._loose) == _LOOSE_PARTS:  # a part of one reading costs thirty times the reading
                self._joined.append(Readings.join(self._loose))
                self._loose = []

    def take(self) -> tuple[Readings, dict[str, bool]]:
        with self._room:
            parts, online = self._joined + self._loose, self._online
            self._joined, self._loose, self._online, self.waiting = [], [], {}, 0
            self._room.notify_all()
        return Readings.join(parts), online
