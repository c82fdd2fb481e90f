"""Which sensor `health` sends the technician to, and why."""

import re

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.times import DAY, HOUR
from monitor.alerts.alert import Mark
from monitor.analysis.clean.corrections import FoundFault
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.health.advice import Condition, advice, need
from monitor.analysis.health.assessment import assess
from monitor.analysis.health.drift import Drift
from monitor.engine.settings import EngineSettings
from monitor.simulate import START, station_network

ROWS = 70 * 24
TIME = START + HOUR * np.arange(ROWS)
NETWORK = station_network(ROWS, step=HOUR, stations=3)
TRUE, NAMES = NETWORK.value.reshape(ROWS, -1), [one.name for one in NETWORK.series]


def assessed(values, marks=(), monthly=False):
    return assess(Readings.from_rows(NETWORK.series, TIME, values.round(2)), EngineSettings(), marks, monthly=monthly)


def test_a_sound_network_needs_no_visit():
    rows = assessed(TRUE).rows
    assert {row.advice for row in rows} == {"no visit needed"} and all(row.availability == 1 for row in rows)
    assert np.mean([row.offset_low <= 0 <= row.offset_high for row in rows]) > 0.9


@pytest.mark.parametrize(("j", "size", "days"), [(0, 3.0, 30), (6, -12.0, 12), (12, 5.0, 45)])
def test_a_drifting_sensor_comes_first_with_its_offset_and_onset(j, size, days):
    values = TRUE.copy()
    values[-24 * days :, j] += np.linspace(0, size, 24 * days)
    first, second, *_ = assessed(values).rows
    assert first.series == NAMES[j] and second.need < 1
    assert first.offset_low < size < first.offset_high and first.offset == pytest.approx(size, rel=0.2)
    assert f"{'high' if size > 0 else 'low'}, growing since" in first.advice
    assert abs(first.since - TIME[-24 * days]) < days * DAY / 4


@pytest.mark.parametrize("drifting", [0, 5])
def test_of_two_sensors_side_by_side_the_one_that_moved_is_named(drifting):
    values = TRUE.copy()
    values[:, 5] = TRUE[:, 0] + np.random.default_rng(0).normal(0, 0.1, ROWS)
    values[-24 * 8 :, drifting] += np.linspace(0, 9, 24 * 8)
    assert [row.series for row in assessed(values).rows if row.need >= 1] == [NAMES[drifting]]


@pytest.mark.parametrize(("j", "size", "days"), [(11, 25, 12), (0, -6, 3), (7, 15, 25)])
def test_a_sensor_that_was_moved_sends_nobody_to_it_or_to_its_witnesses(j, size, days):
    values = TRUE.copy()
    values[-24 * days :, j] += size
    moved = Mark("visit", NAMES[j], int(TIME[-24 * days]), visit_kind="moved")
    assert all(row.need < 1 and row.flagged < 0.01 for row in assessed(values, [moved]).rows)


def test_each_kind_of_fault_gets_its_own_advice():
    values = TRUE.copy()
    values[-100:, 12], values[-60:, 3], values[300:700, 9] = values[-100, 12], np.nan, np.nan
    said = {NAMES.index(row.series): row.advice for row in assessed(values).rows[:3]}
    assert said[12].startswith("frozen") and said[3].startswith("silent") and said[9].startswith("missed 24%")


def test_an_outage_of_the_whole_network_is_blamed_on_no_sensor():
    values = TRUE.copy()
    values[300:700] = np.nan
    health = assessed(values)
    assert all(row.availability < 0.8 and row.need < 1 for row in health.rows) and "24%" in health.left_out[0]


def test_a_gain_and_a_clock_error_that_go_on_are_named_with_their_sizes():
    values, late = TRUE.copy(), slice(-20 * 24, None)
    values[late, 1] = TRUE[late, 1].mean() + 0.5 * (TRUE[late, 1] - TRUE[late, 1].mean())
    values[late, 10] = np.roll(TRUE[:, 10], 2)[late]
    rows = {NAMES.index(row.series): row for row in assessed(values).rows if row.need >= 1}
    assert set(rows) == {1, 10} and all(abs(row.since - TIME[late][0]) < 3 * DAY for row in rows.values())
    assert float(re.match(r"swings (\S+) times", rows[1].advice)[1]) == pytest.approx(0.5, abs=0.1)
    assert re.match(r"runs (2h|1h [45]\dm|2h 1?\dm) late", rows[10].advice)


def test_advice_gives_the_local_day():
    condition = Condition(availability=1, fault=FoundFault(START, START + DAY, Reason.NOISE, np.nan, 1.0))
    assert advice(condition, "°C", "America/Denver")[0].startswith("noisy since 31 December 2025")


@pytest.mark.parametrize(("reach", "words"), [(1.0, "reads 2 °C high"), (3.0, "probably reads 2 °C high")])
def test_advice_is_no_surer_than_the_offsets_interval(reach, words):
    drift = Drift(size=2.0, reach=reach, since=START, growing=False, log_odds=3.0)
    assert advice(Condition(availability=1, drift=drift), "°C", "UTC")[0].startswith(words)


def test_an_offset_that_the_search_has_found_too_comes_before_one_that_it_has_not():
    drift = Drift(size=2.0, reach=1.0, since=START, growing=True, log_odds=4.0)
    larger = Drift(size=2.2, reach=1.0, since=START, growing=True, log_odds=4.0)
    fault = FoundFault(START, START + DAY, Reason.DRIFT, 2.0, 1.0)
    assert need(Condition(availability=1, drift=drift, fault=fault)) > need(Condition(availability=1, drift=larger))


def test_a_calibration_resets_the_offset_and_the_months_remember_it():
    values = TRUE.copy()
    values[240:1200, 0] += np.linspace(0, 6, 960)
    health = assessed(values, [Mark("visit", NAMES[0], int(TIME[1200]), visit_kind="calibrated")], monthly=True)
    own = [row for row in health.months if row.series == NAMES[0]]
    assert [row.month for row in own] == np.unique(TIME.astype("M8[ms]").astype("M8[M]")).astype(str).tolist()
    assert "high, growing" in own[0].advice and health.months[0] == own[0]
    assert own[-1].advice == "no visit needed" and own[-1].offset_low < 0 < own[-1].offset_high


def test_of_two_like_offsets_the_one_that_the_daemon_doubts_comes_first():
    drift = Drift(size=2.0, reach=1.0, since=START, growing=False, log_odds=5.0)
    sound, doubted = (need(Condition(availability=1.0, drift=drift, score=score)) for score in (0.1, 2.0))
    assert 2 < sound < doubted


def test_a_series_in_alert_is_never_said_to_need_no_visit():
    own = Condition(availability=1.0, alert_since=START)
    assert 1 <= need(own) < 2 and advice(own, "", "UTC")[0].startswith("in alert since")
