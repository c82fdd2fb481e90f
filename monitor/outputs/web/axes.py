"""Axes for what is drawn without a script. A place along one runs from 0 to SIZE, whatever its size on screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monitor.outputs.display import number

SIZE = 1000


@dataclass(frozen=True, slots=True)
class PlotAxis:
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


def value_axis(low: float, high: float, *, vertical: bool = True, ticks: int = 5, whole: bool = False) -> PlotAxis:
    """An axis from a little below `low` to a little above `high`, with at most about `ticks` round numbers."""
    low, high = np.clip([float(low), float(high)], -1e300, 1e300).tolist()
    margin = (high - low) * 0.06 if high - low > max(abs(high) * 1e-12, 1e-300) else max(abs(high) * 0.01, 1)
    low, high = low - margin, high + margin
    rough = (high - low) / ticks
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10.0 ** floor(log10(rough))) >= rough * 0.8)
    step = max(step, 1) if whole else step
    digits = floor(log10(max(-low, high, step))) - floor(log10(step)) + 1
    marks = [(i * step, number(i * step, digits)) for i in range(ceil(low / step), floor(high / step) + 1)]
    return PlotAxis(high, low, marks) if vertical else PlotAxis(low, high, marks)
