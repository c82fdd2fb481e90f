"""What a clustering comes to: a label for each record, and a portrait of each cluster."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from monitor.clustering.attributes import Attribute
from monitor.clustering.identity import Profile
from monitor.clustering.scales import Floats
from monitor.clustering.table import NOISE, Labels
from monitor.clustering.traits import Trait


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
    cluster: int
    bits: float
    reason: str


@dataclass(frozen=True)
class Clustering:
    labels: Labels
    """Each record's cluster id, in the records' order; -1 is noise."""
    bits: Floats
    """What each record costs to code."""
    names: pl.Series | None
    method: str
    clusters: list[Cluster]
    """The largest first."""
    outliers: list[Outlier]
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
    def types(self) -> dict[str, str]:
        return {one.name: one.type for one in reversed(self.attributes)}

    def as_json(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "records": len(self.labels),
            "noise": self.noise,
            "clusters": [asdict(one) for one in self.clusters],
            "moved": self.moved,
            "outliers": [asdict(one) for one in self.outliers],
            "bits_per_record": {method: round(bits, 3) for method, bits in self.lengths.items()},
            "attributes": dict(sorted(self.types.items())),
            "set_aside": dict(self.set_aside),
            "agreement": dict(self.agreement),
            "notes": self.notes,
            "next_id": self.next_id,
        }
