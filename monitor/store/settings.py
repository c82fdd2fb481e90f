"""The settings of the store."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from connectors.core.settings import Duration, Settings
from connectors.core.times import DAY

_UNITS = {"mb": 10**6, "gb": 10**9, "tb": 10**12, "mib": 2**20, "gib": 2**30, "tib": 2**40}


def _size(text: object) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([mgt]i?b)", str(text).strip().lower())
    if not match or (size := round(float(match[1]) * _UNITS[match[2]])) < 10**6:
        raise ValueError(f"{text!r} is not a size of 1MB or more, such as '500MB' or '10GB'")
    return size


class StoreSettings(Settings):
    """The `[store]` table."""

    retention: Duration = 400 * DAY
    """How long readings and resolved alerts are kept once stored."""
    max_size: Annotated[int, BeforeValidator(_size)] = 10 * 10**9
    """Written with a unit (`"10GB"`), held in bytes. Past it, the oldest readings go."""
