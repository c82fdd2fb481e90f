"""The whole `grangerd clean` command at two sizes, beside scikit-learn's IterativeImputer filling the same gaps."""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from report import Figure, cpu_seconds, main

# isort: split
import numpy as np
import polars as pl

from connectors.core.times import MINUTE
from connectors.tables.write import iso_column, write_csv
from monitor.simulate import Fault, FaultKind, station_network

KINDS: tuple[FaultKind, ...] = ("offset", "drift", "gain", "replay", "stuck", "noise")


def measure(quick: bool) -> list[Figure]:
    figures = []
    for steps in (2000,) if quick else (25_000, 100_000):
        table = _stations(steps)
        with TemporaryDirectory() as folder:
            write_csv(table, Path(folder, "stations.csv"))
            # The first run may compile the kernels, which happens once for an installation.
            own, memory = min(_run(folder) for _ in range(2))
        peer, cells = _imputer_seconds(table.drop("time").to_numpy()), steps * (table.width - 1)
        figures.append(
            Figure(
                f"clean, {table.width - 1} series of {steps:,} steps, whole command",
                f"{own:.1f} CPU s, {1e6 * own / cells:.1f} µs a reading, {memory:,.0f} MB",
                f"IterativeImputer, gaps only: {peer:.1f} CPU s",
                f"{peer / own:.1f}x",
            )
        )
    return figures


def _run(folder: str) -> tuple[float, float]:
    """Its CPU seconds and peak megabytes."""
    child = subprocess.Popen(
        [sys.executable, "-m", "monitor", "clean", "stations.csv", "--out", "clean.csv"], cwd=folder
    )
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit("grangerd clean failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def _stations(steps: int) -> pl.DataFrame:
    """Eight weather stations at ten minutes, with a fault every 2,000 steps and gaps in every series."""
    names = [one.name for one in station_network(1, stations=8).series]
    starts = enumerate(range(1200, steps - 300, 2000))
    faults = [Fault(names[7 * i % len(names)], KINDS[i % len(KINDS)], row, row + 240) for i, row in starts]
    readings = station_network(steps, step=10 * MINUTE, stations=8, faults=faults)
    values = readings.value.reshape(steps, len(names)).copy()
    values[np.repeat(np.random.default_rng(0).random((steps // 20, len(names))) < 0.02, 20, axis=0)] = np.nan
    return pl.from_numpy(values, names, orient="row").insert_column(0, iso_column(np.unique(readings.time)))


def _imputer_seconds(values: np.ndarray) -> float:
    """Without its import, reading and writing."""
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    with warnings.catch_warnings(action="ignore"):
        return cpu_seconds(lambda: IterativeImputer().fit_transform(values))


if __name__ == "__main__":
    main(measure)
