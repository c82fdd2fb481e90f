import numpy as np
import pytest

from connectors.core.times import DAY, HOUR, MINUTE, WEEK
from monitor.models.data.period import implied_clock
from monitor.models.data.seasons import fit_seasons
from tests.models.networks import autoregression


def sun(clock):
    return np.maximum(-np.cos(2 * np.pi * clock / DAY), 0)


def test_cycles_are_learned_through_gaps_and_hold_next_week():
    rng, clock = np.random.default_rng(0), np.arange(5 * 7 * 48) * 30 * MINUTE
    true = np.column_stack([10 + 8 * sun(clock), 5 * sun(clock) * (clock % WEEK < 5 * DAY)])
    values = true + 0.3 * rng.normal(size=true.shape)
    values[100:400, 0] = values[rng.random(len(clock)) < 0.3, 1] = np.nan
    past = clock < 4 * WEEK
    errors = fit_seasons(values[past], clock[past]).at(clock[~past]).T - true[~past]
    assert (errors.std(axis=0) < [0.08, 0.25]).all()


@pytest.mark.parametrize("missing", [0.0, 0.2, 0.7])
def test_the_fit_is_least_squares_on_the_steps_that_were_read(missing):
    rng, clock = np.random.default_rng(2), np.arange(3 * 7 * 48) * 30 * MINUTE
    values, read = 8 * sun(clock) + np.sin(2 * np.pi * clock / WEEK), rng.random(len(clock)) >= missing
    values += 0.3 * rng.normal(size=len(clock))
    seasons = fit_seasons(np.where(read, values, np.nan)[:, None], clock)
    angles = 2 * np.pi * np.outer(clock / WEEK, seasons.turns[seasons.coefficients[4::2, 0] != 0])
    curves = np.column_stack([np.ones(len(clock)), np.cos(angles), np.sin(angles)])
    assert angles.shape[1] >= 4
    assert seasons.at(clock)[0] == pytest.approx(curves @ np.linalg.lstsq(curves[read], values[read])[0], abs=0.01)


@pytest.mark.parametrize(("days", "memory"), [(3, 0.0), (3, 0.6), (14, 0.98), (30, 0.9)])
def test_noise_gets_no_cycles(days, memory):
    rng, clock = np.random.default_rng(1), np.arange(days * 96) * 15 * MINUTE
    values = np.column_stack([autoregression(rng, len(clock), memory) for _ in range(60)])
    assert fit_seasons(values, clock).coefficients[1:].any(axis=0).mean() <= 0.05


def test_a_trend_stops_at_the_end_of_the_window():
    clock = np.arange(500) * MINUTE
    values = np.linspace(0, 10, 500) + np.random.default_rng(2).normal(0, 0.1, 500)
    seasons = fit_seasons(values[:, None], clock, trend=True)
    assert seasons.at(np.array([250 * MINUTE, 9 * HOUR, WEEK]))[0] == pytest.approx([5, 10, 10], abs=0.05)


@pytest.mark.parametrize(("period", "n"), [(24, 2000), (144, 2000), (37.3, 2000), (1440, 120_000)])
def test_rows_without_times_get_their_period(period, n):
    rng = np.random.default_rng(3)
    noise = np.column_stack([autoregression(rng, n, 0.7) for _ in range(6)])
    assert implied_clock(noise) is None
    clock = implied_clock(noise + 8 * sun(np.arange(n) * DAY / period)[:, None])
    assert DAY / clock[1] == pytest.approx(period, rel=0.6 / n)
