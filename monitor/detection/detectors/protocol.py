"""What every detector is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.detection.errors import Context, Errors


@dataclass(frozen=True, slots=True)
class Detector:
    name: str
    names: tuple[str, ...]
    """Of its statistics."""
    width: int
    """The numbers that it keeps for each channel. They start as 0, and are 0 again when the channel starts afresh."""
    measure: Callable[[Errors, Context, NDArray[np.float64], NDArray[np.float32]], None]
    """Given errors and context, moves its state on to the last row, and fills in an array by sample and statistic.
    Statistics are not negative, and are left as they are where there is nothing to say. It keeps nothing outside its
    state, and never looks at a later row."""
