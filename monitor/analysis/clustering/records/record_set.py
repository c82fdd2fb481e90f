"""Records to be clustered, with what is known about their columns."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.times import DAY, MINUTE
from monitor.analysis.clustering.columns.hierarchy import Hierarchy
from monitor.config.clustering import ColumnSettings


def wall_time(clock: int, unit: Literal["D", "m", "s"] = "m") -> str:
    return str(np.datetime_as_string(np.datetime64(int(clock), "ms"), unit)).replace("T", " ")


@dataclass(frozen=True)
class Spans:
    """When each record was."""

    start: NDArray[np.int64]
    end: NDArray[np.int64]
    clock: NDArray[np.int64]
    """The start in local wall time."""
    length: int
    """Of a period or a step."""
    timezone: str

    def text(self, clock: int) -> str:
        """As precise as the length calls for."""
        return wall_time(clock, "D" if self.length % DAY == 0 else "m" if self.length % MINUTE == 0 else "s")


@dataclass(frozen=True)
class Movement:
    """How the stations' changes over one length of time go together."""

    correlation: NDArray[np.float64]
    """Between each two records; NaN where they have nothing to compare."""
    changes: int
    """How many changes each series has."""


@dataclass(frozen=True)
class Records:
    frame: pl.DataFrame
    kind: str = "rows"
    _: KW_ONLY
    source: str = ""
    """The input, as the report names it."""
    extent: str = ""
    """The time that the readings cover."""
    names: pl.Series | None = None
    """None leaves it to an identifier column, if there is one."""
    context: tuple[str, ...] = ()
    """Columns that describe clusters but do not form them."""
    checked: tuple[str, ...] = ()
    """Columns that only serve to find outliers."""
    switches: tuple[str, ...] = ()
    """Columns of states such as on and off."""
    columns: Mapping[str, ColumnSettings] = field(default_factory=dict)
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)
    measured: tuple[str, ...] = ()
    """The columns that come from readings, and not from names, times or metadata."""
    stations: pl.Series | None = None
    owners: Mapping[str, str] = field(default_factory=dict)
    """For each series' name, the station or series whose records hold it."""
    spans: Spans | None = None
    movements: tuple[Movement, ...] = ()
    notes: tuple[str, ...] = ()
