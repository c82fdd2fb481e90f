"""Sensor faults, planted one at a time in healthy data."""

from typing import NamedTuple

import numpy as np
import polars as pl

KINDS = ("offset", "drift", "gain", "replay", "delay", "stuck", "noise", "spike")
LENGTH = 48
GRACE = 6
"""Rows after a fault's end in which an alert still counts."""


class Fault(NamedTuple):
    kind: str
    series: str
    start: int
    end: int


def caught(fault: Fault, alerts: list[tuple[str, int]]) -> bool:
    return any(series == fault.series and fault.start <= row < fault.end + GRACE for series, row in alerts)


def plant(clean: pl.DataFrame, train: int, candidates: list[str], seed: int) -> tuple[pl.DataFrame, list[Fault]]:
    """Up to two faults of each kind after the training rows, each in a stretch of its own."""
    rng = np.random.default_rng(seed)
    healthy = {name: clean[name].cast(float).to_numpy() for name in candidates}
    changed, faults = {}, []
    count = min(2 * len(KINDS), (clean.height - train) // (4 * LENGTH))
    stretch = (clean.height - train) // count
    for number, kind in enumerate(rng.permutation(KINDS * 2)[:count].tolist()):
        for _ in range(1000):
            name = str(rng.choice(candidates))
            start = train + number * stretch + int(rng.integers(LENGTH // 2, stretch - 2 * LENGTH))
            fault = Fault(kind, name, start, start + (1 if kind == "spike" else LENGTH))
            if (readings := _faulty(healthy[name], fault, rng)) is not None:
                changed.setdefault(name, healthy[name].copy())[start : fault.end] = readings.round(3)
                faults.append(fault)
                break
    return clean.with_columns(pl.Series(name, own, nan_to_null=True) for name, own in changed.items()), faults


def _faulty(series: np.ndarray, fault: Fault, rng: np.random.Generator) -> np.ndarray | None:
    """What the sensor would report; None in a gap, or if the change is too small for anyone to care."""
    true, spread = series[fault.start : fault.end], np.nanstd(series[fault.start - 700 : fault.start])
    shift, noise = rng.choice([-1, 1]) * spread, rng.normal(0, spread / 2, len(true))
    match fault.kind:
        case "offset" | "spike":
            readings = true + (0.75 if fault.kind == "offset" else 3) * shift
        case "drift":
            readings = true + np.linspace(0, 1.5, len(true)) * shift
        case "gain":
            readings = true[0] + 2 * (true - true[0])
        case "replay" | "delay":
            back = 672 if fault.kind == "replay" else 6
            readings = series[fault.start - back : fault.end - back]
        case "stuck":
            readings = np.full(len(true), true[0])
        case _:
            readings = true + noise
    return readings if spread > 0 and np.sqrt(np.mean((readings - true) ** 2)) > 0.3 * spread else None
