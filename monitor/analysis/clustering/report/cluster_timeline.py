"""When each cluster occurs: a lane for each station or, if there is only one, for each cluster."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.analysis.clustering.records.record_set import Spans
from monitor.analysis.clustering.result import Clustering
from monitor.outputs.web.axes import SIZE

_MOST_LANES = 100
_MOST_SLOTS = 400
_HEIGHT = 10


@dataclass(frozen=True)
class Lane:
    name: str | int
    """A station, or a cluster's id."""
    paths: dict[int, str]
    """For each cluster. Where a slot holds several, each has its share of the height."""
    odd: list[float]
    """The places of the outliers, in percent."""


@dataclass(frozen=True)
class Timeline:
    lanes: list[Lane]
    ticks: list[str]
    """The start, the middle and the end."""
    left_out: int


def timeline(result: Clustering, spans: Spans, stations: pl.Series | None) -> Timeline:
    assert stations is not None
    start, end = int(spans.clock.min()), int(spans.clock.max()) + spans.length
    slots = int(np.clip(round((end - start) / spans.length), 1, _MOST_SLOTS))
    place = (spans.clock + spans.length / 2 - start) / (end - start)
    slot = (place * slots).astype(np.intp)
    ids, cluster = np.unique(result.labels, return_inverse=True)
    odd = np.zeros(len(slot), bool)
    odd[[one.row for one in result.outliers]] = True

    def lane(name: str | int, own: NDArray[np.bool_], among: NDArray[np.bool_]) -> Lane:
        counts = np.bincount(cluster[own] * slots + slot[own], minlength=len(ids) * slots).reshape(-1, slots)
        tops = np.ceil(_HEIGHT * counts.cumsum(axis=0) / np.maximum(np.bincount(slot[among], minlength=slots), 1))
        bottoms = np.vstack([np.zeros(slots), tops[:-1]])
        paths = {int(id): _bars(low, high) for id, low, high in zip(ids, bottoms, tops, strict=True)}
        return Lane(name, {id: path for id, path in paths.items() if path}, (100 * place[own & odd]).round(2).tolist())

    names = stations.unique(maintain_order=True)
    if len(names) > 1:
        lanes = [lane(name, own := (stations == name).to_numpy(), own) for name in names[:_MOST_LANES]]
    else:
        lanes = [lane(int(id), result.labels == id, np.ones(len(slot), bool)) for id in ids]
    return Timeline(
        lanes, [spans.text(at) for at in (start, (start + end) // 2, end - spans.length)], len(names[_MOST_LANES:])
    )


def _bars(low: NDArray[np.floating], high: NDArray[np.floating]) -> str:
    """One rectangle for each run of slots that are alike."""
    first = np.flatnonzero(np.r_[True, (np.diff(low) != 0) | (np.diff(high) != 0)])
    edges = (np.r_[first, len(low)] * SIZE / len(low)).round(1)
    return "".join(
        f"M{edges[i]:g} {_HEIGHT - high[at]:g}H{edges[i + 1]:g}V{_HEIGHT - low[at]:g}H{edges[i]:g}z"
        for i, at in enumerate(first)
        if high[at] > low[at]
    )
