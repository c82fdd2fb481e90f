"""Stuck and silent series, judged by their own habits."""

import math

import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import HOUR, MINUTE, SECOND, WEEK
from monitor.alerts.alert import Mark
from monitor.engine.engine import Engine
from monitor.engine.replay import drive
from monitor.engine.settings import EngineSettings
from monitor.engine.views import FLAG_REASONS
from monitor.simulate import START, wander
from tests.support.networks import at, backtest, feed, gauges, readings_of, told, view


def one(name, time, value=1.0):
    return Readings.from_rows([Series(name)], np.array([time]), np.array([[value]]))


def test_frozen_air_is_stuck_but_dry_weeks_are_normal():
    rng = np.random.default_rng(0)
    air = -15 + 4 * wander(rng, 3000, 1, 40)[:, 0]
    columns = {f"mast{k}/air": (air + rng.normal(0, 0.2, 3000)).round(1) for k in range(3)}
    columns["mast0/air"][2500:2548] = columns["mast0/air"][2500]
    columns["mast0/rain"] = np.where(wander(rng, 3000, 1, 10)[:, 0] > 1.2, rng.gamma(1, 0.6, 3000), 0).round(1)
    columns["mast0/rain"][1700:] = 0
    ((series, kind, fired, resolved),) = told(backtest(columns, train=1500))
    assert (series, kind) == ("mast0/air", "stuck")
    assert 2500 < fired < 2530 < resolved


def test_a_slow_coarse_sensor_is_flagged_as_frozen_only_after_a_hundred_repeats():
    rng = np.random.default_rng(0)
    level = np.repeat(rng.normal(3, 0.3, 200), rng.integers(10, 60, 200))[:4000]
    level[3000:] = 3.1
    flags = backtest({"tank/level": level}, train=2900).traces["tank/level"].flag
    assert 3100 < np.argmax(flags == FLAG_REASONS.index("frozen")) < 3400


def test_a_gateway_that_repeats_itself_is_one_alert():
    columns = gauges(count=8)
    for name in list(columns)[:3]:
        columns[name][1400:] = columns[name][1400]
    (alert,) = backtest(columns).alerts
    assert set(alert.members) == set(list(columns)[:3])


def test_a_set_point_may_change_for_good():
    columns = gauges(2500) | {"room/setpoint": np.r_[np.full(1008, 19.0), np.full(1492, 20.0)]}
    result = backtest(columns)
    assert told(result) == []
    assert np.isfinite(result.score).all()
    assert (view(result, "room/setpoint").state, view(result, "room/setpoint").reason) == (
        "set_aside",
        "it hardly ever changes, like a set-point",
    )


def test_a_sensor_that_stops_is_one_silent_alert_and_its_value_is_withdrawn():
    columns = gauges(260)
    columns["weir1/level"][200:220] = np.nan
    engine, readings = Engine(EngineSettings()), readings_of(columns, MINUTE)
    assert told(feed(engine, readings, 0, 220, MINUTE), MINUTE) == [("weir1/level", "silent", 207, None)]
    quiet = view(engine, "weir1/level")
    assert (quiet.state, quiet.last_seen) == ("silent", at(199, MINUTE))
    assert math.isnan(quiet.value)
    assert told(feed(engine, readings, 220, 260, MINUTE), MINUTE) == [("weir1/level", "silent", 207, 220)]
    assert view(engine, "weir1/level").state == "watched"


def test_a_dead_gateway_is_one_alert_and_a_sensor_that_stays_dead_gets_its_own():
    columns = {
        f"{'north' if k < 5 else 'south'}/{name}": column for k, (name, column) in enumerate(gauges(400, 8).items())
    }
    for name in list(columns)[:5]:
        columns[name][200 : 400 if name == "north/weir3/level" else 260] = np.nan
    result = backtest(columns)
    assert told(result) == [("north/*", "silent", 207, 260), ("north/weir3/level", "silent", 268, None)]
    assert len(result.alerts[0].members) == 5
    assert not result.alarm.any()


def test_a_dead_broker_is_one_alert_whatever_the_cadences():
    engine, changes = Engine(EngineSettings()), []
    for second in range(0, 7200, 10):
        now = START + second * SECOND
        for name, every in (("a/t", 10), ("b/t", 60), ("c/t", 300)):
            if second < 3000 and second % every == 0:
                engine.add(one(name, now, second), now)
        engine.set_source_down(second >= 3000)
        changes += drive(engine, now)
    assert [alert.series for alert in changes] == ["*"]
    assert set(engine.open_alerts[0].members) == {"a/t", "b/t", "c/t"}


def test_a_solar_sensor_that_sleeps_every_night_teaches_its_habit():
    column = np.random.default_rng(1).normal(size=144 * 12)
    column[np.arange(len(column)) % 144 > 80] = np.nan
    assert len(told(backtest({"field/t": column}))) == 2


def test_an_on_change_device_is_neither_silent_nor_stuck():
    rng, engine, now, position = np.random.default_rng(2), Engine(EngineSettings()), START, 30
    engine.set_online({"valve": True})
    changes = []
    for _ in range(200):
        now, position = now + int(rng.exponential(3 * MINUTE)) + 1, (position + 10 * rng.integers(1, 5)) % 100
        engine.add(one("valve/pos", now, position), now)
        changes += drive(engine, now)
    for _ in range(9 * 6):
        changes += drive(engine, now := now + 10 * MINUTE)
    assert changes == []
    assert view(engine, "valve/pos").state != "silent"
    engine.set_online({"valve": False})
    changes = drive(engine, now) + drive(engine, now + 2 * MINUTE)
    assert [(alert.series, alert.kind) for alert in changes] == [("valve/pos", "silent")]


def test_the_patience_can_be_set_per_series():
    engine = Engine(EngineSettings(series=[{"match": "door", "silent_after": "2h"}]))
    engine.add(one("door", START), START)
    assert drive(engine, START + HOUR) == []
    assert [alert.fired for alert in drive(engine, START + 3 * HOUR)] == [START + 2 * HOUR]


def test_the_same_reading_again_is_no_sign_of_life():
    engine, readings = Engine(EngineSettings()), readings_of(gauges(30, 1), MINUTE)
    feed(engine, readings, 0, 30, MINUTE)
    drive(engine, START + 6 * HOUR)
    engine.add(readings.take(slice(-1, None)), START + 6 * HOUR)
    assert drive(engine, START + 6 * HOUR + 1) == []
    assert (view(engine, "weir0/level").state, view(engine, "weir0/level").have) == ("silent", 30)


def test_time_in_which_nobody_listened_is_no_silence():
    engine = Engine(EngineSettings())
    feed(engine, readings_of(gauges(30), MINUTE), 0, 30, MINUTE)
    engine.resume(START + WEEK)
    assert drive(engine, START + WEEK + MINUTE) == []
    assert len(drive(engine, START + WEEK + HOUR)) == 1


def test_a_silent_sensor_can_be_retired_or_ignored():
    for mark, reason in (("accept", "retired"), ("ignore", "ignored")):
        engine = Engine(EngineSettings())
        feed(engine, readings_of(gauges(30, 1), MINUTE), 0, 30, MINUTE)
        drive(engine, START + HOUR)
        engine.set_marks([Mark(mark, "weir0/level", START + HOUR)])
        assert [alert.resolved for alert in drive(engine, START + HOUR + 1)] == [START + HOUR + 1]
        assert drive(engine, START + 9 * HOUR) == []
        assert view(engine, "weir0/level").reason.startswith(reason)


def test_a_step_that_is_too_short_is_explained():
    engine = Engine(EngineSettings(step="1m"))
    feed(engine, readings_of(gauges(60), 50 * MINUTE), 0, 60, 50 * MINUTE)
    result = view(engine, "weir0/level")
    assert (result.state, result.have, result.need) == ("learning", 60, 120)
    assert 'step = "1h" would suit it' in result.reason


def test_ids_heard_once_are_forgotten_and_regular_series_keep_their_models():
    engine, readings = Engine(EngineSettings()), readings_of(gauges(400), MINUTE)
    strays = [Series(f"car{k}/tyre") for k in range(6000)]
    engine.add(Readings.from_rows(strays, np.array([START]), np.ones((1, 6000))), START)
    assert feed(engine, readings, 0, 400, MINUTE) == []
    assert len(engine.roster) == 4
    assert {one.state for one in engine.snapshot().series} == {"watched"}
