"""The anomaly detectors of the river library, which a user may add.

Each learns from one stretch of a series' errors and scores the next. A model is thus fixed by the errors that are kept
in the state, so it survives a restart like any other detector.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.models.neighbours.references import USUAL

_STRETCH = 250
_SMOOTHED_OVER = 10
_FIELDS = 6


def river_detector(name: str) -> Detector:
    return Detector(name, (name,), _FIELDS + 2 * _STRETCH, partial(_measure, name))


def _measure(name: str, errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    away = (errors.value - errors.estimate[:, :, USUAL]) / errors.deviation[:, :, USUAL]
    for c, own in enumerate(state):
        learned, coming = own[_FIELDS:].reshape(2, _STRETCH)
        kept, last, smooth, scored, mean, variance = own[:_FIELDS].tolist()
        for t in np.flatnonzero(~np.isnan(away[:, c])).tolist():
            value, score = float(away[t, c]), 0.0
            if kept >= _STRETCH:
                raw = _model(name, learned.tobytes()).score_one(*_sample(name, value, last))
                smooth += (-np.log(max(1 - raw, 1e-30)) - smooth) / min(scored + 1, _SMOOTHED_OVER)
                if scored >= 2 * _STRETCH:  # held to the budget as if its tail were exponential
                    score = max(smooth - mean, 0.0) / (np.sqrt(variance) + 1e-9) / -np.log(min(context.chance, 0.1))
                    out[errors.sample[t, c], 0] = score
            if score < 1:
                if kept >= _STRETCH:
                    scored, apart = scored + 1, smooth - mean
                    mean, variance = mean + apart / scored, (1 - 1 / scored) * (variance + apart**2 / scored)
                coming[int(kept) % _STRETCH], kept = value, kept + 1
                if not kept % _STRETCH:
                    learned[:] = coming
            last = value
        own[:_FIELDS] = kept, last, smooth, scored, mean, variance


def _sample(name: str, value: float, last: float) -> tuple[Any, ...]:
    return (None, value) if name == "gaussian" else ({"value": value, "change": value - last},)


@lru_cache(1024)
def _model(name: str, errors: bytes) -> Any:
    from river import anomaly  # it takes a second and 100 MB to load

    limits: dict[Any, tuple[float, float]] = {"value": (-6.0, 6.0), "change": (-6.0, 6.0)}
    model: Any = (
        anomaly.GaussianScorer()
        if name == "gaussian"
        else anomaly.HalfSpaceTrees(window_size=_STRETCH, limits=limits, seed=0)
    )
    values = np.frombuffer(errors).tolist()
    for value, last in zip(values, [0.0, *values], strict=False):
        model.learn_one(*_sample(name, value, last))
    return model
