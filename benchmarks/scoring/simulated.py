"""Made-up networks of kinds and at steps that the measured ones lack. Every parameter is drawn at random."""

import numpy as np
from scipy.signal import lfilter
from scoring.faults import Fault
from scoring.networks import Network

from connectors.core.times import DAY, HOUR, MINUTE, SECOND
from monitor.simulate import START, mixed_network, station_network, wander

Columns = dict[str, np.ndarray]


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _lagging(x: np.ndarray, rows: float) -> np.ndarray:
    keep = np.exp(-1 / max(rows, 0.1))
    return lfilter([1 - keep], [1, -keep], x - x[0]) + x[0]


def _slow(rng: np.random.Generator, n: int, memory: float) -> np.ndarray:
    """Smooth noise of about unit variance."""
    return _lagging(wander(rng, n, 1, max(memory, 1))[:, 0], memory / rng.uniform(4, 40))


def _read(rng: np.random.Generator, x: np.ndarray, noise: float) -> np.ndarray:
    grain = noise * _between(rng, 0.05, 3)
    return np.round((x + rng.normal(0, noise, len(x))) / grain) * grain


def _switching(rng: np.random.Generator, n: int, on: float, off: float, jitter: float) -> np.ndarray:
    lengths = np.tile([off, on], n // int(on + off) * 3 + 3)
    lengths = np.maximum(lengths * rng.lognormal(0, jitter, len(lengths)), 2).astype(int)
    return np.resize(np.repeat(np.arange(len(lengths)) % 2, lengths), n).astype(float)


def _showers(rng: np.random.Generator, n: int, day: float) -> np.ndarray:
    wet = np.maximum(wander(rng, n, 1, max(day / 4, 2))[:, 0] - rng.uniform(1, 1.8), 0)
    return wet * np.exp(0.7 * wander(rng, n, 1, 3 * day)[:, 0])


def pumps(rng: np.random.Generator, n: int, step: int) -> Columns:
    columns, demand = {}, _slow(rng, n, _between(rng, 200, 3000))
    for k in range(rng.integers(1, 4)):
        on = _switching(rng, n, _between(rng, 10, 300), _between(rng, 10, 400), rng.uniform(0.05, 0.6))
        speed, noise = _lagging(on, rng.uniform(0, 2)), _between(rng, 0.003, 0.04)
        load, zero = speed * (1 + 0.05 * demand + 0.02 * _slow(rng, n, 100)), rng.random() < 0.6
        for quantity, size in (("flow", 40), ("current", 12)):
            columns[f"pump{k}/{quantity}"] = _read(rng, size * load, size * noise) * (speed > 0.05 if zero else 1)
        columns[f"pump{k}/pressure"] = _read(rng, 1.5 + 3 * speed - 0.1 * demand, 3 * noise)
        columns[f"pump{k}/temperature"] = _read(rng, 20 + 30 * _lagging(on, _between(rng, 20, 300)) + demand, 0.1)
        columns[f"pump{k}/running"] = on
        columns[f"tank{k}/level"] = _read(rng, 2 + 4 * _lagging(on - on.mean(), 300), 0.005)
    return columns


def rivers(rng: np.random.Generator, n: int, step: int) -> Columns:
    day, columns = DAY / step, {}
    rain, warmth = _showers(rng, n, day), _slow(rng, n, 8 * day)
    flow = 0.3 * np.exp(0.3 * _slow(rng, n, 30 * day)) + _between(rng, 2, 30) * _lagging(
        rain, day * rng.uniform(0.3, 3)
    )
    sun, cold = np.sin(2 * np.pi * np.arange(n) / day), rng.uniform(1, 14)
    for k in range(rng.integers(1, 6)):
        local = np.maximum(rain * np.exp(0.6 * wander(rng, n, 1, 6)[:, 0]) + 0.1 * _showers(rng, n, day), 0)
        flow = _lagging(np.roll(flow, int(rng.integers(0, 6))), rng.uniform(1, 8)) + _lagging(local, day / 4)
        level = flow ** rng.uniform(0.4, 0.7)
        columns[f"weir{k}/level"] = _read(rng, level + 0.01 * _slow(rng, n, 3 * day), _between(rng, 0.001, 0.01))
        water = cold + 3 * warmth + rng.uniform(0.3, 1.5) * sun + _between(rng, 0.05, 0.6) * _slow(rng, n, 2 * day)
        columns[f"weir{k}/temperature"] = np.maximum(_read(rng, water, 0.03), 0)  # it rests at 0 under ice
        tips = rng.poisson(local * _between(rng, 2, 20)) * 0.2
        columns[f"weir{k}/rain"] = np.cumsum(tips).round(1) if k % 2 else tips
    return columns


def buildings(rng: np.random.Generator, n: int, step: int) -> Columns:
    day, time, columns = DAY / step, START + step * np.arange(n), {}
    hour, date = time % DAY / HOUR, time // DAY
    working = ((date + 3) % 7 < 5) & (rng.random(n)[date - date[0]] > 0.04)
    outside = 10 + 4 * _slow(rng, n, 4 * day) + 4 * np.sin(2 * np.pi * (hour - 9) / 24)
    columns["outside/temperature"], heating = _read(rng, outside, 0.1), working & (hour > 6) & (hour < 19)
    own, shared = _between(rng, 0.05, 0.6), _slow(rng, n, 2 * day)
    for k in range(rng.integers(1, 9)):
        people = working * (hour > rng.uniform(7, 9)) * (hour < rng.uniform(16, 19)) * (_slow(rng, n, day / 8) > -0.7)
        people = people * np.exp(0.4 * _slow(rng, n, day / 3))
        warm = _lagging(0.15 * outside + 2 * heating + own * 2 * people, day / rng.uniform(4, 12))
        columns[f"room{k}/temperature"] = _read(rng, 18 + warm + 0.4 * shared + own * _slow(rng, n, day), 0.04)
        if k < 3:
            columns[f"room{k}/co2"] = _read(rng, 420 + 500 * _lagging(people, day / 24) + 8 * shared, 6)
            columns[f"room{k}/power"] = _read(rng, 60 + 300 * (people > 0) + 40 * people, 5)
            columns[f"room{k}/motion"] = (rng.random(n) < 0.5 * (people > 0)).astype(float)
    return columns


def outdoors(rng: np.random.Generator, n: int, step: int) -> Columns:
    """Humidity that rests in fog, sunshine under passing clouds, panels that it warms, and a tide."""
    day, t, columns = DAY / step, np.arange(n), {}
    sun, weather, damp = np.sin(2 * np.pi * t / day), _slow(rng, n, 3 * day), _slow(rng, n, 2 * day)
    clouds = 1 / (1 + np.exp(-1.5 * _slow(rng, n, day) - wander(rng, n, 1, max(day / 48, 1))[:, 0] - 1))
    light, air = 900 * np.maximum(sun, 0) * clouds, 10 + 4 * weather + rng.uniform(2, 5) * np.roll(sun, int(day / 10))
    columns["mast/irradiance"], top = np.round(light * (1 + rng.normal(0, 0.02, n)), 1), rng.choice([99.9, 100.0])
    for k in range(rng.integers(1, 5)):
        own = _between(rng, 0.05, 0.7) * _slow(rng, n, day / 4)
        columns[f"site{k}/temperature"] = _read(rng, air + own, _between(rng, 0.03, 0.3))
        columns[f"site{k}/humidity"] = np.minimum(_read(rng, 80 + 12 * damp - 12 * sun + 4 * own, 0.7), top)
        columns[f"site{k}/panel"] = _read(rng, air + 0.03 * _lagging(light, rng.uniform(0, 2)) + own, 0.3)
    tide = np.sin(2 * np.pi * t / day * 1.932) + 0.3 * np.sin(4 * np.pi * t / day)
    columns["harbour/level"] = _read(rng, 4 + 1.5 * tide + 0.15 * weather, 0.02)
    return columns


def plants(rng: np.random.Generator, n: int, step: int) -> Columns:
    """A steady process: noisy readings of a few shared disturbances."""
    causes = np.column_stack([_slow(rng, n, _between(rng, 3, 300)) for _ in range(rng.integers(1, 6))])
    weights = rng.normal(size=(causes.shape[1], rng.integers(3, 20)))
    mixed = causes @ (weights * (rng.random(weights.shape) < 0.6))
    return {f"tag{k}": _read(rng, 50 + own, _between(rng, 0.03, 1.5)) for k, own in enumerate(mixed.T)}


def steady(rng: np.random.Generator, n: int, step: int) -> Columns:
    """Unrelated series with regular habits: levels, counts, switches and waves, with or without a cycle."""
    t, columns = np.arange(n), {}
    for k in range(12):
        period = DAY / step if rng.random() < 0.5 else _between(rng, 8, 150)
        cycle = np.sin(2 * np.pi * (t / period + rng.random())).clip(rng.choice([-1, 0])) * (rng.random() < 0.6)
        course = _between(rng, 0.5, 30) * cycle + rng.uniform(0, 1.5) * wander(rng, n, 1, _between(rng, 1, 20))[:, 0]
        columns[f"{k}x"] = (
            _read(rng, 100 + course, 1.0),
            _read(rng, 100 + course, 1.0),
            _read(rng, np.exp(0.4 * course / (course.std() + 0.5)), 0.03),
            rng.poisson(_between(rng, 1, 50) * np.exp(0.3 * course / (course.std() + 1))).astype(float),
            np.abs(_switching(rng, n, *rng.uniform(3, 30, 2), rng.uniform(0, 0.5)) - (rng.random(n) < 0.03)),
        )[rng.integers(5)]
    return columns


def waves(rng: np.random.Generator, n: int, step: int) -> Columns:
    """Unrelated series with a beat of their own, such as a tide or a thermostat's."""
    t, columns = np.arange(n), {}
    for k in range(8):
        period = _between(rng, 10, 150)
        beat = np.sin(2 * np.pi * t / period) + rng.uniform(0, 0.4) * np.sin(2 * np.pi * t / period * rng.uniform(1, 2))
        course = beat + _between(rng, 0.01, 0.4) * _slow(rng, n, _between(rng, 20, 400))
        columns[f"{k}x"] = _read(rng, 10 + course, _between(rng, 0.005, 0.15))
    return columns


def resting(rng: np.random.Generator, n: int, step: int) -> Columns:
    """Quantities that now and then, and maybe late for the first time, rest at an end: in fog, under ice, or dry."""
    t, columns = np.arange(n), {}
    for k in range(6):
        course = rng.uniform(0.2, 2) * np.sin(2 * np.pi * t * step / DAY) + _slow(rng, n, _between(rng, 20, 300))
        end = np.quantile(course, rng.uniform(0.97, 1)) + rng.uniform(0, 1.5)
        noise, side = _between(rng, 0.02, 0.2), rng.choice([-1, 1])
        for middle in rng.integers(n // 5, n, rng.integers(1, 4)):
            course += (end + rng.uniform(1, 5)) * np.clip(2 - np.abs(t - middle) / _between(rng, 15, 120), 0, 1)
        for twin in range(rng.choice([1, 1, 3])):
            own = course + 0.15 * _slow(rng, n, 30)
            columns[f"place{twin}/q{k}"] = 20 + side * np.minimum(_read(rng, own, noise), end)
    return columns


def coarse(rng: np.random.Generator, n: int, step: int) -> Columns:
    """Slow quantities, some of whose sensors are replaced by ones with a far coarser resolution."""
    columns = {}
    for k in range(4):
        truth, noise = _slow(rng, n, _between(rng, 50, 1000)), _between(rng, 0.003, 0.05)
        for place in range(rng.integers(2, 5)):
            own, since, grain = _read(rng, truth, noise), int(rng.integers(200, 2 * n)), _between(rng, 0.05, 0.3)
            columns[f"place{place}/q{k}"] = 10 + np.append(own[:since], np.round(own[since:] / grain) * grain)
    return columns


def twins(rng: np.random.Generator, n: int, step: int) -> Columns:
    """Small sets of sensors that measure the same thing well."""
    columns = {}
    for quantity in range(4):
        truth = _slow(rng, n, _between(rng, 10, 500)) + rng.uniform(0, 1.5) * np.sin(
            2 * np.pi * np.arange(n) * step / DAY
        )
        truth += rng.uniform(0, 0.7) * wander(rng, n, 1, _between(rng, 5, 50))[:, 0]
        own, noise = _between(rng, 0.01, 0.3), _between(rng, 0.01, 0.2)
        for k in range(rng.integers(2, 6)):
            columns[f"place{k}/q{quantity}"] = _read(
                rng, 10 + truth + own * _slow(rng, n, _between(rng, 10, 100)), noise
            )
    return columns


def _columns(readings, step: int) -> Columns:
    values = np.full((len(np.unique(readings.time)), len(readings.series)), np.nan)
    values[(readings.time - START) // step, readings.index] = readings.value
    return {one.name: own for one, own in zip(readings.series, values.T, strict=True)}


def stations(rng: np.random.Generator, n: int, step: int) -> Columns:
    return _columns(
        station_network(n, step=step, seed=int(rng.integers(2**30)), stations=int(rng.integers(2, 6))), step
    )


def linked(rng: np.random.Generator, n: int, step: int) -> Columns:
    return _columns(
        mixed_network(min(n, 4000), int(rng.integers(8, 17)), step=step, seed=int(rng.integers(2**30))), step
    )


_STEPS = {
    pumps: (SECOND, 10 * SECOND, MINUTE),
    rivers: (5 * MINUTE, 15 * MINUTE, HOUR),
    buildings: (MINUTE, 5 * MINUTE, 15 * MINUTE),
    outdoors: (MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE),
    plants: (SECOND, MINUTE, 3 * MINUTE, HOUR),
    steady: (SECOND, MINUTE, 10 * MINUTE, 15 * MINUTE, HOUR),
    waves: (SECOND, MINUTE, 10 * MINUTE, 15 * MINUTE),
    resting: (10 * MINUTE, 15 * MINUTE, HOUR),
    coarse: (MINUTE, 10 * MINUTE, 15 * MINUTE),
    twins: (SECOND, MINUTE, 10 * MINUTE, 15 * MINUTE, HOUR),
    stations: (SECOND, MINUTE, 10 * MINUTE),
    linked: (MINUTE, 10 * MINUTE),
}
KINDS = {make.__name__: make for make in _STEPS}


def simulated(kind: str, rng: np.random.Generator) -> Network:
    step = int(rng.choice(_STEPS[KINDS[kind]]))
    columns = KINDS[kind](rng, int(_between(rng, 700 if kind == "plants" else 1500, 8000)), step)
    names = list(columns)
    if kind not in ("linked", "steady") and rng.random() < 0.3:
        names = rng.permutation(names)[: rng.integers(1, len(names) + 1)].tolist()
    values = np.column_stack([columns[name] for name in names])
    if rng.random() < 0.3:
        values[(rng.random(values.shape) < 0.02) | (wander(rng, *values.shape, 200) > 2)] = np.nan
    return Network(kind, names, START, step, values, np.zeros(values.shape, bool))


def rewired(rng: np.random.Generator) -> tuple[Network, list[Fault]]:
    """Series that keep their distribution but leave their parents, and whose children go on following them."""
    n, count = int(_between(rng, 1500, 4000)), int(rng.integers(10, 21))
    families = rng.choice(["gaussian", "poisson", "gamma", "bernoulli"], rng.choice([1, 4])).tolist()
    rows = rng.integers(n // 3, n - 200, count // 3).tolist()
    changes = dict(zip(rows, rng.permutation(count).tolist(), strict=False))
    readings = mixed_network(n, count, seed=int(rng.integers(2**30)), families=families, rewire=changes)
    values, names = readings.value.reshape(n, count), [one.name for one in readings.series]
    network = Network("rewired", names, START, 10 * MINUTE, values, np.zeros(values.shape, bool))
    return network, [Fault("rewired", j, row, row + 40, n) for row, j in changes.items()]


def upset(rng: np.random.Generator) -> tuple[Network, list[Fault]]:
    """A steady process in which, for a while, a new cause moves many series at once. No sensor is at fault."""
    network = simulated("plants", rng)
    (n, count), faults = network.values.shape, []
    for first in range(350, n - 200, 900):
        start = first + int(rng.integers(min(250, n - 199 - first)))
        rows = slice(start, min(start + int(_between(rng, 150, 500)), n))
        t, memory = np.arange(rows.stop - start), _between(rng, 2, 40)
        courses = (1 - np.exp(-t / memory), 1.4 * np.sin(t / memory), _slow(rng, len(t), memory), 2 * t / len(t))
        sizes = rng.normal(0, _between(rng, 1, 4), count) * (rng.random(count) < rng.uniform(0.2, 1))
        network.values[rows] += np.outer(courses[rng.integers(4)], sizes * np.nanstd(network.values[:first], axis=0))
        network.broken[start : rows.stop + 100] = True
        largest = [j for j in np.argsort(-np.abs(sizes))[:3].tolist() if abs(sizes[j]) > 1.5]
        faults += [Fault("upset", j, start, start + int(memory), rows.stop) for j in largest]
    return network, faults
