"""Kinds of trouble, and of false trouble, that turn up in the field."""

import numpy as np
import pytest

from connectors.core.times import DAY, MINUTE, SECOND
from monitor.alerts.alert import Mark
from monitor.engine.views import FLAG_REASONS
from monitor.simulate import wander
from tests.support.networks import at, backtest, flooded, gauges, lagging, pump, soon, thermometers, told, view

STEP = 15 * MINUTE
ROWS = DAY // STEP
B = "b/temperature"
pytestmark = pytest.mark.parametrize("seed", range(3))


def alerts(columns, step=STEP, **settings):
    return told(backtest(columns, step, **settings), step)


def test_lone_glitches_are_flagged_and_hide_no_offset(seed):
    columns = thermometers(21, seed=seed)
    glitches = np.arange(200, 1500, 100) + np.random.default_rng(seed).integers(0, 50, 13)
    columns[B][glitches] = 85
    columns[B][17 * ROWS :] += 2
    result = backtest(columns, STEP)
    ((series, _, fired, resolved),) = told(result, STEP)
    assert (series, resolved) == (B, None) and 17 * ROWS <= fired < 17.5 * ROWS
    assert {FLAG_REASONS[flag] for flag in result.traces[B].flag[glitches]} == {"spike"}
    assert result.snapshot.flagged["spike"] >= 13


def test_glitches_alert_where_that_is_asked_for(seed):
    columns = thermometers(8, seed=seed)
    columns[B][500] = 85
    ((series, _, fired, resolved),) = alerts(columns, series=[{"match": "b/*", "glitches": "alert"}])
    assert (series, fired) == (B, 500) and resolved < 500 + ROWS
    assert alerts(columns) == []


@pytest.mark.parametrize("value", [85, -9999, 1.7e308])
@pytest.mark.parametrize("rows", [3, 40])
def test_a_gross_fault_pages_within_five_rows_if_it_lasts(seed, value, rows):
    columns = thermometers(10, seed=seed)
    columns[B][700 : 700 + rows] = value
    assert [(one[0], one[2] < 705, 740 < one[3] < 740 + ROWS) for one in alerts(columns)] == [(B, True, True)] * (
        rows > 3
    )


def test_a_fault_on_a_timetable_does_not_deafen(seed):
    columns = thermometers(20, seed=seed)
    for day in (8, 9, 10):
        columns[B][day * ROWS + 30 :][:12] += 4
    columns[B][17 * ROWS :] += 4
    series, _, fired, resolved = alerts(columns)[-1]
    assert (series, resolved) == (B, None) and 17 * ROWS <= fired < 17.5 * ROWS


@pytest.mark.parametrize(("rows", "code"), [(slice(50, 51), 65535), (slice(40, 70), 1.7e308), (slice(60, 68), -9999)])
def test_error_codes_in_the_first_rows_teach_nothing(seed, rows, code):
    clean, spoilt = thermometers(4, seed=seed), thermometers(4, seed=seed)
    spoilt[B][rows] = code
    usual, result = backtest(clean, STEP), backtest(spoilt, STEP)
    assert result.traces[B].flag[rows].all() and not result.alerts
    for name in clean:
        widths = [np.nanmean(one.traces[name].high - one.traces[name].low) for one in (usual, result)]
        assert widths[1] < 1.3 * widths[0]


def test_the_dead_one_of_two_channels_stays_in_alert(seed):
    rng = np.random.default_rng(seed)
    dust = np.exp(2.5 + 0.5 * wander(rng, 21 * ROWS, 1, 40)[:, 0])
    columns = {f"pa/pm25_{k}": (dust * rng.lognormal(0, 0.07, len(dust))).round(1) for k in "ab"}
    columns["pa/pm25_b"][15 * ROWS :] = 0
    assert [(one[0], one[3]) for one in alerts(columns)] == [("pa/pm25_b", None)]


def test_a_dead_flow_meter_stays_in_alert_while_its_pump_cycles(seed):
    columns = pump(6000, seed)
    columns["outlet/flow"][4000:] = 0
    late = [one for one in alerts(columns, 10 * SECOND) if one[3] is None or one[3] > 4000]
    assert [(one[0], one[3]) for one in late] == [("outlet/flow", None)]


def test_a_probe_that_comes_loose_is_named_and_its_twin_is_not(seed):
    rng, air = np.random.default_rng(seed), thermometers(28, 1, seed)["a/temperature"]
    t = np.arange(len(air))
    light = (
        800 * np.maximum(np.sin(2 * np.pi * t / ROWS), 0) * (0.65 + 0.35 * np.tanh(wander(rng, len(t), 1, 30)[:, 0]))
    )
    held = np.clip(1 - 0.05 * (t / ROWS - 14), 0, 1)
    columns = {"air_temp": air, "irradiance": light.round()}
    for name, share in (("m1/temp", 1), ("m2/temp", held)):
        columns[name] = (air + share * 0.03 * light + rng.normal(0, 0.3, len(t))).round(1)
    assert [(one[0], one[3]) for one in alerts(columns)] == [("m2/temp", None)]


def test_a_graver_fault_fires_anew(seed):
    columns = gauges(2000, seed=seed)
    columns["weir1/level"][1200:] += 0.3
    columns["weir1/level"][1600:] = 0
    first, second = (result := backtest(columns)).alerts
    assert (first.ended_by, first.resolved, second.resolved) == ("superseded", second.fired, None)
    assert second.series == "weir1/level" and 1600 <= told(result)[1][2] < 1612


def test_a_gauge_and_its_copy_in_feet_are_named_together(seed):
    columns = gauges(seed=seed)
    columns["weir1/level"][1200:] += 0.4
    columns["weir1/level_ft"] = (columns["weir1/level"] * 3.28084).round(3)
    (alert,) = backtest(columns).alerts
    assert set(alert.members) == {"weir1/level", "weir1/level_ft"}


def test_a_copy_that_fails_alone_is_named_alone(seed):
    columns = gauges(seed=seed)
    columns["weir1/level_ft"] = (columns["weir1/level"] * 3.28084).round(3)
    columns["weir1/level_ft"][1200:] += 2
    assert [(one.series, one.members) for one in backtest(columns).alerts] == [("weir1/level_ft", ())]


def test_a_flood_is_one_alert_at_most_whatever_the_names(seed):
    styles = ("weir{}/level", "weir{}_level", "barn/sensor/weir{}/state")
    first, *others = ([one[1:] for one in alerts(flooded(2200, seed, style))] for style in styles)
    assert len(first) <= 1 and others == [first, first]


def test_unrelated_faults_at_one_time_are_two_alerts_and_a_mark_ends_one(seed):
    rng = np.random.default_rng(seed)
    columns = {"boiler/pressure": rng.normal(2, 0.02, 1500).round(3), **thermometers(2, seed=seed, step=MINUTE)}
    columns = {name: column[:1500] for name, column in columns.items()}
    columns["boiler/pressure"][1200:] -= 1
    columns[B][1200:] += 8
    result = backtest(columns, MINUTE, marks=[Mark("accept", B, at(1300, MINUTE))])
    assert {one.series: one.ended_by for one in result.alerts} == {"boiler/pressure": "", B: "accept"}
    assert {one.series for one in result.alerts if one.resolved is None} == {"boiler/pressure"}


def test_a_mark_leaves_the_other_series_of_a_shared_alert(seed):
    columns = gauges(1600, 6, seed)
    for name in ("weir0/level", "weir1/level"):
        columns[name][1200:] = 9
    lead = backtest(columns).alerts[0].series
    first, second = backtest(columns, marks=[Mark("accept", lead, at(1400))]).alerts
    assert len(first.members) == 2 and first.ended_by == "accept"
    assert ({lead, second.series}, second.resolved) == (set(first.members), None)


def test_a_meter_that_counts_backwards_alerts(seed):
    used = np.exp(0.3 * wander(np.random.default_rng(seed), 1500, 1, 20)[:, 0])
    used[1200:] *= -1
    assert [(one[0], one[3]) for one in alerts({"house/energy": 5000 + np.cumsum(used).round(2)})] == [
        ("house/energy", None)
    ]


def test_a_lone_tide_gauge_whose_range_shrinks_alerts(seed):
    rng, t = np.random.default_rng(seed), np.arange(21 * ROWS)
    tide = np.sin(2 * np.pi * t / 49.7) + 0.25 * np.sin(2 * np.pi * t / 48)
    tide[16 * ROWS :] /= 10
    ((_, _, fired, _),) = alerts({"level_m": (4 + 1.5 * tide + rng.normal(0, 0.02, len(t))).round(3)})
    assert 16 * ROWS <= fired < 18 * ROWS


def test_a_thermometer_that_never_moved_is_dead_but_a_standby_pump_is_not(seed):
    columns = thermometers(10, seed=seed) | {f"pump{k}/flow": pump(10 * ROWS, 9)["outlet/flow"] * k for k in range(3)}
    columns[B][:] = 0
    assert [(one[0], one[1], one[3]) for one in alerts(columns) if one[0] in (B, "pump0/flow")] == [(B, "stuck", None)]


def test_a_thermometer_stuck_in_the_frost_is_one_stuck_alert(seed):
    columns = {name: column - 28 for name, column in thermometers(20, seed=seed).items()}
    columns[B][15 * ROWS :] = -20
    assert [(one[0], one[1], one[3]) for one in alerts(columns)] == [(B, "stuck", None)]


def test_showers_on_rain_counters_are_no_alert(seed):
    rng = np.random.default_rng(seed)
    rain = np.maximum(wander(rng, 21 * ROWS, 1, 20)[:, 0] - 1.2, 0)
    tips = rng.poisson(4 * rain[:, None] * np.exp(0.5 * wander(rng, len(rain), 3, 6)))
    assert alerts({f"{k}/rain_mm": np.cumsum(own) * 0.5 for k, own in zip("abc", tips.T, strict=True)}) == []


@pytest.mark.parametrize("top", [99.9, 100])
def test_humidity_that_rests_in_a_first_fog_is_not_stuck(seed, top):
    rng, t = np.random.default_rng(seed), np.arange(21 * ROWS)
    humidity = 74 + 10 * np.sin(2 * np.pi * t / ROWS) + 6 * wander(rng, len(t), 1, 60)[:, 0]
    fog = np.clip(2 - np.abs(t - 17.25 * ROWS) / 30, 0, 1)
    humidity = np.minimum(humidity + fog * (104 - humidity) + rng.normal(0, 0.5, len(t)), 97 + 9 * fog)
    found = alerts({"humidity": np.minimum(humidity.round(1), top)})
    assert len(found) <= 1 and all(kind != "stuck" and resolved for _, kind, _, resolved in found)


def test_water_may_rest_under_ice(seed):
    rivers = thermometers(40, seed=seed, own=0.3)
    cooling = np.linspace(0, 7, 40 * ROWS)
    assert (
        alerts(
            {name: np.maximum(0.4 * lagging(own - 10, 10) + 4 - cooling, 0).round(2) for name, own in rivers.items()}
        )
        == []
    )


def test_a_coarser_resolution_is_one_alert_at_most(seed):
    rng = np.random.default_rng(seed)
    pressure = 1005 + 8 * lagging(wander(rng, 21 * ROWS, 1, 300)[:, 0], 20)
    columns = {f"{k}/pressure": (pressure + rng.normal(0, 0.08, len(pressure))).round(1) for k in "abcd"}
    columns["b/pressure"][14 * ROWS :] = columns["b/pressure"][14 * ROWS :].round()
    assert [one[0] for one in alerts(columns)] in ([], ["b/pressure"])


def test_a_minimum_deviation_holds_for_rivers_detectors_too(seed):
    column = np.random.default_rng(seed).normal(20, 0.5, 1200)
    column[1100:] += 6
    settings = {"alerts": {"river": ["gaussian"]}}
    assert told(backtest({"x": column}, series=[{"match": "x", "min_deviation": 100}], **settings)) == []
    assert len(backtest({"x": column}, **settings).alerts) == 1


def test_only_the_given_witnesses_judge_a_series(seed):
    columns = gauges(count=6, seed=seed)
    columns["weir2/level"][1400:] += 0.5
    result = backtest(columns, series=[{"match": "weir2/level", "witnesses": ["weir4/level", "weir5/*"]}])
    assert (
        set(view(result, "weir2/level").witnesses) == set(result.alerts[0].witnesses) == {"weir4/level", "weir5/level"}
    )


@pytest.mark.parametrize("kind", ["calibrated", "replaced"])
def test_the_step_of_a_visit_raises_no_alert_and_the_series_is_watched_again(seed, kind):
    columns = gauges(2000, seed=seed)
    columns["weir1/level"][1000:] -= 0.5
    columns["weir1/level"][1800:] += 1
    visit = Mark("visit", "weir1/level", at(1001), visit_kind=kind)
    assert [(one[0], one[2]) for one in told(backtest(columns, marks=[visit]))] == [("weir1/level", soon(1800))]
