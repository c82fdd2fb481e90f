"""Records to be clustered, with what is known about their columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from monitor.clustering.hierarchy import Hierarchy
from monitor.clustering.settings import ColumnSettings


@dataclass(frozen=True)
class Records:
    frame: pl.DataFrame
    kind: str = "rows"
    names: pl.Series | None = None
    """None leaves it to an identifier column, if there is one."""
    context: tuple[str, ...] = ()
    """Columns that describe clusters but do not form them."""
    columns: Mapping[str, ColumnSettings] = field(default_factory=dict)
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)
    stations: pl.Series | None = None
    notes: tuple[str, ...] = ()
