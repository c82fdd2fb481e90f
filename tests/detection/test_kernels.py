"""Each kernel against a slow and obvious twin."""

from dataclasses import replace
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest

from connectors.core.times import DAY, HOUR
from monitor.detection import flags, inputs, sampling, score, trees
from monitor.detection.detectors import STATISTICS
from monitor.detection.norms import Tally, norms_of, without_first_errors
from monitor.detection.state import KEPT
from monitor.models.neighbours import estimate
from monitor.models.neighbours.blocks import with_block
from monitor.models.neighbours.columns import CALENDAR, EACH, SMOOTHING, calendar
from monitor.models.neighbours.moments import merged, summarise
from monitor.models.neighbours.references import BASELINE, RECENT, References, fit_references
from monitor.models.neighbours.witnesses import ALIKE, BARRED, STRANGER
from monitor.simulate import wander
from monitor.tuning import KEPT_BLOCKS, LEAST_PEAK_DEVIATION

ROWS = 480
CLOCK = HOUR * np.arange(ROWS)


def network(seed):
    rng = np.random.default_rng(seed)
    return wander(rng, ROWS, 1, 10) * [1, 2, -1, 0.5] + rng.normal(0, 0.3, (ROWS, 4)) + [0, 1, 2, 3]


def columns_of(values):
    smoothed = np.repeat(values, EACH, axis=1)
    for t in range(1, len(values)):
        smoothed[t] = smoothed[t - 1] + np.tile(SMOOTHING, values.shape[1]) * (smoothed[t] - smoothed[t - 1])
    return np.hstack([calendar(CLOCK[: len(values)]), smoothed])


def blocks_of(values, length=48):
    blocks, smoothed, spread = [], np.full((values.shape[1], EACH), np.nan), np.full(values.shape[1], 100.0)
    for start in range(0, len(values), length):
        own, days = values[start : start + length], calendar(CLOCK[start : start + length])
        block, smoothed = summarise(start, own, own, own, days, smoothed, None, spread)
        blocks.append(block)
    return blocks


def references_of(values, grade=ALIKE, day=1e6):
    """By default, with so long a day that every block counts as recent and there is no calendar."""
    count = values.shape[1]
    credibility = np.where(np.eye(count), BARRED, grade).astype(np.int8)
    return fit_references(blocks_of(values), np.zeros(count, np.int64), ROWS, day, credibility, References.blank(0))


def estimates_of(references, values):
    count = values.shape[1]
    estimator = estimate.Estimator(references, np.zeros(count), np.zeros(count))
    return estimator.estimate(values, calendar(CLOCK), np.full((count, estimate.STATE_WIDTH), np.nan))


def test_the_calendar_is_daily_harmonics_and_the_weekend():
    angle, found = 2 * np.pi * CLOCK / DAY, calendar(CLOCK)
    np.testing.assert_allclose(found[:, 4:6], np.c_[np.cos(3 * angle), np.sin(3 * angle)], atol=1e-9)
    np.testing.assert_array_equal(found[:, 6], ~np.is_busday(CLOCK.astype("M8[ms]").astype("M8[D]")))


def test_merged_blocks_are_the_moments_of_all_their_rows():
    values = network(0)
    whole, x = reduce(merged, blocks_of(values)), columns_of(values)
    np.testing.assert_allclose(whole.mean, x.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(whole.products, (ROWS * np.cov(x.T, ddof=0))[np.tril_indices(x.shape[1])], atol=0.01)


def test_blocks_stay_few_and_finest_near_the_present():
    blocks = []
    for day in range(400):
        new = Tally(96 * day, 96 * day + 96, *np.zeros((2, 1)))
        blocks = with_block(blocks, new, lambda a, b: replace(a, stop=b.stop), 96 * (day - 365), KEPT_BLOCKS)
    days = [(one.stop - one.start) // 96 for one in blocks]
    assert len(blocks) <= KEPT_BLOCKS and days[-1] == 1 and sum(days) >= 365
    assert all(a.stop == b.start for a, b in pairwise(blocks))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("missing", [(), (1,), (1, 3)])
def test_an_estimate_is_the_ridge_regression_on_whoever_is_present(seed, missing):
    values = network(seed)
    references, believed = references_of(values), values.copy()
    believed[:, missing] = np.nan
    x = columns_of(values)[:, CALENDAR:].reshape(ROWS, 4, EACH)[:, [k for k in (1, 2, 3) if k not in missing]]
    penalty = (
        references.ridge[0] * (np.maximum(x[:, :, :1].var(axis=0), x.var(axis=0)) * np.arange(1, EACH + 1)).ravel()
    )
    x, y = (x - x.mean(axis=0)).reshape(ROWS, -1), values[:, 0]
    wanted = y.mean() + x @ np.linalg.solve(x.T @ x / ROWS + np.diag(penalty), x.T @ y / ROWS)
    found = estimates_of(references, believed)
    np.testing.assert_allclose(found.mean[:, 0, RECENT], wanted, atol=1e-3)
    assert found.deviation[-1, 0, RECENT] == pytest.approx((y - wanted).std(), rel=0.15)


def test_the_baseline_has_not_learned_a_late_offset():
    values = network(0)
    values[240:, 0] += 3
    error = values[:, 0, None] - estimates_of(references_of(values), values).mean[:, 0]
    assert error[240:, BASELINE].mean() == pytest.approx(3, abs=0.2) and error[240:, RECENT].mean() < 2


def test_a_daily_cycle_is_estimated_without_witnesses():
    cycle = np.sin(4 * np.pi * CLOCK / DAY)
    values = (cycle + np.random.default_rng(0).normal(0, 0.3, ROWS))[:, None]
    assert np.abs(estimates_of(references_of(values, day=24.0), values).mean[:, 0, RECENT] - cycle).max() < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_stranger_must_earn_its_place(seed):
    values = np.c_[network(seed)[:, :2], wander(np.random.default_rng(seed + 10), ROWS, 6, 30)]
    assert [k for k in references_of(values, STRANGER).witnesses[0] if k >= 0] == [1]


def test_norms_are_the_means_and_peaks_before_the_latest_days():
    statistics = np.random.default_rng(0).normal(size=(300, 2, 3)).astype(np.float32)
    unknown = norms_of([Tally.blank(0, 2, 3)], np.zeros(2, int), 0, 1e6)
    channel = np.tile([0, 1], 100)
    blocks = (Tally.blank(at, 2, 3).after(statistics[at : at + 100].reshape(-1, 3), channel) for at in (0, 100, 200))
    norms = norms_of([block.closed(block.start + 100, unknown) for block in blocks], np.array([0, 100]), 300, 1e6)
    peaks = statistics[:200, 0].reshape(2, 100, 3).max(axis=1)
    np.testing.assert_allclose(norms.mean[0], statistics[:200, 0].mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(norms.usual_peak[0], peaks.mean(axis=0), 1e-5)
    np.testing.assert_allclose(norms.peak_deviation[0], np.hypot(peaks.std(axis=0), LEAST_PEAK_DEVIATION), 1e-3)
    np.testing.assert_array_equal(norms.record[1], statistics[100:200, 1].max(axis=0))
    np.testing.assert_allclose(norms.lately[0], statistics[:, 0].reshape(3, 100, 3).max(axis=1).mean(axis=0), 1e-5)


def test_a_jump_is_a_spike_for_three_readings_and_a_long_run_is_frozen():
    column = np.random.default_rng(0).normal(0, 0.1, (300, 1))
    habits = flags.learn_behaviour(column, np.array([True]))
    column[50], column[100:102], column[200:210], column[250:260] = 9, -9, 9 + column[200:210], 0.01
    found, runs, _ = flags.flag(column, habits, np.zeros((1, flags.STATE_WIDTH)))
    assert np.flatnonzero(found == flags.SPIKE).tolist() == [50, 100, 101, 200, 201, 202]
    assert np.flatnonzero(found == flags.FROZEN).tolist() == list(range(254, 260))
    assert runs[250:260, 0].tolist() == list(range(10))


def test_every_third_reading_and_each_urgent_one_is_scored_and_stands_for_those_after_it():
    read, urgent = np.ones((9, 1), bool), np.zeros((9, 1), bool)
    read[2], urgent[5] = False, True
    samples = sampling.sample(read, urgent, np.zeros(1))
    assert samples.row.tolist() == [0, 4, 5, 8]
    found = sampling.held(samples.row.astype("f4"), samples.number, np.zeros(1))
    np.testing.assert_array_equal(found[:, 0], [0, 0, np.nan, 0, 4, 5, 5, 5, 8])


def lasted(excess, threshold=2.0):
    return score.lasting(np.array(excess, float)[:, None], np.zeros(1, bool), threshold, np.zeros((1, 2)))[:, 0]


def test_strong_evidence_alerts_at_once_and_moderate_evidence_after_some_rows():
    assert lasted([5])[0] > 0
    assert 5 < np.argmax(lasted([1] * 30) >= 0) < 20


def test_weak_evidence_alerts_only_if_it_lasts_for_hundreds_of_rows():
    assert 100 < np.argmax(lasted([-2] * 500) >= 0) < 200
    assert lasted(([-2] * 60 + [-9] * 200) * 10).max() < 0


@pytest.mark.parametrize("threshold", [-1.0, 2.0, 6.0])
def test_no_mean_alerts_on_a_series_that_looks_right_now(threshold):
    assert lasted([-0.1] * 500 + [-5 - threshold], threshold)[-1] < 0
    assert lasted([-5 - threshold] * 2000, threshold).max() < 0


def test_the_first_errors_of_a_series_are_forgotten_as_it_ages():
    tallies = [
        Tally.blank(start, 2, 1).after(np.ones((2, 1), "f4"), np.arange(2)) for start in (0, 100, 600, 700, 800, 900)
    ]
    kept = without_first_errors(tallies, np.array([1000.0, 400.0]), 1000, 96.0)
    assert [(one.count > 0).tolist() for one in kept[:4]] == [[False, True], [False, True], [True, False], [True, True]]


def test_an_alert_gives_each_statistic_against_its_highest_in_any_batches():
    statistics = np.random.default_rng(0).normal(size=(6, KEPT)).astype("f4")
    highest, own = np.zeros((2, KEPT), "f4"), statistics[:, :-1]
    found = np.vstack([inputs.alert_inputs(part, np.ones(3, int), highest) for part in np.split(statistics, 2)])
    wanted = np.c_[own, np.zeros(6), own - np.maximum.accumulate(own), np.log(3 * np.arange(1, 7))]
    np.testing.assert_allclose(found, wanted, atol=1e-6)


def naive_log_odds(fitted, by_row, by_refit):
    count = len(fitted.rise)
    total = fitted.rise @ np.maximum(by_row[:count] - by_refit[count : 2 * count], 0)
    for tree, leaves in enumerate(fitted.leaves):
        at = 0
        while at < len(leaves) - 1:
            value = by_row[fitted.by_row[tree, at]] - by_refit[fitted.by_refit[tree, at]]
            at = 2 * at + 1 + (value > fitted.cut[tree, at])
        total += leaves[at - len(leaves) + 1]
        below, rest, slope = fitted.exits[tree // trees.STAGE]
        if (tree + 1) % trees.STAGE == 0 and total < below:
            return total + rest + slope * total
    return total


@pytest.mark.parametrize("part", ["watched", "in_alert"])
def test_the_trees_are_summed_until_a_sample_is_plainly_right(part):
    rng, fitted = np.random.default_rng(0), getattr(score.weights(), part)
    by_row = (rng.normal(size=(12, 2 * KEPT)) + np.linspace(-4, 4, 12)[:, None]).astype("f4")
    by_refit, channel = rng.normal(size=(2, fitted.by_refit.max() + 1)).astype("f4"), np.arange(12) % 2
    wanted = [naive_log_odds(fitted, own, by_refit[c]) for own, c in zip(by_row, channel, strict=True)]
    np.testing.assert_allclose(trees.log_odds(fitted, by_row, by_refit, channel), wanted, atol=1e-3)


def test_an_error_that_grows_never_makes_an_alert_clear():
    rng, fitted = np.random.default_rng(0), score.weights().in_alert
    by_row, by_refit = (rng.normal(size=(200, n)).astype("f4") for n in (2 * KEPT, fitted.by_refit.max() + 1))
    larger, channel = by_row.copy(), np.arange(200)
    larger[:, [k for k, name in enumerate(STATISTICS) if name.startswith(("recent_", "old_", "least_"))]] += 2
    before, after = (trees.log_odds(fitted, own, by_refit, channel) for own in (by_row, larger))
    assert (after >= before - 1e-4).all() and after.mean() > before.mean()
