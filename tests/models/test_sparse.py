"""The batch commands' table follows the readings, whatever their times, ids or values."""

import numpy as np
import pytest

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, MINUTE, SECOND
from monitor.analysis.export import write_readings
from monitor.grid.table import to_table
from monitor.simulate import START
from tests.support.networks import gauges, readings_of
from tests.support.programs import grangerd
from tests.support.stores import readings

SENSORS = readings_of(gauges(2000), MINUTE)
CLEAN = to_table(SENSORS)


def passing(ids, seed):
    time = START + SECOND * (np.random.default_rng(seed).integers(0, 120_000, (ids, 1)) + np.arange(10)).ravel()
    series = tuple(Series(f"car{k}/tyre") for k in range(ids))
    return Readings(series, np.repeat(np.arange(ids, dtype=np.int32), 10), time, np.arange(10.0 * ids) % 7)


@pytest.mark.parametrize("days", [[-11_000], [9000], [-9000, -400, 20]])
def test_stray_times_are_reported_and_change_nothing(days):
    table = to_table(Readings.join([SENSORS, readings(*(("weir1/level", START + DAY * day, 2.0) for day in days))]))
    assert np.array_equal(table.values, CLEAN.values) and np.array_equal(table.time, CLEAN.time)
    (note,) = table.notes
    assert f"left out {len(days)} reading" in note and "weir1/level at" in note


def test_two_campaigns_years_apart_are_both_kept_at_their_own_times():
    later = Readings(SENSORS.series, SENSORS.index, SENSORS.time + 3000 * DAY, SENSORS.value)
    table = to_table(Readings.join([SENSORS, later]))
    full = np.isfinite(table.values).all(axis=1)
    assert not table.notes and len(full) == 4100 and (np.diff(table.time) > 0).all()
    assert np.array_equal(table.time[full], np.r_[CLEAN.time, CLEAN.time + 3000 * DAY])
    assert np.array_equal(table.values[full], np.r_[CLEAN.values, CLEAN.values])


@pytest.mark.parametrize("seed", range(2))
def test_a_crowd_of_passing_ids_is_reported_and_changes_nothing(seed):
    everything = Readings.join([passing(6000, seed), SENSORS])
    table = to_table(everything)
    assert table.series == CLEAN.series and np.array_equal(table.values, CLEAN.values)
    assert "left out 6,000 of 6,004 series" in table.notes[0]
    assert "car7/tyre" in [one.name for one in to_table(everything, around="car7/tyre").series]


def test_a_step_that_leaves_nearly_all_cells_empty_is_refused():
    time = START + SECOND * np.arange(1_100_000)
    with pytest.raises(InputError, match="choose a longer step"):
        to_table(Readings.from_rows([Series("a")], time, np.ones((len(time), 1))), step=1)


@pytest.mark.parametrize(
    "command", [["graph"], ["similar", "weir0/level", "--measure", "all"], ["cluster", "--records", "series"]]
)
def test_no_value_is_too_large(tmp_path, command):
    columns = gauges(300, 6)
    for k, huge in enumerate([1.7e308, -1e200, 9e49, 3.4e38]):
        columns[f"weir{k}/level"][10 * k : 10 * k + 30] = huge
    with (tmp_path / "in.csv").open("wb") as file:
        write_readings(lambda: [readings_of(columns)], file)
    out = ["--out", tmp_path / "out"] * ("cluster" in command)
    done = grangerd(command[0], tmp_path / "in.csv", *command[1:], *out)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    assert "left out 60 readings beyond" in done.stdout + done.stderr
