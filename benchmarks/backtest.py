"""`monitor.backtest` on each measured network, beside river's SNARIMAX forecasting and learning each series."""

from collections.abc import Iterator

from report import Figure, cpu_seconds, main, networks

# isort: split
import numpy as np
import polars as pl
import river
from river.time_series import SNARIMAX

import monitor


def measure(quick: bool) -> Iterator[Figure]:
    ratios = []
    for name, whole in networks().items():
        table = whole.head(2000) if quick else whole
        if not ratios:
            monitor.backtest(table)  # to compile or load the kernels
        readings = sum(column.count() for column in table.drop("time"))
        own, peer = cpu_seconds(lambda table=table: monitor.backtest(table), repeats=2), _snarimax_seconds(table)
        ratios.append(peer / own)
        yield Figure(
            f"`monitor.backtest`, {name}, {readings:,} readings",
            f"{1e6 * own / readings:.1f} µs a reading",
            f"SNARIMAX of river {river.__version__}: {1e6 * peer / readings:.1f} µs",
            f"{peer / own:.1f}x",
        )
    yield Figure("geometric mean; worst", "", "", f"{np.exp(np.log(ratios).mean()):.1f}x; {min(ratios):.1f}x")


def _snarimax_seconds(table: pl.DataFrame) -> float:
    """Its models alone, on readings that are standardised beforehand."""
    read = (column.drop_nulls().cast(pl.Float64) for column in table.drop("time"))
    columns = [((own - own.mean()) / (own.std() or 1)).to_list() for own in read if len(own)]

    def forecast_all() -> None:
        for column in columns:
            model = SNARIMAX(p=3, d=1, q=0)
            for row, value in enumerate(column):
                if row > 5:
                    model.forecast(1)
                model.learn_one(value)

    return cpu_seconds(forecast_all)


if __name__ == "__main__":
    main(measure)
