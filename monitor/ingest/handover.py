"""The bounded queue between the sources' threads and the engine's."""

import threading
from collections.abc import Mapping

import numpy as np

from connectors.readings import Readings
from connectors.series import Series

MAX_READINGS = 2_000_000
MAX_DEVICES = 100_000
_LOOSE_PARTS = 1000


class Handover:
    """A series' states must keep their positions from one `put` to the next, as those in the store do."""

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
                self._joined.append(_join(self._loose))
                self._loose = []

    def take(self) -> tuple[Readings, dict[str, bool]]:
        with self._room:
            parts, online = self._joined + self._loose, self._online
            self._joined, self._loose, self._online, self.waiting = [], [], {}, 0
            self._room.notify_all()
        return _join(parts), online


def _join(parts: list[Readings]) -> Readings:
    """Like `Readings.join`, at a cost that does not grow with parts times series."""
    if len(parts) <= 1:
        return Readings.join(parts)
    series: dict[str, Series] = {one.name: one for part in parts for one in part.series}
    position = {name: i for i, name in enumerate(series)}
    return Readings(
        tuple(series.values()),
        np.concatenate([np.array([position[one.name] for one in part.series], np.int32)[part.index] for part in parts]),
        np.concatenate([part.time for part in parts]),
        np.concatenate([part.value for part in parts]),
    )
