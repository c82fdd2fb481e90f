"""Files in; readings, or a frame of records, out. Each comes with notes on what was inferred and skipped."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.times import DAY, iso, now
from connectors.tables.cells import Report, TableError, some
from connectors.tables.columns.one_unit import OneUnit
from connectors.tables.columns.record_columns import attributes
from connectors.tables.formats.content import content_of, read_bytes
from connectors.tables.formats.typed import typed_cells
from connectors.tables.melt import melt
from connectors.tables.parts import read_cells, read_parts, refuse_settings, with_prefixes
from connectors.tables.paths import table_files
from connectors.tables.settings import LAYOUT_SETTINGS, TableSettings
from connectors.tables.size_limits import MAX_FILE_BYTES
from connectors.tables.stations import station_prefixes
from connectors.tables.time.stamps import days

_DEFAULTS = TableSettings()
_MOST_NOTES = 20


def read_readings(
    paths: Sequence[Path],
    settings: TableSettings | Callable[[Path], TableSettings] = _DEFAULTS,
    *,
    untimed: bool = False,
) -> tuple[Readings, list[str]]:
    """The readings of files, folders and patterns. With `untimed`, a table without times has a row per step.

    `settings` are for all the files, or a function gives them for each.
    """
    files = {file: settings(file) if callable(settings) else settings for path in paths for file in _expand(Path(path))}
    read: dict[Path, tuple[list[Readings], Report]] = {}
    failed: dict[Path, TableError] = {}
    for path, own in files.items():
        try:
            read[path] = _read_one(path, own, untimed)
        except TableError as error:
            failed[path] = error
    # A day's file may not show the order of its dates, where another from the same folder does.
    notes = []
    for path, failure in failed.items():
        proven = {
            report.learned.get(failure.setting) for file, (_, report) in read.items() if file.parent == path.parent
        }
        with _naming(path):
            if failure.setting in ("date_order", "compass") and len(answers := proven - {None}) == 1:
                read[path] = _read_one(path, files[path].model_copy(update={failure.setting: answers.pop()}), untimed)
            elif failure.reason == "empty" and read:
                notes.append(f"{path}: skipped: {failure.cause}")
            else:
                raise failure
    tables = {path: read[path][0] for path in files if path in read}
    notes += [note for path in tables for note in read[path][1].notes(path)]
    prefixes = [""]
    if len(tables) > 1:
        joined = [OneUnit().join(parts) for parts in tables.values()]
        prefixes = station_prefixes([path.absolute() for path in tables], joined)
    units = OneUnit()
    readings = units.join(with_prefixes(list(tables.values()), prefixes))
    notes += units.notes.values()
    if len(notes) > _MOST_NOTES:
        notes.sort(key=lambda note: "skipped: " not in note and "; give --" not in note)
        notes[_MOST_NOTES:] = [f"and {len(notes) - _MOST_NOTES:,} more notes; name fewer files to see them"]
    if any(prefixes):
        notes.append(f"the files share column names, so each is a station: {some(sorted(set(prefixes) - {''}))}")
    if (not untimed or readings.time.min()) and (wrong := _from_wrong_clocks(readings.time)).any():
        example = iso(readings.time[wrong][0])
        notes.append(f"skipped: {wrong.sum():,} readings from a clock that was wrong, such as {example}")
        readings = readings.take(~wrong)
    return readings, notes


def read_frame(path: Path, settings: TableSettings = _DEFAULTS) -> tuple[pl.DataFrame, list[str]]:
    """Any table, a row per data row, in order: Float64, String and Datetime (UTC) columns, with blanks null."""
    report = Report()
    with _naming(path):
        parts = read_cells(read_bytes(Path(path), MAX_FILE_BYTES), settings, report, null_words=False)
        report.allow_no_refusal()  # a row left out would shift the labels of those after it
        joined = pl.concat([part.frame for part in parts], how="diagonal")
        cells = replace(parts[0], frame=joined, line=np.concatenate([part.line for part in parts]))
        return attributes(cells, settings, report), report.notes(path)


def frame_readings(table: Any, settings: TableSettings = _DEFAULTS) -> Readings:
    """From a polars or pandas frame, a dict of columns or a 2-D array. Without times, rows are a minute apart."""
    return frame_readings_by_row(table, settings)[0]


def frame_readings_by_row(
    table: Any, settings: TableSettings = _DEFAULTS
) -> tuple[Readings, NDArray[np.intp], list[str]]:
    """As `frame_readings`, with the position of the row that each reading came from, and the notes."""
    refuse_settings(settings, "a data frame", "sheet", *LAYOUT_SETTINGS)
    report, units = Report(), OneUnit()
    melted = melt(typed_cells(table), settings, report, untimed=True)
    readings, rows = units.join([melted.readings]), np.concatenate([np.empty(0, np.intp), *melted.lines]) - 1
    return readings, rows, [*report.notes("the table"), *units.notes.values()]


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


def _read_one(path: Path, settings: TableSettings, untimed: bool) -> tuple[list[Readings], Report]:
    content, report = content_of(read_bytes(path, MAX_FILE_BYTES), settings.encoding), Report()
    return read_parts(content, settings, report, untimed=untimed), report


def _from_wrong_clocks(time: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Marks the times far from all the others that are in the future, or where a clock restarts: 1970 and 2000."""
    none, future = np.zeros(len(time), bool), now() + DAY
    restart = days(2000, 1, 1) * DAY
    if time.min() > restart + 60 * DAY and time.max() < future:
        return none
    doubtful = (np.abs(time) < 60 * DAY) | (np.abs(time - restart) < 60 * DAY) | (time > future)
    if doubtful.all():
        return none
    good = time[~doubtful]
    first, last = good.min(), good.max()
    # What runs on from the good times without a long gap is a forecast or a long record.
    stamps = np.unique(np.concatenate([time[doubtful], [first, last]]))
    gaps = np.flatnonzero((np.diff(stamps) > 400 * DAY) & ((stamps[1:] <= first) | (stamps[:-1] >= last)))
    low = max((stamps[at + 1] for at in gaps if stamps[at + 1] <= first), default=stamps[0])
    high = min((stamps[at] for at in gaps if stamps[at] >= last), default=stamps[-1])
    lost = (time < low) | (time > high)
    return none if 2 * lost.sum() > len(time) else lost
