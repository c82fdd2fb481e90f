"""Cleaned series as tables: a row for each reading, or a column for each series."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.tables.write import as_text, iso_column
from monitor.analysis.clean.panels import MAX_STEPS
from monitor.analysis.clean.reasons import FLAGS, WORDS
from monitor.analysis.clean.run import CleanSeries

_BLOCK = 250_000
_TIME = pl.Datetime("ms", "UTC")


def long_table(series: Sequence[CleanSeries]) -> pl.DataFrame:
    """In time order. If any series has text states, `value` and `estimate` are null for it and two columns follow."""
    owner = np.repeat(np.arange(len(series), dtype=np.uint32), [len(one.time) for one in series])
    time, reason = np.concatenate([one.time for one in series]), np.concatenate([one.reason for one in series])
    numbers = {"value": [one.value for one in series]}
    numbers |= {name: [one.band[k] for one in series] for k, name in enumerate(("estimate", "low", "high"))}
    value, *band = (
        pl.concat([_numbers(name, own, one) for own, one in zip(parts, series, strict=True)])
        for name, parts in numbers.items()
    )
    columns = [
        pl.Series("time", time).cast(_TIME), pl.Series("series", [one.series.name for one in series]).gather(owner),
        value, pl.Series("flag", FLAGS[reason]), pl.Series("reason", [None, *WORDS[1:]]).gather(reason), *band,
    ]  # fmt: skip
    if any(one.series.states for one in series):
        for name, parts in (("state", numbers["value"]), ("estimated_state", numbers["estimate"])):
            columns.append(pl.concat([_states(name, own, one) for own, one in zip(parts, series, strict=True)]))
    return pl.DataFrame(columns)[np.argsort(time, kind="stable")]


def _numbers(name: str, values: NDArray[np.float64], owner: CleanSeries) -> pl.Series:
    return pl.Series(name, values * np.nan if owner.series.states else values, nan_to_null=True)


def _states(name: str, values: NDArray[np.float64], owner: CleanSeries) -> pl.Series:
    states = owner.series.states
    places = np.where(np.isnan(values) | (not states), len(states), values).astype(np.int64)
    return pl.Series(name, [*states, None], pl.String).gather(places)


def wide_table(series: Sequence[CleanSeries], part: str = "estimate") -> pl.DataFrame:
    """A row per time, and a column per series of its `estimate`, `flag`, `low` or `high`. The last of a time counts."""
    time = np.unique(np.concatenate([one.time for one in series]))
    if len(time) * len(series) > 2 * MAX_STEPS:
        raise InputError(
            f"the series have too few times in common: a wide table would have over {2 * MAX_STEPS:,} cells"
        )
    columns, names = [pl.Series("time", time).cast(_TIME)], {one.series.name for one in series}
    for one in series:
        values, name = np.full(len(time), np.nan), one.series.name
        values[np.searchsorted(time, one.time)] = one.flag if part == "flag" else getattr(one.band, part)
        while name == "time" or (name != one.series.name and name in names):
            name += "_"
        if part == "flag":
            columns.append(pl.Series(name, values, nan_to_null=True).cast(pl.UInt8))
        else:
            columns.append((_states if one.series.states else _numbers)(name, values, one))
    return pl.DataFrame(columns)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def write_table(table: pl.DataFrame, target: IO[bytes], *, parquet: bool, wide: bool) -> None:
    """As CSV, a long table has its text states in `value` and `estimate`."""
    if parquet:
        table.write_parquet(target)
        return
    if not wide and "state" in table.columns:
        table = table.with_columns(
            value=pl.coalesce("state", pl.col("value").cast(pl.String)),
            estimate=pl.coalesce("estimated_state", pl.col("estimate").cast(pl.String)),
        ).drop("state", "estimated_state")
    for block in _csv(table):
        target.write(block)  # through Python's own write, so that a closed pipe or a full disk raises the usual error


def _csv(table: pl.DataFrame) -> Iterator[bytes]:
    yield (
        pl.DataFrame([as_text(pl.Series(table.columns)).to_list()], orient="row")
        .write_csv(include_header=False)
        .encode()
    )
    for block in table.iter_slices(max(_BLOCK * 8 // table.width, 1)):
        texts = map(as_text, block.select(pl.col(pl.String)))
        lines = block.with_columns(iso_column(block["time"].dt.epoch("ms").to_numpy()), *texts)
        yield lines.write_csv(include_header=False).encode()
