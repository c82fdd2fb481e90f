"""A series with an open alert keeps the models it had when it was healthy, so that no refit can learn its fault."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.features import Features
from monitor.detectors.reference import NEED, Reference, Rows
from monitor.detectors.witnesses import Terms


@dataclass(frozen=True, slots=True)
class Kept:
    previous: Reference | None
    columns: NDArray[np.intp]
    source: NDArray[np.int64]
    """Where `previous` had them."""
    moved: NDArray[np.int64]
    """Where each of its columns is now, followed by -1 for the padding."""

    @staticmethod
    def of(previous: Reference | None, features: Features, firing: NDArray[np.bool_]) -> "Kept":
        if not previous or not firing.any():
            return Kept(None, np.empty(0, np.intp), np.empty(0, np.int64), np.empty(0, np.int64))
        source, moved = features.positions_in(previous.features), previous.features.positions_in(features)
        intact = (previous.have >= NEED)[previous.features.series]
        for panel in previous.panels:
            intact &= ((moved[panel.column] >= 0) | (panel.column < 0)).all(axis=1)
        columns = np.flatnonzero(firing[features.series] & (source >= 0) & intact[source])
        return Kept(previous, columns, source[columns], np.r_[moved, -1])

    def stand_in(self, clean: NDArray[np.float64], rows: Rows) -> NDArray[np.float64]:
        """`clean` with the old estimates for the faults, so that means and cycles stay what the panels expect."""
        if self.previous:
            count, depth = len(self.previous.have), self.previous.depth
            known = Rows(rows.values[:, :count], rows.trusted[:, :count], rows.clock, depth)
            gaps = clean[depth:, self.columns]
            clean[depth:, self.columns] = np.where(np.isnan(gaps), self.previous.levels(known)[:, self.source], gaps)
        return clean

    def terms(self, which: int, chosen: Terms) -> Terms:
        if self.previous:
            old = self.previous.panels[which]
            chosen[0][self.columns], chosen[1][self.columns] = self.moved[old.column[self.source]], old.lag[self.source]
        return chosen

    def restore(self, new: Reference) -> Reference:
        """`new`, with the kept columns' parts written over by the old ones."""
        if not (old := self.previous):
            return new
        columns, source = self.columns, self.source
        series = np.unique(new.features.series[columns])
        for panel, before in zip(new.panels, old.panels, strict=True):
            panel.precision[columns] = before.precision[source]
        spreads = []
        for spread, earlier in zip(new.spreads, old.spreads, strict=True):
            arrays = {field.name: getattr(spread, field.name).copy() for field in fields(spread)}
            for name, array in arrays.items():
                array[columns] = getattr(earlier, name)[source]
            spreads.append(replace(spread, **arrays))
        new.limits[:, :, columns] = old.limits[:, :, source]
        for name in ("floor", "scatter", "witnessed", "idles", "by_family"):
            getattr(new, name)[columns] = getattr(old, name)[source]
        new.have[series], new.habits.longest[series] = old.have[series], old.habits.longest[series]
        new.habits.rests[:, series] = old.habits.rests[:, series]
        aside = tuple(old.aside[j] if j in series else reason for j, reason in enumerate(new.aside))
        return replace(new, spreads=(spreads[0], spreads[1]), aside=aside)
