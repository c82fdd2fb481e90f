"""A sensor that was dead from the start, and so has no healthy past to be compared with."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors


def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    out[errors.sample, 0] = 2 * errors.dead


DETECTOR = Detector("never_moved", ("never_moved",), 0, _measure)
