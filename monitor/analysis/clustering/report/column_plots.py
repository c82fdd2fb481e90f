"""A map of the records, and each telling column by cluster."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from monitor.analysis.clustering.columns.attributes import Attribute, Category, Number, plain
from monitor.analysis.clustering.columns.encoded import NOISE, Labels, Schema
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.mdl.splits import start_points
from monitor.analysis.clustering.records.periods import as_described
from monitor.analysis.clustering.records.record_set import Records
from monitor.analysis.clustering.result import Clustering
from monitor.analysis.clustering.subsets import sample_rows
from monitor.outputs.web.axes import SIZE, PlotAxis, value_axis

_DOTS = 5000
_PLOTTED_COLUMNS = 12
_PLOTTED_CLUSTERS = 16
_PLOTTED_VALUES = 6


@dataclass(frozen=True)
class Scatter:
    title: str
    x: PlotAxis | None
    y: PlotAxis | None
    dots: dict[int, str]
    """An SVG path for each cluster."""


@dataclass(frozen=True)
class Boxes:
    column: str
    x: PlotAxis
    y: PlotAxis
    rows: list[tuple[int, float, list[float]]]
    """A cluster, its place downwards, and the places of its 5th, 25th, 50th, 75th and 95th percentile."""


@dataclass(frozen=True)
class Shares:
    column: str
    values: list[str]
    rows: list[tuple[int, list[float]]]


def column_plots(result: Clustering, records: Records) -> dict[str, list]:
    frame = as_described(records, records.frame)
    ids = [one.id for one in result.clusters[:_PLOTTED_CLUSTERS]]
    groups = {id: np.flatnonzero(result.labels == id) for id in ids}
    members = {id: frame[rows[sample_rows(len(rows), 1000)]] for id, rows in groups.items()}
    telling = Counter[str]()
    for one in result.clusters:
        telling.update({trait.column: round(trait.bits * one.size) for trait in one.traits})
    ranked = sorted(result.attributes, key=lambda one: -telling[one.name])[:_PLOTTED_COLUMNS]
    some = sample_rows(len(result.labels), _DOTS)
    boxes = [_boxes(one, members) for one in ranked if isinstance(one, Number)]
    return {
        "scatters": _scatters(ranked, frame[some], result.labels[some]),
        "boxes": [one for one in boxes if one],
        "shares": [_shares(one, members) for one in ranked if isinstance(one, Category)],
    }


def _scatters(ranked: list[Attribute], frame: pl.DataFrame, labels: Labels) -> list[Scatter]:
    """The two most telling numbers; and, if there is more to see, the plane in which the clusters lie widest apart."""
    scatters = []
    numbers = [one for one in ranked if isinstance(one, Number)][:2]
    if len(numbers) == 2:
        across, up = sorted(numbers, key=lambda one: frame.columns.index(one.name))
        plot = _scatter(f"{up.name} against {across.name}", across.values(frame), up.values(frame), labels)
        scatters.append(replace(plot, x=plot.x and _wrapped(plot.x, across), y=plot.y and _wrapped(plot.y, up)))
    if len(ranked) > max(len(numbers), 1):
        points = start_points(Schema.of(ranked).encode(frame))
        centres = np.array([points[labels == id].sum(axis=0) / np.sqrt((labels == id).sum()) for id in set(labels)])
        x, y = (points @ np.linalg.eigh(centres.T @ centres + 0.05 * points.T @ points)[1][:, :-3:-1]).T
        scatters.append(_scatter("All telling columns, projected on a plane", x, y, labels, ticks=False))
    return [one for one in scatters if one.dots]


def _scatter(title: str, x: Floats, y: Floats, labels: Labels, ticks: bool = True) -> Scatter:
    known = np.isfinite(x + y)
    if not known.any():
        return Scatter(title, None, None, {})
    x, y, labels = x[known], y[known], labels[known]
    across, up = value_axis(*_extent(x), vertical=False), value_axis(*_extent(y))
    places = np.clip(np.c_[across.place(x), up.place(y)], 0, SIZE).astype(int)
    dots = {
        id: "".join(f"M{a} {b}h0" for a, b in sorted(set(map(tuple, places[labels == id].tolist()))))
        for id in sorted(set(labels.tolist()), key=lambda id: (id != NOISE, -(labels == id).sum()))
    }
    return Scatter(title, across if ticks else None, up if ticks else None, dots)


def _wrapped(axis: PlotAxis, number: Number) -> PlotAxis:
    """A cyclical number is drawn past the end of its turn, but labelled within it."""
    period = number.period
    return replace(axis, marks=[(at, plain(float(at % period))) for at, _ in axis.marks]) if period else axis


def _extent(values: Floats) -> tuple[float, float]:
    """Without far glitches, which are drawn at the edge."""
    low, high = np.quantile(values, (0.01, 0.99), method="nearest")
    return max(values.min(), low - (high - low) / 2), min(values.max(), high + (high - low) / 2)


def _boxes(number: Number, members: dict[int, pl.DataFrame]) -> Boxes | None:
    values = {id: number.values(frame) for id, frame in members.items()}
    spans = {id: np.nanpercentile(own, (5, 25, 50, 75, 95)) for id, own in values.items() if np.isfinite(own).any()}
    if not spans:
        return None
    x = value_axis(min(span[0] for span in spans.values()), max(span[-1] for span in spans.values()), vertical=False)
    y = PlotAxis(-0.6, len(spans) - 0.4, [(i, str(id)) for i, id in enumerate(spans)])
    rows = [
        (id, round(float(y.place(i)), 1), x.place(span).round(1).tolist()) for i, (id, span) in enumerate(spans.items())
    ]
    return Boxes(number.name, _wrapped(x, number), y, rows)


def _shares(category: Category, members: dict[int, pl.DataFrame]) -> Shares:
    counts = np.array(
        [np.bincount(category.codes(frame) + 1, minlength=len(category.labels) + 1)[1:] for frame in members.values()]
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shown = np.sort(np.argsort(-shares.max(axis=0), kind="stable")[:_PLOTTED_VALUES])
    rows = list(zip(members, shares[:, shown].tolist(), strict=True))
    return Shares(category.name, [category.labels[i] for i in shown], rows)
