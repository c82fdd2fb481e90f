"""A panel's series in the models' encoding, and estimates of them back in each series' own terms."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from monitor.analysis.clean.filling import Filled
from monitor.models.data.encoding import Encoding, extended
from monitor.models.data.roots import grows_noisy

T = TypeVar("T", bound=np.generic)


class Band(NamedTuple):
    estimate: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class Coded:
    """A series that is the noisier the higher it is, such as a count or a concentration, is coded by its root."""

    def __init__(self, series: Sequence[Series], values: NDArray[np.float64], *, roots: bool = True) -> None:
        """`values` has a row per series."""
        self._series = series
        self.rooted = np.array([roots and _grows_noisy(one, own) for one, own in zip(series, values, strict=True)])
        self.encoding = extended(Encoding(), series, self._evened(values), roots=False)

    def _evened(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        evened = values.copy()
        evened[self.rooted] = np.sqrt(np.maximum(values[self.rooted], 0))
        return evened.T

    def encode(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """From a row per series, a row per channel."""
        return np.ascontiguousarray(self.encoding.encode(self._evened(values)).T).clip(-1e3, 1e3)

    def by_channel(self, by_series: NDArray[T]) -> NDArray[T]:
        return by_series[np.ix_(self.encoding.series, self.encoding.series)]

    def _level(self, j: int, coded: NDArray[np.float64]) -> NDArray[np.float64]:
        """What values of series `j`'s first channel stand for."""
        c = self.encoding.first[j]
        level = coded * self.encoding.scale[c] + self.encoding.centre[c]
        return np.maximum(level, 0) ** 2 if self.rooted[j] else level

    def decode(self, filled: Filled, values: NDArray[np.float64]) -> list[Band]:
        """A band for each series. Where the models have nothing to say, its nearest readings speak."""
        whole = self.encoding.decode(filled.mean.T, np.zeros((values.shape[1] + 1, len(values)))).T
        bands = []
        for j, form in enumerate(self.encoding.forms):
            own = np.flatnonzero(self.encoding.series == j)
            mean, reach, nothing = filled.mean[own[0]], filled.reach[own[0]], np.full(values.shape[1], np.nan)
            if not form or np.isnan(mean).all():
                plain = _nearest(values[j])
                band = Band(plain, *[plain if np.nanmin(plain) == np.nanmax(plain) else nothing] * 2)
            elif form == "level":
                band = Band(*(self._level(j, mean + side * reach) for side in (0, -1, 1)))
            elif form == "counter":
                band = _totals(values[j], whole[j], reach * self.encoding.scale[own[0]])
            elif form == "angle" and not self._series[j].states:
                cosine, sine = filled.mean[own[:2]]
                across = np.hypot(sine * reach, cosine * filled.reach[own[1]]) / (cosine**2 + sine**2 + 1e-9)
                turn = np.minimum(np.degrees(across), 180)
                band = Band(whole[j], whole[j] - turn, whole[j] + turn)
            else:
                unsure = np.nan_to_num(filled.mean[own]).max(axis=0) < (0.4 if form == "state" else -np.inf)
                band = Band(np.where(unsure, _nearest(values[j]), whole[j]), nothing, nothing)
            bands.append(band)
        return bands


def _grows_noisy(series: Series, values: NDArray[np.float64]) -> bool:
    known = values[~np.isnan(values)]
    return series.kind in ("gauge", "count", "amount") and len(known) >= 50 and grows_noisy(known)


def _nearest(values: NDArray[np.float64]) -> NDArray[np.float64]:
    read = np.flatnonzero(~np.isnan(values))
    if not len(read):
        return values
    return values[read[np.rint(np.interp(np.arange(len(values)), read, np.arange(len(read)))).astype(np.intp)]]


def _totals(totals: NDArray[np.float64], gained: NDArray[np.float64], reach: NDArray[np.float64]) -> Band:
    """A counter in its gaps: what it gained across each is shared out as the estimated gains are."""
    n, read = len(totals), ~np.isnan(totals)
    rows = np.arange(n)
    before = np.maximum.accumulate(np.where(read, rows, -1))
    after = np.minimum.accumulate(np.where(read, rows, n)[::-1])[::-1]
    before, after = np.where(before < 0, after, before), np.where(after == n, before, after)
    course, doubt = np.cumsum(np.maximum(gained, 0) + 1e-9 * np.abs(gained).max() + 1e-300), np.cumsum(reach)
    start, rise = totals[before], totals[after] - totals[before]
    pinned = (after > before) & (rise >= 0)  # else the counter was reset, or the gap has only one end
    so_far, share = (
        course - course[before],
        (course - course[before]) / (course[after] - course[before] + 1e-300 + ~pinned),
    )
    estimate = start + np.where(pinned, rise * share, so_far)
    apart = np.abs(doubt - doubt[before])
    apart = np.where(pinned, apart * (doubt[after] - doubt) / (doubt[after] - doubt[before] + 1e-300 + ~pinned), apart)
    low = np.maximum(estimate - apart, np.where(before <= rows, start * (rise >= 0), -np.inf))
    return Band(estimate, low, np.minimum(estimate + apart, np.where(pinned, start + rise, np.inf)))
