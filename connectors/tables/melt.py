"""Cells to readings: the time, the station and the series of each."""

from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from connectors.readings import Readings
from connectors.series import Series
from connectors.tables.cells import Cells, Report, TableError, quoted, some
from connectors.tables.columns.identity import Identity, bookkeeping, find_identity
from connectors.tables.columns.numbers import NumberReader
from connectors.tables.columns.values import interpret
from connectors.tables.limits import MAX_SERIES
from connectors.tables.names import tidy, unique_names, unit_in
from connectors.tables.settings import TableSettings
from connectors.tables.time.clock import Clock, find_clock
from connectors.tables.time.stamps import Stamps
from connectors.tables.time.zones import to_utc
from connectors.times import MINUTE


def melt(
    cells: Cells, settings: TableSettings, report: Report, *, untimed: bool = False, previous: int | None = None
) -> Readings:
    """The readings in `cells`. With `untimed`, the rows of a table without times are a minute apart."""
    if not cells.frame.height:
        return Readings.empty()
    clock = find_clock(cells, settings, report) or _no_clock(cells, untimed and not settings.time_column, report)
    cells, stamps = _timed_rows(cells, clock, report)
    names = [name for name in cells.frame.columns if name not in clock.columns]
    aside = bookkeeping(cells, names) | dict.fromkeys(clock.others, "another time")
    identity = find_identity(cells, [name for name in names if name not in aside], stamps.wall, settings, report)
    aside |= dict.fromkeys(identity.aliases, "another name")
    report.set_aside |= {name: why for name, why in aside.items() if name not in identity.columns}
    spoken_for = {*aside, *identity.columns, identity.unit}
    names = [name for name in names if name not in spoken_for]
    if len(names) * len(identity.labels) > MAX_SERIES:
        raise TableError("too_many_series", f"more than the limit of {MAX_SERIES:,} series")
    header = " ".join([*clock.columns, *(cells.units.get(name, "") for name in clock.columns)])
    time = to_utc(stamps, header, cells, settings.timezone, report, identity.group, previous)

    reader = NumberReader(cells, names, settings, report)
    wanted = np.isfinite(time) & (cells.line >= report.first_line)
    time, group = np.nan_to_num(time).astype(np.int64), identity.group.astype(np.int32)
    series: list[Series] = []
    size = len(names) * int(wanted.sum())
    index, times, values = np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size)
    end = 0
    for name in names:
        column = reader.read(name)
        own = interpret(column, _series(cells, name, identity), identity.group, cells.line, report)
        keep = np.isfinite(column.number) & wanted
        count = int(np.count_nonzero(keep))
        if count < len(keep):
            report.refuse("non_finite", cells.line[np.isinf(column.number)], f"an infinite value in {quoted(name)}")
        rows = keep if count < len(keep) else slice(None)
        # Only the series that have readings are listed.
        used = np.bincount(group[rows], minlength=len(own)) > 0 if len(own) > 1 else np.array([count > 0])
        place = slice(end, end := end + count)
        index[place] = (np.cumsum(used) - 1 + len(series))[group[rows]] if len(own) > 1 else len(series)
        times[place], values[place] = time[rows], column.number[rows]
        series += compress(own, used)
    if wanted.any():
        report.last_time = int(time[wanted][-1])
    return Readings(_distinctly_named(series), index[:end], times[:end], values[:end])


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
    written = lost.frame[clock.columns[0]].filter(filled)
    for name in clock.columns[1:2]:
        written = (
            written.cast(pl.String).fill_null("") + " " + lost.frame[name].filter(filled).cast(pl.String).fill_null("")
        )
    report.refuse("bad_time", lost.line[filled], written, "is not a time")
    zone = clock.stamps.zone
    return cells.take(timed), Stamps(
        clock.stamps.wall[timed], zone.filter(timed) if isinstance(zone, pl.Series) else zone
    )


def _series(cells: Cells, name: str, identity: Identity) -> list[Series]:
    """A column's series, one for each group of rows."""
    units = [cells.units.get(name) or unit_in(name)] * len(identity.labels)
    if name != identity.value:
        return [Series(f"{label}/{name}" if label else name, units[0]) for label in identity.labels]
    if identity.unit:
        given = cells.frame[identity.unit]
        rows = np.flatnonzero(given.is_not_null().to_numpy())
        groups, first = np.unique(identity.group[rows], return_index=True)
        for at, unit in zip(groups, given.gather(rows[first]), strict=True):
            units[at] = tidy(unit)[:40]
    return [Series(label or name, unit) for label, unit in zip(identity.labels, units, strict=True)]


def _distinctly_named(series: list[Series]) -> tuple[Series, ...]:
    """A label can spell the same name as another label with a column."""
    if len({one.name for one in series}) == len(series):
        return tuple(series)
    names = unique_names(one.name for one in series)
    return tuple(replace(one, name=name) for one, name in zip(series, names, strict=True))
