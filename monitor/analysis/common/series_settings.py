"""Readings as the config's `[[series]]` tables describe them."""

from dataclasses import replace

import numpy as np

from connectors.core.readings import Readings
from monitor.engine.settings import EngineSettings

_DESCRIBING = ("kind", "unit", "device", "quantity")


def configured(readings: Readings, settings: EngineSettings) -> Readings:
    """With the kinds, units, devices and quantities that are given, and without the values that are impossible."""
    if not settings.series:
        return readings
    own = [settings.for_series(one.name) for one in readings.series]
    series = tuple(
        replace(one, **{key: value for key, value in given if key in _DESCRIBING and value})
        for one, given in zip(readings.series, own, strict=True)
    )
    low, high = np.array([given.range or (-np.inf, np.inf) for given in own]).reshape(-1, 2).T
    possible = (readings.value >= low[readings.index]) & (readings.value <= high[readings.index])
    return replace(readings.take(possible), series=series)
