"""What the user has said about how a group's series are judged."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Rules:
    """An entry per series."""

    lowest: NDArray[np.float64]
    highest: NDArray[np.float64]
    min_deviation: NDArray[np.float64]
    direction: NDArray[np.float64]
    """1 for above only, -1 for below only, 0 for both."""
    glitches_alert: NDArray[np.bool_]
    witnesses: dict[int, list[int]]
    """For the series that were given some."""

    def outside_range(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (values < self.lowest) | (values > self.highest)

    def excused(self, deviation: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Where observed minus expected is too small, or on the wrong side, to be worth an alert."""
        return (np.abs(deviation) < self.min_deviation) | (deviation * self.direction < 0)
