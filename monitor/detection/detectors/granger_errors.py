"""How a series fares under its Granger forecast, and whether it still follows its parents.

Give the parents' part of the forecast a gain, now 1. The log-likelihood's slope in it, over its curvature, is one
Newton step towards the gain that recent rows would be fitted with. Only a link that weakens counts.
"""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import kernel

_SPANS = (8, 32, 128)
_EACH = ("forecast_bias", "forecast_error", "link_evidence", "link_lost")


@kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    for c in range(errors.value.shape[1]):
        own = state[c]
        for t in range(len(errors.value)):
            if np.isnan(errors.value[t, c]):
                continue
            surprise = errors.surprise[t, c]
            if not np.isnan(surprise):
                own[0] += 1
                own[1] += (errors.parents[t, c] - own[1]) / min(own[0], 64)
                part, information = errors.parents[t, c] - own[1], errors.information[t, c]
                limit = 4 * np.sqrt(information)  # one wild reading says nothing about a link
                slope = min(max(errors.gradient[t, c], -limit), limit) * part
                signals = (surprise, abs(surprise) - 0.8, -slope, information * part**2)
                for k in range(len(_SPANS)):
                    for i in range(len(signals)):
                        own[2 + 4 * k + i] += (signals[i] - own[2 + 4 * k + i]) / _SPANS[k]
            at = errors.sample[t, c]
            for k in range(len(_SPANS) if at >= 0 else 0):
                shortfall, curvature = max(own[4 + 4 * k], 0.0), own[5 + 4 * k] + 0.5 / _SPANS[k]
                out[at, 4 * k], out[at, 4 * k + 1] = abs(own[2 + 4 * k]) + 0.1, own[3 + 4 * k] + 0.85
                out[at, 4 * k + 2] = shortfall * np.sqrt(2 * _SPANS[k] / curvature) + 1
                out[at, 4 * k + 3] = shortfall / curvature + 0.3


DETECTOR = Detector("forecast", tuple(f"{name}_{span}" for span in _SPANS for name in _EACH), 14, _measure)
