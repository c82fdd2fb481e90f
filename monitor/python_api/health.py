"""`monitor.health`"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import polars as pl

from connectors.core.exceptions import InputError
from monitor.analysis.common.folders import check_folder
from monitor.analysis.health.assessment import Health, SeriesHealth, assess
from monitor.analysis.health.outputs import COLUMNS, FILES, write_report
from monitor.outputs.display import plural
from monitor.python_api.data import paths_in, read_data
from monitor.python_api.frames import Caller, rows_of
from monitor.python_api.keywords import ENGINE, READING, read_options
from monitor.python_api.results import Result, fields_of
from monitor.python_api.visits import given_marks


@dataclass(frozen=True, repr=False, kw_only=True)
class HealthResult(Result, Health):
    notes: Sequence[str]
    """What was inferred or skipped in reading the data."""
    _caller: Caller = field(compare=False)

    def _frames(self) -> Mapping[str, Callable[[], Any]]:
        months = {"months": lambda: self._caller.frame(_table(self.months).select("month", *COLUMNS))}
        return (months if self.months else {}) | {
            "series": lambda: self._caller.frame(_table(self.rows).select(COLUMNS))
        }

    def _summary(self) -> tuple[str, Sequence[pl.DataFrame]]:
        needy = sum(row.need >= 1 for row in self.rows)
        table = _table(self.rows).select("series", "availability", "flagged", "advice")
        return f"A visit is advised for {needy:,} of {plural(len(self.rows), 'series')}.", [table]


def _table(rows: Sequence[SeriesHealth]) -> pl.DataFrame:
    return rows_of(SeriesHealth, rows, ("since",)).fill_nan(None)


def health(
    data: Any = None,
    *,
    config: Any = None,
    visits: Any = None,
    every: Literal["month"] | None = None,
    out: str | PathLike[str] | None = None,
    **settings: Any,
) -> HealthResult:
    """Rank the sensors by their need for a visit, and say what is wrong with each.

    `data`, `config`, `visits` and `settings` are as for `clean`. `every="month"` gives a row for each series in each
    month. With `out`, the command's report is written to that folder. Bad input raises a ValueError.

    The result has `rows` and `months`.
    """
    if every not in (None, "month"):
        raise InputError(f'every: {every!r} is not "month"')
    options = read_options("health", config, settings, READING | ENGINE)
    given = read_data(data, options, with_bad=True)
    marks, notes = given_marks(given, visits, options)
    inputs, notes = given.inputs, [*given.inputs.notes, *notes]
    if out:
        check_folder(Path(out), FILES, [*given.files, *paths_in(visits)])
    result = assess(inputs.readings, inputs.settings, marks, monthly=bool(every))
    notes += result.left_out
    if out:
        write_report(result, Path(out), inputs.settings.timezone, marks, notes)
    return HealthResult(**fields_of(result), notes=notes, _caller=given.caller)
