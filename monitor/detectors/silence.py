"""When each series was last heard from, and how long its own habits allow it to stay quiet."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from connectors.times import DAY, SECOND
from monitor.jit import kernel

SEEN, HEARD, CADENCE, REGULARITY, COUNT, LONGEST, SECOND_LONGEST, LAG, FIXED, DUE = range(10)
"""Rows of the table: the newest reading's time; when it counted as heard; the usual gap; the share of gaps near that;
the gaps so far; the two longest waits lately; how old readings are when they arrive; a limit that the user set; and
when it will count as silent (infinite once it does)."""

_ENOUGH = 5  # gaps, before a rhythm is believed
_LEAST = 30.0 * SECOND
_FORGET = 1 / (30 * DAY)


@dataclass(slots=True)
class Rhythms:
    table: NDArray[np.float64] = field(default_factory=lambda: np.empty((DUE + 1, 0)))
    silent: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))

    def grow(self, count: int) -> None:
        fresh = np.zeros((DUE + 1, count - len(self.silent)))
        fresh[[SEEN, HEARD]], fresh[DUE] = -np.inf, np.inf
        self.table, self.silent = np.hstack([self.table, fresh]), np.pad(self.silent, (0, fresh.shape[1]))

    def hear(self, index: NDArray[np.int32], time: NDArray[np.int64], start: int, now: int | None) -> int:
        """Take in readings in time order, from `start`, that arrived at `now` (None: each at its own time).

        Stops after one that ends a silence and, in history, before one that comes later than a silence begins.
        Returns where to go on.
        """
        return _hear(self.table, self.silent, index, time, start, np.nan if now is None else float(now))

    def postpone(self, which: NDArray[np.bool_] | NDArray[np.intp], start: float) -> None:
        """Count the quiet of these series from `start` at the earliest."""
        for i in np.arange(len(self.silent))[which]:
            self.silent[i] = False
            self.table[DUE, i] = max(start, self.table[HEARD, i]) + _patience(self.table, i)


@kernel
def _patience(table: NDArray[np.float64], i: int) -> float:
    if table[FIXED, i]:
        return table[FIXED, i] if table[HEARD, i] > -np.inf else np.inf
    if table[COUNT, i] < _ENOUGH:
        return np.inf
    if table[REGULARITY, i] > 0.6:  # one long gap was an outage; two are a habit
        return max(_LEAST, 8 * table[CADENCE, i], 1.5 * table[SECOND_LONGEST, i])
    return max(_LEAST, 20 * table[CADENCE, i], 3 * table[LONGEST, i]) * (1 + 50 / table[COUNT, i])


@kernel
def _hear(
    table: NDArray[np.float64],
    silent: NDArray[np.bool_],
    index: NDArray[np.int32],
    time: NDArray[np.int64],
    start: int,
    now: float,
) -> int:
    soonest = -np.inf
    for at in range(start, len(index)):
        i, t = index[at], float(time[at])
        if np.isnan(now) and t > soonest:
            soonest = np.inf
            for due in table[DUE]:
                soonest = min(soonest, due)
            if t > soonest:
                return at
        if t <= table[SEEN, i]:
            continue
        gap, cadence = t - table[SEEN, i], table[CADENCE, i]
        if gap < np.inf and (gap * 50 > cadence or table[COUNT, i] < 2):  # a burst of repeats is one report
            table[COUNT, i] += 1
            weight = max(1 / table[COUNT, i], 0.03)
            if table[COUNT, i] == 1 or (table[COUNT, i] < _ENOUGH and gap > 50 * cadence):
                table[CADENCE, i], table[REGULARITY, i] = gap, 1.0
            else:
                table[CADENCE, i] += weight * (min(gap, 3 * cadence) - cadence)
                table[REGULARITY, i] += weight * ((0.5 * cadence < gap < 1.5 * cadence) - table[REGULARITY, i])
        # A reading that comes long after its time shows that the device lives now, not that it lived then.
        heard = now if now - t > max(2 * table[CADENCE, i], _LEAST / 3) or t > now else t
        wait = heard - table[HEARD, i]
        if wait > 0:
            if not np.isnan(now):
                table[LAG, i] = max(now - t, 0.5 * min(table[LAG, i], 4 * wait))
            if wait < np.inf:
                fading = max(1 - wait * _FORGET, 0.5)
                longest, second = table[LONGEST, i] * fading, table[SECOND_LONGEST, i] * fading
                table[LONGEST, i], table[SECOND_LONGEST, i] = max(longest, wait), max(second, min(longest, wait))
            table[HEARD, i] = heard
        table[SEEN, i] = t
        table[DUE, i] = table[HEARD, i] + _patience(table, i)
        soonest = min(soonest, table[DUE, i])
        if silent[i]:
            silent[i] = False
            return at + 1
    return len(index)
