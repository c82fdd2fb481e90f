"""The attributes that one series gives a record, as far as they are meaningful for its kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.series import SWITCH
from connectors.core.times import DAY, HOUR, MONDAY, WEEK, format_duration
from monitor.analysis.common import features
from monitor.analysis.common.features import Floats
from monitor.config.clustering import Feature, RecordKind
from monitor.grid.table import Table

OFF_PATTERN = "off pattern"
Column = tuple[str, pl.Series, float | None]
"""A feature's name, its value for each stretch, and its period if it is cyclical."""


@dataclass(frozen=True)
class Stretches:
    """The grid rows that each record covers."""

    rows: NDArray[np.intp]
    """`[stretch, step]`, padded with -1."""
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    clock: NDArray[np.int64]
    kind: RecordKind
    cycle: int

    @staticmethod
    def of(table: Table, kind: RecordKind, period: int) -> "Stretches":
        n = len(table.time)
        first = np.arange(n if kind == "readings" else 1)
        place = np.zeros(n, np.intp) if kind == "readings" else np.arange(n)
        if kind == "periods":
            if period < 2 * table.step:
                step = format_duration(table.step)
                raise InputError(f"a period of {format_duration(period)} must hold at least two steps of {step}")
            clock = table.clock - MONDAY * (period % WEEK == 0)
            number = np.maximum.accumulate(clock // period)
            first = np.unique(number, return_index=True)[1]
            # By the wall clock, so that a day on which summer time starts lines up with the others.
            place = np.maximum(clock - number * period, 0) // table.step
        length = np.diff(first, append=n)
        if len(first) * place.max() > 100 * n:  # periods far longer than the readings last
            place = np.arange(n) - np.repeat(first, length)
        rows = np.full((len(first), place.max() + 1), -1)
        rows[np.repeat(np.arange(len(first)), length), place] = np.arange(n)
        # The periods that the window cuts short would stand out for that reason alone.
        whole = 2 * length > np.median(length)
        first, length, rows = first[whole], length[whole], rows[whole]
        end = table.time[first + length - 1] + table.step
        return Stretches(rows, table.time[first], end, table.clock[first], kind, period if kind == "periods" else DAY)

    def cut(self, values: Floats) -> Floats:
        return np.append(values, np.nan)[self.rows]


def series_features(table: Table, j: int, stretches: Stretches, wanted: Sequence[Feature]) -> Iterator[Column]:
    series, values = table.series[j], table.values[:, j]
    whole_series = stretches.kind == "series"
    if series.kind == "binary" and stretches.kind == "readings":
        yield "", pl.Series(SWITCH).gather(pl.Series(values.round(), nan_to_null=True).cast(pl.Int64).clip(0, 1)), None
    elif series.kind == "state":
        states = pl.Series(features.commonest(stretches.cut(values)), nan_to_null=True).cast(pl.Int64)
        yield "state" * whole_series, pl.Series(series.states, dtype=pl.String).gather(states), None
    elif series.kind == "angle":
        yield "direction" * whole_series, _column(features.mean_direction(stretches.cut(values))), 360
    else:
        values = features.increments(values) * (HOUR / table.step) if series.kind == "counter" else values
        rate = "per hour " * (series.kind == "counter")
        for name, feature, period in _of_numbers(values, table, stretches, wanted, series.kind in ("amount", "binary")):
            yield f"{rate * (not whole_series)}{name}", _column(feature), period


def _column(values: Floats) -> pl.Series:
    """Without the last digits of sums, which would pass for differences between equal records."""
    return pl.Series(values, nan_to_null=True).round_sig_figs(10)


def _of_numbers(
    values: Floats, table: Table, stretches: Stretches, wanted: Sequence[Feature], rare: bool
) -> Iterator[tuple[str, Floats, float | None]]:
    cut = stretches.cut(values)
    if stretches.kind == "readings":
        yield "", cut[:, 0], None
        if "seasonal" in wanted:
            yield "seasonal z", features.standardised(features.without_season(values, table)[None])[0], None
        return
    if stretches.kind != "series" and rare:  # every other feature of rain or a switch would repeat its mean
        yield "mean", features.mean(cut), None
        return
    if stretches.kind == "periods":
        cut, off = features.against_pattern(cut)
        yield OFF_PATTERN, off, None
    if stretches.kind == "series":  # series in different units compare only by their shape
        cut = features.standardised(cut)
        if "aggregates" in wanted:
            yield "skewness", features.mean(cut**3), None
            yield "roughness", np.sqrt(features.mean(np.diff(cut) ** 2)), None
            yield "share unchanged", features.mean(1 - np.sign(np.abs(np.diff(cut)))), None
    elif "aggregates" in wanted:
        yield "mean", features.mean(cut), None
        yield "deviation", features.deviation(cut), None
    if "seasonal" in wanted:
        rest = features.without_season(values, table)[None]
        if stretches.kind == "periods":
            yield "seasonal z", features.mean(stretches.cut(features.standardised(rest)[0])), None
        elif (spread := features.deviation(values[None])) > 0:
            yield "seasonal share", np.round(1 - (features.deviation(rest) / spread) ** 2, 6), None
    if "fourier" in wanted:
        turns = stretches.cut(table.clock % stretches.cycle / stretches.cycle)
        for order in (order for order in (1, 2, 3) if 2 * order * table.step < stretches.cycle):
            amplitude, peak = features.harmonic(cut, order * turns)
            yield f"{format_duration(stretches.cycle // order)} cycle", amplitude, None
            if order == 1:
                hours = stretches.cycle / HOUR
                yield "peak hour", np.where(amplitude > 0, peak * hours, np.nan), hours
    if "wavelet" in wanted:
        for level, size in list(enumerate(features.haar_details(cut, 7)))[::2]:
            yield f"{format_duration(table.step * 2**level)} detail", size, None
