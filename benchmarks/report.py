"""What the benchmarks share: a measured figure, CPU timing, and the table that shows them.

Import this before numpy: it caps the thread pools.
"""

import argparse
import os
import resource
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(pool, "1")


@dataclass(frozen=True)
class Figure:
    """One row of the table. Values are text, with their units."""

    case: str
    grangerd: str
    peer: str = ""
    ratio: str = ""


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time that `work` took, in this process and in the children it waited for."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    spent = []
    for _ in range(repeats):
        before = used()
        work()
        spent.append(used() - before)
    return min(spent)


def show(figures: Iterable[Figure]) -> None:
    print("| case | grangerd | peer | ratio |\n| --- | --- | --- | --- |")
    for figure in figures:
        print(f"| {figure.case} | {figure.grangerd} | {figure.peer} | {figure.ratio} |", flush=True)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
    parser.add_argument("--data", type=Path, help="a folder of measured networks, each an even table NAME/*.csv.gz")
    return parser.parse_args()


def networks() -> dict:
    """The tables in the data folder by name, as polars frames."""
    import polars as pl

    if not (folder := options().data):
        raise SystemExit("this needs --data")
    paths = sorted(folder.glob("*/*.csv.gz"))
    return {path.parent.name: pl.read_csv(path, infer_schema_length=None, try_parse_dates=True) for path in paths}


def main(measure: Callable[[bool], Iterable[Figure]]) -> None:
    show(measure(options().quick))
