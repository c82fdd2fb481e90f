"""The methods on networks whose graph is known."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.tsa.stattools import grangercausalitytests

from benchmarks.planted_graphs import EVERY, planted
from connectors.core.times import HOUR
from tests.models.networks import autoregression, fit, fit_planted, later, nodes, pairs

METHODS = ("itgh", "hggm", "granger")


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({}, 0.95),
        ({"method": "hggm"}, 0.93),
        ({"method": "hggm", "penalty": "lasso"}, 0.88),
        ({"method": "hggm", "penalty": "elastic_net"}, 0.88),
        ({"method": "hggm", "penalty": "ridge"}, 0.9),
        ({"method": "granger"}, 0.88),
    ],
)
def test_every_family_is_recognised_and_its_edges_found(settings, least):
    network = planted(20, 2500, families=EVERY)
    graph = fit_planted(network, **settings).graph
    assert tuple(node.family for node in graph.series) == network.families
    assert network.f1(pairs(graph.edges)) >= least
    assert np.mean([network.lags.get((edge.source, edge.target), edge.lag) == edge.lag for edge in graph.edges]) > 0.95
    assert not graph.associations


@pytest.mark.parametrize("method", METHODS)
def test_sunrise_gaps_and_glitches_cost_little(method):
    network = planted(16, 2500, 1, step=HOUR, sunrise=2, gaps=0.1, glitches=0.002)
    assert network.f1(pairs(fit_planted(network, method=method).graph.edges)) >= 0.88


@pytest.mark.parametrize("method", METHODS)
def test_unrelated_series_get_next_to_no_edges(method):
    networks = [planted(10, 1500, seed, families=EVERY, parents=0, sunrise=3, gaps=0.05) for seed in range(5)]
    assert sum(len(fit_planted(network, method=method).graph.edges) for network in networks) <= 3


@pytest.mark.parametrize("method", METHODS)
def test_lags_come_from_the_data_unless_given(method):
    rng = np.random.default_rng(2)
    pump = rng.normal(size=1000)
    columns = {"pump": pump, "level": rng.normal(size=1000) - 0.5 * later(pump, 9)}
    (edge,) = fit(columns, method=method).graph.edges
    assert (edge.source, edge.target, edge.lag, edge.sign) == ("pump", "level", 9, -1)
    assert edge.strength == pytest.approx(0.5 / 1.25**0.5, abs=0.06)
    assert not fit(columns, method=method, lags=4).graph.edges


def test_a_change_predicts_where_the_level_does_not():
    rng = np.random.default_rng(3)
    level = autoregression(rng, 3000, 0.999)
    flow = rng.normal(size=3000) + 0.3 * (later(level, 2) - later(level, 3))
    (edge,) = fit({"level": level, "flow": flow}).graph.edges
    assert (edge.source, edge.lags) == ("level", (2, 3))


@pytest.mark.parametrize("method", ["itgh", "hggm"])
def test_one_edge_in_a_small_network_brings_no_others(method):
    false = 0
    for seed in range(60):
        a, b, c = np.random.default_rng(seed).normal(size=(3, 500))
        false += len(pairs(fit({"a": a, "b": b + later(a, 1), "c": c}, method=method).graph.edges) ^ {("a", "b")})
    assert false <= 3


def test_a_chain_has_no_shortcut():
    rng = np.random.default_rng(4)
    a = autoregression(rng, 2000, 0.5)
    b = autoregression(rng, 2000, 0.5, later(a, 1))
    assert pairs(fit({"a": a, "b": b, "c": autoregression(rng, 2000, 0.5, later(b, 1))}).graph.edges) == {
        ("a", "b"),
        ("b", "c"),
    }


def test_an_unmeasured_driver_is_no_edge():
    network = planted(16, 3000, 5, weather=1, parents=1, strength=(0.25, 0.35))
    graph = fit_planted(network).graph
    assert graph.common_factors == 1
    assert network.f1(pairs(graph.edges)) >= 0.9


def test_a_measured_driver_keeps_its_edges():
    rng = np.random.default_rng(6)
    hub = autoregression(rng, 1500, 0.7)
    graph = fit({"hub": hub} | {f"s{i}": later(hub, 1) + rng.normal(size=1500) for i in range(12)}).graph
    assert graph.common_factors == 0
    assert pairs(graph.edges) == {("hub", f"s{i}") for i in range(12)}


def test_same_step_associations_are_kept_apart():
    a, b, c = np.random.default_rng(7).normal(size=(3, 1000))
    graph = fit({"a": a, "b": b - a, "c": c}).graph
    assert not graph.edges
    assert [(edge.source, edge.target, edge.lag, edge.sign) for edge in graph.associations] == [("a", "b", 0, -1)]


def test_the_classic_test_agrees_with_statsmodels():
    rng = np.random.default_rng(8)
    x = autoregression(rng, 500, 0.4)
    y = autoregression(rng, 500, 0.4, 0.25 * later(x, 2))
    edges = fit({"x": x, "y": y}, step=1000, method="granger", lags=3).graph.edges
    reference = grangercausalitytests(np.column_stack([y, x]), [3])[3][0]["ssr_ftest"][1]
    assert [(edge.source, edge.p_value) for edge in edges] == [("x", pytest.approx(2 * reference, rel=1e-3))]


def test_the_classic_test_goes_by_pairs_when_steps_are_few():
    network = planted(40, 250, 9, families=["gaussian"], parents=0.5, strength=(0.5, 0.6))
    assert network.f1(pairs(fit_planted(network, method="granger", lags=3).graph.edges)) >= 0.75


def test_a_networks_forecast_is_statsmodels_glm_on_its_terms():
    network = planted(4, 1500, 10)
    fitted = fit_planted(network)
    forecast, start = fitted.forecast(network.values, network.clock), int(fitted.lag.max())
    inputs = np.nan_to_num(fitted.channels(network.values, network.clock)[1].T)
    glms = (
        sm.families.Gaussian(),
        sm.families.Poisson(),
        sm.families.Gamma(sm.families.links.Log()),
        sm.families.Binomial(),
    )
    for i, family in enumerate(glms):
        terms = [(c, lag) for c, lag in zip(fitted.column[i], fitted.lag[i], strict=True) if c >= 0]
        x = sm.add_constant(np.column_stack([inputs[start - lag : -lag, c] for c, lag in terms]))
        reference = sm.GLM(network.values[start:, i], x, family).fit()
        assert forecast.mean[start:, i] == pytest.approx(reference.fittedvalues, rel=0.02, abs=0.02)


def test_penalties_shrink():
    network = planted(4, 1000, 11)
    free = np.abs(fit_planted(network, lags=3).beta[:, 2:]).sum()
    assert 0.4 * free < np.abs(fit_planted(network, method="hggm", penalty="lasso").beta[:, 2:]).sum() < 0.95 * free


def test_families_can_be_overridden():
    rng = np.random.default_rng(12)
    columns = {"a": rng.poisson(rng.gamma(2, 3, 800)), "b": rng.gamma(2, 1, 800), "c": -rng.gamma(2, 1, 800)}
    assert [node.family for node in fit(columns).graph.series] == ["negative_binomial", "gamma", "gaussian"]
    forced = nodes(fit(columns, families={"a": "poisson", "b": "gaussian", "c": "gamma"}))
    assert (forced["a"].family, forced["b"].family) == ("poisson", "gaussian")
    assert "impossible" in forced["c"].set_aside


def test_units_and_order_do_not_matter():
    network = planted(8, 1200, 13, families=["gaussian", "gamma"])
    columns = {one.name: values for one, values in zip(network.series, network.values.T, strict=True)}
    other = {name: columns[name] * 10.0 ** (3 * k - 9) for k, name in enumerate(reversed(columns))}
    assert pairs(fit(other).graph.edges) == pairs(fit(columns).graph.edges)
