"""Forecasts, and refits."""

import dataclasses
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.planted_graphs import EVERY, planted
from monitor.models.granger.network import fit_network
from monitor.models.settings import ModelSettings
from tests.models.networks import autoregression, fit, fit_planted, pairs


@pytest.fixture(scope="module")
def network():
    return planted(10, 6000, families=EVERY, sunrise=1, gaps=0.06)


def test_a_row_depends_only_on_its_context(network):
    values = network.values.copy()
    values[:, 1] = np.where(np.isnan(values[:, 1]), np.nan, np.nancumsum(values[:, 1]))
    fitted = fit_planted(dataclasses.replace(network, values=values))
    assert fitted.graph.series[1].kind == "counter"
    whole = dataclasses.astuple(fitted.forecast(values, network.clock))
    for start, length in [(t, 1) for t in range(100, 300)] + [(1000, 777)]:
        rows = slice(start - fitted.depth, start + length)
        for part, expected in zip(
            dataclasses.astuple(fitted.forecast(values[rows], network.clock[rows])), whole, strict=True
        ):
            assert np.array_equal(part[fitted.depth :], expected[start : start + length], equal_nan=True)


def test_scores_are_calibrated_on_later_rows(network):
    fitted = fit_planted(network, slice(3000))
    forecast = fitted.forecast(network.values[3000:], network.clock[3000:])
    assert (np.nanmean(np.abs(forecast.normal) > 3, axis=0) < 0.012).all()
    smooth = [i for i, family in enumerate(network.families) if family not in ("bernoulli", "hurdle", "multinomial")]
    assert np.nanstd(forecast.normal[:, smooth], axis=0) == pytest.approx(1, abs=0.13)
    assert np.nanmean(forecast.gradient**2, axis=0) == pytest.approx(np.nanmean(forecast.information, axis=0), rel=0.25)


def test_the_first_reading_after_a_gap_is_no_surprise():
    x = autoregression(np.random.default_rng(1), 4000, 0.99)
    fitted = fit({"x": x})
    x[np.arange(4000) % 40 < 30] = np.nan
    assert 0.3 < fitted.forecast(x[:, None], np.arange(4000) * 600_000).normal[30::40].std() < 1.5


@pytest.mark.parametrize(("method", "weather"), [("itgh", 0), ("itgh", 1), ("hggm", 0)])
def test_edges_of_a_steady_system_stay(method, weather):
    network = planted(16, 2500, 2, strength=(0.05, 0.3), weather=weather)

    def changes(remember):
        fits = [None]
        for start in range(0, 1500, 50):
            fits.append(fit_planted(network, slice(start, start + 1000), fits[-1] if remember else None, method=method))
        graphs = [pairs(one.graph.edges) for one in fits[1:]]
        return sum(len(a ^ b) for a, b in pairwise(graphs)), network.f1(graphs[-1])

    (flicker, accuracy), (fresh_flicker, fresh_accuracy) = changes(True), changes(False)
    assert flicker <= fresh_flicker / 2.5
    assert accuracy >= fresh_accuracy - 0.03


def test_an_edge_that_is_gone_is_let_go():
    old, new = planted(10, 1500, 3), planted(10, 1500, 4)
    assert new.f1(pairs(fit_planted(new, previous=fit_planted(old)).graph.edges)) >= 0.9


def test_a_refit_may_have_other_series_and_keep_the_graph(network):
    previous = fit_planted(network, slice(3000))
    given = network.values[3000:, :0:-1], network.clock[3000:], network.series[:0:-1], ModelSettings()
    kept = {pair for pair in pairs(previous.graph.edges) if "s0" not in pair}
    redrawn, quick = (fit_network(*given, previous=previous, redraw=redraw) for redraw in (True, False))
    assert pairs(quick.graph.edges) == kept
    assert len(pairs(redrawn.graph.edges) & kept) >= 0.9 * len(kept)
    assert np.array_equal(quick.beta, redrawn.beta)


def test_threads_change_nothing_and_progress_only_rises():
    network, seen = planted(300, 400, 5), []
    given = network.values, network.clock, network.series, ModelSettings(lags=2)
    with ThreadPoolExecutor(2) as pool:
        threaded = fit_network(*given, mapper=pool.map, progress=seen.append)
    assert threaded.graph == fit_network(*given).graph
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1)


def test_the_default_path_imports_nothing_heavy():
    code = (
        "import sys, numpy, monitor; monitor.learn_graph(numpy.random.rand(99, 3));"
        "sys.exit(' '.join({'scipy.stats', 'statsmodels', 'polars', 'pandas'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""
