"""Cells to readings: the time, the station and the series of each."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.quantities import quantity_of
from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import MINUTE
from connectors.tables.cells import Cells, Report, TableError, distinct, quoted, some
from connectors.tables.column_names import tidy, unique_names, unit_in
from connectors.tables.columns.id_columns import Identity, bookkeeping, find_identity
from connectors.tables.columns.interpretation import Values, doubt_codes, interpret
from connectors.tables.columns.numbers import NumberReader, is_missing
from connectors.tables.columns.quality_flags import find_bad_rows, find_flags
from connectors.tables.settings import TableSettings
from connectors.tables.size_limits import MAX_SERIES
from connectors.tables.time.order import check_order, spread
from connectors.tables.time.stamps import Stamps
from connectors.tables.time.time_columns import Clock, find_clock
from connectors.tables.time.zones import to_utc


@dataclass(frozen=True, slots=True)
class Melted:
    readings: Readings
    """A name is listed once for each of its units, until `OneUnit` has joined them."""
    lines: list[NDArray[np.int64]]
    """Put end to end: the line that each reading came from."""


def melt(
    cells: Cells, settings: TableSettings, report: Report, *, untimed: bool = False, previous: int | None = None
) -> Melted:
    """The readings in `cells`. With `untimed`, the rows of a table without times are a minute apart."""
    if not cells.frame.height:
        return Melted(Readings.empty(), [])
    clock = find_clock(cells, settings, report) or _no_clock(cells, untimed, report)
    cells, stamps = _timed_rows(cells, clock, report)
    identity, names, flags = _roles(cells, clock, stamps, settings, report)
    header = " ".join([*clock.columns, *(cells.units.get(name, "") for name in clock.columns)])
    moments = to_utc(stamps, header, cells, settings.timezone, report, identity.group, previous)
    timed = np.isfinite(moments)
    time = np.nan_to_num(moments).astype(np.int64)
    fast = check_order(cells.take(timed), time[timed], identity.group[timed], report)
    wanted = timed & (cells.line >= report.first_line)
    bad_rows = find_bad_rows(cells, flags, names, settings, report)

    reader = NumberReader(cells, names, settings, report)
    series: list[Series] = []
    lines = []
    size, end = len(names) * int(wanted.sum()), 0
    index, times, numbers, bad = (
        np.empty(size, np.int32),
        np.empty(size, np.int64),
        np.empty(size),
        np.zeros(size, bool),
    )
    for name, own in zip(names, _series(cells, names, identity), strict=True):
        values = interpret(reader.read(name), own, identity.group, cells.line, settings, report)
        if name == identity.value and identity.unit:
            values = _with_unit_column(values, cells.frame[identity.unit])
        marked = bad_rows.get(name)
        if (impossible := doubt_codes(name, values, cells.line, report)) is not None:
            values = replace(values, series=[replace(one, kind="angle") for one in values.series])
            marked = impossible if marked is None else marked | impossible
        given = np.isfinite(values.number)
        keep, own_time = given & wanted, time
        if fast:
            own_time = time.copy()
            own_time[given] = spread(time[given], identity.group[given])
        count = int(np.count_nonzero(keep))
        if count < len(keep):
            report.refuse("non_finite", cells.line[np.isinf(values.number)], f"an infinite value in {quoted(name)}")
        rows, place = keep if count < len(keep) else slice(None), slice(end, end := end + count)
        # Only the series that have readings are listed.
        several = len(values.series) > 1
        used = np.bincount(values.index[rows], minlength=len(values.series)) > 0 if several else np.array([count > 0])
        index[place] = (np.cumsum(used) - 1 + len(series))[values.index[rows]] if several else len(series)
        times[place], numbers[place] = own_time[rows], values.number[rows]
        if marked is not None:
            bad[place] = marked[rows]
        series += compress(values.series, used)
        lines.append(cells.line[rows])
        _check_series(len(series))
    if wanted.any():
        report.last_time = int(time[wanted][-1])
        report.last_ties = int((time == report.last_time).sum()) if fast else 0
    return Melted(
        Readings(tuple(series), index[:end], times[:end], numbers[:end], bad[:end] if bad.any() else None), lines
    )


def _no_clock(cells: Cells, untimed: bool, report: Report) -> Clock:
    if not untimed:
        cause = f"found no dates or times in the columns {some(list(map(quoted, cells.frame.columns)))}"
        raise TableError("no_time", cause, None, "time_column", "COLUMN")
    report.inferred.append("no time column, so each row is one step")
    steps = [name for name in cells.frame.columns[:1] if name.lower() in ("t", "time", "step")]
    return Clock([], Stamps(np.arange(cells.frame.height, dtype=np.float64) * MINUTE, "Z"), steps)


def _timed_rows(cells: Cells, clock: Clock, report: Report) -> tuple[Cells, Stamps]:
    """Leave out the rows without a time, such as a footer. Those with anything in them are counted."""
    timed = np.isfinite(clock.stamps.wall)
    if timed.all():
        return cells, clock.stamps
    lost = cells.take(~timed)
    filled = np.any([column.is_not_null().to_numpy() for column in lost.frame], axis=0)
    texts = (lost.frame[name].filter(filled).cast(pl.String).str.strip_suffix(".0") for name in clock.columns)
    written = pl.select(pl.concat_str(texts, separator=" ", ignore_nulls=True)).to_series()
    report.refuse("bad_time", lost.line[filled], written, "is not a time")
    zone = clock.stamps.zone
    return cells.take(timed), Stamps(
        clock.stamps.wall[timed], zone.filter(timed) if isinstance(zone, pl.Series) else zone
    )


def _roles(
    cells: Cells, clock: Clock, stamps: Stamps, settings: TableSettings, report: Report
) -> tuple[Identity, list[str], dict[str, str | None]]:
    """What the rows are about, the columns that hold values, and the columns of flags."""
    names = [name for name in cells.frame.columns if name not in clock.columns]
    aside = bookkeeping(cells, names) | dict.fromkeys(clock.others, "another time")
    flags = find_flags(cells, [name for name in names if name not in clock.others], settings)
    aside |= {name: f"flags of {quoted(of)}" if of else "flags" for name, of in flags.items()}
    identity = find_identity(cells, [name for name in names if name not in aside], stamps.wall, settings, report)
    aside |= dict.fromkeys(identity.aliases, "another name")
    report.set_aside |= {name: why for name, why in aside.items() if name not in identity.columns}
    spoken_for = {*aside, *identity.columns, identity.unit}
    names = [name for name in names if name not in spoken_for]
    _check_series(len(names) * len(identity.labels))
    return identity, names, flags


def _check_series(count: int) -> None:
    if count > MAX_SERIES:
        raise TableError("too_many_series", f"more than the limit of {MAX_SERIES:,} series")


def _series(cells: Cells, names: list[str], identity: Identity) -> list[list[Series]]:
    """For each column its series, one for each group of rows."""
    found = []
    for name in names:
        unit, station = cells.units.get(name) or unit_in(name), cells.stations.get(name, "")
        for label, device, quantity in identity.labels:
            if name == identity.value and label:
                found.append(Series(label, unit, device=device, quantity=quantity_of(quantity or name * bool(device))))
            else:
                device = "/".join(filter(None, [device or ("" if quantity else label), station]))
                quantity = "/".join(filter(None, [quantity, name.removeprefix(f"{station}/")])) if device else ""
                whole = f"{label}/{name}" if label else name
                found.append(Series(whole, unit, device=device, quantity=quantity_of(quantity)))
    if len({one.name for one in found}) < len(found):  # a label can spell the same as another label with a column
        found = [
            replace(one, name=name) for one, name in zip(found, unique_names(one.name for one in found), strict=True)
        ]
    return [found[at : at + len(identity.labels)] for at in range(0, len(found), len(identity.labels))]


def _with_unit_column(values: Values, column: pl.Series) -> Values:
    written, unit = distinct(column)
    units = ["" if is_missing(one) and one != "mm" else one[:40] for one in map(tidy, written)]
    numeric = np.array([not one.states for one in values.series])[values.index]
    return values.by_unit(["", *units], (unit + 1) * numeric)
