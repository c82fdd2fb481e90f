"""Readings and clocks for tests of the store and of ingestion."""

import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from monitor.alerts.alert import Alert

NOW = 1_773_144_000_000


class Clock:
    """A monotonic clock that a test moves."""

    def __init__(self):
        self.seconds = 0.0

    def __call__(self):
        return self.seconds

    def advance(self, milliseconds):
        self.seconds += milliseconds / 1000


def readings(*triples):
    """From (name, time, value), where a value is a number or a text state."""
    states = {}
    for name, _, value in triples:
        states.setdefault(name, {}).update({value: None} if isinstance(value, str) else {})
    position = {name: i for i, name in enumerate(states)}
    return Readings(
        tuple(Series(name, states=tuple(own)) for name, own in states.items()),
        np.array([position[name] for name, _, _ in triples], np.int32),
        np.array([time for _, time, _ in triples], np.int64),
        np.array([list(states[name]).index(v) if isinstance(v, str) else v for name, _, v in triples], np.float64),
    )


def triples(found):
    """The reverse, sorted."""
    series = [found.series[i] for i in found.index]
    rows = zip(series, found.time.tolist(), found.value.tolist(), strict=True)
    return sorted((one.name, time, one.states[int(value)] if one.states else value) for one, time, value in rows)


def walks(series, steps, start=NOW, step=10_000, seed=0, decimals=2):
    """Random walks, each reading up to half a second late."""
    rng = np.random.default_rng(seed)
    value = (rng.uniform(0, 1000, series) + rng.normal(0, 0.1, (steps, series)).cumsum(axis=0)).round(decimals)
    time = start + step * np.arange(steps)[:, None] + rng.integers(0, 500, (steps, series))
    index = np.tile(np.arange(series, dtype=np.int32), steps)
    return Readings(
        tuple(Series(f"station{i // 8}/s{i % 8}") for i in range(series)), index, time.ravel(), value.ravel()
    )


def alert(series="a", fired=NOW, resolved=None):
    return Alert(series, "dependency", fired, fired - 60_000, resolved, 1.5, None, "°C", ("b",), ("b",), (), "a left b")


def engine_state(reader):
    with reader.engine_state() as file:
        return file and file.read()
