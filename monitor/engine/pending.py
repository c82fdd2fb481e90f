"""The readings of new series, kept until one of them has enough to show its cadence and its peers."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from monitor.grid.binning import merged
from monitor.grid.cadence import by_series
from monitor.tuning import NEED

_PARTS = 256


@dataclass(slots=True)
class PendingSeries:
    """Series are numbered by the roster."""

    parts: list[Readings] = field(default_factory=list)
    counts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    newest: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    repeats: bool = False
    """Whether `parts` may hold a reading twice."""
    ready: int | None = None
    stale: bool = False
    """Whether `ready` is out of date."""

    def add(self, readings: Readings) -> None:
        """`readings` are in time order."""
        if grown := len(readings.series) - len(self.counts):
            self.counts, self.newest = (
                np.pad(self.counts, (0, grown)),
                np.pad(self.newest, (0, grown), constant_values=-np.inf),
            )
        if len(readings):
            self.repeats |= bool(self.parts) and bool((readings.time <= self.newest[readings.index]).any())
            self.newest[readings.index] = readings.time
            self.parts.append(Readings((), readings.index, readings.time, readings.value))
            self.counts += np.bincount(readings.index, minlength=len(self.counts))
            self.stale = True
        if len(self.parts) > _PARTS:
            self.readings()

    def readings(self) -> Readings:
        """All that it holds, in time order."""
        if len(self.parts) != 1:
            held = merged(self.parts)
            if self.repeats:
                held = held.take(np.lexsort((held.index, held.time)))
                held = held.take(np.r_[(np.diff(held.time) != 0) | (np.diff(held.index) != 0), True])
                self.counts, self.repeats = np.bincount(held.index, minlength=len(self.counts)), False
            self.parts = [held]
        return self.parts[0]

    def next_time(self) -> int | None:
        """The time by which some series has enough readings. As the readings alone fix it, so they fix the groups."""
        if self.stale and self.counts.max(initial=0) >= NEED:
            held, size, self.ready, self.stale = self.readings(), NEED * 64, None, False
            while self.ready is None and size < 8 * max(len(held), NEED * 64):
                head, size = held.take(slice(size)), size * 8
                times = (np.unique(head.time[at]) for at in by_series(head) if len(at) >= NEED)
                self.ready = min((int(own[NEED - 1]) for own in times if len(own) >= NEED), default=None)
        return self.ready

    def release(self, gone: NDArray[np.bool_]) -> Readings:
        """Give up the readings of these series."""
        held = self.readings()
        leaving = gone[held.index]
        self.parts, self.counts[gone], self.ready, self.stale = [held.take(~leaving)], 0, None, True
        return held if leaving.all() else held.take(leaving)

    def renumber(self, keep: NDArray[np.bool_], number: NDArray[np.int32]) -> None:
        self.release(~keep)
        (held,) = self.parts
        self.parts = [Readings((), number[held.index], held.time, held.value)]
        self.counts, self.newest = self.counts[keep], self.newest[keep]
