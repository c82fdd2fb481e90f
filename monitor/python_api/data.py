"""The readings that a function is given: a frame, a series, an array, files, or what a config's daemon has stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.tables.cells import TableError
from connectors.tables.read import frame_readings_by_row
from monitor.analysis.common.job_inputs import Inputs, load, parse_period
from monitor.python_api.frames import Caller, accept
from monitor.python_api.keywords import Options


@dataclass(frozen=True)
class Given:
    inputs: Inputs
    """What a command would have loaded. Its `settings` include the keywords."""
    caller: Caller
    files: tuple[Path, ...] = ()
    rows: NDArray[np.intp] | None = None
    """For each reading, the position of its row in the caller's frame. None for files and the store."""
    height: int = 0
    """The number of rows in that frame."""

    @property
    def timed(self) -> bool:
        return self.inputs.readings.timed

    def row_times(self) -> NDArray[np.float64]:
        """The time of each of the caller's rows, in epoch ms; NaN for one that gave no reading."""
        times = np.full(self.height, np.nan)
        times[self.rows] = self.inputs.readings.time
        return times


def paths_in(data: Any) -> tuple[Path, ...]:
    given = data if isinstance(data, list | tuple) else [data]
    return tuple(map(Path, given)) if all(isinstance(one, str | PathLike) for one in given) else ()


def read_data(
    data: Any, options: Options, *, untimed: bool = False, with_bad: bool = False, skip_ignored: bool = False
) -> Given:
    """Never empty. The keywords are as for `load`; a frame needs no times in any case."""
    if data is not None and not paths_in(data):
        return _from_frame(data, options, with_bad)
    if data is None and not options.config:
        raise InputError("give a frame or files, or a config to read what its daemon has stored")
    if data is None:
        refuse_table_options(options, "says how to read a table, but none is given", allowed=("timezone",))
    _period(options, options.engine.timezone)  # so that a mistake is named by its keyword, and not as an option
    files = paths_in(data)
    inputs = load(
        files,
        options.config,
        options.start,
        options.end,
        options.table,
        untimed=untimed,
        with_bad=with_bad,
        skip_ignored=skip_ignored,
    )
    return Given(replace(inputs, settings=options.engine), Caller(zone=options.engine.timezone), files)


def refuse_table_options(options: Options, why: str, allowed: tuple[str, ...] = ()) -> None:
    for name in options.table.model_dump(exclude_defaults=True, exclude=set(allowed)):
        raise InputError(f"{name} {why}")


def _from_frame(data: Any, options: Options, with_bad: bool) -> Given:
    if options.table.encoding:
        raise InputError("encoding is for files, not for a data frame")
    table, caller = accept(data)
    engine = options.engine
    if caller.zone and "timezone" not in engine.model_fields_set:
        engine = engine.model_copy(update={"timezone": caller.zone})
    with table_errors():
        settings = options.table.model_copy(update={"timezone": engine.timezone})
        readings, rows, notes = frame_readings_by_row(table, settings)
    first, last = _period(options, engine.timezone)
    kept = (readings.time >= first) & (readings.time < last) & _usable(readings, with_bad)
    if not kept.any():
        raise InputError("there are no readings" + " in that period" * bool(options.start or options.end))
    if not kept.all():
        readings, rows = readings.take(kept), rows[kept]
    height = len(next(iter(table.values()))) if isinstance(table, dict) else len(table)
    inputs = Inputs(readings if with_bad else readings.good(), options.config, engine, notes)
    return Given(inputs, replace(caller, zone=caller.zone or engine.timezone), rows=rows, height=height)


def _usable(readings: Readings, with_bad: bool) -> NDArray[np.bool_] | bool:
    return with_bad or readings.bad is None or ~readings.bad


def _period(options: Options, timezone: str) -> tuple[float, float]:
    first, last = parse_period(options.start, options.end, timezone, ("start", "end"))
    return -np.inf if first is None else first, np.inf if last is None else last


@contextmanager
def table_errors() -> Iterator[None]:
    """The table reader's refusals, with the keyword that would settle them."""
    try:
        yield
    except TableError as error:
        raise InputError(error.cause + (f"; set {error.setting}" if error.setting else "")) from None
