"""The readings that a file delivered before it was written anew."""

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings

_PER_STATION = 250_000
_IN_ALL = 2_000_000


class Deduplicator:
    """Remembers the latest readings by their hashes. What it forgets is delivered again, and still stored once."""

    def __init__(self) -> None:
        self._hashes: dict[str, NDArray[np.uint64]] = {}
        """For each station, in the order of delivery: the hashes of the series and time, and those of the value."""
        self._count = 0

    def new(self, station: str, readings: Readings, *, again: bool) -> Readings:
        """Remember `readings`. If they may have been read before (`again`), return only those that would change."""
        if not len(readings):
            return readings
        known = self._hashes.pop(station, np.empty((2, 0), np.uint64))
        self._count -= known.shape[1]
        hashes = _hashes(readings)
        if again and known.shape[1]:
            # Of several values for one series and time, the last one counts: in the file, and among those delivered.
            last = np.sort(len(readings) - 1 - np.unique(hashes[0, ::-1], return_index=True)[1])
            order = np.argsort(known[0], kind="stable")
            latest = order[np.searchsorted(known[0, order], hashes[0, last], side="right") - 1]
            new = last[(known[:, latest] != hashes[:, last]).any(axis=0)]
            readings, hashes = readings.take(new), hashes[:, new]
        self._hashes[station] = np.hstack([known, hashes[:, -_PER_STATION:]])[:, -_PER_STATION:]
        self._count += self._hashes[station].shape[1]
        while self._count > _IN_ALL:
            self._count -= self._hashes.pop(next(iter(self._hashes))).shape[1]
        return readings


def _hashes(readings: Readings) -> NDArray[np.uint64]:
    names = np.array([(hash(one.name), hash(one.states)) for one in readings.series], np.int64).view(np.uint64)
    hashes = names.T[:, readings.index] ^ np.stack([readings.time.view(np.uint64), readings.value.view(np.uint64)])
    if readings.bad is not None:
        hashes[1, readings.bad] ^= np.uint64(0x9E3779B97F4A7C15)
    return hashes
