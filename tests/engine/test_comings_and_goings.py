"""Series that are slow, late, new or gone, and the marks that operators put on them."""

import numpy as np
import pytest

from connectors.core.times import HOUR
from monitor.alerts.alert import Alert, Mark
from monitor.engine.engine import Engine
from monitor.engine.replay import drive
from monitor.engine.settings import EngineSettings
from tests.support.networks import at, backtest, feed, gauges, readings_of, soon, told, view


def carried_over(name, row):
    return Alert(name, "dependency", at(row), at(row), None, 1.0, 2.0, "m", (), (), (), "It reads low.")


@pytest.mark.parametrize("every", [2, 3])
@pytest.mark.parametrize("phase", [0, 1])
def test_a_series_slower_than_its_step_is_watched_on_whichever_rows_it_reports(every, phase):
    columns = gauges(4500)
    columns["weir0/level"][np.arange(4500) % every != phase] = np.nan
    engine = Engine(EngineSettings(model={"window": "600h"}))
    engine.add(readings_of(columns), None)
    assert drive(engine, None) == []
    slow = view(engine, "weir0/level")
    assert slow.high - slow.low < 0.4
    assert slow.state == "watched"


@pytest.mark.parametrize("seed", range(3))
def test_a_series_that_returns_after_a_month_accuses_nobody(seed):
    columns = gauges(6000, seed=seed)
    columns["weir0/level"][600:5200] = np.nan
    assert told(backtest(columns)) == [("weir0/level", "silent", 607, 5200)]


def test_a_lone_series_takes_a_newcomer_as_its_witness():
    columns = gauges(3000, 2)
    columns["weir0/level"][:800] = np.nan
    columns["weir1/level"][2800:] += 0.4
    result = backtest(columns)
    assert view(result, "weir1/level").witnesses == ("weir0/level",)
    assert [{one.series, *one.witnesses} for one in result.alerts] == [set(columns)]


@pytest.mark.parametrize(("joins", "seed"), [(2000, 2), (2000, 4), (2000, 10), (4200, 2), (4200, 4)])
def test_a_newcomer_that_has_seen_little_of_the_range_raises_no_alert(joins, seed):
    columns = gauges(joins + 1500, 2, seed)
    columns["weir0/level"][:joins] = np.nan
    assert not backtest(columns).alerts


def test_ignoring_a_late_logger_resolves_its_alert_once():
    columns = gauges(700)
    columns["weir0/level"][600:] += 0.5
    readings, engine, changes = readings_of(columns), Engine(EngineSettings()), []
    engine.set_marks([Mark("ignore", "weir0/level", at(650))])
    for row in range(700):
        engine.add(readings.take(readings.time == at(row)), at(row) + 3 * HOUR)
        changes += drive(engine, at(row) + 3 * HOUR + 20_000)
    assert told(changes) == [
        ("weir0/level", "dependency", soon(600), None),
        ("weir0/level", "dependency", soon(600), 650),
    ]


@pytest.mark.parametrize("action", ["accept", "ignore"])
def test_an_alert_on_a_series_that_is_gone_can_be_answered(action):
    engine = Engine(EngineSettings(), None, [carried_over("gone/level", 0)])
    engine.set_marks([Mark(action, "gone/*", at(20))])
    assert told(feed(engine, readings_of(gauges(30)), 0, 30)) == [("gone/level", "dependency", 0, 20)]
    assert not engine.open_alerts


def test_a_series_says_when_its_alert_keeps_it_from_learning():
    engine = Engine(EngineSettings(), None, [carried_over("weir0/level", -5)])
    feed(engine, readings_of(gauges(200)), 0, 200)
    assert "until its alert resolves or is accepted" in view(engine, "weir0/level").reason


def test_a_pattern_does_not_retire_a_sensor_that_had_no_alert_yet():
    columns = gauges(80)
    columns["weir0/level"][50:] = np.nan
    engine = Engine(EngineSettings())
    engine.set_marks([Mark("accept", "*", at(52))])
    assert told(feed(engine, readings_of(columns), 0, 80)) == [("weir0/level", "silent", 57, None)]


def test_maintenance_does_not_bring_back_a_retired_sensor():
    columns = gauges(110)
    columns["weir0/level"][30:] = columns["weir1/level"][60:75] = np.nan
    engine = Engine(EngineSettings())
    engine.set_marks([Mark("accept", "weir0/level", at(45)), Mark("ignore", "*", at(70), at(80))])
    assert [one.series for one in feed(engine, readings_of(columns), 0, 110)] == ["weir0/level", "weir1/level"]
    assert view(engine, "weir0/level").reason.startswith("retired")


def test_saying_that_a_series_is_not_on_change_forms_the_groups_anew():
    saved = Engine(EngineSettings()).save()
    with pytest.raises(ValueError, match="groups have changed"):
        Engine(EngineSettings(series=[{"match": "*", "on_change": False}]), saved)


@pytest.mark.parametrize("action", ["accept", "ignore"])
@pytest.mark.parametrize("silent", [True, False])
def test_a_mark_during_a_silence_acts_in_a_backtest_as_it_does_live(action, silent):
    columns = gauges(1300)
    if not silent:
        columns["weir1/level"][400:] += 0.5
    for name in ["weir1/level"] if silent else columns:
        columns[name][500:1100] = np.nan
    engine, marks = Engine(EngineSettings()), [Mark(action, "weir1/level", at(800))]
    engine.set_marks(marks)
    live = [one for one in told(feed(engine, readings_of(columns), 0, 1300)) if one[0] == "weir1/level"]
    assert [one[3] for one in live] == [800]
    assert live == [one for one in told(backtest(columns, marks=marks)) if one[0] == "weir1/level"]


def test_an_on_change_series_keeps_its_value_over_a_restart_however_old_it_is():
    door = np.r_[np.arange(130) % 2, np.full(1370, np.nan)]
    readings = readings_of({**gauges(), "door/open": door})
    settings = EngineSettings(model={"window": "4d"}, series=[{"match": "door/*", "on_change": True}])
    feed(engine := Engine(settings), readings, 0, 1400, every=50)
    restarted = Engine(settings, engine.save())
    restarted.add(readings.take((readings.time >= min(restarted.windows())) & (readings.time < at(1400))), None)
    feed(restarted, readings, 1400, 1500, every=50)
    assert view(restarted, "door/open").value == 1
