"""The readings that a file delivered before it was written anew."""

import numpy as np
from numpy.typing import NDArray

from connectors.readings import Readings

_PER_STATION = 250_000
_IN_ALL = 2_000_000


class Repeats:
    """Remembers the latest readings by their hashes. What it forgets is delivered again, and still stored once."""

    def __init__(self) -> None:
        self._hashes: dict[str, NDArray[np.uint64]] = {}
        self._count = 0

    def new(self, station: str, readings: Readings, *, again: bool) -> Readings:
        """Remember `readings`. If they may have been read before (`again`), return only those that were not."""
        if not len(readings):
            return readings
        known = self._hashes.pop(station, np.empty(0, np.uint64))
        self._count -= len(known)
        hashes = _hashes(readings)
        if again and len(known):
            ordered = np.sort(known)
            new = ordered[np.searchsorted(ordered, hashes) % len(known)] != hashes
            readings, hashes = readings.take(new), hashes[new]
        self._hashes[station] = np.concatenate(
            [known[max(0, len(known) + len(hashes) - _PER_STATION) :], hashes[-_PER_STATION:]]
        )
        self._count += len(self._hashes[station])
        while self._count > _IN_ALL:
            self._count -= len(self._hashes.pop(next(iter(self._hashes))))
        return readings


def _hashes(readings: Readings) -> NDArray[np.uint64]:
    names = np.array([hash((one.name, one.states)) for one in readings.series], np.int64).view(np.uint64)
    mixed = names[readings.index]
    for part in (readings.time, readings.value):
        mixed = (mixed ^ part.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed
