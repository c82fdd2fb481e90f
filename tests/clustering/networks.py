"""Simulated networks whose groups, odd days and modes are known."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

START = np.datetime64("2026-03-02", "ms")  # a Monday


def wander(random, shape, memory=0.97):
    """Slow noise with a deviation of 1, along the last axis."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=shape))


def timed(columns, minutes=60):
    steps = len(next(iter(columns.values())))
    return pl.DataFrame({"time": START + np.arange(steps) * np.timedelta64(minutes, "m"), **columns})


def rooms(differ, seed, count=12, groups=3, days=21, name="room{}/{}"):
    """Rooms in groups that `differ` in their level, their daily rhythm, the weather that they feel, or in nothing."""
    random, hours = np.random.default_rng(seed), np.arange(24 * days)
    group, outside, own = np.arange(count) % groups, wander(random, len(hours)), wander(random, (groups, len(hours)))
    columns = {}
    for room, g in enumerate(group):
        rhythm = np.sin(2 * np.pi * (hours - 5 * g * (differ == "rhythm")) / 24)
        level = 20 + random.normal(0, 0.5) + 6 * g * (differ == "level")
        noise = random.normal(0, random.uniform(0.1, 0.25), len(hours))
        temperature = level + outside + rhythm + 1.5 * own[g] * (differ == "weather") + noise
        columns[name.format(room, "temperature")] = temperature.round(1)
        columns[name.format(room, "humidity")] = (random.normal(45, 2) + 4 * wander(random, len(hours))).round()
    return timed(columns), group


def offices(seed, days=56, weekends=False):
    """Rooms with levels of their own that warm with the season, and a weather station with more columns."""
    random, hours = np.random.default_rng(seed), np.arange(24 * days)
    busy = (np.abs(hours % 24 - 12.5) < 5) & ((hours // 24 % 7 < 5) | (not weekends))
    columns = {}
    for room in range(4):
        usual = 15 + 4 * room + 4 * hours / len(hours) + 2 * busy
        columns[f"room{room}/temperature"] = (
            usual + 0.3 * wander(random, len(hours)) + random.normal(0, 0.1, len(hours))
        )
        columns[f"room{room}/co2"] = 420 + (200 + 150 * room) * busy + 25 * wander(random, len(hours), 0.8)
    for name in ("temperature", "pressure", "dewpoint", "visibility", "speed"):
        columns[f"roof/{name}"] = 50 + 8 * wander(random, len(hours))
    return timed({name: values.round(1) for name, values in columns.items()})


def pumps(seed, steps=3000, switches=True):
    """A plant that runs neither pump, the first or both, beside a lamp that does nothing and a tank that drifts."""
    random = np.random.default_rng(seed)
    mode = np.repeat(random.integers(0, 3, steps // 20), 20)
    first, second = mode > 0, mode > 1
    columns = {
        "first/flow": first * random.normal(40, 2, steps),
        "second/flow": second * random.normal(25, 2, steps),
        "main/pressure": 2 + 1.5 * mode + 0.15 * wander(random, steps),
        "tank/level": 5 + wander(random, steps, 0.998),
        "hall/temperature": 20 + 3 * np.sin(2 * np.pi * np.arange(steps) / 144) + random.normal(0, 0.1, steps),
    }
    if switches:
        columns |= {"first/running": first, "second/running": second, "hall/lamp": random.random(steps) < 0.4}
    return timed({name: values.astype(float).round(2) for name, values in columns.items()}, 10), mode
