"""CSV output that is safe to open in a spreadsheet."""

from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def iso_column(time: NDArray[np.int64], name: str = "time") -> pl.Series:
    """Epoch milliseconds as ISO 8601 in UTC, with milliseconds only where there are some."""
    distinct, place = np.unique(time, return_inverse=True)
    return pl.Series(name, distinct).cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").gather(place)


def as_text(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    formula = cells.str.contains(r"^(\s*[-+=@]|[\t\r])")
    if not formula.any():
        return cells
    return ("'" + cells).zip_with(formula & ~cells.str.contains(_NUMBER), cells).alias(cells.name)


def write_csv(frame: pl.DataFrame, target: Path | IO[bytes]) -> None:
    """Write `frame` with NaN as blank."""
    texts = frame.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
    frame = frame.with_columns(pl.selectors.float().fill_nan(None), *map(as_text, texts))
    names = as_text(pl.Series(frame.columns, dtype=pl.String)).to_list()
    while len(set(names)) < len(names):  # "=a" has become "'=a", which another column is called
        names = [f"{name} " if name in names[:i] else name for i, name in enumerate(names)]
    frame.columns = names
    frame.write_csv(target)
