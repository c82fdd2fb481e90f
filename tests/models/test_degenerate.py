"""No window, however poor, may raise, warn or give numbers that are not numbers."""

import numpy as np
import pytest

from connectors.core.series import Series
from monitor.models.granger.network import fit_network
from monitor.models.settings import ModelSettings

pytestmark = pytest.mark.filterwarnings("error")


def awkward_column(rng, n):
    walk = rng.normal(size=n).cumsum()
    column = [
        lambda: np.full(n, np.nan),
        lambda: np.full(n, 19.0),
        lambda: np.zeros(n),
        lambda: np.arange(n, dtype=float),
        lambda: np.arange(n) % 2.0,
        lambda: np.where(np.arange(n) < n / 2, 19.0, 20.0),
        lambda: (np.arange(n) == n // 2) * 1.0,
        lambda: (np.arange(n) == n - 1) * 3.7,
        lambda: np.sin(np.arange(n) / 5),
        lambda: walk,
        lambda: walk * 1e-30,
        lambda: walk * 1e30,
        lambda: walk * 1e300,
        lambda: walk + 1e12,
        lambda: walk.round(),
        lambda: walk * 30 % 360,
        lambda: np.exp(np.clip(walk, -60, 60)),
        lambda: rng.standard_cauchy(n),
        lambda: rng.poisson(1e9, n) * 1.0,
        lambda: rng.poisson(np.exp(3 * rng.normal(size=n))) * 1.0,
        lambda: rng.poisson(0.5, n).cumsum() * 1.0,
        lambda: rng.gamma(0.05, size=n),
        lambda: rng.gamma(1, size=n) * (rng.random(n) < 0.05),
    ][rng.integers(23)]()
    column[rng.random(n) < rng.choice([0, 0, 0.02, 0.5, 0.95])] = rng.choice([np.nan, np.nan, np.inf, -np.inf])
    if rng.random() < 0.1:
        column[::2] = np.nan
    return column


@pytest.mark.parametrize("method", ["itgh", "hggm", "granger"])
def test_awkward_windows(method):
    for seed in range(300 if method == "itgh" else 100):
        rng = np.random.default_rng(seed)
        n, p = rng.choice([0, 1, 2, 5, 21, 40, 100, 400]), rng.choice([0, 1, 2, 6])
        values = np.array([awkward_column(rng, n) for _ in range(p)]).reshape(p, n).T
        clock = np.arange(n) * rng.choice([1000, 3_600_000, 86_400_000]) if seed % 4 else None
        kinds = [None] * 8 + ["gauge", "count", "amount", "counter", "angle", "binary", "state"]
        series = [Series(f"s{i}", kind=kinds[rng.integers(len(kinds))]) for i in range(p)]
        families = {"s0": rng.choice(["gamma", "poisson", "binomial", "inverse_gaussian"])} if seed % 5 == 0 else {}
        settings = ModelSettings(method=method, lags=[None, None, 1, 100][rng.integers(4)])
        fit = None
        for _ in range(2):
            fit = fit_network(values, clock, series, settings, families, fit)
            forecast = fit.forecast(values, clock)
            scored = ~np.isnan(forecast.mean)
            assert np.isfinite(forecast.parents).all(), seed
            for part in (forecast.mean, forecast.normal, forecast.gradient, forecast.information):
                assert part.shape == (n, p)
                assert (np.isfinite(part) == scored).all(), seed
            assert not scored[~np.isfinite(values)].any()
            assert not scored[:, [bool(node.set_aside) for node in fit.graph.series]].any(), seed
            assert all(0 < edge.strength <= 1 for edge in fit.graph.edges + fit.graph.associations), seed
