"""Setting each period beside the other periods of its own station."""

import polars as pl

from monitor.analysis.clustering.records.record_set import Records


def measured_numbers(records: Records, frame: pl.DataFrame) -> list[str]:
    """The columns of `frame` that are plain numbers from readings: no states, directions or hours."""
    measured = set(records.measured) - set(records.columns)
    return [column.name for column in frame if column.name in measured and column.dtype.is_numeric()]


def is_relative(records: Records) -> bool:
    """Whether clusters are described by differences from each station's usual values, and not by the values."""
    return records.kind == "periods" and records.stations is not None and records.stations.n_unique() > 1


def as_described(records: Records, frame: pl.DataFrame) -> pl.DataFrame:
    return from_usual(records, frame) if is_relative(records) else frame


def from_usual(records: Records, frame: pl.DataFrame, scaled: bool = False) -> pl.DataFrame:
    """`frame` with its measured numbers less their station's median and, if `scaled`, in its deviations."""

    def relative(column: pl.Series) -> pl.Series:
        value = pl.col("value")
        change = value - value.median()
        if scaled:  # a few odd periods do not set the scale, and all columns get one resolution
            spread = value.clip(value.quantile(0.05), value.quantile(0.95)).std()
            spread = pl.when(spread > 0).then(spread).otherwise(value.std())
            change = (change / pl.when(spread > 0).then(spread).otherwise(1)).round(2)
        both = pl.DataFrame({"value": column, "station": records.stations})
        return both.select(change.over("station")).to_series().alias(column.name)

    return frame.with_columns(relative(frame[name]) for name in measured_numbers(records, frame))
