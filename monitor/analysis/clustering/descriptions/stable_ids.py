"""Keeping each cluster's id from one run to the next, and noticing who moved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.analysis.clustering.columns.encoded import NOISE, Labels

Profile = Mapping[str, float | str]
"""A cluster's median in each column of numbers, and the texts that most of its members share."""

_ALIKE = 0.15


@dataclass(frozen=True)
class Previous:
    profiles: Mapping[int, Profile]
    next_id: int
    """The id of a cluster that is gone is not given out again."""
    members: pl.DataFrame | None
    """The columns `record` and `from`, if records have names."""


def profile(members: pl.DataFrame) -> Profile:
    typical = {column.name: _typical(column.drop_nulls()) for column in members}
    return {name: value for name, value in typical.items() if isinstance(value, float | str)}


def _typical(known: pl.Series) -> object:
    if known.dtype.is_numeric() or known.is_empty():
        return known.median() if len(known) else None
    commonest = known.mode()[0]
    return commonest if (known == commonest).sum() > 0.6 * len(known) else None


def stable_ids(
    labels: Labels, names: pl.Series | None, profiles: Sequence[Profile], spans: Mapping[str, float], previous: Previous
) -> tuple[list[int], pl.DataFrame]:
    """Each cluster's id, and the records that moved. An id follows most of its members, or else its profile."""
    both = pl.DataFrame(schema={"record": pl.String, "to": pl.Int64, "from": pl.Int64})
    if names is not None and previous.members is not None:
        now = pl.DataFrame({"record": names, "to": labels})
        both = now.join(previous.members.unique("record", keep="none"), on="record", maintain_order="left")
    shared = both.group_by("to", "from").len().sort("len", "to", "from", descending=[True, False, False])
    pairs = [(new, old) for new, old, _ in shared.rows() if new != NOISE and old in previous.profiles]
    apart = [
        (_distance(mine, theirs, spans), new, old)
        for new, mine in enumerate(profiles)
        for old, theirs in previous.profiles.items()
    ]
    ids: dict[int, int] = {}
    for new, old in pairs + [(new, old) for distance, new, old in sorted(apart) if distance < _ALIKE]:
        if new not in ids and old not in ids.values():
            ids[new] = old
    fresh = [new for new in range(len(profiles)) if new not in ids]
    ids |= {new: previous.next_id + i for i, new in enumerate(fresh)}
    both = both.with_columns(pl.col("to").replace(ids))
    return [ids[new] for new in range(len(profiles))], both.filter(pl.col("to") != pl.col("from"))


def _distance(one: Profile, other: Profile, spans: Mapping[str, float]) -> float:
    differences = [
        abs(a - b) / (spans.get(name) or 1) if isinstance(a, float) and isinstance(b, float) else a != b
        for name, a in one.items()
        if (b := other.get(name)) is not None
    ]
    return float(np.minimum(differences, 1).mean()) if differences else 1.0
