"""Files in; readings, or a frame of records, out. Each comes with notes on what was inferred and skipped."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from connectors.errors import InputError
from connectors.readings import Readings
from connectors.tables.cells import Report, TableError, some
from connectors.tables.columns.attributes import attributes
from connectors.tables.content import unpack
from connectors.tables.formats import read_cells
from connectors.tables.limits import MAX_FILE_BYTES
from connectors.tables.melt import melt
from connectors.tables.paths import table_files
from connectors.tables.settings import TableSettings
from connectors.tables.stations import station_prefixes, with_prefix
from connectors.tables.time.stamps import days
from connectors.tables.typed import typed_cells
from connectors.times import DAY, iso, now

_DEFAULTS = TableSettings()
_MOST_NOTES = 20


def read_readings(
    paths: Sequence[Path], settings: TableSettings = _DEFAULTS, *, untimed: bool = False
) -> tuple[Readings, list[str]]:
    """The readings of files, folders and patterns. With `untimed`, a table without times has a row per step."""
    files = list(dict.fromkeys(file for path in paths for file in _expand(Path(path))))
    read: dict[Path, tuple[Readings, Report]] = {}
    failed: dict[Path, TableError] = {}
    for path in files:
        try:
            read[path] = _read_one(path, settings, untimed)
        except TableError as error:
            failed[path] = error
    # A day's file may not show the order of its dates, where another from the same folder does.
    notes = []
    for path, failure in failed.items():
        proven = {report.learned.get("date_order") for file, (_, report) in read.items() if file.parent == path.parent}
        with _naming(path):
            if failure.setting == "date_order" and len(orders := proven - {None}) == 1:
                read[path] = _read_one(path, settings.model_copy(update={"date_order": orders.pop()}), untimed)
            elif failure.reason == "empty" and read:
                notes.append(f"{path}: skipped: {failure.cause}")
            else:
                raise failure
    files = [path for path in files if path in read]
    notes += [note for path in files for note in read[path][1].notes(path)]
    if len(notes) > _MOST_NOTES:
        notes.sort(key=lambda note: "skipped: " not in note)
        notes[_MOST_NOTES:] = [f"and {len(notes) - _MOST_NOTES:,} more notes; name fewer files to see them"]
    parts = [read[path][0] for path in files]
    prefixes = station_prefixes([path.absolute() for path in files], parts)
    if any(prefixes):
        notes.append(f"the files share column names, so each is a station: {some(sorted(set(prefixes) - {''}))}")
    readings = Readings.join(list(map(with_prefix, parts, prefixes)))
    return (readings if untimed and not readings.time.min() else _without_lost_clocks(readings, notes)), notes


def read_frame(path: Path, settings: TableSettings = _DEFAULTS) -> tuple[pl.DataFrame, list[str]]:
    """Any table, a row per data row, in order: Float64, String and Datetime (UTC) columns, with blanks null."""
    report = Report()
    with _naming(path):
        parts = read_cells(_content(Path(path)), settings, report, null_words=False)
        for reason, (line, cause) in report.samples.items():  # a row left out would shift the labels of those after it
            raise TableError(reason, cause, line)
        joined = pl.concat([part.frame for part in parts], how="diagonal")
        cells = replace(parts[0], frame=joined, line=np.concatenate([part.line for part in parts]))
        return attributes(cells, settings, report), report.notes(path)


def frame_readings(table: Any, settings: TableSettings = _DEFAULTS) -> Readings:
    """From a polars or pandas frame, a dict of columns or a 2-D array. Without times, rows are a minute apart."""
    return melt(typed_cells(table), settings, Report(), untimed=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise error.for_command(path) from None


def _expand(path: Path) -> list[Path]:
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 - Path.exists raises on a name that is too long
        return [path]
    if files := table_files(path):
        return files
    raise InputError(f"{path}: " + ("the folder has no tables" if os.path.isdir(path) else "no such file"))  # noqa: PTH112


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return unpack(file, MAX_FILE_BYTES)
    except OSError as error:
        raise TableError.of(error) from None


def _read_one(path: Path, settings: TableSettings, untimed: bool) -> tuple[Readings, Report]:
    report = Report()
    parts = read_cells(_content(path), settings, report)
    rows = sum(part.frame.height for part in parts)
    readings = Readings.join([melt(part, settings, report, untimed=untimed) for part in parts])
    for reason in ("malformed", "line_too_long", "bad_time"):
        if (count := report.rejected[reason]) > (0 if not len(readings) else max(5, rows / 2)):
            line, cause = report.samples[reason]
            raise TableError(reason, cause + (f"; {count - 1:,} more rows are like it" if count > 1 else ""), line)
    if not len(readings):
        aside = f"; not read: {report.columns_set_aside()}" if report.set_aside else ""
        raise TableError("empty", f"there are no readings{aside}" if rows else "there are no rows")
    return readings, report


def _without_lost_clocks(readings: Readings, notes: list[str]) -> Readings:
    """Leave out times far from all the others that are in the future, or where a clock restarts: 1970 and 2000."""
    time, future = readings.time, now() + DAY
    restart = days(2000, 1, 1) * DAY
    if time.min() > restart + 60 * DAY and time.max() < future:
        return readings
    doubtful = (np.abs(time) < 60 * DAY) | (np.abs(time - restart) < 60 * DAY) | (time > future)
    if doubtful.all():
        return readings
    good = time[~doubtful]
    first, last = good.min(), good.max()
    # What runs on from the good times without a long gap is a forecast or a long record.
    stamps = np.unique(np.concatenate([time[doubtful], [first, last]]))
    gaps = np.flatnonzero((np.diff(stamps) > 400 * DAY) & ((stamps[1:] <= first) | (stamps[:-1] >= last)))
    low = max((stamps[at + 1] for at in gaps if stamps[at + 1] <= first), default=stamps[0])
    high = min((stamps[at] for at in gaps if stamps[at] >= last), default=stamps[-1])
    lost = (time < low) | (time > high)
    if not lost.any() or 2 * lost.sum() > len(time):
        return readings
    notes.append(f"skipped: {lost.sum():,} readings from a clock that was wrong, such as {iso(time[lost][0])}")
    return readings.take(~lost)
