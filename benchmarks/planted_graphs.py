"""Simulated networks of mixed families whose true graph is known, for the benchmarks and the tests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from connectors.core.series import Series
from connectors.core.times import DAY, MINUTE

MIXED = ("gaussian", "poisson", "gamma", "bernoulli")
EVERY = (*MIXED, "negative_binomial", "inverse_gaussian", "binomial", "hurdle", "multinomial", "circular")

# Per family: how far a unit of drive moves the link, a draw given that, and the draw as a roughly standard input.
_FAMILIES = {
    "gaussian": (1.0, lambda rng, x: x + rng.normal(size=len(x)), lambda y: y / 1.1),
    "poisson": (0.5, lambda rng, x: rng.poisson(4 * np.exp(x)), lambda y: (np.log1p(y) - 1.5) / 0.5),
    "gamma": (0.6, lambda rng, x: rng.gamma(3, np.exp(x)), lambda y: (np.log(y) - 0.9) / 0.7),
    "bernoulli": (2.0, lambda rng, x: rng.logistic(size=len(x)) < x, lambda y: 2 * y - 1),
    "negative_binomial": (
        0.7,
        lambda rng, x: rng.poisson(rng.gamma(2.5, 4 * np.exp(x))),
        lambda y: (np.log1p(y) - 2.2) / 0.8,
    ),
    "inverse_gaussian": (0.6, lambda rng, x: rng.wald(np.exp(x), 2.0), lambda y: (np.log(y) + 0.2) / 0.7),
    "binomial": (0.8, lambda rng, x: rng.binomial(6, 1 / (1 + np.exp(-x))), lambda y: (y - 3) / 1.3),
    "hurdle": (
        2.0,
        lambda rng, x: (rng.logistic(size=len(x)) < x - 0.7) * rng.gamma(1.5, np.exp(x / 4)),
        lambda y: (np.log1p(y) - 0.3) / 0.55,
    ),
    "multinomial": (
        1.5,
        lambda rng, x: (np.outer(x, [1, 0, -1]) + rng.gumbel(size=(len(x), 3))).argmax(axis=1),
        lambda y: (1 - y) / 0.85,
    ),
    "circular": (
        0.6,
        lambda rng, x: np.degrees(rng.vonmises(x, 3.0)) % 360,
        lambda y: np.sin(np.radians(y)) / 0.55,
    ),
}


@dataclass(frozen=True)
class Planted:
    values: np.ndarray
    clock: np.ndarray
    series: tuple[Series, ...]
    families: tuple[str, ...]
    lags: dict[tuple[str, str], int]
    """The lag of each true (source, target)."""

    def f1(self, pairs: Iterable[tuple[str, str]]) -> float:
        found = set(pairs)
        return 2 * len(found & set(self.lags)) / (len(found) + len(self.lags))


def planted(
    series: int,
    steps: int,
    seed: int = 0,
    *,
    families: Sequence[str] = MIXED,
    parents: float = 2,
    lags: int = 3,
    strength: tuple[float, float] = (0.15, 0.3),
    step: int = 10 * MINUTE,
    sunrise: float = 0.0,
    weather: float = 0.0,
    gaps: float = 0.0,
    glitches: float = 0.0,
) -> Planted:
    """Each series follows its own last value and, on average, `parents` others.

    `sunrise` and `weather` are the sizes of a daily cycle and of an unmeasured driver that all series share.
    `gaps` and `glitches` are shares of the readings.
    """
    rng = np.random.default_rng(seed)
    own = tuple(families[i % len(families)] for i in range(series))
    pairs = rng.choice(series * (series - 1), int(parents * series), replace=False)
    target, source = pairs // (series - 1), pairs % (series - 1)
    source += source >= target
    lag = rng.integers(1, lags + 1, len(pairs))
    weight = rng.uniform(*strength, len(pairs)) * rng.choice([-1, 1], len(pairs))
    memory, exposure = rng.uniform(0.1, 0.5, series), rng.uniform(0.5, 1, series)
    members = {name: np.flatnonzero(np.array(own) == name) for name in dict.fromkeys(own)}

    warm = 50 + lags
    clock = np.arange(-warm, steps) * step
    daylight = np.maximum(-np.cos(2 * np.pi * clock / DAY), 0) - 1 / np.pi
    values, inputs = np.zeros((2, warm + steps, series))
    hidden = 0.0
    for t in range(lags, warm + steps):
        drive = memory * inputs[t - 1] + np.bincount(target, weight * inputs[t - lag, source], series)
        hidden = 0.8 * hidden + 0.6 * rng.normal()
        drive += exposure * (sunrise * daylight[t] + weather * hidden)
        for name, at in members.items():
            reach, draw, as_input = _FAMILIES[name]
            values[t, at] = draw(rng, reach * drive[at])
            inputs[t, at] = np.clip(as_input(values[t, at]), -4, 4)
    values = values[warm:]

    values[(rng.random(values.shape) < glitches) & (np.array(own) != "multinomial")] = 850.0
    for column in values.T:
        column[rng.random(steps) < gaps / 2] = np.nan
        start = rng.integers(steps)
        column[start : start + int(gaps / 2 * steps)] = np.nan
    described = tuple(
        Series(f"s{i}", states=("heating", "idle", "cooling") if name == "multinomial" else ())
        for i, name in enumerate(own)
    )
    truth = {(f"s{a}", f"s{b}"): int(back) for a, b, back in zip(source, target, lag, strict=True)}
    return Planted(values, clock[warm:], described, own, truth)
