"""Numbered steps of time."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import MINUTE

_QUARTER_HOUR = 15 * MINUTE  # zones change their offset only on these


@dataclass(frozen=True, slots=True)
class Axis:
    """Row `r` covers the `step` milliseconds from `origin + r * step`."""

    step: int
    origin: int

    def row(self, time: int) -> int:
        return (int(time) - self.origin) // self.step

    def rows(self, time: NDArray[np.int64]) -> NDArray[np.int64]:
        return (time - self.origin) // self.step

    def time(self, row: int) -> int:
        return self.origin + int(row) * self.step

    def times(self, start: int, stop: int) -> NDArray[np.int64]:
        return self.origin + np.arange(start, stop, dtype=np.int64) * self.step


def local_clock(time: NDArray[np.int64], timezone: str) -> NDArray[np.int64]:
    """What a wall clock in `timezone` shows at each time, counted like epoch milliseconds."""
    if timezone == "UTC":
        return time
    zone, epoch = ZoneInfo(timezone), datetime(1970, 1, 1, tzinfo=UTC)
    quarters, which = np.unique(time // _QUARTER_HOUR, return_inverse=True)
    offsets = [
        (epoch + timedelta(minutes=15 * q)).astimezone(zone).utcoffset() or timedelta() for q in quarters.tolist()
    ]
    return time + np.array([offset // timedelta(milliseconds=1) for offset in offsets], np.int64)[which]
