"""Features of series. They work on arrays of `[stretch, step]`, with NaN for gaps."""

import numpy as np
from numpy.typing import NDArray

from monitor.grid.table import Table

Floats = NDArray[np.float64]


def mean(stretches: Floats) -> Floats:
    count = np.isfinite(stretches).sum(axis=1)
    return np.nansum(stretches, axis=1) / np.where(count, count, np.nan)


def deviation(stretches: Floats) -> Floats:
    enough = np.isfinite(stretches).sum(axis=1) > 1
    return np.where(enough, np.sqrt(mean((stretches - mean(stretches)[:, None]) ** 2)), np.nan)


def mean_direction(degrees: Floats) -> Floats:
    return np.degrees(np.arctan2(mean(np.sin(np.radians(degrees))), mean(np.cos(np.radians(degrees))))) % 360


def commonest(states: Floats) -> Floats:
    """Of small whole numbers."""
    row, step = np.nonzero(np.isfinite(states))
    counts = np.zeros((len(states), int(states[row, step].max(initial=0)) + 1))
    np.add.at(counts, (row, states[row, step].astype(int)), 1)
    return np.where(counts.any(axis=1), counts.argmax(axis=1), np.nan)


def harmonic(stretches: Floats, turns: Floats) -> tuple[Floats, Floats]:
    """The Fourier amplitude, and the peak as a part of a turn, of a cycle that has made `turns` at each step."""
    centred, angle = stretches - mean(stretches)[:, None], 2 * np.pi * turns
    cosine, sine = 2 * mean(centred * np.cos(angle)), 2 * mean(centred * np.sin(angle))
    return np.hypot(cosine, sine), np.arctan2(sine, cosine) / (2 * np.pi) % 1


def haar_details(stretches: Floats, levels: int) -> list[Floats]:
    """The size of the Haar wavelet coefficients at scales of 1, 2, 4 ... steps."""
    sizes: list[Floats] = []
    while len(sizes) < levels and stretches.shape[1] >= 2:
        even, odd = stretches[:, :-1:2], stretches[:, 1::2]
        sizes.append(np.sqrt(mean((even - odd) ** 2)) / 2)
        stretches = np.where(np.isnan(even), odd, np.where(np.isnan(odd), even, (even + odd) / 2))
    return sizes


def against_pattern(stretches: Floats) -> tuple[Floats, Floats]:
    """The stretches with their gaps filled from their usual course, and how far each strays from that course.

    Without the filling, a day that lacks its night would look warm.
    """
    centred = np.ma.masked_invalid(stretches - mean(stretches)[:, None])
    seen = (~np.ma.getmaskarray(centred)).sum(axis=1)
    full = centred[seen >= np.median(seen[seen > 0])] if seen.any() else centred
    pattern = np.ma.median(full, axis=0).filled(np.nan)
    pattern[2 * full.count(axis=0) <= len(full)] = np.nan
    level = mean(stretches - pattern)[:, None]
    return np.where(np.isnan(stretches), level + pattern, stretches), deviation(stretches - pattern)


def standardised(stretches: Floats) -> Floats:
    """z-scores. A constant stretch gives zeros."""
    spread = deviation(stretches)
    return (stretches - mean(stretches)[:, None]) / np.where(spread > 0, spread, 1)[:, None]


def increments(totals: Floats) -> Floats:
    """What a running total gained at each step. A reset is a gap."""
    gained = np.diff(totals, prepend=np.nan)
    return np.where(gained >= 0, gained, np.nan)


def without_season(values: Floats, table: Table) -> Floats:
    """Less the level and the daily and weekly cycles."""
    from monitor.models.data.seasons import fit_seasons

    return values - fit_seasons(values[:, None], table.clock).at(table.clock)[0]
