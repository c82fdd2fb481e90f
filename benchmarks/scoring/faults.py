"""Faults of many shapes, sizes and lengths planted in a healthy network, and passing oddities that must not alert."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from scoring.networks import Network

_SHARES = {
    "offset": 3, "creeping_offset": 0.7, "drift": 4, "fouling": 1.2, "gain": 2, "scale": 0.8, "replay": 2, "delay": 1.5,
    "stuck": 1.2, "noise": 1.3, "sluggish": 1.5, "dead": 1, "gross": 1.2, "clipped": 0.4, "loose": 0.5, "swapped": 0.4,
    "shrinking": 0.5,
}  # fmt: skip
_HUGE_SHARES = {"ramp": 5, "swinging": 2, "changing": 2, "creeping_offset": 0.5, "drift": 1, "gain": 1, "scale": 0.5}
"""Trees know only what they have seen. Without these, a huge error that sets in gradually passes for a storm."""
_HUGE = 8.0  # spreads
SLOW = ("drift", "fouling")


@dataclass(frozen=True)
class Fault:
    kind: str
    series: int
    start: int
    plain_from: int
    """The row by which it has grown large enough to matter."""
    stop: int
    huge: bool = False
    """It is many spreads large from `plain_from` on."""


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _spoil(
    kind: str, network: Network, j: int, rows: slice, before: np.ndarray, rng: np.random.Generator, times: float
) -> np.ndarray:
    """What the sensor reads with a fault that is so many `times` the usual size."""
    column, n, spread = network.values[:, j], rows.stop - rows.start, before.std()
    x, side, size = column[rows], rng.choice([-1, 1]), times * spread * _between(rng, 0.6, 4)
    if np.diff(before).std() > 0.7 * spread:  # in a series that is mostly noise, its spread says nothing of its range
        size *= _between(rng, 1, 4)
    ramp, middle, day = np.linspace(0, 1, n) ** _between(rng, 0.6, 2), before.mean(), min(network.day, 288)
    match kind:
        case "offset":
            return x + side * size
        case "creeping_offset":
            return x + side * 1.5 * size * (1 - np.exp(-np.arange(n) / _between(rng, 2, 30)))
        case "ramp":
            grown = np.minimum(np.arange(n) / _between(rng, 5, n + 5), 1)
            return x + side * 1.5 * size * grown ** _between(rng, 0.6, 3)
        case "swinging":
            keep, wave = 1 - 1 / _between(rng, 2, 200), np.sin(np.arange(n) / _between(rng, 1, 30))
            wander = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=n))
            return x + side * size * (wave + rng.choice([0, 1]) if rng.random() < 0.4 else wander)
        case "changing":
            turn = rows.start + int(n * rng.uniform(0.1, 0.7))
            first, then = rng.choice(["offset", "offset", "ramp", "ramp", "gross", "noise", "dead"], 2)
            parts = (first, slice(rows.start, turn), 1), (then, slice(turn, rows.stop), times)
            return np.concatenate([_spoil(own, network, j, part, before, rng, scale) for own, part, scale in parts])
        case "drift":
            return x + side * 2 * size * (ramp + rng.uniform(0, 0.15) * np.cumsum(rng.normal(size=n)) / np.sqrt(n))
        case "fouling":
            return x + side * rng.uniform(0.4, 1) * ramp * (x - rng.choice([before.min(), middle]))
        case "gain":
            return middle + (times * _between(rng, 1.4, 4 if side > 0 else 10)) ** side * (x - middle)
        case "scale":
            return before.min() + (times * _between(rng, 1.3, 4)) ** side * (x - before.min())
        case "replay" | "delay":
            back = rng.integers(rows.start // 6, rows.start) if kind == "replay" else _between(rng, 3, max(day / 5, 8))
            return column[rows.start - int(back) : rows.stop - int(back)]
        case "stuck":
            return np.full(n, x[0] if rng.random() < 0.8 else rng.choice(before))
        case "noise":
            return x + size / 2.5 * (rng.normal(size=n) if rng.random() < 0.7 else rng.standard_t(4, n))
        case "sluggish":
            keep, known = 1 - 1 / _between(rng, 3, max(day, 20)), np.flatnonzero(~np.isnan(x))
            return x[0] + lfilter([1 - keep], [1, -keep], np.interp(np.arange(n), known, x[known]) - x[0])
        case "dead":
            return rng.choice([before.min(), before.min(), 0, middle]) + spread * rng.choice(
                [0, 0.01, 0.05]
            ) * rng.random(n)
        case "gross":
            return x * (rng.random() < 0.7) + side * spread * _between(rng, 8, 300) + 0 * x
        case "shrinking":
            return x + side * size * np.where(np.arange(n) < n * rng.uniform(0.1, 0.6), _between(rng, 3, 100), 1.5)
        case "clipped":
            return (np.minimum if side > 0 else np.maximum)(x, np.quantile(before, rng.uniform(0.3, 0.7)))
        case "loose":
            return np.where(rng.random(n) < rng.uniform(0.15, 0.5), middle + side * spread * _between(rng, 4, 50), x)
    other = network.values[rows, rng.integers(len(network.names))]
    return middle + spread * (other - np.nanmean(np.append(other, other[:1] * 0))) / (
        np.nanstd(np.append(other, 0)) + 1e-9
    )


def with_faults(
    network: Network, rng: np.random.Generator, often: float = 1.0, huge: bool = False
) -> tuple[Network, list[Fault]]:
    """About one series in ten is faulty at any time. A fault keeps its series' gaps, resolution and floor."""
    values, faults, (n, count) = network.values.copy(), [], network.values.shape
    by_kind = _HUGE_SHARES if huge else _SHARES
    taken, kinds, shares = network.broken.copy(), list(by_kind), np.array(list(by_kind.values()))
    if network.name == "waves":
        shares = shares + 6 * (np.array(kinds) == "gain")
    day, wanted = min(max(network.day, 24), 288), max(int(often * n * count) // 3000, 3)
    for kind in rng.choice(kinds, 4 * wanted, p=shares / shares.sum()).tolist():
        length = int(min(_between(rng, 2 * day, 50 * day) if kind in SLOW else _between(rng, 30, 8 * day), n / 3))
        j, start = int(rng.integers(count)), int(rng.integers(150, max(n - length, 151)))
        if faults and rng.random() < (0.5 if network.name == "plants" else 0.05):  # one cause for several series
            kind, start, length = faults[-1].kind, faults[-1].start, faults[-1].stop - faults[-1].start
        rows, column = slice(start, start + length), network.values[:, j]
        before = column[max(start - int(max(14 * day, 500)), 0) : start]
        before, x = before[~np.isnan(before)], column[rows]
        clear = not taken[max(start - 200, 0) : rows.stop + 100, j].any() and len(x) == length
        if len(faults) == wanted or not clear or len(before) < 140 or np.isnan(x[0]) or np.isnan(x).mean() > 0.3:
            continue
        before, grains = before.clip(*np.quantile(before, [0.01, 0.99])), np.diff(np.unique(before))
        switch, rising = len(grains) == 1, (np.diff(before) >= 0).mean() > 0.97
        if rising or not before.std() or (switch and kind not in ("replay", "stuck")):
            continue
        if np.unique(before, return_counts=True)[1].max() > 0.85 * len(before) and kind != "gross":
            continue  # such as rain, which is mostly 0
        grain = np.quantile(grains, 0.1)
        bad = _spoil(kind, network, j, rows, before, rng, _between(rng, 4, 100) if huge else 1) + 0 * x
        bad = bad if kind in ("replay", "delay", "stuck") else before[0] + np.round((bad - before[0]) / grain) * grain
        bad = np.maximum(bad, 0) if np.nanmin(column) >= 0 and kind != "gross" else bad
        error = np.nan_to_num(bad - x) / before.std()
        plain = int(np.argmax(np.abs(error) > (_HUGE if huge else 0.4))) * (huge or kind in (*SLOW, "clipped"))
        if np.isnan(bad).mean() < 0.4 and np.sqrt((error**2).mean()) > (_HUGE if huge else 0.3):
            values[rows, j], taken[rows, j] = bad, True
            faults.append(Fault(kind, j, start, start + plain, rows.stop, huge))
    for _ in range(rng.poisson(2 * wanted) * (rng.random() < 0.7)):
        j, start = rng.integers(count), rng.integers(n - 20)
        if not taken[max(start - 50, 0) : start + 50, j].any() and len(np.unique(network.values[:, j])) > 10:
            passing, taken[start, j] = _passing(rng) * np.nanstd(network.values[:, j]), True
            values[start : start + len(passing), j] += rng.choice([-1, 1]) * passing
    return replace(network, values=values), faults


def _passing(rng: np.random.Generator) -> np.ndarray:
    """In spreads: a glitch, or a local event such as a puff of smoke or an open door."""
    if rng.random() < 0.4:
        return np.full(rng.choice([1, 1, 1, 2, 3]), _between(rng, 1, 100))
    course = np.linspace(0, 1, rng.integers(6, 20))[1:-1]
    shape = course ** rng.uniform(0, 1.5) * (1 - course) ** rng.uniform(0.5, 3)
    return shape / shape.max() * _between(rng, 0.7, 6)
