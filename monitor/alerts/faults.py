"""A series' record of faults, and what it says of the next: a habit to be learned, or a fault that comes and goes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from connectors.times import DAY, MINUTE
from monitor.grid.axis import Axis

OPEN = 2**62
"""The `stop` of a fault that has not ended."""

OFTEN = 3
"""So many alike in one window are a habit."""

_LATEST = 100  # of a series' faults, these are searched for habits
_RELAPSE = 32  # rows


@dataclass(slots=True)
class Fault:
    """Rows of one series that are neither learned from nor believed as a witness."""

    series: int
    start: int
    stop: int = OPEN
    likeness: str = ""
    """Faults that share it are alike; empty for one that is like no other."""
    plain: bool = False
    """Witnesses that can be relied on put it far beyond doubt."""
    running: bool = False
    """It began when the series should have been well above 0, so a rest at 0 may hide it."""
    habit: bool = False
    """It turned out to be what its series does, so it is learned after all."""


def find_habits(faults: Sequence[Fault], axis: Axis, start: int) -> bool:
    """Mark the habits among one series' ended faults. True if any is new.

    Alike ones of like length at the same time on three days or in two weeks are a timetable. Those that keep
    coming and going since row `start`, and are not plain, show what the models have yet to learn, such as fog.
    """
    faults, found = [fault for fault in faults if fault.likeness][-_LATEST:], False
    kinds, lengths = np.array([one.likeness for one in faults]), np.array([one.stop - one.start for one in faults])
    apart = np.subtract.outer(*[np.array([fault.start * axis.step for fault in faults])] * 2)
    days = np.rint(apart / DAY)
    same_time = (days != 0) & (np.abs(apart - days * DAY) <= min(max(2 * axis.step, 30 * MINUTE), DAY // 24))
    same_time &= (kinds == kinds[:, None]) & (lengths <= 2 * lengths[:, None]) & (2 * lengths >= lengths[:, None])
    daily, weekly = (same_time & (np.abs(days) <= 3)).sum(axis=1) >= 2, (same_time & (np.abs(days) == 7)).any(axis=1)
    doubtful = [fault.likeness for fault in faults if not fault.plain and fault.stop > start]
    for fault, timed in zip(faults, (daily | weekly) & (axis.step < DAY // 4), strict=True):
        if not fault.habit and (timed or (not fault.plain and doubtful.count(fault.likeness) >= OFTEN)):
            fault.habit = found = True
    return found


def relapse(faults: Sequence[Fault], row: int) -> int:
    """For how many rows a series was calm before it went wrong again at `row`; 0 if that is another matter."""
    return next((row - fault.stop for fault in reversed(faults) if 0 < row - fault.stop < _RELAPSE), 0)
