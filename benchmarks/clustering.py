"""The whole `cluster` command on generated census-like tables: beside k-prototypes, and at a million rows."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from report import Figure, cpu_seconds, main

# isort: split
import numpy as np
import polars as pl

GROUPS = 4
CATEGORIES = {"work": 8, "school": 16, "marital": 7, "job": 14, "role": 6, "race": 5, "sex": 2, "country": 40}

_PEER = """
import sys, pandas as pd
from kmodes.kprototypes import KPrototypes
table = pd.read_csv(sys.argv[1])
numbers, words = table.select_dtypes("number"), table.select_dtypes(exclude="number")
both = pd.concat([(numbers - numbers.mean()) / numbers.std(), words], axis=1)
model = KPrototypes(int(sys.argv[2]), n_init=3, random_state=0)
labels = model.fit_predict(both, categorical=list(range(numbers.shape[1], both.shape[1])))
pd.DataFrame({"cluster": labels}).to_csv(sys.argv[3], index=False)
"""


def census(rows: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Six numbers (skewed, counted, mostly zero) and eight categories, in overlapping groups; and each row's group."""
    random = np.random.default_rng(7)
    shares = {name: random.dirichlet(np.full(size, 0.4), GROUPS).cumsum(axis=1) for name, size in CATEGORIES.items()}
    group = random.choice(GROUPS, rows, p=[0.4, 0.3, 0.2, 0.1])
    columns = {
        "age": np.round(17 + random.gamma(np.array([6, 2, 5, 9])[group], 4)),
        "weight": np.round(random.lognormal(12, 0.5, rows)),
        "years": random.binomial(16, np.array([0.6, 0.55, 0.8, 0.5])[group]),
        "gain": np.round(random.lognormal(8.5, 1, rows)) * (random.random(rows) < 0.03 + 0.03 * group),
        "loss": np.round(random.normal(1900, 350, rows)) * (random.random(rows) < 0.05),
        "hours": np.where(random.random(rows) < 0.45, 40, np.clip(np.round(random.normal(44 - 4 * group, 12)), 1, 99)),
    }
    frame = pl.DataFrame(columns).cast(pl.Int64)
    for name, running in shares.items():
        draw, code = random.random(rows), np.empty(rows, np.int64)
        for one in range(GROUPS):
            code[group == one] = np.searchsorted(running[one, :-1], draw[group == one])
        frame = frame.with_columns(pl.Series(name, [f"{name}-{i}" for i in range(CATEGORIES[name])]).gather(code))
    return frame, group


def _run(*arguments: object) -> tuple[float, float]:
    """The CPU seconds and the peak gigabytes of a Python process."""
    peaks = []

    def work() -> None:
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise SystemExit(f"failed: {arguments}")
        peaks.append(usage.ru_maxrss * 1024 / 1e9)

    return cpu_seconds(work), peaks[0]


def _nmi(labels: Path, group: np.ndarray) -> str:
    from sklearn.metrics import normalized_mutual_info_score

    return f"NMI {normalized_mutual_info_score(group, pl.read_csv(labels)['cluster'], average_method='geometric'):.2f}"


def measure(quick: bool) -> list[Figure]:
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in (2_000, 20_000) if quick else (48_842, 250_000, 1_000_000):  # the first is the size of Adult
            file, out = Path(folder, f"{rows}.csv"), Path(folder, str(rows))
            frame, group = census(rows)
            frame.write_csv(file)
            del frame
            seconds, peak = _run("-m", "monitor", "cluster", file, "--out", out)
            case = f"cluster, {rows:,} rows of 14 mixed columns"
            ours = f"{seconds:.1f} s, {rows / seconds:,.0f} rows/s, {peak:.2f} GB, {_nmi(out / 'labels.csv', group)}"
            if figures:
                figures.append(Figure(case, ours))
                continue
            theirs, _ = _run("-c", _PEER, file, GROUPS, out / "peer.csv")
            peer = f"k-prototypes, told k, 3 starts: {theirs:.1f} s, {_nmi(out / 'peer.csv', group)}"
            figures.append(Figure(case, ours, peer, f"{theirs / seconds:.0f}x"))
    return figures


if __name__ == "__main__":
    main(measure)
