"""Plain alarms, which need no model."""

import numpy as np
import pytest

from connectors.core.times import MINUTE
from monitor.alerts.alert import Mark
from monitor.engine.engine import Engine
from monitor.engine.settings import EngineSettings
from tests.support.networks import at, backtest, feed, gauges, readings_of, told

LEAK = {"match": "cellar/leak", "limits": [0, 0.5], "on_change": True}


def test_a_leak_sensor_alarms_on_its_second_reading_ever_and_clears_without_a_fourth():
    leak = np.full(60, np.nan)
    leak[[0, 10, 20]] = 0, 1, 0
    (alert,) = feed(
        Engine(EngineSettings(series=[LEAK])), readings_of({"cellar/leak": leak}, MINUTE, ""), 0, 60, MINUTE
    )
    assert told([alert], MINUTE) == [("cellar/leak", "limit", 10, 30)]
    assert "it reads 1.00, above 0.50" in alert.summary


def test_a_value_outside_its_limits_is_believed_and_one_outside_its_range_is_not():
    columns = gauges(400)
    top = np.sort(columns["weir1/level"])[-1] - 1e-6
    believed, refused = (backtest(columns, series=[{"match": "weir1/*", key: [0, top]}]) for key in ("limits", "range"))
    assert [[one.kind for one in result.alerts] for result in (believed, refused)] == [["limit"], ["univariate"]]
    assert [result.snapshot.flagged["range"] for result in (believed, refused)] == [0, 1]


def test_a_reading_outside_its_range_pages_at_once_even_while_learning():
    columns = gauges(300)
    columns["weir1/level"][[5, 250]] = 85
    result = backtest(columns, series=[{"match": "*", "range": [0, 10]}])
    assert told(result) == [("weir1/level", "univariate", 5, 7), ("weir1/level", "univariate", 250, 252)]
    assert "outside its possible range" in result.alerts[0].summary


def test_a_value_that_hovers_at_its_limit_pages_once():
    battery = np.r_[np.full(20, 3.1), 2.9 + 0.2 * (np.arange(100) % 4 > 0)]
    assert len(backtest({"node/battery": battery}, MINUTE, series=[{"match": "*", "limits": [3, 5]}]).alerts) == 1


@pytest.mark.parametrize("with_state", [True, False])
def test_an_alarm_survives_a_restart_and_maintenance_ends_it(with_state):
    readings, settings = readings_of({"cellar/leak": np.arange(60) // 10 > 0}, MINUTE), EngineSettings(series=[LEAK])
    feed(engine := Engine(settings), readings, 0, 20, MINUTE)
    engine = Engine(settings, engine.save() if with_state else None, engine.open_alerts)
    engine.add(readings.take(readings.time < at(20, MINUTE)), None)
    engine.set_marks([Mark("ignore", "cellar/*", at(40, MINUTE))])
    (alert,) = feed(engine, readings, 20, 60, MINUTE)
    assert (told([alert], MINUTE), alert.ended_by) == ([("cellar/leak", "limit", 10, 40)], "ignore")
