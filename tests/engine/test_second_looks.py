"""What the models had yet to see is no fault for ever, and a fault that hides while a pump rests is still one."""

import numpy as np
import pytest
from scipy.signal import lfilter

from connectors.times import MINUTE, SECOND
from monitor.detectors.acquittal import excursions
from tests.support.networks import backtest, gauges, told, view


def lagging(x, rows):
    return lfilter([1 / rows], [1, 1 / rows - 1], x)


def flooded(rows, seed):
    """Four gauges that have only ever seen dry weather, and a flood that takes six rows from each to the next."""
    rng, columns = np.random.default_rng(seed), {}
    for k in range(4):
        wave = lagging(lagging(np.arange(rows) == 1200 + 6 * k, 15), 50)
        columns[f"weir{k}/level"] = (0.5 + 0.3 * k + 10 * np.sqrt(wave) + rng.normal(0, 0.004, rows)).round(3)
    return columns


def pump(rows, seed, start=0):
    rng, running = np.random.default_rng(seed), np.zeros(rows)
    while (start := start + rng.integers(40, 70)) < rows:
        running[start : (start := start + rng.integers(12, 20))] = 1

    def noise(size):
        return rng.normal(0, size, rows)

    return {
        "motor/amps": (running * (14 + noise(0.2))).round(1),
        "outlet/flow": (running * (30 + noise(0.4))).round(1),
        "outlet/pressure": (1 + 2.2 * running + noise(0.02)).round(2),
        "motor/temperature": (18 + 25 * lagging(running, 25) + noise(0.05)).round(2),
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_first_flood_is_one_alert_that_ends_and_leaves_the_gauges_watched(seed):
    columns = flooded(3000, seed)
    columns["weir2/level"][2600:2700] = 0
    flood, *_, fault = (result := backtest(columns)).alerts
    assert len(flood.members) == 4 and told(result)[0][3] < 1500
    assert (fault.series, told(result)[-1][2]) == ("weir2/level", 2600)


def test_a_gateway_that_sends_zeros_for_all_is_not_borne_out():
    columns = gauges(2000)
    for values in columns.values():
        values[1200:] = 0
    assert {one[3] for one in told(backtest(columns))} == {None}


def test_channels_of_one_station_do_not_bear_each_other_out():
    columns = {f"logger/channel{k}": values for k, values in enumerate(flooded(1500, 0).values())}
    assert told(backtest(columns))[0][3] is None


@pytest.mark.parametrize("seed", range(3))
def test_a_pump_that_was_learned_at_rest_soon_stops_alerting(seed):
    alerts = told(backtest(pump(6000, seed, start=300), 10 * SECOND), 10 * SECOND)
    assert alerts and all(resolved and resolved < 2500 for *_, resolved in alerts)


@pytest.mark.parametrize("gain", [0, 2])
@pytest.mark.parametrize("name", ["motor/amps", "outlet/flow"])
def test_a_fault_on_a_pumps_meter_is_one_alert_through_all_its_runs(name, gain):
    columns = pump(5000, 0)
    columns[name][4000:4600] *= gain
    ((series, _, fired, resolved),) = [one for one in told(backtest(columns, MINUTE), MINUTE) if one[2] > 2500]
    assert series == name and 4000 <= fired < 4090 and 4600 < resolved < 4800


def test_a_set_point_on_a_timetable_may_be_raised():
    hour = np.arange(3000) / 6 % 24
    result = backtest({"room/setpoint": np.where((hour > 6) & (hour < 19), 21, 17) + (np.arange(3000) > 1500)})
    assert not result.alerts and view(result, "room/setpoint").state == "set_aside"


def test_excursions_are_counted_only_where_they_have_a_course_and_one_side():
    turn, rng = np.arange(960) / 960 * 2 * np.pi, np.random.default_rng(0)
    assert excursions(1 - np.cos(4 * turn)) == excursions(np.cos(4 * turn) - 1) == 4
    assert excursions(turn) == 1
    assert excursions(np.sin(4 * turn)) == excursions(1.0 * (rng.random(96) < 0.7)) == 0


def test_a_loose_contact_among_good_witnesses_is_never_learned():
    columns, rng, row = gauges(6000), np.random.default_rng(1), 2000
    while row < 4500:
        columns["weir1/level"][row : (row := row + rng.integers(10, 30))] += 1
        row += rng.integers(2, 6)
    columns["weir1/level"][row:] += 1
    assert told(backtest(columns, SECOND), SECOND) == [("weir1/level", "dependency", 2000, None)]


def test_unlike_faults_a_week_apart_are_no_timetable():
    columns = gauges(5200)
    level = columns["weir1/level"]
    level[2220:2223] -= 1
    level[3228:3750] += 1
    level[4320:] += 0.4
    assert [one[2:] for one in told(backtest(columns))][-1] == (4320, None)


@pytest.mark.parametrize("other", ["mast/battery", "mast/pressure"])
@pytest.mark.parametrize("drifts", [False, True])
def test_two_unrelated_faults_do_not_acquit_each_other(other, drifts):
    values = np.random.default_rng(0).normal(3, 0.02, (2, 4500))
    values[0, 3000:] += np.arange(1500) * 0.003 if drifts else 1
    values[1, 3008:] += np.arange(1492) * -0.003 if drifts else 1
    result = backtest({"well/pressure": values[0].round(3), other: values[1].round(3)})
    still = {name for alert in result.alerts if not alert.resolved for name in (alert.series, *alert.members)}
    assert still == {"well/pressure", other}


def test_a_glitch_does_not_take_the_blame_for_the_next_stations_fault():
    columns = gauges(2500, 8)
    columns["weir1/level"][2000:2005] += 1
    columns["weir5/level"][2009:] += 0.6
    assert [(one[0], one[3] is None) for one in told(backtest(columns))] == [
        ("weir1/level", False),
        ("weir5/level", True),
    ]


def test_a_false_reading_at_rest_ends_though_the_pump_never_runs_again():
    columns = pump(6000, 0)
    rest = 4000 + int(np.argmax(columns["motor/amps"][4000:] == 0))
    columns["motor/amps"][rest:] = columns["outlet/flow"][rest:] = 0
    columns["motor/amps"][4500:4503] = 9
    result = backtest({name: columns[name] for name in ("motor/amps", "outlet/flow")}, MINUTE)
    ((_, _, fired, resolved),) = [one for one in told(result, MINUTE) if one[2] > 4000]
    assert 4500 <= fired < resolved < 4600
