"""How fast `monitor.learn_graph` is on mixed families at 3 lags, beside PCMCI, statsmodels' VAR and a bare product."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from report import Figure, cpu_seconds, main

# isort: split
import numpy as np
from planted_graphs import planted

import monitor

LAGS = 3
Pairs = set[tuple[int, int]]


def grangerd(values: np.ndarray, **options: object) -> Pairs:
    return {(int(edge.source), int(edge.target)) for edge in monitor.learn_graph(values, lags=LAGS, **options).edges}


def pcmci(values: np.ndarray) -> Pairs:
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    found = PCMCI(DataFrame(values), ParCorr()).run_pcmci(tau_min=1, tau_max=LAGS, pc_alpha=0.05, fdr_method="fdr_bh")
    return _pairs(found["p_matrix"][:, :, 1:].min(axis=2) < 0.05)


def var(values: np.ndarray) -> Pairs:
    from statsmodels.stats.multitest import fdrcorrection
    from statsmodels.tsa.api import VAR

    tests = VAR(values).fit(LAGS).pvalues[1:]
    return _pairs(fdrcorrection(tests.ravel())[0].reshape(LAGS, values.shape[1], -1).any(axis=0))


def _pairs(linked: np.ndarray) -> Pairs:
    return {(a, b) for a, b in np.argwhere(linked).tolist() if a != b}


def _small(series: int, steps: int) -> list[Figure]:
    network = planted(series, steps)

    def run(method: Callable[[np.ndarray], Pairs], repeats: int) -> tuple[float, str]:
        method(network.values[:200, :4])  # imports and compilation are not the method's work
        answers = []
        seconds = cpu_seconds(lambda: answers.append(method(network.values)), repeats)
        return seconds, f"{seconds:.3g} s, F1 {network.f1((f's{a}', f's{b}') for a, b in answers[0]):.2f}"

    # VAR builds a covariance matrix of half a gigabyte, and its time varies tenfold from the first call to later ones.
    peers = {"PCMCI": run(pcmci, 1), "VAR, first call": run(var, 1), "VAR, best of three more": run(var, 3)}
    figures = []
    for method in ("itgh", "hggm", "granger"):
        seconds, ours = run(partial(grangerd, method=method), 7)
        for name, (their_seconds, theirs) in peers.items():
            case = f"graph of {series} series, {steps:,} steps: {method}"
            figures.append(Figure(case, ours, f"{name}: {theirs}", f"{their_seconds / seconds:,.1f}x faster"))
    return figures


def _peak_memory(series: int, steps: int) -> float:
    """Megabytes, of a whole process that simulates a network and learns its graph."""
    grangerd(planted(series, steps).values)
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _large(series: int, steps: int) -> list[Figure]:
    values = planted(series, steps).values
    design = np.hstack([values[LAGS - lag : steps - lag] for lag in range(LAGS + 1)])
    product, ours = cpu_seconds(lambda: design.T @ design, 3), cpu_seconds(lambda: grangerd(values), 3)

    def wall(threads: int) -> float:
        start = time.perf_counter()
        grangerd(values, threads=threads)
        return time.perf_counter() - start

    one, two = np.min([(wall(1), wall(2)) for _ in range(5)], axis=0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        peak = fresh.submit(_peak_memory, series, steps).result()
    case = f"graph of {series:,} series, {steps:,} steps"
    return [
        Figure(
            f"{case}: itgh", f"{ours:.3g} s", f"bare Gram product: {product:.3g} s", f"{ours / product:.1f}x its time"
        ),
        Figure(f"{case}: peak memory", f"{peak:.0f} MB"),
        Figure(f"{case}: two threads, wall time", f"{two:.3g} s", f"one: {one:.3g} s", f"{one / two:.2f}x faster"),
    ]


def measure(quick: bool) -> list[Figure]:
    return [*_small(8, 500), *_large(100, 500)] if quick else [*_small(50, 2000), *_large(1000, 2000)]


if __name__ == "__main__":
    main(measure)
