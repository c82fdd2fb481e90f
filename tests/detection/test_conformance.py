"""What every detector must hold to, and the whole pipeline too."""

import numpy as np
import pytest

from monitor.detection.detectors import LEARNED, detectors
from monitor.detection.errors import Context, Errors
from monitor.detection.sampling import sample
from monitor.engine.engine import Engine
from monitor.engine.settings import EngineSettings
from monitor.simulate import wander
from tests.support.networks import at, backtest, feed, gauges, readings_of, told

ROWS, CHANNELS = 800, 3
each_detector = pytest.mark.parametrize(
    "detector", detectors(["gaussian", "half_space_trees"]), ids=lambda one: one.name
)


def given(scale=1.0, shift=0.0, order=(0, 1, 2)):
    rng, order = np.random.default_rng(0), np.array(order)
    truth = wander(rng, ROWS, 1, 20) + np.zeros(CHANNELS)
    value = (truth + rng.normal(0, 0.2, truth.shape)).round(1)
    value[760:, 1] += 3
    run = (value == np.roll(value, 1, axis=0)) * 1.0
    value[rng.random(value.shape) < 0.03] = np.nan
    estimate = truth[:, :, None] + rng.normal(0, 0.05, (ROWS, CHANNELS, 5))
    noise = rng.normal(size=(3, ROWS, CHANNELS))
    errors = Errors(
        value=value * scale + shift, run=run, glitch=np.isnan(value), estimate=estimate * scale + shift,
        deviation=np.full(estimate.shape, 0.2 * scale), estimate_change=np.diff(truth, axis=0, prepend=0) * scale,
        surprise=noise[0], gradient=noise[1], information=np.ones(value.shape), parents=noise[2], dead=run,
        sample=np.zeros(value.shape, int),
    )  # fmt: skip
    each = np.ones(CHANNELS)
    witnesses = np.argsort(order)[np.array([[1, 2], [0, 2], [0, 1]])[order]]
    context = Context(
        spread=scale * each, step=0.3 * scale * each, repeats=0.1 * each, low=shift - 2.05 * scale * each,
        high=shift + 2.05 * scale * each, witnesses=witnesses, gains=np.full((CHANNELS, 5, 2), 0.5), slow=100 * each,
        glitches_alert=each > 0, chance=1e-5,
    )  # fmt: skip
    return Errors(*(part.take(order, 1) for part in errors)), context


def measured(detector, errors, context, cuts=()):
    """The state passes from one batch to the next as bytes, as it does over a restart."""
    state, parts = np.zeros((CHANNELS, detector.width)), []
    for start, stop in zip([0, *cuts], [*cuts, len(errors.value)], strict=True):
        number = np.arange((stop - start) * CHANNELS).reshape(-1, CHANNELS)
        out = np.full((number.size, len(detector.names)), np.nan, np.float32)
        state = np.frombuffer(state.tobytes()).reshape(state.shape).copy()
        detector.measure(Errors(*(part[start:stop] for part in errors))._replace(sample=number), context, state, out)
        parts.append(out.reshape(*number.shape, -1))
    return np.concatenate(parts)


@each_detector
def test_a_detector_gives_the_same_in_any_batches_and_never_looks_ahead(detector):
    errors, context = given()
    whole = measured(detector, errors, context)
    assert np.isfinite(whole).any(axis=(0, 1)).all() and not (whole < 0).any()
    np.testing.assert_array_equal(measured(detector, errors, context, [1, 2, 250, 333, 770]), whole)


@pytest.mark.parametrize("detector", LEARNED, ids=lambda one: one.name)
def test_a_learned_detector_gives_the_same_at_whichever_readings_it_is_asked(detector):
    errors, context = given()
    samples = sample(~np.isnan(errors.value), errors.surprise > 1, np.zeros(CHANNELS))
    out = np.empty((len(samples.row), len(detector.names)), np.float32)
    detector.measure(errors._replace(sample=samples.number), context, np.zeros((CHANNELS, detector.width)), out)
    np.testing.assert_array_equal(out, measured(detector, errors, context)[samples.row, samples.channel])


@each_detector
def test_a_detector_minds_neither_the_unit_nor_the_order(detector):
    whole = measured(detector, *given())
    other = measured(detector, *given(scale=1.8, shift=32, order=(2, 0, 1)))
    np.testing.assert_allclose(other, whole[:, [2, 0, 1]], rtol=1e-3, atol=1e-4)


@pytest.fixture(scope="module", params=range(2))
def network(request):
    columns = gauges(1300, 5, request.param)
    columns["weir1/level"][500:600] += 0.5
    columns["weir3/level"][800:900] = columns["weir3/level"][800]
    columns["weir4/level"][1000:] += np.linspace(0, 1, 300).round(3)
    expected = told(backtest(columns))
    assert [one[0] for one in expected] == ["weir1/level", "weir3/level", "weir4/level"]
    return columns, expected


def test_the_order_of_the_columns_changes_no_alert(network):
    columns, expected = network
    assert told(backtest(dict(reversed(columns.items())))) == expected


@pytest.mark.parametrize("factor", [1e-6, 3.28084, 1e9])
def test_a_unit_changes_no_alert(network, factor):
    columns, expected = network
    assert (
        told(backtest(columns | {name: factor * columns[name] for name in ("weir1/level", "weir2/level")})) == expected
    )


@pytest.mark.parametrize("style", ["{}_level", "sensor.{}_level", "site/sensor/{}/state"])
def test_the_style_of_the_names_changes_no_alert(network, style):
    columns, expected = network
    renamed = {name: style.format(name.split("/")[0]) for name in columns}
    found = told(backtest({renamed[name]: column for name, column in columns.items()}))
    assert found == [(renamed[one[0]], *one[1:]) for one in expected]


@pytest.mark.parametrize("original", ["weir0/level", "weir1/level"])
def test_an_exact_copy_changes_no_alert(network, original):
    columns, expected = network
    assert told(backtest(columns | {f"{original}_copy": columns[original]})) == expected


@pytest.mark.parametrize("every", [7, 100])
def test_batches_and_restarts_change_no_alert(network, every):
    columns, expected = network
    readings, engine, alerts = readings_of(columns), Engine(EngineSettings()), {}
    for start, stop in ((0, 130), (130, 550), (550, 803), (803, 1300)):
        engine = Engine(EngineSettings(), engine.save(), engine.open_alerts)
        engine.add(readings.take(readings.time < at(start)), None)
        alerts |= {one.key: one for one in feed(engine, readings, start, stop, every=every) if one.kind != "silent"}
    assert told(alerts.values()) == expected
