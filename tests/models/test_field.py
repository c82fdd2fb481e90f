"""What real sensors do."""

import numpy as np
import pytest

from connectors.core.times import DAY, HOUR, MINUTE
from tests.models.networks import autoregression, fit, later, nodes, pairs


def test_dry_rain_and_a_copy_are_set_aside_and_the_link_is_found():
    rng = np.random.default_rng(0)
    celsius, pump = (12 + autoregression(rng, 1000, 0.95)).round(1), rng.random(1000) < 0.4
    fahrenheit = np.where(rng.random(1000) < 0.05, np.nan, (1.8 * celsius + 32).round(1))
    columns = {"rain": np.zeros(1000), "f": fahrenheit, "c": celsius, "pump": pump, "new": np.r_[[np.nan] * 995, 1:6]}
    fitted = fit(columns | {"flow": 3 * later(pump, 1) + rng.normal(size=1000)})
    assert {name: node.set_aside for name, node in nodes(fitted).items() if node.set_aside} == {
        "rain": "constant at 0",
        "f": "a copy of c",
        "new": "too few readings: 5 of the 20 needed",
    }
    assert pairs(fitted.graph.edges + fitted.graph.associations) == {("pump", "flow")}


def test_two_good_sensors_in_one_place_are_no_copies():
    rng = np.random.default_rng(1)
    air = autoregression(rng, 1000, 0.99)
    fitted = fit({name: (air + rng.normal(0, 0.05, 1000)).round(1) for name in "ab"})
    assert not any(node.set_aside for node in fitted.graph.series)


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_with_a_lasting_offset_predicts_none_of_its_neighbours(seed):
    rng = np.random.default_rng(seed)
    air, damp = autoregression(rng, 1000, 0.95), autoregression(rng, 1000, 0.9)
    columns = {f"t{k}": air + rng.normal(0, 0.3, 1000) for k in range(4)}
    columns |= {f"h{k}": 3 * damp - 2 * air + rng.normal(0, 1.4, 1000) for k in range(4)}
    columns["t2"][-100:] += 7
    assert not [edge for edge in fit(columns).graph.edges if edge.source == "t2"]


def test_values_that_are_no_numbers_and_glitches_are_counted_out():
    rng = np.random.default_rng(2)
    x = autoregression(rng, 600, 0.98)
    y = rng.normal(size=600) + later(x, 1)
    x[50:80], x[200], x[300], x[400] = np.nan, np.inf, -9999, x[400] + 15
    fitted = fit({"x": x, "y": y})
    assert (nodes(fitted)["x"].readings, nodes(fitted)["x"].glitches) == (567, 2)
    assert pairs(fitted.graph.edges) == {("x", "y")}


def test_each_station_offline_on_a_different_day():
    rng, columns = np.random.default_rng(3), {}
    upstream = np.zeros(12 * 144)
    for i in range(12):
        upstream = autoregression(rng, len(upstream), 0.5, 0.4 * later(upstream, 2))
        columns[f"s{i}"] = np.where(np.arange(len(upstream)) // 144 == i, np.nan, upstream)
    assert pairs(fit(columns).graph.edges) == {(f"s{i}", f"s{i + 1}") for i in range(11)}


def test_a_shared_cycle_trend_or_outage_is_no_edge():
    rng, time = np.random.default_rng(4), np.arange(3000) * 10 * MINUTE
    shared = 20 * np.maximum(np.sin(2 * np.pi * time / DAY), 0) + time / DAY + 100
    shared[1000:1300] = shared[rng.random(3000) < 0.05] = np.nan
    graph = fit({f"s{i}": shared + autoregression(rng, 3000, 0.15 * i) for i in range(7)}).graph
    assert not graph.edges + graph.associations


@pytest.mark.parametrize("days_open", [7, 5])
def test_opening_hours_are_no_edge_and_no_surprise(days_open):
    rng, time = np.random.default_rng(11), np.arange(4 * 7 * 96) * 15 * MINUTE
    open_ = (time % DAY >= 8 * HOUR) & (time % DAY < 18 * HOUR) & ((time // DAY + 3) % 7 < days_open)
    values = 10 * open_[:, None] + np.column_stack([autoregression(rng, len(time), 0.5) for _ in range(6)])
    fitted = fit({f"s{i}": values[:2016, i] for i in range(6)}, step=15 * MINUTE)
    assert not fitted.graph.edges + fitted.graph.associations
    assert np.abs(fitted.forecast(values, time).normal[2016:]).max() < 5.5


def test_sensors_slower_than_the_grid_get_no_false_edges():
    rng = np.random.default_rng(12)
    values = np.column_stack([autoregression(rng, 6000, 0.995) for _ in range(8)])
    values[np.arange(6000) % 6 > 0, :4] = np.nan
    assert not fit({f"s{i}": column for i, column in enumerate(values.T)}).graph.edges


def test_a_mostly_absent_series_costs_the_others_nothing():
    rng = np.random.default_rng(5)
    a, absent = rng.normal(size=(2, 2000))
    b = rng.normal(size=2000) + 0.15 * later(a, 1) + later(absent, 1)
    absent[200:] = np.nan
    assert pairs(fit({"a": a, "absent": absent, "b": b}).graph.edges) == {("a", "b"), ("absent", "b")}


def test_counters_are_modelled_by_their_increments():
    rng = np.random.default_rng(6)
    heating = rng.random(1000) < 0.5
    total = np.cumsum(rng.gamma(2, 1 + later(heating, 1) / 2))
    total[600:] -= total[599]
    columns = {"heating": heating, "meter": total, "other": np.cumsum(rng.poisson(3, 1000))}
    fitted = fit(columns)
    assert [(node.kind, node.family) for node in fitted.graph.series[1:]] == [
        ("counter", "gamma"),
        ("counter", "poisson"),
    ]
    assert pairs(fitted.graph.edges) == {("heating", "meter")}

    values = np.column_stack(list(columns.values()))
    values[900:, 1] -= 100
    forecast = fitted.forecast(values, None)
    assert np.abs(forecast.mean[10:600, 1] - total[10:600]).mean() < 4
    assert np.isnan(forecast.normal[600, 1])
    assert forecast.normal[900, 1] < -10


def test_passing_north_is_no_jump():
    degrees = 8 * autoregression(np.random.default_rng(7), 1000, 0.9) % 360
    forecast = fit({"wind_dir": degrees}).forecast(degrees[:, None], None)
    assert np.abs(forecast.normal).max() < 4.5
    assert np.abs((forecast.mean[5:, 0] - degrees[5:] + 180) % 360 - 180).mean() < 8


def test_compass_points_are_angles():
    points = ("S", "N", "calm", "E", "W", "NE", "SW", "NW", "SE")
    turn = np.round(0.4 * autoregression(np.random.default_rng(8), 1000, 0.97)).astype(int) % 8
    codes = np.array([1, 5, 3, 8, 0, 6, 4, 7], float)[turn]
    codes[::50] = 2
    fitted = fit({"wd": codes}, states={"wd": points})
    assert nodes(fitted)["wd"].family == "circular"
    assert np.mean(fitted.forecast(codes[:, None], None).mean[:, 0] == codes) > 0.55


def test_a_state_that_follows_another_exactly_is_found():
    rng = np.random.default_rng(9)
    mode = rng.integers(3, size=800)
    fitted = fit({"mode": mode, "valve": later(mode, 2) == 1}, states={"mode": ("idle", "heating", "cooling")})
    assert [(edge.source, edge.lag, edge.sign) for edge in fitted.graph.edges] == [("mode", 2, 0)]


def test_a_temperature_may_fall_below_zero_and_a_wind_may_drop():
    values = np.random.default_rng(10).gamma(2, 3, (1000, 2)).round(1)
    fitted = fit({"air_temp": values[:, 0], "wind": values[:, 1]})
    assert [node.family for node in fitted.graph.series] == ["gaussian", "gamma"]
    values[-1] = -1, 0
    assert (np.abs(fitted.forecast(values, None).normal[-1]) < 4.5).all()
