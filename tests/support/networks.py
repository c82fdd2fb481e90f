"""Small networks for the engine's tests, and a way to feed them to it live."""

import numpy as np
import pytest
from scipy.signal import lfilter

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, MINUTE
from monitor.engine.replay import drive, replay
from monitor.engine.settings import EngineSettings
from monitor.simulate import START, wander

STEP = 10 * MINUTE


def gauges(rows=1500, count=4, seed=0):
    """River gauges that agree to a few centimetres, as a dict of columns."""
    rng = np.random.default_rng(seed)
    river = wander(rng, rows, 1, 30)[:, 0]
    return {f"weir{k}/level": (2 + 0.3 * k + 0.3 * river + rng.normal(0, 0.02, rows)).round(3) for k in range(count)}


def at(row, step=STEP):
    return START + row * step


def readings_of(columns, step=STEP, unit="m"):
    values = np.column_stack(list(columns.values())).astype(float)
    return Readings.from_rows([Series(name, unit) for name in columns], at(np.arange(len(values)), step), values)


def backtest(columns, step=STEP, train=None, marks=(), **settings):
    return replay(readings_of(columns, step), EngineSettings(**settings), train=train, marks=marks)


def told(result, step=STEP):
    """Each alert as (series, kind, row fired, row resolved)."""
    rows = lambda time: None if time is None else (time - START) // step  # noqa: E731
    return [(one.series, one.kind, rows(one.fired), rows(one.resolved)) for one in getattr(result, "alerts", result)]


def feed(engine, readings, start, stop, step=STEP, every=1):
    """Deliver rows `start` to `stop` as they happen, `every` rows at a time. Returns the alerts as they last stood."""
    changes = []
    for row in range(start, stop, every):
        end = at(min(row + every, stop), step)
        engine.add(readings.take((readings.time >= at(row, step)) & (readings.time < end)), end - step + 100)
        changes += drive(engine, end - 1)
    return list({one.key: one for one in changes}.values())


def view(engine_or_result, name):
    snapshot = engine_or_result.snapshot
    return next(one for one in (snapshot() if callable(snapshot) else snapshot).series if one.name == name)


def lagging(x, rows):
    return lfilter([1 / rows], [1, 1 / rows - 1], x)


def thermometers(days, count=4, seed=0, step=15 * MINUTE, own=0.15, name="{}/temperature"):
    """Sensors in one weather, each with `own` degrees of its own, as a dict of columns."""
    rng, rows = np.random.default_rng(seed), days * DAY // step
    weather = 3 * lagging(wander(rng, rows, 1, 3 * DAY / step)[:, 0], 8) + 3 * np.sin(
        2 * np.pi * np.arange(rows) * step / DAY
    )
    local = own * wander(rng, rows, count, DAY / step / 4) + rng.normal(0, 0.1, (rows, count))
    return {name.format(chr(97 + k)): (10 + 0.3 * k + weather + local[:, k]).round(1) for k in range(count)}


def flooded(rows, seed, name="weir{}/level"):
    """Four gauges that have only ever seen dry weather, and a flood that takes six rows from each to the next."""
    rng, columns = np.random.default_rng(seed), {}
    for k in range(4):
        wave = lagging(lagging(np.arange(rows) == 1200 + 6 * k, 15), 50)
        columns[name.format(k)] = (0.5 + 0.3 * k + 10 * np.sqrt(wave) + rng.normal(0, 0.004, rows)).round(3)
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


def soon(row, within=20):
    """Equal to any row from `row` to `within` rows later."""
    return pytest.approx(row + within / 2, abs=within / 2)
