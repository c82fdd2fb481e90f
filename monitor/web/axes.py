"""Axes for the plots. A place along an axis runs from 0 to SIZE, whatever the size of the plot on the screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil, floor, log10

import numpy as np
from numpy.typing import ArrayLike, NDArray

from connectors.times import DAY, HOUR, MINUTE, MONDAY, SECOND, WEEK
from monitor.web.formats import number

SIZE = 1000

_TIME_STEPS = (
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
    *(DAY, 2 * DAY, WEEK, 2 * WEEK),
)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 600, 1200, 6000, 24_000)


@dataclass(frozen=True, slots=True)
class Axis:
    start: float
    end: float
    """A vertical axis starts at its highest value, since places count from the top."""
    marks: Sequence[tuple[float, str]]
    """The values that get a tick, with their labels."""

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(values, np.float64) - self.start) * (SIZE / (self.end - self.start))

    def percent(self, value: float) -> float:
        """The place of `value` in percent, held within the axis."""
        return round(min(max(100 * (value - self.start) / (self.end - self.start), 0), 100), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Places in percent, with their labels."""
        return [(self.percent(value), label) for value, label in self.marks]


def value_axis(low: float, high: float, *, vertical: bool = True, ticks: int = 5, whole: bool = False) -> Axis:
    """An axis from a little below `low` to a little above `high`, with at most about `ticks` round numbers."""
    low, high = np.clip([float(low), float(high)], -1e300, 1e300).tolist()
    margin = (high - low) * 0.06 if high - low > max(abs(high) * 1e-12, 1e-300) else max(abs(high) * 0.01, 1)
    low, high = low - margin, high + margin
    rough = (high - low) / ticks
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10.0 ** floor(log10(rough))) >= rough * 0.8)
    step = max(step, 1) if whole else step
    digits = floor(log10(max(-low, high, step))) - floor(log10(step)) + 1
    marks = [(i * step, number(i * step, digits)) for i in range(ceil(low / step), floor(high / step) + 1)]
    return Axis(high, low, marks) if vertical else Axis(low, high, marks)


def time_axis(start: int, end: int, ticks: int = 7) -> Axis:
    """An axis with at most about `ticks` round times in UTC."""
    start, end = int(start), int(max(end, start + 1))
    if step := next((step for step in _TIME_STEPS if (end - start) / step <= ticks), None):
        times = list(range(start + (MONDAY - start) % step, end + 1, step))
        forms = [_form(when, step) for when in times]
    else:
        first, last = np.array([start, end], "M8[ms]").astype("M8[M]").astype(int)
        step = next(step for step in _MONTH_STEPS if (last - first) / step <= ticks)
        months = np.arange(first + 1 + (-first - 1) % step, last + 1, step)
        times = months.astype("M8[M]").astype("M8[ms]").astype(np.int64).tolist()
        forms = ["%Y" if step >= 12 else "%b %Y"] * len(times)
    labels = [
        datetime.fromtimestamp(when / SECOND, UTC).strftime(form) for when, form in zip(times, forms, strict=True)
    ]
    return Axis(start, end, list(zip(times, labels, strict=True)))


def _form(when: int, step: int) -> str:
    if step < MINUTE:
        return "%H:%M:%S"
    return "%H:%M" if when % DAY else "%d %b"
