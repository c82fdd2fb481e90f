"""No series holds up another for long, and one that is late is judged late."""

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE, SECOND
from monitor.engine.engine import Engine
from monitor.engine.replay import drive
from monitor.engine.settings import EngineSettings
from tests.support.networks import STEP, at, gauges, readings_of, view


def announced(engine, readings, arrives, start, stop):
    """Deliver each reading at the row in `arrives`. Returns the row at which each series' alert was made known."""
    known = {}
    for row in range(start, stop):
        engine.add(readings.take(arrives == row), at(row) + SECOND)
        for alert in drive(engine, at(row) + 3 * MINUTE):
            known.setdefault((alert.series, alert.kind), row)
    return known


@pytest.mark.parametrize("behind", [5 * HOUR, 3 * DAY])
@pytest.mark.parametrize("restart", [False, True])
def test_a_late_logger_is_judged_late_and_the_others_on_time(behind, restart):
    late = behind // STEP
    columns = gauges(900 + late, 5)
    columns["weir0/level"][760:] += 1
    columns["weir2/level"][800:] += 1
    readings, engine = readings_of(columns), Engine(EngineSettings())
    row = (readings.time - at(0)) // STEP
    arrives = np.where(row < 300, 300, row + late * (readings.index == 0))
    engine.add(readings.take(row < 300), None)
    drive(engine, None)
    known = announced(engine, readings, np.where(row < 300, -1, arrives), 300, 690 + late)
    if restart:
        engine = Engine(EngineSettings(), engine.save(), engine.open_alerts)
        engine.add(readings.take(arrives < 690 + late), None)
    known = announced(engine, readings, arrives, 690 + late, 900 + late) | known
    assert 800 <= known["weir2/level", "dependency"] <= 820
    assert 760 + late <= known["weir0/level", "dependency"] <= 780 + late
    assert {series for series, kind in known if kind != "silent"} == {"weir0/level", "weir2/level"}
    assert view(engine, "weir0/level").skew == pytest.approx(behind, abs=MINUTE)
    assert len(engine.snapshot().series) == 5 and not engine.snapshot().lag


@pytest.mark.parametrize(("late_from", "waits_at"), [(200, 349), (370, 370)])
def test_in_history_only_a_group_that_lacks_a_series_readings_waits_for_them(late_from, waits_at):
    columns = gauges(400) | {f"far/{name}": column for name, column in gauges(400, seed=1).items()}
    columns["weir0/level"][350:] = np.nan
    engine = Engine(EngineSettings(series=[{"match": "far/*", "group": "far"}]))
    engine.add(readings_of(columns), None)
    engine.busy = True
    while engine.busy:
        engine.advance(None, at(390), late_from=at(late_from))
        for refit in engine.requests():
            engine.apply(refit, refit.run())
    reached = {group.state.label: group.axis.time(group.state.position) for group in engine.groups}
    assert reached == {"": at(waits_at), "far": at(390)}


def test_a_device_that_repeats_one_time_holds_nobody_up():
    columns = gauges(400)
    columns["weir2/level"][350:] += 1
    readings, engine, fired = readings_of(columns, SECOND), Engine(EngineSettings()), []
    for row in range(400):
        now, frozen = at(row, SECOND), np.array([at(min(row, 150), SECOND)])
        engine.add(readings.take(readings.time == now), now + 100)
        engine.add(Readings.from_rows([Series("shed/volts")], frozen, np.array([[12 + row % 7 / 10]])), now + 100)
        fired += [(row, one.series) for one in drive(engine, now + 900) if one.kind != "silent"]
    assert len(fired) == 1 and fired[0][0] <= 370 and fired[0][1] == "weir2/level"
    assert view(engine, "shed/volts").skew > 4 * MINUTE


def test_series_whose_fits_fail_are_reported_as_unwatched():
    engine = Engine(EngineSettings())
    engine.add(readings_of(gauges(300)), None)
    engine.busy = True
    while engine.busy:
        engine.advance(None)
        for refit in engine.requests():
            engine.apply(refit, None)
    assert len(engine.snapshot().unwatched) == 4


def test_lag_grows_while_a_refit_is_awaited():
    engine = Engine(EngineSettings())
    engine.add(readings_of(gauges(300)), None)
    for minutes in (0, 0, 0, 10):
        engine.advance(at(300) + minutes * MINUTE)
    assert engine.snapshot().lag == 10 * MINUTE > engine.snapshot().lag_bound
    drive(engine, at(302))
    assert engine.snapshot().lag == 0
