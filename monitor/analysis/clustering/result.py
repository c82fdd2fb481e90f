"""What a clustering comes to: a label for each record, and a description of each cluster."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from monitor.analysis.clustering.columns.attributes import Attribute
from monitor.analysis.clustering.columns.encoded import NOISE, Labels
from monitor.analysis.clustering.columns.scales import Floats
from monitor.analysis.clustering.descriptions.stable_ids import Profile
from monitor.analysis.clustering.descriptions.traits import Trait

_NAMED_NOISE = 1000


def names_of(names: pl.Series | None, rows: Labels) -> list[str]:
    return [f"row {row + 1}" for row in rows] if names is None else names[rows].to_list()


@dataclass(frozen=True)
class Cluster:
    id: int
    size: int
    description: str
    members: list[str]
    """The first few."""
    traits: list[Trait]
    profile: Profile


@dataclass(frozen=True)
class Outlier:
    record: str
    title: str
    """Its name for people, in local time."""
    cluster: int
    bits: float
    reason: str
    """Such as `temperature mean 46.1, usually 21.3`."""
    column: str
    value: float | str
    usual: float | str
    row: int
    """The record's position, from 0."""


@dataclass(frozen=True)
class Join:
    """A fork of the tree. Of `n` records, 0 to `n - 1` are the records, and `n + i` is what join `i` made."""

    left: int
    right: int
    distance: float | None
    """The mean between the two sides. None if they measure nothing in common."""


@dataclass(frozen=True, kw_only=True)
class Clustering:
    kind: str
    """What one record is."""
    labels: Labels
    """Each record's cluster id, in the records' order; -1 is noise."""
    bits: Floats
    """What each record costs to code; for records made from readings, for each value that it has."""
    names: pl.Series | None
    method: str
    clusters: list[Cluster]
    """The largest first."""
    outliers: list[Outlier]
    """The oddest first."""
    tree: list[Join]
    """Of stations."""
    moved: list[dict[str, Any]]
    next_id: int
    lengths: Mapping[str, float]
    attributes: list[Attribute]
    set_aside: Mapping[str, str]
    agreement: Mapping[str, float]
    notes: list[str]

    @property
    def noise(self) -> int:
        return int(np.count_nonzero(self.labels == NOISE))

    @property
    def noise_members(self) -> list[str]:
        return names_of(self.names, np.flatnonzero(self.labels == NOISE)[:_NAMED_NOISE])

    @property
    def headline(self) -> str:
        count, records = len(self.clusters), "records" if self.kind == "rows" else self.kind
        if len(self.labels) == 1 and records != "series":
            records = records[:-1]
        clusters = ("mode" if self.kind == "readings" else "cluster") + "s" * (count > 1)
        return f"{count} {clusters} among {len(self.labels):,} {records}"

    @property
    def types(self) -> dict[str, str]:
        return {one.name: one.type for one in reversed(self.attributes)}

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "method": self.method,
            "records": len(self.labels),
            "noise": self.noise,
            "noise_members": self.noise_members,
            "clusters": [asdict(one) for one in self.clusters],
            "moved": self.moved,
            "outliers": [asdict(one) for one in self.outliers],
            "tree": [asdict(one) for one in self.tree],
            "bits_per_record": {method: round(bits, 3) for method, bits in self.lengths.items()},
            "attributes": dict(sorted(self.types.items())),
            "set_aside": dict(self.set_aside),
            "agreement": dict(self.agreement),
            "notes": self.notes,
            "next_id": self.next_id,
        }
