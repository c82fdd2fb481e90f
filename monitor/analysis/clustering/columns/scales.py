"""Putting a numeric column on a scale free of its unit and its skew, at the resolution it was recorded with."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_BENDS = np.geomspace(1e-5, 3, 14)
_FAR = 1e4
_BEND_MUST_SAVE = 0.02  # nats a value: milder skew splits no cluster, and straight axes keep shapes as they are


@dataclass(frozen=True)
class Scale:
    """`(x - origin) / span`, then a shifted logarithm if `bend` is set, then standardised. `span` may be negative."""

    origin: float
    span: float
    resolution: float
    bend: float | None = None
    centre: float = 0.0
    spread: float = 1.0

    def cells(self, values: Floats) -> tuple[Floats, Floats]:
        """The middle and the width of the interval that each recorded value stands for."""
        # Rounding removes the last digits, in which the same data in another unit would differ.
        middle = np.round((values - self.origin) / self.span, 10)
        width = np.full_like(middle, self.resolution)
        if self.bend is not None:
            low = np.maximum(middle, 0) + self.bend
            width = np.log1p(self.resolution / low)
            middle = np.log(low) + width / 2 + np.minimum(middle, 0) / self.bend
        return np.clip((middle - self.centre) / self.spread, -1e6, 1e6), width / self.spread


def fit_scale(values: Floats) -> Scale:
    """The scale under which a few Gaussians code `values` best. They hold at least two distinct numbers."""
    ordered = np.sort(values)
    span, middle_value = _middle_range(ordered), ordered[len(ordered) // 2]
    # As the origin, a far glitch would leave no digits for the other values.
    ordered = np.clip(ordered, middle_value - _FAR * span, middle_value + _FAR * span)
    straight = Scale(ordered[0], span, _resolution(np.round((ordered - ordered[0]) / span, 10)))
    some = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), 1000)).astype(int)]
    scales = [straight]
    scales += [replace(straight, bend=bend) for bend in _BENDS]
    scales += [replace(straight, origin=ordered[-1], span=-span, bend=bend) for bend in _BENDS]
    costs = _piecewise_cost(*map(np.array, zip(*(scale.cells(some) for scale in scales), strict=True)))
    costs[1:] += _BEND_MUST_SAVE * len(some) + np.log(len(scales) * len(some))
    best = scales[int(costs.argmin())]
    middle = np.sort(best.cells(ordered)[0])
    trim = len(middle) // 50
    held = np.clip(middle, middle[trim], middle[-1 - trim])  # so that a glitch does not set the scale
    held = held if np.ptp(held) else middle
    return replace(best, centre=float(held.mean()), spread=float(held.std()))


def _middle_range(ordered: Floats) -> float:
    trim = len(ordered) // 50
    return float(ordered[-1 - trim] - ordered[trim]) or float(ordered[-1] - ordered[0])


def _resolution(ordered: Floats) -> float:
    gaps = np.diff(ordered)
    return float(np.quantile(gaps[gaps > 0], 0.25, method="lower"))


def _piecewise_cost(middle: Floats, width: Floats) -> Floats:
    """For each row of sorted values, the nats that up to four Gaussians on adjoining stretches take."""
    n = middle.shape[1]
    widest = np.argsort(-np.round(np.diff(middle[0]), 8), kind="stable")[:6] + 1
    cuts = np.unique(np.r_[np.linspace(0, n, 17).astype(int), widest])
    middle = middle - np.median(middle, axis=1, keepdims=True)
    running = np.pad(np.cumsum([middle, middle**2 + width**2 / 12], axis=2), ((0, 0), (0, 0), (1, 0)))[:, :, cuts]
    size = cuts - cuts[:, None]
    count = np.maximum(size, 1)
    mean, square = (running[:, :, None, :] - running[:, :, :, None]) / count
    overall = square[:, :1, -1:] - mean[:, :1, -1:] ** 2
    variance = np.maximum(square - mean**2, overall * 1e-14)
    stretch = count * (np.log(variance) / 2 + np.log(n / count)) + np.log(overall / variance) / 2 + 1.5 * np.log(n)
    stretch = np.where(size > 0, stretch, np.where(size == 0, 0, np.inf))
    cost = stretch[:, 0]
    for _ in range(3):
        cost = (cost[:, :, None] + stretch).min(axis=1)
    return cost[:, -1] - np.log(width).sum(axis=1)


def pile_edges(values: Floats) -> Floats | None:
    """Bins for a column that piles up on one value, as rain does on 0, which no density describes. Else None."""
    distinct, counts = np.unique(values, return_counts=True)
    top = int(counts.argmax())
    if len(distinct) > 2:
        beside = max(counts[at] for at in (top - 1, top + 1) if 0 <= at < len(counts))
        if counts[top] < max(0.1 * len(values), 4 * beside + 4):
            return None
    ordered = np.sort(values)
    starts = [distinct[top : top + 2]]
    for side in (ordered[ordered < distinct[top]], ordered[ordered > distinct[top]]):
        few = np.unique(side)
        starts.append(few if len(few) <= 6 else side[np.arange(4) * len(side) // 4])
    at = np.searchsorted(distinct, np.unique(np.concatenate(starts)))[1:]
    return (distinct[at - 1] + distinct[at]) / 2


def opening(values: Floats, period: float) -> float | None:
    """Where a circle can be cut open without parting a group: the middle of a nearly empty arc, if there is one."""
    turns = np.sort(values % period) / period
    skipped = len(turns) // 100 + 1
    arcs = np.r_[turns[skipped:], turns[:skipped] + 1] - turns
    at = int(np.round(arcs, 9).argmax())
    return float((turns[at] + arcs[at] / 2) % 1 * period) if arcs[at] > 1 / 7 else None
