"""Readings become rows."""

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import HOUR, MINUTE, SECOND
from monitor.grid.axis import Axis, local_clock
from monitor.grid.binning import bin_readings, in_time_order
from monitor.grid.cadence import cadence, step_for
from monitor.grid.ring import Ring
from monitor.grid.table import to_table


@pytest.mark.parametrize("seed", range(3))
def test_binning_matches_a_dictionary(seed):
    rng = np.random.default_rng(seed)
    series = (Series("t", kind="gauge"), Series("n", kind="counter"))
    index, time = rng.integers(0, 2, 150).astype(np.int32), rng.integers(-20, 520, 150)
    readings = in_time_order(Readings(series, index, time, rng.normal(size=150)))
    cells = {}
    for j, t, value in zip(readings.index, readings.time, readings.value, strict=True):
        cells.setdefault((t // 10, j), {})[t] = value
    for (row, j), value in np.ndenumerate(bin_readings(readings, [one.kind for one in series], Axis(10, 0), 0, 50)):
        own = list(cells.get((row, j), {0: np.nan}).values())
        assert value == pytest.approx(own[-1] if j else np.mean(own), nan_ok=True)


def test_directions_average_around_north():
    readings = Readings((Series("vane", kind="angle"),), np.zeros(2, np.int32), np.array([0, 1]), np.array([340.0, 20]))
    assert (to_table(readings, step=MINUTE).values[0, 0] + 1) % 360 == pytest.approx(1)


def test_a_ring_holds_the_latest_rows():
    rng, ring, rows = np.random.default_rng(3), Ring.blank(20, 1, 0, np.float64), {}
    for _ in range(200):
        start, block = ring.stop + int(rng.integers(-25, 25)), rng.normal(size=(rng.integers(1, 30), 1))
        ring.write(start, block)
        rows |= {start + k: value for k, value in enumerate(block[:, 0])}
        wanted = [
            rows.get(row, np.nan) if row >= ring.start else np.nan for row in range(ring.stop - 30, ring.stop + 2)
        ]
        np.testing.assert_array_equal(ring.read(ring.stop - 30, ring.stop + 2)[:, 0], wanted)


@pytest.mark.parametrize(
    ("gap", "step"), [(59_700, MINUTE), (61_000, MINUTE), (48 * SECOND, MINUTE), (7 * MINUTE, 7 * MINUTE)]
)
def test_a_step_is_round_where_readings_can_fill_it(gap, step):
    assert step_for(gap) == step


def test_repeated_bursts_do_not_shorten_the_cadence():
    assert cadence((np.arange(50)[:, None] * MINUTE + [0, 100, 200]).ravel()) == pytest.approx(MINUTE, rel=0.01)


def test_daily_patterns_follow_the_local_clock():
    change = 1_774_746_000_000  # 2026-03-29T01:00Z
    time = np.array([change - 1, change])
    assert (local_clock(time, "Europe/Berlin") - time).tolist() == [HOUR, 2 * HOUR]


def test_readings_that_shared_a_stamp_do_not_shorten_it_either():
    assert cadence((np.arange(50)[:, None] * SECOND + np.arange(10)).ravel()) == pytest.approx(SECOND, rel=0.01)
