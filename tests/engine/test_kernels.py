"""Each kernel against a slow and obvious twin."""

import numpy as np
import pytest

from connectors.readings import Readings
from connectors.series import Series
from connectors.times import HOUR, MINUTE, SECOND
from monitor.detectors import channels, links
from monitor.detectors.cleaning import filled
from monitor.detectors.panel import TERMS
from monitor.detectors.stuck import Habits, fresh_runs
from monitor.detectors.tails import RARE, USUAL, quantiles, tail_limit
from monitor.detectors.unrest import Unrest
from monitor.detectors.witnesses import DEPTH, fit_panel
from monitor.grid.axis import Axis, local_clock
from monitor.grid.binning import bin_readings, in_time_order
from monitor.grid.cadence import cadence, step_for
from monitor.grid.ring import Ring
from monitor.grid.table import to_table


def correlated(rng, n=400, q=5):
    return rng.normal(size=(n, q)) @ rng.normal(size=(q, q)) + 3 * rng.normal(size=(n, 1))


@pytest.mark.parametrize("seed", range(3))
def test_a_panel_is_the_gaussian_conditional_on_whoever_is_present(seed):
    rng = np.random.default_rng(seed)
    x = correlated(rng)
    column, lag = np.full((5, TERMS), -1), np.zeros((5, TERMS), np.int64)
    column[:, :5], lag[:, 3:5] = (np.arange(5)[:, None] + np.arange(5)) % 5, [1, 3]
    panel, _ = fit_panel((column, lag), x, x, np.full(5, 1e-6))
    holed = np.where(rng.random(x.shape) < 0.3, np.nan, x)
    estimate, widening, discord = panel.estimate(holed, holed, DEPTH, 60)
    for t, j in np.ndindex(estimate.shape):
        covariance = np.linalg.inv(panel.precision[j, :5, :5])
        terms = holed[DEPTH + t - lag[j, :5], column[j, :5]] - panel.centre[j, :5]
        seen = 1 + np.flatnonzero(np.isfinite(terms[1:]))
        inverse = np.linalg.inv(covariance[np.ix_(seen, seen)])
        variance = covariance[0, 0] - covariance[0, seen] @ inverse @ covariance[0, seen]
        assert estimate[t, j] == pytest.approx(panel.centre[j, 0] + covariance[0, seen] @ inverse @ terms[seen])
        assert widening[t, j] ** 2 == pytest.approx(variance * panel.precision[j, 0, 0])
        assert discord[t, j] == pytest.approx((terms[seen] @ inverse @ terms[seen] + 2) / (len(seen) + 2))


def test_a_panel_is_close_to_least_squares():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    x[2:, 0] = 5 + 2 * x[2:, 1] - x[:-2, 2] + rng.normal(0, 0.01, 1998)
    column, lag = np.full((3, TERMS), -1), np.zeros((3, TERMS), np.int64)
    column[:, 0], column[0, 1:3], lag[0, 2] = range(3), [1, 2], 2
    panel, _ = fit_panel((column, lag), x, x, np.full(3, 1e-6))
    np.testing.assert_allclose(-panel.precision[0, 0, 1:3] / panel.precision[0, 0, 0], [2, -1], atol=0.01)


def test_long_gaps_are_filled_from_the_other_columns_and_short_ones_bridged():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 1)) * [1, 2, -1] + rng.normal(0, 0.01, (500, 3))
    holed = x.copy()
    holed[100:150, 0] = holed[120:170, 1] = holed[300, 2] = np.nan
    whole = filled(holed)
    np.testing.assert_allclose(whole[100:170], x[100:170], atol=0.25)
    assert whole[300, 2] == pytest.approx((x[299, 2] + x[301, 2]) / 2)


def test_the_channels_are_running_means_that_skip_gaps():
    rng = np.random.default_rng(1)
    streams = rng.standard_t(3, (channels.STREAMS, 80, 2))
    streams[:, rng.random(80) < 0.2, 0] = np.nan
    soft = streams / (1 + streams**2 / 16) ** 0.25

    def mean(z, span):
        out, level = np.full(len(z), np.nan), 0.0
        for t in np.flatnonzero(np.isfinite(z)):
            out[t] = level = level + 2 / (span + 1) * (z[t] - level)
        return out

    state = channels.fresh_state(2)
    result = np.concatenate(
        [channels.statistics(streams[:, rows].copy(), state) for rows in (slice(30), slice(30, 80))], 2
    )
    for (c, one), j in ((pair, j) for pair in enumerate(channels.CHANNELS) for j in range(2)):
        z = (streams if one.span == 1 else soft)[one.stream, :, j]
        z = np.abs(z) - 0.75 if one.mode == channels.ENERGY else z
        wanted = mean(z, one.span) - (mean(z, one.baseline) if one.baseline else 0)
        if one.mode == channels.NORM:
            wanted = np.linalg.norm([mean(part, one.span).clip(max=0) for part in soft[one.stream :, :, j]], axis=0)
        np.testing.assert_allclose(result[c, j], wanted, atol=1e-5)


def test_link_parts_are_the_parents_terms_against_their_recent_means():
    rng = np.random.default_rng(0)
    inputs, weight = rng.normal(size=(3, 40)), rng.normal(size=(2, 3))
    column, lag = np.array([[0, 1, 2], [2, 2, -1]]), np.array([[1, 2, 1], [1, 3, 0]])
    slot, wanted = np.array([[-1, 1, 0], [0, 0, -1]]), np.zeros((1 + channels.PARENTS, 2, 40))
    for (j, k), place in np.ndenumerate(slot):
        for t in range(links.MEMORY + lag[j, k], 40 if place >= 0 else 0):
            past = inputs[column[j, k], : t - lag[j, k] + 1]
            wanted[[0, 1 + place], j, t] += weight[j, k] * (past[-1] - past[-1 - links.MEMORY : -1].mean())
    np.testing.assert_allclose(links._parts(inputs, column, lag, weight, slot), wanted, atol=1e-12)


def test_unrest_is_the_same_in_any_blocks_and_ranks_the_series_that_jumped():
    rng = np.random.default_rng(0)
    values, surprise = rng.normal(size=(2, 700, 3))
    values[rng.random(values.shape) < 0.05], values[600:605, 1] = np.nan, 12
    whole, cut, evidence = Unrest.learn(values[:400]), Unrest.learn(values[:400]), rng.random((700, 3)) / 3
    group, own = whole.follow(values[400:], surprise[400:], evidence[400:])
    parts = [cut.follow(values[t : t + 1], surprise[t : t + 1], evidence[t : t + 1])[0] for t in range(400, 700)]
    np.testing.assert_allclose(np.concatenate(parts), group)
    assert 200 <= group.argmax() < 210 and np.nanmax(own, axis=0).argmax() == 1


def test_runs_count_repeats_across_gaps_and_blocks():
    values = np.array([[1, 2, 2, np.nan, 2, 0, 0, 0, 3, 3]], float).T
    habits, state = Habits(np.array([2.0]), np.array([[0.0], [np.nan], [np.nan]]), np.array([0.1])), fresh_runs(1)
    expected = np.arange(10.0)[:, None]
    ratios = np.vstack([habits.ratios(values[rows], expected[rows], state) for rows in (slice(3), slice(3, 10))])
    assert ratios[:, 0].tolist() == [0, 0, 0.5, 0, 1, 0, 0, 0, 0, 0.5]


def test_quantiles_leave_gaps_out():
    x = np.random.default_rng(2).normal(size=(3, 201))
    x[0, :100], x[2] = np.nan, np.nan
    np.testing.assert_allclose(quantiles(x, [0.1, 0.5])[:, :2], np.nanquantile(x[:2], [0.1, 0.5], axis=1))
    assert np.isnan(quantiles(x, [0.5])[0, 2])


def test_an_exponential_tail_is_extrapolated_exactly():
    assert tail_limit(-np.log([USUAL]), -np.log([RARE]), 1e-7) == pytest.approx(-np.log(1e-7))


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
    rng, ring, rows = np.random.default_rng(3), Ring(20, 1, 0), {}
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
