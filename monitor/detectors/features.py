"""Series of any kind as plain numeric columns that a linear model can work on, and back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from connectors.series import Kind

_STATES = 4  # of a text series, the most frequent states are modelled


@dataclass(frozen=True, slots=True)
class Features:
    """A column per series, but two for an angle (sine, cosine) and one per frequent text state."""

    kinds: tuple[Kind, ...]
    series: NDArray[np.int64]
    """Each column's series, in ascending order."""
    part: NDArray[np.int64]
    """Which of its series' columns it is: 0 or 1 for an angle, the state's code for a text series."""

    @staticmethod
    def of(values: NDArray[np.float64], kinds: Sequence[Kind]) -> "Features":
        parts = [
            [0, 1] if kind == "angle" else _frequent(values[:, j]) if kind == "state" else [0]
            for j, kind in enumerate(kinds)
        ]
        series = np.repeat(np.arange(len(kinds)), [len(own) for own in parts])
        return Features(tuple(kinds), series, np.concatenate(parts).astype(np.int64))

    @property
    def first(self) -> NDArray[np.intp]:
        """Each series' first column."""
        return np.searchsorted(self.series, np.arange(len(self.kinds)))

    def having(self, *kinds: Kind) -> NDArray[np.bool_]:
        return np.array([kind in kinds for kind in self.kinds])[self.series]

    def positions_in(self, other: "Features") -> NDArray[np.int64]:
        """Where `other` has each of these columns; -1 where it has not."""
        there = {key: i for i, key in enumerate(other._keys())}
        return np.array([there.get(key, -1) for key in self._keys()], np.int64)

    def _keys(self) -> list[tuple[int, int, str]]:
        return [(j, part, self.kinds[j]) for j, part in zip(self.series.tolist(), self.part.tolist(), strict=True)]

    def encode(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """A counter becomes its increase since the row before, so its first row is missing, as is a reset."""
        columns = np.take(values, self.series, axis=1)
        for kind in {*self.kinds} & {"counter", "amount", "angle", "state"}:
            own = self.having(kind)
            x = columns[:, own]
            if kind == "counter":
                x = np.diff(x, axis=0, prepend=np.nan)
                x[x < 0] = np.nan
            elif kind == "amount":
                x = np.cbrt(x)
            elif kind == "angle":
                x = np.sin(np.radians(x + 90 * self.part[own]))
            else:
                x = np.where(np.isnan(x), np.nan, x == self.part[own])
            columns[:, own] = x
        return columns

    def decode(
        self, centre: NDArray[np.float64], reach: NDArray[np.float64], before: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Expected, low and high values per series, from columns' `centre` ± `reach` and each row's row `before`."""
        first = self.first
        middle, half = centre[:, first], reach[:, first]
        band = np.stack([middle, middle - half, middle + half])
        for j, kind in enumerate(self.kinds):
            if kind in ("count", "amount", "counter", "binary"):
                band[:, :, j] = np.clip(band[:, :, j], 0, 1 if kind == "binary" else np.inf)
            if kind == "counter":
                band[:, :, j] += before[:, j]
            elif kind == "amount":
                band[:, :, j] **= 3
            elif kind == "angle":
                east, north = centre[:, first[j]], centre[:, first[j] + 1]
                width = np.minimum(np.degrees(half[:, j] / np.maximum(np.hypot(east, north), 1e-9)), 180)
                band[:, :, j] = np.degrees(np.arctan2(east, north)) % 360 + np.outer([0, -1, 1], width)
            elif kind == "state":
                own = self.series == j
                likeliest = self.part[own][np.nan_to_num(centre[:, own]).argmax(axis=1)]
                band[0, :, j], band[1:, :, j] = np.where(np.isnan(middle[:, j]), np.nan, likeliest), np.nan
        return band


def _frequent(codes: NDArray[np.float64]) -> list[int]:
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=1)
    return sorted(np.argsort(-counts, kind="stable")[: min(_STATES, max(np.count_nonzero(counts), 1))].tolist())
