"""Which columns say what a row is about, and which only keep the books."""

import re
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.quantities import split_entity
from connectors.core.words import SWITCH_WORDS
from connectors.tables.cells import Cells, Report, TableError, distinct, find_column, quoted, sample, some
from connectors.tables.column_names import PLACE, UNIT, VALUE, identity_stem, key, names_identity, tidy
from connectors.tables.columns.numbers import is_missing, is_number
from connectors.tables.settings import TableSettings
from connectors.tables.size_limits import MAX_SERIES
from connectors.tables.time.stamps import Times

_ROW_NUMBER = {"", "record", "recnbr", "index", "row", "unnamed0", "column1"}
_MAYBE_ROW_NUMBER = {"no", "nr", "n", "id", "rec", "seq", "sample", "scan", "entryid", "rowid", "recordid", "line"}
_BOOKKEEPING = re.compile(r"(?i)qn([_ ]\d+)?|eor|agency_cd")
_STATIONS = PLACE | {"id", "entity", "topic", "series"}
_QUANTITIES = {"metric", "variable", "var", "parameter", "param", "field", "measurement", "quantity"}
_SENSOR_IDS = {"sensorid", "sensorindex"}
_NUMBERED = {"station", "stn", "site", "device", "node", "logger", "channel"}
_REMARKS = {"state", "status", "mode", "note", "notes", "comment", "comments", "remark", "remarks", "event", "alarm"}
_MANY = 0.2
_INFLUX = {"result", "table"}


class Label(NamedTuple):
    """What a group of rows is called, and which parts of that are known to be its station and its quantity."""

    name: str = ""
    device: str = ""
    quantity: str = ""


@dataclass(frozen=True, slots=True)
class Identity:
    columns: list[str]
    labels: list[Label]
    """One for each group of rows; one empty label in a table without identifying columns."""
    group: NDArray[np.intp]
    value: str | None = None
    """In a long table, the column whose series take their labels alone as names."""
    unit: str | None = None
    """The column that gives their units."""
    aliases: tuple[str, ...] = ()
    """Columns that only name the same things again."""


def bookkeeping(cells: Cells, names: list[str]) -> dict[str, str]:
    """The columns among `names` that measure nothing, and what they are."""
    found = {}
    for name in names:
        word = key(name)
        if _BOOKKEEPING.fullmatch(name) or (name in _INFLUX and "_value" in names):
            found[name] = "a flag of the file's format"
        elif (word in _ROW_NUMBER and (word or name == "#")) or word in _MAYBE_ROW_NUMBER:
            column = cells.frame[name].head(1000).cast(pl.String).str.strip_chars()
            steps = column.cast(pl.Float64, strict=False).drop_nulls().diff().drop_nulls().to_numpy()
            if (np.abs(steps) == 1).mean() > 0.8 if len(steps) else word in _ROW_NUMBER - {"column1"} or name == "No":
                found[name] = "row numbers"
    return found


def find_identity(cells: Cells, names: list[str], wall: Times, settings: TableSettings, report: Report) -> Identity:
    """`names` are the columns left once the time is found."""
    frame = cells.frame
    value = next((name for name in names if key(name) in VALUE), None)
    if settings.id_column:
        columns = [find_column(cells, name, "id_column") for name in settings.id_column]
    else:
        columns = _named(frame, [name for name in names if name != value], wall)
        if len(columns) == len(names):
            columns = columns[:-1] if len(columns) > 1 else []
        rest = [name for name in names if name not in columns and name != value]
        rest = [name for name in rest if key(name) not in UNIT]
        if value and not columns and len(rest) == 1 and _could_name_values(frame[rest[0]]):
            columns = rest
        if more := _telling_apart(frame, [name for name in rest if name not in columns], columns, wall, value):
            columns += more
            report.learned["id_column"] = tuple(columns)
    unit = next((name for name in names if value and key(name) in UNIT and _is_words(frame[name])), None)
    if not columns:
        return Identity([], [Label()], np.zeros(frame.height, np.intp), value, unit)
    report.inferred.append(f"series named by {some(list(map(quoted, columns)))}")
    report.names_stations = any(identity_stem(name) in _STATIONS or key(name) in _SENSOR_IDS for name in columns)
    left = [name for name in names if name not in columns and key(name) not in UNIT]
    if not value and (len(left) == 1 or "entity_id" in columns):
        value = next((name for name in left if key(name) == "state"), None)
    aliases = tuple(name for name in left if names_identity(name) and _is_words(frame[name]) and len(left) > 1)
    return Identity(columns, *_groups(frame, columns), value, unit, aliases)


def _is_words(column: pl.Series) -> bool:
    cells = [cell for cell in sample(column) if not is_missing(cell)]
    return 2 * sum(map(is_number, cells)) < len(cells) and not all(cell.lower() in SWITCH_WORDS for cell in cells)


def _could_name_values(column: pl.Series) -> bool:
    """Beside nothing but a time and a value, words say what the value is of, unless they are remarks on it."""
    return key(column.name) not in _REMARKS and not column.has_nulls() and _is_words(column)


def _named(frame: pl.DataFrame, names: list[str], wall: Times) -> list[str]:
    """The columns whose names and cells both fit: stations first, one column to each meaning."""
    found: dict[str, str] = {}
    candidates = list(filter(names_identity, names))
    shared_times = bool(candidates) and _repeats(frame, [], wall) >= _MANY * frame.height
    snapshot = shared_times and len(np.unique(wall)) <= 2
    for name in candidates:
        column, stem = frame[name].cast(pl.String), identity_stem(name)
        kinds = column.drop_nulls().n_unique()
        if not kinds or (kinds == column.count() > (3 if key(name) == "id" else 50) and not snapshot):
            continue  # a serial number of the row
        if not _is_words(column):
            whole = not column.head(1000).str.contains(r"[.,]\d*[1-9]|^\s*-").any()
            # A numeric column called `sensor` is a measurement, unless it stays put or the rows need telling apart.
            plain = stem == key(name) and stem != "id"
            if not whole or (plain and kinds > 1 and not shared_times):
                continue
            if plain and kinds == 1 and stem not in _NUMBERED:
                continue
        found.setdefault(stem, name)
    if "name" in found and len(found) > 1:  # beside an id, a name mostly says the same; if not, it is found again
        del found["name"]
    return [found[stem] for stem in sorted(found, key=lambda stem: (stem not in PLACE, stem == "field"))]


def _repeats(frame: pl.DataFrame, columns: list[str], wall: Times) -> int:
    """How many rows have the time and the `columns` of an earlier one."""
    if not columns and ((steps := np.diff(wall)) > 0).all() | (steps < 0).all():
        return 0
    keys = pl.DataFrame([pl.Series("t", wall), *(frame[name].alias(str(at)) for at, name in enumerate(columns))])
    return frame.height - keys.n_unique()


def _telling_apart(
    frame: pl.DataFrame, names: list[str], known: list[str], wall: Times, value: str | None
) -> list[str]:
    """Where many rows share a time: the few columns of recurring labels that make them distinct, if there are any."""
    before = left = _repeats(frame, known, wall)
    found: list[str] = []
    if before < _MANY * frame.height:
        return found
    labels = [name for name in names[:50] if _recurs(frame[name], frame.height / (frame.height - before))]
    while labels and left and len(found) < 4 and len(found) + (not value) < len(names):
        after, _, best = min(
            (_repeats(frame, [*known, *found, name], wall), at, name) for at, name in enumerate(labels)
        )
        if after >= left:
            break
        left = after
        found.append(best)
        labels.remove(best)
    return [name for name in names if name in found] if left <= 0.05 * before else []


def _recurs(column: pl.Series, rows_per_time: float) -> bool:
    """Words may be labels. Numbers are only if they are whole, and about as many as the rows of one time."""
    if _is_words(column):
        return column.n_unique() <= max(len(column) / 2, 2 * rows_per_time)
    numbers = column.cast(pl.Float64, strict=False).to_numpy()
    return (
        column.n_unique() <= 1.5 * rows_per_time
        and len(column) >= 3 * rows_per_time
        and bool((numbers == np.floor(numbers)).all())
    )


def _groups(frame: pl.DataFrame, columns: list[str]) -> tuple[list[Label], NDArray[np.intp]]:
    parts = [frame[name].cast(pl.String).fill_null("") for name in columns]
    parts = [part.str.strip_suffix(".0") if frame[part.name].dtype == pl.Float64 else part for part in parts]
    joined = parts[0]
    for part in parts[1:]:
        joined = joined + "\x1f" + part
    if joined.n_unique() > MAX_SERIES:
        raise TableError(
            "too_many_series", f"more than the limit of {MAX_SERIES:,} series", None, "id_column", "COLUMN"
        )
    written, group = distinct(joined)
    stems = [identity_stem(name) for name in columns]
    measures = [stem in _QUANTITIES for stem in stems]
    # A `sensor` is a whole series' name by itself, a quantity beside a station, and a device beside a quantity.
    if not any(measures) and not PLACE.isdisjoint(stems):
        measures = [stem not in PLACE and stem != "id" for stem in stems]
    places: dict[str, int] = {}
    labels: list[Label] = []
    merged = []
    entities, known = list(map(key, columns)) == ["entityid"], any(measures) or not PLACE.isdisjoint(stems)
    for one in written:  # labels that differ only in their spaces are one
        cells = list(map(tidy, one.split("\x1f")))
        merged.append(places.setdefault(name := "/".join(filter(None, cells)), len(places)))
        if merged[-1] == len(labels) and entities:
            labels.append(Label(name, *split_entity(name)))
        elif merged[-1] == len(labels):
            device = [cell for cell, what in zip(cells, measures, strict=False) if cell and not what]
            labels.append(Label(name, "/".join(device) * known, "/".join(filter(None, compress(cells, measures)))))
    return labels, np.array(merged, np.intp)[group]
