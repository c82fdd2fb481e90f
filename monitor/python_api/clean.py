"""`monitor.clean`"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.analysis.clean.output import is_parquet, long_table, wide_table, write_table
from monitor.analysis.clean.run import Cleaned, clean_readings
from monitor.analysis.common.folders import check_file, writing_to
from monitor.outputs.display import plural
from monitor.python_api.data import Given, paths_in, read_data
from monitor.python_api.keywords import ENGINE, READING, read_options
from monitor.python_api.results import Result, fields_of
from monitor.python_api.visits import given_marks


@dataclass(frozen=True, repr=False, kw_only=True)
class CleanResult(Result, Cleaned):
    notes: Sequence[str]
    """What was inferred or skipped in reading the data."""
    _given: Given = field(compare=False)

    def _frames(self) -> Mapping[str, Callable[[], Any]]:
        parts = {"estimates": "estimate", "flags": "flag", "low": "low", "high": "high"}
        frames = {name: partial(self._by_row, part) for name, part in parts.items()}
        frame = self._given.caller.frame
        return frames | {"readings": lambda: frame(long_table(self.series)), "faults": lambda: frame(self._faults())}

    def _summary(self) -> tuple[str, Sequence[pl.DataFrame]]:
        flags = np.bincount(np.concatenate([one.flag for one in self.series]), minlength=10).tolist()
        size = f"{plural(sum(flags[:9]), 'reading')} of {plural(len(self.series), 'series')}"
        headline = f"{size}: {flags[3]:,} suspect, {flags[4]:,} failed, and {flags[9]:,} more missing."
        return headline, [self._given.caller.local(self._faults())]

    def _faults(self) -> pl.DataFrame:
        rows = [
            (one.series.name, fault.start, fault.stop, fault.reason.name.lower(), fault.size)
            for one in self.series
            for fault in one.faults
        ]
        schema = {"series": str, "start": int, "end": int, "reason": str, "size": float}
        table = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
        return table.with_columns(pl.col("start", "end").cast(pl.Datetime("ms", "UTC")))

    def _by_row(self, part: str) -> Any:
        given = self._given
        if given.rows is None:
            return given.caller.frame(wide_table(self.series, part))
        if len(self.series) > 1 and len(np.unique(given.rows)) == len(given.rows) and not self._has_wide_rows():
            table, order = (
                long_table(self.series),
                np.argsort(np.concatenate([one.time for one in self.series]), kind="stable"),
            )
            position = np.concatenate([one.position for one in self.series])[order]
            place = np.full(given.height, np.nan)
            place[given.rows[position[position >= 0]]] = np.flatnonzero(position >= 0)
            return given.caller.by_row(_gathered(table, place))
        table = wide_table(self.series, part)
        return given.caller.by_row(
            _gathered(table, _places(given.row_times(), table["time"].dt.epoch("ms").to_numpy()))
        )

    def _has_wide_rows(self) -> bool:
        """Whether the caller's frame has a column for each series, however sparse."""
        return len(np.unique(self._given.inputs.readings.time)) == len(self._given.inputs.readings)


def _gathered(table: pl.DataFrame, place: NDArray[np.float64]) -> pl.DataFrame:
    return table.drop("time").select(pl.all().gather(pl.Series(place, nan_to_null=True).cast(pl.Int64)))


def _places(wanted: NDArray[np.float64], times: NDArray[np.int64]) -> NDArray[np.float64]:
    """Where each time of `wanted` is in `times`. A row without readings lies between its neighbours."""
    known = np.flatnonzero(~np.isnan(wanted))
    if (np.diff(wanted[known]) >= 0).all() or (np.diff(wanted[known]) <= 0).all():
        wanted = np.interp(np.arange(len(wanted)), known, wanted[known], left=np.nan, right=np.nan)
    return np.rint(np.interp(wanted, times, np.arange(len(times)))) + 0 * wanted


def clean(
    data: Any = None,
    *,
    config: Any = None,
    visits: Any = None,
    out: str | PathLike[str] | None = None,
    wide: bool = False,
    **settings: Any,
) -> CleanResult:
    """Flag every reading, and estimate those that are bad or missing.

    `data` is a pandas or polars frame or series, a 2-D array with a row per step, or paths. Without it, what the daemon
    of `config` has stored is read. `visits` is a frame or a file with `time,series,kind,offset,note`. With `out`, the
    command's table is written to that CSV or Parquet file, with a column per series if `wide`. `settings` are the
    command's other options and the config's keys for the engine. Bad input raises a ValueError.

    Each of the result's `series` has `time`, `value`, `flag`, `band` and `faults`.
    """
    options = read_options("clean", config, settings, READING | ENGINE)
    given = read_data(data, options, with_bad=True)
    marks, notes = given_marks(given, visits, options)
    if out:
        check_file(Path(out), [*given.files, *paths_in(visits), *paths_in(config)])
    result = clean_readings(given.inputs.readings, given.inputs.settings, marks)
    if out:
        table = (wide_table if wide else long_table)(result.series)
        with writing_to(Path(out)), Path(out).open("wb") as target:
            write_table(table, target, parquet=is_parquet(Path(out)), wide=wide)
    return CleanResult(**fields_of(result), notes=[*given.inputs.notes, *notes], _given=given)
