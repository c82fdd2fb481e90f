"""Readings that would make a table of some history far larger than the history is. Each function gives a note."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.times import DAY, iso

LARGEST_VALUE = 1e50
"""Beyond it, sums of squares and their products overflow."""


def without_strays(readings: Readings) -> tuple[Readings, list[str]]:
    """Without the few times, a hundredth at most at either end, that lie further from the rest than the rest span."""
    times = np.sort(readings.time, kind="stable")  # quick, since they come in sorted runs
    times = times[np.diff(times, prepend=times[:1] - 1) > 0]
    if len(times) < 10:
        return readings, []
    few = max(1, len(times) // 100)
    gaps = np.flatnonzero(np.diff(times) > max(times[-1 - few] - times[few], DAY))
    first = times[gaps[gaps < few].max(initial=-1) + 1]
    last = times[gaps[gaps >= few].min(initial=len(times) - 1)]
    stray = (readings.time < first) | (readings.time > last)
    return _without(readings, stray, f"dated far from the rest, which run from {iso(int(first))} to {iso(int(last))}")


def without_huge_values(readings: Readings) -> tuple[Readings, list[str]]:
    return _without(readings, np.abs(readings.value) > LARGEST_VALUE, f"beyond ±{LARGEST_VALUE:g}")


def only_series(readings: Readings, kept: NDArray[np.bool_]) -> tuple[Readings, list[str]]:
    names = [one.name for one, keep in zip(readings.series, kept, strict=True) if not keep]
    rest = readings.take(kept[readings.index])
    series = tuple(one for one, keep in zip(readings.series, kept, strict=True) if keep)
    note = f"left out {len(names):,} of {len(kept):,} series that cover little of the period, such as {names[0]}"
    return replace(rest, series=series, index=(np.cumsum(kept, dtype=np.int32) - 1)[rest.index]), [note]


def _without(readings: Readings, which: NDArray[np.bool_], why: str) -> tuple[Readings, list[str]]:
    if not (count := int(np.count_nonzero(which))):
        return readings, []
    at = which.argmax()
    example = f"{readings.series[readings.index[at]].name} at {iso(int(readings.time[at]))}"
    return readings.take(~which), [f"left out {count:,} reading{'s' * (count > 1)} {why}, such as {example}"]
