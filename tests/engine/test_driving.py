"""However the engine is driven, stopped or fed, the same readings give the same alerts."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import MINUTE, SECOND
from monitor.alerts.alert import Mark
from monitor.engine.engine import Engine
from monitor.engine.replay import drive, replay
from monitor.engine.settings import EngineSettings
from monitor.simulate import Fault, station_network
from tests.support.networks import STEP, at, backtest, feed, gauges, readings_of, soon, told, view

FAULTS = [
    Fault("ridge/temperature", "offset", 400, 470),
    Fault("harbour/pressure", "silent", 500, 540),
    Fault("orchard/humidity", "stuck", 600, 660),
    Fault("harbour/wind", "offset", 700, 730, 5),
]


@pytest.fixture(scope="module")
def network():
    """Gaps, faults, a late joiner and a slow series."""
    readings = station_network(800, step=STEP, stations=3, seed=1, faults=FAULTS)
    row = (readings.time - at(0)) // STEP
    keep = np.random.default_rng(0).random(len(readings)) > 0.02
    readings = readings.take(keep & ((readings.index != 4) | (row > 250)) & ((readings.index != 9) | (row % 3 == 0)))
    return readings, replay(readings, EngineSettings())


@pytest.mark.parametrize("cut", [100, 121, 333, 405, 520, 650, 701])
def test_nothing_depends_on_a_later_reading(network, cut):
    readings, whole = network
    part = replay(readings.take(readings.time < at(cut)), EngineSettings())
    np.testing.assert_allclose(part.score, whole.score[:cut], rtol=1e-9)
    np.testing.assert_array_equal(part.alarm, whole.alarm[:cut])
    for name, trace in part.traces.items():
        if np.isfinite(trace.score).any():
            np.testing.assert_allclose(trace.score, whole.traces[name].score[: len(trace.score)], rtol=1e-5)
    assert [alert.key for alert in part.alerts] == [
        alert.key for alert in whole.alerts if alert.fired < at(cut - 1) + (alert.kind != "silent")
    ]


@settings(max_examples=10, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), cut=st.integers(130, 390))
def test_nor_on_any_network(seed, cut):
    columns, rng = gauges(400, 3, seed), np.random.default_rng(seed)
    for column in columns.values():
        column[rng.integers(150, 400) :][:30] += rng.choice([np.nan, 0.5, -2])
    whole, part = backtest(columns), backtest({name: column[:cut] for name, column in columns.items()})
    np.testing.assert_allclose(part.series_scores, whole.series_scores[: len(part.time)], rtol=1e-5)
    np.testing.assert_array_equal(part.alarm, whole.alarm[: len(part.time)])


def test_live_and_backtest_agree(network):
    readings, whole = network
    assert {alert.series for alert in whole.alerts} == {fault.series for fault in FAULTS}
    live = feed(Engine(EngineSettings()), readings, 0, 800)
    assert [(one.key, one.summary) for one in live] == [(one.key, one.summary) for one in whole.alerts]
    assert told(live) == told(whole)


@pytest.mark.parametrize(("stop", "with_models"), [(60, True), (420, True), (520, True), (420, False)])
def test_a_restart_neither_repeats_nor_loses_an_alert(network, stop, with_models):
    readings, whole = network
    engine = Engine(EngineSettings())
    before = feed(engine, readings, 0, stop, every=1 if stop > 500 else 4)
    engine = Engine(EngineSettings(), engine.save() if with_models else None, engine.open_alerts)
    engine.add(readings.take(readings.time < at(stop)), None)
    after = feed(engine, readings, stop, 800)
    alerts = {one.key: one for one in before + after}.values()
    rows_off = 0 if with_models else 4  # models that are learned again differ a little
    wanted = [(series, kind, pytest.approx(fired, abs=rows_off)) for series, kind, fired, _ in told(whole)]
    assert [one[:3] for one in told(alerts)] == wanted
    assert all(one.resolved for one in alerts)


def test_damaged_state_and_a_changed_step_are_refused():
    engine = Engine(EngineSettings())
    feed(engine, readings_of(gauges(130)), 0, 130, every=10)
    saved = engine.save()
    with pytest.raises(ValueError, match="damaged"):
        Engine(EngineSettings(), saved[:-1])
    with pytest.raises(ValueError, match="step"):
        Engine(EngineSettings(step="1h"), saved)


def test_a_save_stays_as_it_was_while_the_engine_goes_on():
    readings, engine = station_network(800, faults=FAULTS, step=STEP, start=at(0)), Engine(EngineSettings())
    saves = []
    for row in range(0, 800, 50):
        feed(engine, readings, row, row + 50, every=10)
        saves.append((engine.save_in_parts(), engine.save()))
    assert all(b"".join(parts) == whole for parts, whole in saves)


def test_history_in_a_burst_teaches_at_once_even_sensor_by_sensor():
    readings, engine, now = readings_of(gauges(900), SECOND), Engine(EngineSettings()), at(900, SECOND)
    for k in range(4):
        engine.add(readings.take(readings.index == k), now + 700 * k)
        assert drive(engine, now + 700 * k) == []
    assert drive(engine, now + 5 * SECOND) == []
    assert [(one.state, len(one.witnesses)) for one in engine.snapshot().series] == [("watched", 3)] * 4


def test_a_logger_that_uploads_in_batches_is_still_judged():
    columns = gauges(900)
    columns["weir1/level"][800:] += 0.5
    readings, engine, changes = readings_of(columns, MINUTE), Engine(EngineSettings()), []
    row = (readings.time - at(0)) // MINUTE
    arrives = np.where(readings.index == 1, (row // 30 + 1) * 30, row)
    for minute in range(901):
        engine.add(readings.take(arrives == minute), at(minute, MINUTE) + 100)
        changes += drive(engine, at(minute, MINUTE) + 20 * SECOND)
    assert told([one for one in changes if one.fired > at(100, MINUTE)], MINUTE) == [
        ("weir1/level", "dependency", soon(800), None)
    ]


def test_a_failed_refit_keeps_the_last_models():
    columns = gauges(700)
    columns["weir1/level"][650:] += 0.5
    readings, engine = readings_of(columns), Engine(EngineSettings())
    feed(engine, readings, 0, 400, every=50)
    engine.add(readings.take(readings.time >= at(400)), None)
    changes, engine.busy = [], True
    while engine.busy:
        changes += engine.advance(None)
        for refit in engine.requests():
            assert pickle.loads(pickle.dumps(refit)).group == refit.group
            engine.apply(refit, None)
    assert engine.snapshot().failed_refits > 0
    assert [one[:3] for one in told(changes)] == [("weir1/level", "dependency", soon(650))]


def test_maintenance_neither_alerts_nor_teaches():
    columns = gauges()
    columns["weir1/level"][1000:1100] += 3
    columns["weir1/level"][1400:] += 0.3
    assert [one[2] for one in told(backtest(columns, marks=[Mark("ignore", "weir1/*", at(995), at(1105))]))] == [
        soon(1400)
    ]


def test_ignoring_resolves_an_open_alert():
    columns = gauges()
    columns["weir1/level"][1400:] += 1
    assert told(backtest(columns, marks=[Mark("ignore", "weir1/level", at(1450))])) == [
        ("weir1/level", "dependency", soon(1400), 1450)
    ]


def test_an_accepted_change_is_the_new_normal_and_is_watched_again():
    columns = gauges(2000)
    columns["weir1/level"][1000:] += 1
    columns["weir1/level"][1800:] += 0.5
    result = backtest(columns, marks=[Mark("accept", "weir1/level", at(1200))])
    assert [one[2:] for one in told(result)] == [(soon(1000), 1200), (soon(1800, 24), None)]


def test_series_of_very_different_cadences_get_groups_of_their_own():
    fast, slow = readings_of(gauges(6000, 3), MINUTE), gauges(200, 3)
    slow = readings_of({"slow/" + name: column for name, column in slow.items()}, 30 * MINUTE)
    result = replay(Readings.join([fast, slow]), EngineSettings())
    assert (view(result, "weir0/level").step, view(result, "slow/weir0/level").step) == (MINUTE, 30 * MINUTE)
    assert {one.state for one in result.snapshot.series} == {"watched"}
    assert len(result.time) == 6000


def test_a_large_network_is_split_and_related_series_stay_together():
    readings = station_network(200, stations=40)
    shuffled = np.random.default_rng(0).permutation(len(readings.series))
    names = tuple(Series(f"x{k}") for k in range(len(shuffled)))
    result = replay(
        Readings(names, shuffled[readings.index].astype(np.int32), readings.time, readings.value), EngineSettings()
    )
    groups = np.array([one.group for one in result.snapshot.series])
    assert max(np.unique(groups, return_counts=True)[1]) <= 64
    by_region_and_quantity = groups[shuffled].reshape(5, 8, 5).swapaxes(1, 2).reshape(25, 8)
    assert sum(len(set(together)) == 1 for together in by_region_and_quantity) >= 23


def test_named_groups_are_kept_apart():
    result = backtest(gauges(200), series=[{"match": "weir0/*", "group": "up"}, {"match": "weir1/*", "group": "up"}])
    assert view(result, "weir0/level").witnesses == ("weir1/level",)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10_000))
def test_odd_series_break_nothing(seed):
    rng, n = np.random.default_rng(seed), 330
    walk = rng.normal(size=n).cumsum()
    choices = [
        np.zeros(n), np.full(n, 1e12), walk, 1.8 * walk + 32, np.arange(n) * 1.0, rng.random(n) < 0.01, walk * 1e-12,
        np.where(rng.random(n) < 0.6, np.nan, walk), np.where(np.arange(n) < 200, 5, walk), rng.standard_cauchy(n),
        np.where(np.arange(n) > 150, np.nan, walk), np.where(rng.random(n) < 0.02, 3e38, walk), rng.integers(0, 360, n),
    ]  # fmt: skip
    result = backtest({f"s{k}": choices[k] for k in rng.choice(len(choices), rng.integers(1, 6), replace=False)})
    assert np.isfinite(result.score).all()
    assert not np.isinf(result.series_scores).any()
    assert all(one.reason for one in result.snapshot.series)
