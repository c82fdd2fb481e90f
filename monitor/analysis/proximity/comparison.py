"""The measures between whole series on one grid, and for which types of series each means something."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from connectors.core.series import Series
from monitor.analysis.proximity import distances
from monitor.analysis.proximity.distances import Floats
from monitor.analysis.proximity.information import cross_table, levels, maximal_information, mutual_information
from monitor.analysis.proximity.measures import DISTANCES, Measure

LEAST_OVERLAP = 5
_STRETCHES = 32
_ORDERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": np.inf}
_PLAIN = {
    "correlation": distances.correlation,
    "cosine": distances.cosine,
    "matching": distances.simple_matching,
    "jaccard": distances.jaccard,
}


def why_meaningless(measure: Measure, type: str, kind: str | None) -> str | None:
    if measure in ("information", "gower"):
        return None
    if measure == "matching":
        return None if type in ("nominal", "binary") else "it needs states, and measured values rarely match exactly"
    if type == "nominal":
        return "its states have neither size nor order"
    if type == "cyclical":
        return "it is an angle, and 359° lies next to 0°"
    if measure == "jaccard" and type != "binary" and (type == "interval" or kind == "gauge"):
        return "it needs something that is present or absent, such as a switch or rain"
    return "its zero is arbitrary" if measure == "cosine" and type == "interval" else None


@dataclass(frozen=True)
class SeriesComparison:
    """Series side by side: `values[step, series]`, NaN where missing."""

    series: Sequence[Series]
    types: Sequence[str]
    values: Floats
    scaled: Floats
    """The values as distances take them."""
    weights: Floats | None
    """Of the steps."""

    def overlap(self, i: int, j: int) -> np.ndarray:
        return np.isfinite(self.values[:, i] + self.values[:, j])

    def objection(self, measure: Measure, i: int, j: int) -> str | None:
        """Why `measure` says nothing about series `j` beside series `i`."""
        if reason := why_meaningless(measure, self.types[j], self.series[j].kind):
            return reason
        groups = {self.types[at].replace("interval", "ratio") for at in (i, j)}
        if measure in ("matching", "gower") and len(groups) > 1:
            return f"{self.types[j]} values do not compare with {self.types[i]} ones"
        return f"they share fewer than {LEAST_OVERLAP} steps" if self.overlap(i, j).sum() < LEAST_OVERLAP else None

    def score(self, measure: Measure, i: int, j: int) -> float:
        """NaN where it is undefined, as the correlation with a constant is."""
        if measure == "mahalanobis":
            profiles, precision = self._profiles
            return distances.mahalanobis(profiles[i], profiles[j], precision)
        both = self.overlap(i, j)
        weights = None if self.weights is None else self.weights[both] / self.weights[both].sum()
        x, y = (self.scaled if measure in DISTANCES else self.values)[:, [i, j]][both].T
        if measure in _ORDERS:  # per step, so that gaps do not make series look closer
            return distances.minkowski(
                x, y, _ORDERS[measure], np.full(len(x), 1 / len(x)) if weights is None else weights
            )
        if measure == "information":
            most = int(np.clip(len(x) ** (1 / 3), 2, 16))
            a, b = (levels(v, len(v) if self.types[at] == "nominal" else most) for v, at in ((x, i), (y, j)))
            return mutual_information(cross_table(a, b))
        if measure == "mic":
            return maximal_information(x, y)
        if self.types[j] == "nominal":  # the same word may have another position in each series
            position = {state: at for at, state in enumerate(self.series[i].states)}
            y = np.array([position.get(state, -1) for state in self.series[j].states], float)[y.astype(int)]
        return self._gower(x, y, i, j, weights) if measure == "gower" else _PLAIN[measure](x, y, weights)

    def _gower(self, x: Floats, y: Floats, i: int, j: int, weights: Floats | None) -> float:
        if self.types[i] == "nominal":
            differences = (x != y).astype(float)
        elif self.types[i] == "cyclical":
            differences = np.abs((x - y + 180) % 360 - 180) / 180
        else:
            differences = np.abs(x - y) / (np.ptp([x, y]) or 1)
        asymmetric = all(self.series[at].kind in ("binary", "amount") for at in (i, j))
        return distances.gower(differences, (x == 0) & (y == 0) & asymmetric, weights)

    @cached_property
    def _profiles(self) -> tuple[Floats, Floats]:
        """Each series' means over a few stretches of time, and their precision among the series.

        There are too few series to estimate a covariance between all steps, or even between these without shrinking.
        """
        from sklearn.covariance import oas

        parts = np.array_split(self.scaled, min(_STRETCHES, len(self.scaled)))
        profiles = np.ma.array([np.ma.masked_invalid(part).mean(axis=0) for part in parts])
        profiles = np.ma.where(np.ma.getmaskarray(profiles), profiles.mean(axis=0), profiles).filled(0).T
        numeric = [type not in ("nominal", "cyclical") for type in self.types]
        covariance = oas(profiles[numeric])[0]
        return profiles, np.linalg.inv(covariance + np.eye(len(covariance)) * (1e-6 * covariance.trace() + 1e-300))
