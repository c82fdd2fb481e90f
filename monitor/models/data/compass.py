"""Wind directions written as compass points: text to the reader of a file, but angles to a model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from connectors.core.words import compass_points


@dataclass(frozen=True, slots=True)
class Compass:
    """One series whose states are compass points."""

    series: int
    degrees: NDArray[np.float64]
    """Per state; NaN for one such as "calm", and in a last entry for the states that come later."""

    def to_degrees(self, states: NDArray[np.float64]) -> NDArray[np.float64]:
        known = (states >= 0) & (states < len(self.degrees))
        return self.degrees[np.where(known, states, -1).astype(np.intp)]

    def to_states(self, degrees: NDArray[np.float64]) -> NDArray[np.float64]:
        nearness = np.cos(np.radians(np.nan_to_num(degrees)[:, None] - self.degrees))
        return np.where(np.isnan(degrees), np.nan, np.nanargmax(nearness, axis=1))


def compass_of(series: int, states: tuple[str, ...]) -> Compass | None:
    """If the states are compass points, but for one or two words such as "calm"."""
    if len(states) < 4:
        return None
    degrees = np.array([*(compass_points().get(state.strip().upper(), np.nan) for state in states), np.nan])
    return Compass(series, degrees) if np.isfinite(degrees).sum() >= max(len(states) - 2, 4) else None
