"""Made-up sensor networks with known faults, for the demo, the tests and the benchmarks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, MINUTE

START = 1_767_225_600_000  # 2026-01-01
_PLACES = ("harbour", "ridge", "orchard", "airfield", "meadow", "quarry", "weir", "school")
_QUANTITIES = (("temperature", "°C"), ("humidity", "%"), ("pressure", "hPa"), ("wind", "m/s"), ("pm25", "µg/m³"))

FaultKind = Literal["offset", "drift", "gain", "replay", "delay", "stuck", "noise", "spike", "silent"]


@dataclass(frozen=True, slots=True)
class Fault:
    """A fault in rows `start` to `stop`. `size` is in standard deviations of the healthy series."""

    series: str
    kind: FaultKind
    start: int
    stop: int
    size: float = 1.5


def wander(rng: np.random.Generator, steps: int, columns: int, memory: float) -> NDArray[np.float64]:
    """Noise of unit variance that forgets itself in about `memory` steps."""
    keep = np.exp(-1 / memory)
    out = rng.normal(size=(steps, columns))
    out[1:] *= np.sqrt(1 - keep**2)
    reach = 1
    while reach < min(steps, 40 * memory):  # the recursion, unrolled by doubling
        out[reach:] += keep**reach * out[:-reach]
        reach *= 2
    return out


def station_network(
    steps: int,
    *,
    step: int = MINUTE,
    start: int = START,
    seed: int = 0,
    stations: int = 4,
    faults: Sequence[Fault] = (),
) -> Readings:
    """Weather stations with five quantities each, named like `harbour/temperature`. Every eight share their weather."""
    rng = np.random.default_rng(seed)
    time = start + step * np.arange(steps, dtype=np.int64)
    sun = np.sin(2 * np.pi * (time % DAY / DAY - 0.375))
    series, columns = [], []
    for station in range(stations):
        region, place = divmod(station, len(_PLACES))
        if place == 0:
            weather = 0.8 * wander(rng, steps + 3, 5, 150) + 0.6 * wander(rng, steps + 3, 5, 25)
        late = place % 3  # the weather reaches some stations later
        warmth, damp, front, gusts, haze = (weather[3 - late : steps + 3 - late] + 0.06 * wander(rng, steps, 5, 8)).T
        noise = rng.normal(size=(5, steps))
        columns += [
            np.round(11 + rng.normal() + 3 * sun + 2.5 * warmth + 0.08 * noise[0], 2),
            np.round(np.clip(65 + 3 * rng.normal() - 7 * sun - 4 * warmth + 6 * damp + 0.4 * noise[1], 0, 100), 1),
            np.round(1012 + 3 * rng.normal() + 5 * front + 0.1 * noise[2], 2),
            np.round(np.exp(1.2 + 0.35 * gusts - 0.15 * front + 0.06 * noise[3]), 2),
            np.round(np.exp(2.6 + 0.4 * haze - 0.2 * gusts + 0.04 * noise[4]), 1),
        ]
        name = _PLACES[place] + (f"-{region + 1}" if region else "")
        series += [Series(f"{name}/{quantity}", unit) for quantity, unit in _QUANTITIES]
    return Readings.from_rows(series, time, plant(np.column_stack(columns), series, faults, rng))


def plant(
    healthy: NDArray[np.float64], series: Sequence[Series], faults: Sequence[Fault], rng: np.random.Generator
) -> NDArray[np.float64]:
    values, names = healthy.copy(), [one.name for one in series]
    for fault in faults:
        column = healthy[:, names.index(fault.series)]
        rows = np.arange(fault.start, min(fault.stop, len(column)))
        true, size = column[rows], fault.size * np.nanstd(column[: fault.start])
        values[rows, names.index(fault.series)] = np.round(
            {
                "offset": true + size,
                "spike": true + 3 * size,
                "drift": true + size * np.linspace(0, 2, len(rows)),
                "gain": true + fault.size * (true - np.nanmean(column[: fault.start])),
                "replay": column[rows - fault.start // 2],
                "delay": column[rows - 20],
                "stuck": np.repeat(true[:1], len(rows)),
                "noise": true + rng.normal(0, size / 3, len(rows)),
                "silent": true * np.nan,
            }[fault.kind],
            2,
        )
    return values


def mixed_network(
    steps: int,
    series: int,
    *,
    step: int = 10 * MINUTE,
    seed: int = 0,
    families: Sequence[str] = ("gaussian", "poisson", "gamma", "bernoulli"),
    rewire: Mapping[int, int] | None = None,
) -> Readings:
    """Series `s0`, `s1`... that take `families` in turn, each driven by its own past and by two parents.

    `rewire` gives rows, each with a series that follows two other parents from then on, as strongly as before.
    """
    rng = np.random.default_rng(seed)
    family = np.array([families[j % len(families)] for j in range(series)])
    gaussian, poisson, gamma, bernoulli = (family == name for name in ("gaussian", "poisson", "gamma", "bernoulli"))
    # Parents come from the same block of twenty, as sensors of one site do.
    blocks = [np.arange(j - j % 20, min(j - j % 20 + 20, series)) for j in range(series)]
    choices = np.array([rng.choice(block[block != j], 4, replace=False) for j, block in enumerate(blocks)])
    parents, lags = choices[:, :2].copy(), rng.integers(1, 4, (series, 2))
    weights = rng.choice([-1, 1], (series, 2)) * rng.uniform(0.35, 0.55, (series, 2))
    values, drive = np.zeros((steps, series)), np.zeros((steps + 3, series))
    for row in range(steps):
        if rewire and row in rewire:
            parents[rewire[row]] = choices[rewire[row], 2:]
        pull = 0.25 * drive[row + 2] + (weights * drive[row + 3 - lags, parents]).sum(axis=1)
        now = values[row]
        now[gaussian] = rng.normal(pull[gaussian], 0.7)
        now[poisson] = rng.poisson(np.exp(1.6 + 0.5 * pull[poisson]))
        now[gamma] = rng.gamma(6, np.exp(0.5 * pull[gamma]) / 6)
        now[bernoulli] = rng.random(bernoulli.sum()) < 1 / (1 + np.exp(-2 * pull[bernoulli]))
        scaled = drive[row + 3]
        scaled[gaussian] = now[gaussian]
        scaled[poisson] = (np.log(now[poisson] + 0.5) - 1.6) / 0.55
        scaled[gamma] = (np.log(now[gamma]) + 0.1) / 0.55
        scaled[bernoulli] = 2 * now[bernoulli] - 1
        np.clip(scaled, -2.5, 2.5, out=scaled)  # so that no loop of links can run away
    time = START + step * np.arange(steps, dtype=np.int64)
    return Readings.from_rows([Series(f"s{j}") for j in range(series)], time, values.round(4))
