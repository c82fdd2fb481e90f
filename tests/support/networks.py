"""Small networks for the engine's tests, and a way to feed them to it live."""

import numpy as np

from connectors.readings import Readings
from connectors.series import Series
from connectors.times import MINUTE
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
