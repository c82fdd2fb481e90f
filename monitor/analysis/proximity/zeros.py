"""Whether a quantity's zero means "none of it", so that ratios of its values mean something."""

import re

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series

_RELATIVE_UNIT = re.compile(r"°|deg|db|(c|f|ph)$")
_TEMPERATURE = re.compile(r"(?<!at)temp")


def has_true_zero(series: Series, values: NDArray[np.float64]) -> bool:
    relative = _RELATIVE_UNIT.match(series.unit.lower()) or _TEMPERATURE.search(series.name.rpartition("/")[2].lower())
    return not (relative or (values < 0).any())
