"""What the batch commands cost on stray times and on short-lived ids, at two sizes, under a cap on memory."""

import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from report import Figure, main

import numpy as np  # isort: skip

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import MINUTE, SECOND
from monitor.analysis.export import write_readings
from monitor.simulate import START, wander

CAP = 2 * 2**30
YEAR_1995 = 800_000_000_000


def _sensors(rows: int) -> Readings:
    rng = np.random.default_rng(0)
    values = (wander(rng, rows, 1, 30) + rng.normal(0, 0.1, (rows, 8))).round(3)
    return Readings.from_rows([Series(f"weir{k}/level") for k in range(8)], START + MINUTE * np.arange(rows), values)


def _passing(ids: int, rows: int) -> Readings:
    """Ten readings of each, a second apart, at some time within the rows."""
    rng = np.random.default_rng(1)
    time = START + SECOND * (rng.integers(0, rows * 60, (ids, 1)) + np.arange(10)).ravel()
    series = tuple(Series(f"car{k}/tyre") for k in range(ids))
    return Readings(series, np.repeat(np.arange(ids, dtype=np.int32), 10), time, rng.normal(2, 0.1, 10 * ids).round(3))


def _cases(size: int) -> Iterator[tuple[str, Readings, str]]:
    rows, ids = 2000 * size, 5000 * size
    stray = Readings.from_rows([Series("weir0/level")], np.array([YEAR_1995]), np.ones((1, 1)))
    yield f"{rows:,} rows of 8 series, one time in 1995", Readings.join([stray, _sensors(rows)]), "weir0/level"
    yield (
        f"the same rows and {ids:,} ids of ten readings",
        Readings.join([_sensors(rows), _passing(ids, rows)]),
        "weir0/level",
    )
    yield f"{ids:,} such ids alone", _passing(ids, rows), "car0/tyre"


def _cost(words: list[str], folder: str) -> str:
    with subprocess.Popen(
        [sys.executable, "-m", "monitor", *words],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        text=True,
    ) as process:
        assert process.stderr
        said = process.stderr.read().strip()
        _, status, used = os.wait4(process.pid, 0)
    failure = f" ({said.splitlines()[-1]})" if status else ""
    return f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss // 1000} MB{failure}"


def measure(quick: bool) -> Iterator[Figure]:
    for size in (1,) if quick else (1, 10):
        for case, readings, name in _cases(size):
            with TemporaryDirectory() as folder:
                with Path(folder, "in.csv").open("wb") as file:
                    write_readings(lambda readings=readings: [readings], file)
                for command, *rest in (
                    ["graph"],
                    ["similar", name],
                    ["cluster", "--records", "series", "--out", "c"],
                    ["backtest", "--out", "b"],
                ):
                    yield Figure(f"`{command}`, {case}", _cost([command, "in.csv", *rest], folder))


if __name__ == "__main__":
    main(measure)
