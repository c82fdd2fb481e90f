"""The scale of measurement of a series, which says what may be done with its values."""

import re

import numpy as np
from numpy.typing import NDArray

from connectors.core.quantities import names_temperature
from connectors.core.series import Series

_RELATIVE_UNIT = re.compile(r"°|deg|db|(c|f|ph)$")


def has_true_zero(series: Series, values: NDArray[np.float64]) -> bool:
    """Whether zero means "none of it", so that ratios of its values mean something."""
    relative = _RELATIVE_UNIT.match(series.unit.lower()) or names_temperature(series.name.rpartition("/")[2])
    return not (relative or (values < 0).any())


def attribute_type(series: Series, values: NDArray[np.float64]) -> str:
    if series.kind in ("state", "angle", "binary"):
        return {"state": "nominal", "angle": "cyclical", "binary": "binary"}[series.kind]
    return "ratio" if has_true_zero(series, values) else "interval"
