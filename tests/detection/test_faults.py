"""One fault is one alert, on the right series, with the reason."""

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.simulate import Fault, mixed_network, station_network, wander
from tests.support.networks import STEP, at, backtest, gauges, lagging, soon, thermometers, told, view


@pytest.mark.parametrize("kind", ["offset", "drift", "gain", "replay", "delay", "stuck", "noise"])
def test_each_kind_of_fault_is_one_alert_on_the_liar(kind):
    stop = 1600
    readings = station_network(1800, step=STEP, seed=3, faults=[Fault("ridge/temperature", kind, 1500, stop)])
    ((series, _, fired, resolved),) = told(replay(readings, EngineSettings(), train=1400))
    assert series == "ridge/temperature"
    assert 1500 <= fired < min(stop, 1560)
    assert stop <= resolved < stop + DAY // STEP


def test_an_alert_says_what_was_seen_what_was_expected_and_by_whom():
    columns = gauges()
    columns["weir2/level"][1400:] += 0.4
    (alert,) = backtest(columns).alerts
    assert (alert.series, alert.kind, alert.since, alert.resolved) == ("weir2/level", "dependency", at(1400), None)
    assert alert.observed - alert.expected == pytest.approx(0.4, abs=0.08)
    assert set(alert.witnesses) == {"weir0/level", "weir1/level", "weir3/level"}
    assert f"reads {alert.observed:.2f} m where {alert.witnesses[0]}" in alert.summary
    assert f"suggest {alert.expected:.2f} m" in alert.summary


def test_a_flood_that_all_gauges_see_is_no_alert():
    columns = gauges()
    for column in columns.values():
        column[1400:1460] += (2 * np.sin(np.linspace(0, np.pi, 60)) ** 2).round(3)
    assert told(backtest(columns)) == []


def test_scoring_goes_on_when_witnesses_are_missing():
    columns = gauges()
    columns["weir0/level"][1300:] = columns["weir1/level"][1300:] = np.nan
    columns["weir2/level"][1400:] += 1.5
    found = [alert for alert in backtest(columns).alerts if alert.kind != "silent"]
    assert [(alert.series, alert.witnesses) for alert in found] == [("weir2/level", ("weir3/level",))]


def test_two_faults_at_different_times_are_two_alerts():
    columns = gauges(count=6)
    columns["weir1/level"][1300:] += 0.5
    columns["weir4/level"][1400:] -= 0.5
    assert [one[0] for one in told(backtest(columns))] == ["weir1/level", "weir4/level"]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_huge_fault_that_shrinks_stays_one_alert_until_its_repair(seed):
    columns = gauges(2200, seed=seed)
    columns["weir2/level"][1200:1300] += 30
    columns["weir2/level"][1300:1900] += 0.5
    ((series, _, fired, resolved),) = told(backtest(columns))
    assert series == "weir2/level"
    assert 1200 <= fired <= 1205
    assert 1900 <= resolved < 1900 + DAY // STEP


ROWS = np.arange(300)
GRADUAL = {
    "a ramp that levels off": 200 * np.minimum(ROWS / 100, 1),
    "a fall that speeds up": -np.expm1(ROWS / 50),
    "a swing": 30 * np.sin(ROWS / 15),
}


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("course", GRADUAL)
def test_a_huge_fault_that_sets_in_gradually_is_named_and_stays_open(course, seed):
    columns = gauges(900, seed=seed)
    columns["weir2/level"][600:] += (columns["weir2/level"][:600].std() * GRADUAL[course]).round(3)
    found = told(backtest(columns))
    assert {one[0] for one in found} == {"weir2/level"}
    assert 600 <= found[0][2] < 700
    assert found[-1][3] is None


def test_a_series_in_alert_that_runs_away_to_the_other_side_stays_in_alert():
    columns = gauges(1700)
    columns["weir2/level"][1200:] += 0.5
    columns["weir2/level"][1400:] -= ROWS / 3
    found = told(backtest(columns))
    assert {one[0] for one in found} == {"weir2/level"}
    assert found[-1][3] is None


def test_a_fault_that_comes_and_goes_does_not_page_each_time():
    columns = gauges(1600)
    for start in range(1000, 1400, 80):
        columns["weir1/level"][start : start + 25] += 0.5
    first, second = told(backtest(columns))
    assert (first[:3], second[:3]) == (
        ("weir1/level", "dependency", soon(1000)),
        ("weir1/level", "dependency", soon(1080)),
    )
    assert 1345 < second[3] < 1550


@pytest.mark.parametrize("seed", range(3))
def test_the_first_showers_after_a_dry_start_are_no_alert(seed):
    rng, rain = np.random.default_rng(seed), np.zeros(1500)
    for start in range(400, 1400, 170):
        rain[start : start + 12] = rng.gamma(2, 0.5, 12).round(1)
    result = backtest({**gauges(), "roof/rain": rain})
    assert not result.alerts and view(result, "roof/rain").state == "watched"


def test_a_fault_outlasts_any_number_of_windows():
    columns = gauges(3000)
    columns["weir2/level"][600:] += np.minimum(np.arange(2400) * 0.004, 0.5).round(3)
    result = backtest(columns, model={"window": "3d"})
    ((series, _, fired, resolved),) = told(result)
    assert (series, resolved) == ("weir2/level", None)
    assert fired < 700
    trace = result.traces["weir2/level"]
    assert np.mean(trace.observed[-200:] - trace.expected[-200:]) == pytest.approx(0.5, abs=0.05)


def test_slow_shared_change_is_learned():
    columns = {name: (column + np.linspace(0, 3, 6000)).round(3) for name, column in gauges(6000).items()}
    assert told(backtest(columns)) == []


def test_counts_and_switches_are_watched():
    rng = np.random.default_rng(2)
    cars, pump = rng.poisson(6, 1800), (np.arange(1800) // 5 % 3 == 0) ^ (rng.random(1800) < 0.05)
    cars[1500:], pump[1650:] = rng.poisson(18, 300), True
    assert [one[0] for one in told(backtest({"gate/cars": cars, "well/pump": pump}))] == ["gate/cars", "well/pump"]


def test_a_vane_that_is_turned_is_caught_but_passing_north_is_not():
    rng = np.random.default_rng(3)
    wind = 60 * wander(rng, 1500, 1, 40)[:, 0]
    columns = {f"mast{k}/wind_dir": wind + rng.normal(0, 4, 1500) for k in range(4)}
    columns["mast1/wind_dir"][1400:] += 90
    (alert,) = backtest({name: (column % 360).round() for name, column in columns.items()}).alerts
    assert alert.series == "mast1/wind_dir"
    assert (alert.observed - alert.expected) % 360 == pytest.approx(90, abs=25)


def test_a_meter_is_judged_by_its_increments_and_may_be_reset():
    rng = np.random.default_rng(4)
    power = 3 + 0.5 * wander(rng, 1500, 1, 20)[:, 0]
    used = power + rng.normal(0, 0.03, 1500)
    used[1400:] *= 2
    total = np.cumsum(used)
    total[1000:] -= total[999]
    columns = {
        "a/energy_total": total.round(2),
        "b/power": power.round(3),
        "c/current": (4 * power + rng.normal(0, 0.1, 1500)).round(2),
    }
    assert [(one[0], one[2]) for one in told(backtest(columns))] == [("a/energy_total", soon(1400))]


def test_a_text_state_is_named_in_words():
    rng = np.random.default_rng(5)
    cold = wander(rng, 1500, 1, 6)[:, 0]
    mode = (cold > 0).astype(float)
    mode[1300:] = 1 - mode[1300:]
    values = np.column_stack([mode, cold + rng.normal(0, 0.1, 1500), 2 * cold + rng.normal(0, 0.2, 1500)])
    series = [Series("boiler/mode", kind="state", states=("idle", "heating")), Series("a/t"), Series("b/t")]
    (alert,) = replay(Readings.from_rows(series, at(np.arange(1500)), values), EngineSettings()).alerts
    assert alert.series == "boiler/mode"
    assert "'idle'" in alert.summary
    assert "'heating'" in alert.summary


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma", "bernoulli"])
def test_a_series_that_changes_parents_is_named(family):
    named = 0
    for seed in range(3):
        result = replay(
            mixed_network(3000, 10, seed=seed, families=[family], rewire={2000: 4}), EngineSettings(), train=1900
        )
        named += any(
            alert.series == "s4" and alert.fired >= at(2000) and alert.kind == "dependency" for alert in result.alerts
        )
    assert named == 3


def test_a_healthy_network_of_a_hundred_series_stays_within_the_budget():
    weeks = 3
    result = replay(
        mixed_network(1008 * (weeks + 1), 100, seed=11), EngineSettings(model={"refit_every": "3d"}), train=1008
    )
    assert {one.state for one in result.snapshot.series} == {"watched"}
    assert len(result.alerts) <= weeks


def test_a_larger_budget_catches_smaller_faults():
    column = np.random.default_rng(6).normal(20, 1, 1500)
    column[1400:] += 2
    strict, lenient = (told(backtest({"room": column}, train=1300, alerts={"budget": n})) for n in (0.001, 1))
    assert not strict and [one[2] for one in lenient] == [soon(1400, 99)]


@pytest.mark.parametrize(
    ("rule", "fires"),
    [
        ({"min_deviation": 0.6}, False),
        ({"min_deviation": 0.2}, True),
        ({"direction": "below"}, False),
        ({"direction": "above"}, True),
    ],
)
def test_a_minimum_deviation_and_a_direction_can_be_set(rule, fires):
    columns = gauges()
    columns["weir2/level"][1400:] += 0.4
    assert [one[0] for one in told(backtest(columns, series=[{"match": "weir2/*", **rule}]))] == ["weir2/level"] * fires


def test_twelve_stations_each_offline_on_another_day_are_all_watched():
    columns = gauges(144 * 12, 12)
    for day, column in enumerate(columns.values()):
        column[144 * day + 2 : 144 * day + 140] = np.nan
    result = backtest(columns)
    assert {view(result, name).state for name in columns} == {"watched"}
    assert {alert.kind for alert in result.alerts} == {"silent"}


@pytest.mark.parametrize("change", ["level", "variance", "missed day"])
def test_a_lone_series_is_watched(change):
    rng = np.random.default_rng(1)
    daily, noise = 5 * np.maximum(np.sin(2 * np.pi * np.arange(1800) * STEP / DAY), 0), rng.normal(0, 0.5, 1800)
    if change == "missed day":
        daily[1584:] = 0
    else:
        noise[1584:] = noise[1584:] + 1.5 if change == "level" else 3 * noise[1584:]
    assert told(backtest({"room": (20 + daily + noise).round(2)}))[0][1:3] == ("univariate", soon(1584, 72))


def test_rivers_detectors_add_their_scores():
    column = np.random.default_rng(8).normal(0, 1, 1500)
    plain, added = (backtest({"x": column}, alerts={"river": on}).traces["x"].score[130:] for on in ([], ["gaussian"]))
    assert not np.any(added < plain - 1e-6) and np.any(added > plain + 0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("days", [3, 14])
def test_a_room_that_drifts_by_four_degrees_is_named_on_the_way(days, seed):
    rooms = thermometers(30 + days, 8, seed, own=1)
    columns = {name: (18 + 0.3 * lagging(column - 10, 20)).round(2) for name, column in rooms.items()}
    columns["b/temperature"][30 * 96 :] += np.linspace(0, 4, days * 96).round(2)
    ((series, _, fired, resolved),) = told(backtest(columns, DAY // 96), DAY // 96)
    assert (series, resolved) == ("b/temperature", None) and fired > 30 * 96


@pytest.mark.parametrize("seed", range(3))
def test_six_weeks_of_drift_are_named_and_the_repair_resolves_them(seed):
    columns = thermometers(85, seed=seed)
    columns["b/temperature"][30 * 96 : 72 * 96] += np.linspace(0, 4, 42 * 96).round(1)
    ((series, _, fired, resolved),) = told(backtest(columns, DAY // 96), DAY // 96)
    assert (series, resolved // 96) == ("b/temperature", 72) and 30 * 96 < fired < 60 * 96


def test_a_stuck_sensor_that_comes_back_wrong_is_no_longer_said_to_be_stuck():
    columns = gauges()
    columns["weir2/level"][1300:1400] = columns["weir2/level"][1300]
    columns["weir2/level"][1400:] += 0.3
    (alert,) = backtest(columns).alerts
    assert (alert.kind, alert.resolved) == ("stuck", None) and "was stuck and moves again" in alert.summary


@pytest.mark.parametrize("seed", [0, 1])
def test_among_counters_the_band_grows_with_the_count_and_a_halved_one_is_named(seed):
    rng, rows = np.random.default_rng(seed), np.arange(2500)
    rate = 60 * np.exp(1.5 * np.sin(2 * np.pi * rows * STEP / DAY) + 0.3 * wander(rng, 2500, 1, 50)[:, 0])
    columns = {f"lane{j}/bicycles": rng.poisson(rate).astype(float) for j in range(4)}
    columns["lane2/bicycles"][2200:] //= 2
    result = backtest(columns)
    assert [one[0] for one in told(result)] == ["lane2/bicycles"]
    trace = result.traces["lane0/bicycles"]
    width, busy = (trace.high - trace.low)[1500:], rate[1500:] > 60
    assert width[busy].mean() > 1.7 * width[~busy].mean()
    assert ((trace.low <= trace.observed) & (trace.observed <= trace.high))[1500:].mean() > 0.98
