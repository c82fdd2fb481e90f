"""A group's rows: the readings waiting to become rows, the window of past ones, and what was made of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.series import Kind
from connectors.core.times import SECOND
from monitor.grid.axis import Axis
from monitor.grid.binning import bin_readings, hold, merged
from monitor.grid.ring import Ring
from monitor.tuning import LONGEST_BLOCK

BLOCK = LONGEST_BLOCK
"""The most rows that are scored at once."""

_MOST_RESULTS, _FEWEST_RESULTS = 1024, 256  # rows kept for the plots, which find older ones in the store
_RESULT_CELLS = 2_500_000  # of all series together
_UNSTORED = 512 * SECOND  # the store may lack the results of this long


class History:
    def __init__(self, axis: Axis, window: int, crowd: int, position: int) -> None:
        """`crowd` is how many series there are in all groups."""
        self.axis = axis
        kept = min(max(_RESULT_CELLS // crowd, _UNSTORED // axis.step, _FEWEST_RESULTS), _MOST_RESULTS)
        self.values = Ring.blank(window + BLOCK, 0, position, np.float64)
        self.results = [Ring.blank(kept, 0, position) for _ in range(4)]
        """Expected, low, high and score."""
        self.flags = Ring.blank(kept, 0, position, np.float16)
        self.closed = position
        """Rows before this one are in the window, scored or not."""
        self._queue = Readings.empty()

    def widen(self, count: int) -> None:
        for ring in (self.values, *self.results, self.flags):
            ring.widen(count)

    def sort_in(
        self, readings: Readings, kinds: Sequence[Kind], on_change: NDArray[np.bool_]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Queue `readings`, which are numbered by their place in the group.

        Those of closed rows fill gaps in the window; returns the rows and places that they filled.
        """
        held, position = merged([self._queue, readings]), self.closed
        oldest, newest = np.searchsorted(held.time, [self.axis.time(self.values.start), self.axis.time(position)])
        self._queue = held.take(slice(newest, None))
        if oldest >= newest:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        start = self.axis.row(held.time[oldest])
        stop = position if on_change.any() else self.axis.row(held.time[newest - 1]) + 1  # a held value reaches on
        late = bin_readings(held.take(slice(oldest, newest)), kinds, self.axis, start, stop)
        known = self.values.read(start - 1, stop)
        rows = np.where(np.isnan(known[1:]), late, known[1:])
        if on_change.any():
            # Values held so far were guesses; only changes were real.
            changes = np.where(known[1:] == known[:-1], late, rows)
            rows[:, on_change] = hold(changes[:, on_change], known[0, on_change])
        self.values.write(start, rows)
        filled, places = np.nonzero(np.isnan(known[1:]) & ~np.isnan(late))
        return start + filled, places

    def queued(self) -> tuple[int, int] | None:
        """The first and the last row that queued readings belong to."""
        return (self.axis.row(self._queue.time[0]), self.axis.row(self._queue.time[-1])) if len(self._queue) else None

    def close(self, stop: int, kinds: Sequence[Kind], on_change: NDArray[np.bool_]) -> int:
        """Turn queued readings into rows, up to the last before `stop` that has any. Returns the end."""
        start, count = self.closed, int(np.searchsorted(self._queue.time, self.axis.time(stop)))
        if count:
            stop = self.axis.row(self._queue.time[count - 1]) + 1
        rows = bin_readings(self._queue.take(slice(count)), kinds, self.axis, start, stop)
        if on_change.any():
            rows[:, on_change] = hold(rows[:, on_change], self.values.read(start - 1, start)[0, on_change])
        self.values.write(start, rows)
        self._queue, self.closed = self._queue.take(slice(count, None)), stop
        return stop
