"""What `clean` says of readings whose truth is known."""

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE
from monitor.alerts.alert import Mark
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.clean.run import clean_readings
from monitor.analysis.clean.smoother import _MEMORIES, bridge
from monitor.engine.settings import EngineSettings
from monitor.simulate import START, station_network, wander

ROWS, STEP = 3000, 30 * MINUTE
TIME = START + STEP * np.arange(ROWS)
NETWORK = station_network(ROWS, step=STEP)
TRUE = NETWORK.value.reshape(ROWS, -1)


def cleaned(values, series=NETWORK.series, marks=(), **settings):
    return clean_readings(
        Readings.from_rows(series, TIME[: len(values)], values), EngineSettings(**settings), marks
    ).series


def test_the_smoother_agrees_with_a_gaussian_process():
    rng = np.random.default_rng(0)
    values, variances = rng.normal(size=80), rng.random(len(_MEMORIES) + 1)
    values[rng.random(80) < 0.4] = np.nan
    apart, gap = np.abs(np.arange(80) - np.arange(80)[:, None]), np.isnan(values)
    covariance = np.exp(-apart[:, :, None] / _MEMORIES) @ variances[:-1] + variances[-1] * np.eye(80)
    weights = np.linalg.solve(covariance[~gap][:, ~gap], covariance[~gap][:, gap]).T
    found, centre = bridge(values, variances), np.nanmean(values)
    assert found.mean[gap] == pytest.approx(centre + weights @ (values[~gap] - centre))
    assert found.variance[gap] == pytest.approx(
        (covariance[gap][:, gap] - weights @ covariance[~gap][:, gap]).diagonal()
    )


def test_gaps_are_filled_far_better_than_by_a_line_and_their_intervals_hold():
    hidden = np.repeat(np.random.default_rng(0).random((ROWS // 30, TRUE.shape[1])) < 0.06, 30, axis=0)
    hidden[:30] = False
    result = cleaned(np.where(hidden, np.nan, TRUE))
    estimate, low, high = (np.column_stack([one.band[k] for one in result]) for k in range(3))
    flag = np.column_stack([one.flag for one in result])
    line = np.column_stack([np.interp(TIME, TIME[~gap], own[~gap]) for own, gap in zip(TRUE.T, hidden.T, strict=True)])
    assert ((flag == 9) == hidden).all() and (flag[~hidden] == 1).mean() > 0.995
    assert (estimate[flag == 1] == TRUE[flag == 1]).all()
    assert (np.abs(estimate - TRUE) / TRUE.std(0))[hidden].mean() < (np.abs(line - TRUE) / TRUE.std(0))[
        hidden
    ].mean() / 3
    assert 0.92 < ((low <= TRUE) & (high >= TRUE))[hidden].mean() < 0.99


def test_through_an_outage_of_the_whole_network_the_daily_cycle_goes_on_and_the_intervals_hold():
    values, gap = TRUE[:1500].copy(), slice(700, 830)
    values[gap] = np.nan
    result = cleaned(values)
    low, high = (np.column_stack([one.band[k][gap] for one in result]) for k in (1, 2))
    assert ((low <= TRUE[gap]) & (high >= TRUE[gap])).mean() > 0.85
    estimate = result[0].band.estimate
    swings = [np.ptp(own[gap][17:113].reshape(2, 48), axis=1).mean() for own in (estimate, TRUE[:, 0])]
    assert swings[0] > 0.6 * swings[1] and np.corrcoef(estimate[gap], TRUE[gap, 0])[0, 1] > 0.7


FAULTS = {
    Reason.OFFSET: (0, slice(1000, 1200), lambda x, rng: x + 4),
    Reason.DRIFT: (7, slice(1500, 2200), lambda x, rng: x + np.linspace(0, 12, len(x))),
    Reason.GAIN: (11, slice(600, 900), lambda x, rng: x.mean() + 2.2 * (x - x.mean())),
    Reason.CLOCK: (15, slice(2400, 2700), lambda x, rng: TRUE[2395:2695, 15]),
    Reason.NOISE: (17, slice(300, 500), lambda x, rng: x + rng.normal(0, 3, len(x))),
    Reason.FROZEN: (3, slice(2000, 2100), lambda x, rng: TRUE[1999, 3]),
    Reason.SPIKE: (5, slice(100, 102), lambda x, rng: x + 25),
    Reason.DROPOUT: (2, slice(2800, 2900), lambda x, rng: 900),
    Reason.IMPOSSIBLE: (9, slice(50, 53), lambda x, rng: 65535),
}


@pytest.fixture(scope="module")
def faulty():
    values = TRUE.copy()
    for j, rows, spoil in FAULTS.values():
        values[rows, j] = np.round(spoil(TRUE[rows, j], np.random.default_rng(0)), 2)
    return values, cleaned(values)


@pytest.mark.parametrize("reason", FAULTS, ids=lambda reason: reason.name)
def test_a_fault_is_named_from_its_onset_and_taken_out(faulty, reason):
    (values, result), (j, rows, _) = faulty, FAULTS[reason]
    assert (result[j].reason[rows] == reason).mean() > 0.7
    assert np.abs(result[j].band.estimate - TRUE[:, j])[rows].mean() < 0.4 * np.abs(values - TRUE)[rows, j].mean()


def test_the_witnesses_of_a_faulty_series_pass(faulty):
    values, result = faulty
    assert (np.column_stack([one.flag for one in result])[values == TRUE] != 1).mean() < 0.005


@pytest.mark.parametrize(
    ("j", "reason", "added"), [(0, Reason.DRIFT, np.linspace(0, 6, 1200).round(2)), (2, Reason.OFFSET, 9)]
)
def test_a_fault_that_has_gone_on_for_weeks_is_taken_out(j, reason, added):
    values = TRUE.copy()
    values[-1200:, j] += added
    own = cleaned(values)[j]
    assert (own.reason[-1000:] == reason).all() and (own.flag[:-1500] == 1).all()
    assert np.abs(own.band.estimate - TRUE[:, j])[-1200:].mean() < 0.7


def test_a_spike_that_other_stations_share_is_believed():
    values = TRUE[:1000].copy()
    values[500, 2::5] += 18
    assert all(one.flag[500] == 1 for one in cleaned(values))
    values[500, 7::5] -= 18
    assert cleaned(values)[2].reason[500] == Reason.SPIKE


def test_a_sensor_that_is_lifted_and_put_back_elsewhere_has_a_spike():
    values = TRUE[:600, 2:3].copy()
    values[300:302] -= 60
    values[302:] -= 20
    assert np.flatnonzero(cleaned(values, NETWORK.series[2:3])[0].reason == Reason.SPIKE).tolist() == [300, 301]


def test_garbled_readings_amid_error_codes_fail():
    values = TRUE[:1000, :1].copy()
    values[500:580] = 7999
    values[510:580:20], values[511:580:20], values[512:580:20] = 150, 200, 250
    assert (cleaned(values, NETWORK.series[:1])[0].flag[500:580] == 4).all()


def test_a_vane_that_is_turned_is_flagged_and_estimated_from_the_others():
    rng = np.random.default_rng(0)
    true = (180 + 70 * wander(rng, 1500, 1, 30) + rng.normal(0, 4, (1500, 3))).round() % 360
    values = true.copy()
    values[800:1000, 0] = (true[800:1000, 0] + 110) % 360
    own, *others = cleaned(values, [Series(f"mast{k}/wind_dir") for k in range(3)])
    assert (own.flag[800:1000] == 3).mean() > 0.9 and all((one.flag == 1).mean() > 0.99 for one in others)
    assert np.abs((own.band.estimate - true[:, 0] + 180) % 360 - 180)[800:1000].mean() < 20


def test_every_kind_of_series_keeps_its_kind():
    rng, rows = np.random.default_rng(1), 1200
    drive = wander(rng, rows, 1, 40)[:, 0]
    true = np.column_stack([
        rng.poisson(np.exp(1.5 + drive)), np.round(20 * drive + rng.normal(0, 3, rows)) % 360,
        np.cumsum(rng.poisson(20, rows)), drive > 0, np.digitize(drive, [-0.5, 0.5]), np.full(rows, 7.0),
        np.round(np.maximum(drive - 1, 0), 1), np.round(drive, 3),
    ]).astype(float)  # fmt: skip
    series = [Series(name) for name in ("cars", "wind_dir", "energy", "pump")]
    series += [Series("mode", states=("low", "mid", "high")), Series("constant"), Series("rain"), Series("level")]
    values, gap = true.copy(), np.arange(rows) % 100 // 10 == 5
    values[gap, :-1] = np.nan
    cars, wind, energy, pump, mode, constant, rain, _ = (one.band.estimate for one in cleaned(values, series))
    assert (cars % 1 == 0).all() and cars.min() >= 0 and np.corrcoef(cars[gap], true[gap, 0])[0, 1] > 0.7
    assert wind.min() >= 0 and wind.max() <= 360 and np.abs((wind - true[:, 1] + 180) % 360 - 180).max() < 20
    assert (np.diff(energy) >= 0).all() and np.abs(energy - true[:, 2]).max() < 40
    assert set(pump) == {0, 1} and (pump == true[:, 3])[gap].mean() > 0.8
    assert set(mode) == {0, 1, 2} and (mode == true[:, 4])[gap].mean() > 0.65
    assert (constant == 7).all() and rain.min() == 0


def test_a_measured_offset_is_taken_out_back_to_the_visit_before():
    values, name = TRUE[:1500].copy(), NETWORK.series[0].name
    values[400:1000, 0] += 2 * np.arange(600) / 600
    visits = [Mark("visit", name, int(TIME[400])), Mark("visit", name, int(TIME[1000]), offset=2.0)]
    own = cleaned(values, marks=visits)[0]
    assert own.band.estimate == pytest.approx(TRUE[:1500, 0])
    assert (own.reason[401:1000] == Reason.CALIBRATION).all() and (own.flag[1002:] == 1).all()


def test_the_step_of_a_sensor_that_was_moved_is_no_fault():
    values = TRUE[:1500].copy()
    values[1300:, 0] += 5
    assert (cleaned(values)[0].flag[1300:] == 3).all()
    moved = Mark("visit", NETWORK.series[0].name, int(TIME[1300]), visit_kind="moved")
    assert cleaned(values, marks=[moved])[0].flag.max() == 2


def test_ranges_source_flags_and_ignored_periods_are_obeyed():
    readings = Readings.from_rows(NETWORK.series[:1], TIME[:300], TRUE[:300, :1])
    readings = Readings(readings.series, readings.index, readings.time, readings.value, np.arange(300) == 20)
    top, ignore = float(np.sort(readings.value)[-3]), Mark("ignore", "*", int(TIME[0]), int(TIME[10]))
    (own,) = clean_readings(readings, EngineSettings(series=[{"match": "*", "range": (-50, top)}]), [ignore]).series
    assert own.reason[20] == Reason.SOURCE and (own.flag[:10] == 2).all()
    assert ((own.reason == Reason.RANGE) == (own.value > top)).all() and own.band.estimate.max() <= top


def test_each_series_misses_steps_of_its_own():
    rng = np.random.default_rng(0)
    times = [np.delete(np.arange(0, 5 * DAY, step), [50, 51]) for step in (5 * MINUTE, HOUR)]
    times[0] += rng.integers(-20_000, 20_000, len(times[0]))
    time, index = np.concatenate(times), np.repeat(np.arange(2, dtype=np.int32), list(map(len, times)))
    readings = Readings((Series("fast"), Series("slow")), index, START + time, np.sin(time / DAY * 6).round(4))
    for one in clean_readings(readings, EngineSettings()).series:
        missed = one.flag == 9
        assert missed.sum() == 2 and one.band.estimate[missed] == pytest.approx(
            np.sin((one.time[missed] - START) / DAY * 6), abs=0.1
        )


def test_a_reading_dated_1970_is_kept_and_opens_no_gap():
    readings = Readings.from_rows(NETWORK.series[:2], np.r_[TIME[:100], 5, TIME[100:200]], TRUE[:201, :2])
    for one in clean_readings(readings, EngineSettings()).series:
        assert one.reason[0] == Reason.STRAY_TIME and one.flag.tolist() == [2] + [1] * 200
        assert (readings.value[one.position] == one.value).all()


@pytest.mark.parametrize("seed", range(12))
def test_odd_tables_keep_every_reading_and_an_ordered_band(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([1, 2, 5, 30, 130, 400]))
    columns = [
        rng.normal(size=rows) * 1e-9, rng.normal(size=rows) * 1e30, np.zeros(rows), np.arange(rows),
        rng.integers(2, size=rows), rng.standard_cauchy(rows), np.arange(rows) % 50,
        np.where(np.arange(rows) < rows / 2, 1, rng.normal(size=rows)),
    ]  # fmt: skip
    values = np.column_stack(columns)[:, rng.permutation(8)[: rng.integers(1, 9)]].astype(float)
    values[1:][rng.random(values[1:].shape) < rng.choice([0, 0.1, 0.8])] = np.nan
    for one, given in zip(cleaned(values, [Series(f"s{j}") for j in range(values.shape[1])]), values.T, strict=True):
        estimate, low, high = one.band
        assert one.value[one.flag != 9].tolist() == given[~np.isnan(given)].tolist()
        assert np.isfinite(estimate).all() and not ((low > estimate) | (high < estimate)).any()


@pytest.mark.parametrize("seed", range(3))
def test_a_logger_that_sends_its_last_record_again_is_flagged(seed):
    values = (10 + wander(np.random.default_rng(seed), 600, 8, 30)).round(2)
    values[300:303, :4] = values[299, :4]
    result = cleaned(values, [Series(f"logger{j // 4}/q{j % 4}") for j in range(8)])
    frozen = np.column_stack([one.reason == Reason.FROZEN for one in result])
    assert frozen[300:303, :4].all() and frozen.sum() == 12


def test_a_sensor_that_goes_erratic_then_dead_then_sends_codes_is_flagged_throughout():
    values, rng = TRUE.copy(), np.random.default_rng(1)
    j = [one.name.endswith("pressure") for one in NETWORK.series].index(True)
    values[1200:1300, j] -= np.where(rng.random(100) < 0.3, 0, rng.uniform(200, 500, 100))
    values[1300:1550, j], values[1550:1700, j] = rng.uniform(0, 3, 250), 7999
    own = cleaned(values)[j]
    wrong = values[:, j] != TRUE[:, j]
    assert (own.flag[wrong] > 2).all() and (own.flag[:1150] == 1).all() and (own.flag[1750:] == 1).all()
    assert np.abs(own.band.estimate - TRUE[:, j]).max() < TRUE[:, j].std()


@pytest.mark.parametrize("every", [3, 5, 20])
def test_a_loose_connections_spikes_are_flagged_and_bend_no_estimate(every):
    values, rows = TRUE.copy(), np.arange(1200, 1400, every)
    values[rows, 0] += 40
    own = cleaned(values)[0]
    assert (own.flag[rows] > 2).all() and np.abs(own.band.estimate - TRUE[:, 0])[1200:1400].mean() < 0.7
