"""The whole `grangerd backtest` command, beside river's SNARIMAX forecasting and learning each series."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from report import Figure, cpu_seconds, main

# isort: split
import numpy as np
import polars as pl

from connectors.tables.write import iso_column, write_csv
from monitor.simulate import Fault, FaultKind, station_network

KINDS: tuple[FaultKind, ...] = ("offset", "drift", "gain", "replay", "stuck", "noise")


def measure(quick: bool) -> list[Figure]:
    steps = 4000 if quick else 60_000
    table = _stations(steps)
    case, readings = f"backtest, {table.width - 1} series of {steps:,} steps", steps * (table.width - 1)
    with TemporaryDirectory() as folder:
        write_csv(table, Path(folder, "stations.csv"))
        command = [sys.executable, "-m", "monitor", "backtest", "stations.csv", "--out", "out"]
        # The first run may compile the kernels, which happens once for an installation.
        own = cpu_seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), repeats=3)
        alerts = len(Path(folder, "out/alerts.jsonl").read_text().splitlines())
        weight = Path(folder, "out/report.html").stat().st_size
    peer = _snarimax_seconds(table.drop("time").to_numpy())
    return [
        Figure(
            f"{case}, whole command",
            f"{own:.1f} CPU s, {1e6 * own / readings:.1f} µs a reading",
            f"river SNARIMAX, models only: {peer:.1f} CPU s",
            f"{peer / own:.1f}x",
        ),
        Figure(f"{case}, report.html", f"{weight / 1000:,.0f} kB with {alerts} alerts"),
    ]


def _stations(steps: int) -> pl.DataFrame:
    """Eight weather stations at one minute, with a fault every 2,000 steps, so that there are alerts to report."""
    names = [one.name for one in station_network(1, stations=8).series]
    starts = enumerate(range(3000, steps - 300, 2000))
    faults = [Fault(names[7 * i % len(names)], KINDS[i % len(KINDS)], row, row + 240) for i, row in starts]
    readings = station_network(steps, stations=8, faults=faults)
    values = pl.from_numpy(readings.value.reshape(steps, len(names)), names, orient="row")
    return values.insert_column(0, iso_column(np.unique(readings.time)))


def _snarimax_seconds(values: np.ndarray) -> float:
    """Without its import, reading and writing."""
    from river.time_series import SNARIMAX

    columns = ((values - values.mean(0)) / values.std(0)).T.tolist()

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
