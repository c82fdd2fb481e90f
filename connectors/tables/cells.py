"""A table between its format and its meaning, and the report of what was inferred and refused on the way."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.exceptions import InputError

BLANK = r'^[\s,;|"]*$|^```\w*\s*$'
"""A line or a cell with nothing but separators, or the fence around text that was copied from a page."""


class TableError(InputError):
    """A table that cannot be read. `reason` is a metric label; `setting` is the one that would settle it."""

    def __init__(self, reason: str, cause: str, line: int | None = None, setting: str = "", choices: str = "") -> None:
        super().__init__(cause)
        self.reason, self.cause, self.line, self.setting, self.choices = reason, cause, line, setting, choices

    @staticmethod
    def of(error: OSError) -> "TableError":
        return TableError("unreadable", (error.strerror or "cannot be read").lower())

    def within(self, place: str) -> "TableError":
        return TableError(self.reason, f"in {place}, {self.cause}", self.line, self.setting, self.choices)

    def for_command(self, path: object) -> InputError:
        place = f"{path}, line {self.line}" if self.line else path
        option = "--" + self.setting.replace("_", "-")
        advice = " or ".join(f"{option} {choice}" for choice in self.choices.split())
        return InputError(f"{place}: {self.cause}" + (f"; give {advice}" if advice else ""))

    def for_config(self, path: object) -> str:
        advice = " or ".join(f'{self.setting} = "{choice}"' for choice in self.choices.split())
        return f"{path}: {self.cause}" + (f"; set {advice} in its [[file]] table" if advice else "")


@dataclass(frozen=True, slots=True)
class Cells:
    """Named columns of text, of floats, or of datetimes where the format has them."""

    frame: pl.DataFrame
    line: NDArray[np.int64]
    """Each row's line in the file, from 1."""
    units: Mapping[str, str] = field(default_factory=dict)
    preamble: str = ""
    """The text above the header."""
    separator: str = ""
    decimal: str = "point"
    """The mark that the columns of floats were written with."""
    stations: Mapping[str, str] = field(default_factory=dict)
    """Each column's station, where the header says."""

    def take(self, rows: NDArray[np.bool_]) -> "Cells":
        return self if rows.all() else replace(self, frame=self.frame.filter(rows), line=self.line[rows])


@dataclass(slots=True)
class Report:
    first_line: int = 1
    """Earlier lines are context: they help to infer, but were delivered and counted before."""
    inferred: list[str] = field(default_factory=list)
    doubts: dict[str, TableError] = field(default_factory=dict)
    """The checks of its own guesses that failed, each with the setting that settles it."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """Why each column that gives no series does not."""
    learned: dict[str, Any] = field(default_factory=dict)
    """The settings and other facts that the data proved, for its later parts, which may not prove them again."""
    assumed_utc: bool = False
    last_time: int | None = None
    last_ties: int = 0
    """How many rows have that time, if rows come faster than their stamps can show."""
    names_stations: bool = False
    """Whether a column says which station each row is from, so that the file's name need not."""
    rejected: Counter[str] = field(default_factory=Counter)
    samples: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The line and the cause of each reason's first refusal."""

    def refuse(self, reason: str, lines: NDArray[np.int64], causes: str | pl.Series, about: str = "") -> None:
        """Count a refusal on each of `lines`. `causes` is one for all, or the offending cell of each."""
        new = np.flatnonzero(lines >= self.first_line)
        if len(new):
            self.rejected[reason] += len(new)
            cause = causes if isinstance(causes, str) else f"{quoted(causes[int(new[0])])} {about}"
            self.samples.setdefault(reason, (int(lines[new[0]]), cause))

    def doubt(self, about: str, cause: str, line: int | None = None, setting: str = "", choices: str = "") -> None:
        """Only the first doubt `about` each thing is kept."""
        self.doubts.setdefault(about, TableError("doubt", cause, line, setting, choices))

    def allow_no_refusal(self) -> None:
        """Raise the first one as a TableError, for a table that must not lose a row."""
        for reason, (line, cause) in self.samples.items():
            raise TableError(reason, cause, line)

    def include(self, part: "Report", place: str) -> None:
        """Take over the report on one sheet."""
        self.inferred += [place, *part.inferred[1:]]
        self.doubts = {about: doubt.within(place) for about, doubt in part.doubts.items()} | self.doubts
        self.samples = {
            why: (line, f"in {place}, {cause}") for why, (line, cause) in part.samples.items()
        } | self.samples
        self.set_aside |= part.set_aside
        self.learned |= part.learned
        self.rejected += part.rejected
        self.assumed_utc |= part.assumed_utc
        self.names_stations |= part.names_stations
        self.last_time = part.last_time

    def columns_set_aside(self) -> str:
        return some([f"{name} ({why})" for name, why in self.set_aside.items()])

    def inferences(self, path: object) -> list[str]:
        notes = [f"{path}: {'; '.join(dict.fromkeys(self.inferred))}"] if self.inferred else []
        if self.set_aside:
            notes.append(f"{path}: not read: {self.columns_set_aside()}")
        return notes

    def notes(self, path: object) -> list[str]:
        notes = self.inferences(path) + [str(doubt.for_command(path)) for doubt in self.doubts.values()]
        for reason, (line, cause) in self.samples.items():
            more = self.rejected[reason] - 1
            notes.append(f"{path}, line {line}: skipped: {cause}" + (f" (and {more:,} more like it)" if more else ""))
        return notes


def find_column(cells: Cells, wanted: str, setting: str) -> str:
    """The column that a setting names, in any case, or numbers from 1."""
    names = cells.frame.columns
    known = {str(at): name for at, name in enumerate(names, 1)} | {name.casefold(): name for name in reversed(names)}
    if found := wanted if wanted in names else known.get(wanted.strip().casefold()):
        return found
    cause = f"there is no column {quoted(wanted)}, only {some(list(map(quoted, names)))}"
    raise TableError("no_column", cause, None, setting, "COLUMN")


def as_written(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell or "")


def quoted(cell: object) -> str:
    text = as_written(cell)
    return repr(text if len(text) <= 60 else text[:60] + "…")


def some(items: list[str], most: int = 8) -> str:
    return ", ".join(item[:80] for item in items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")


def distinct(text: pl.Series) -> tuple[list[str], NDArray[np.intp]]:
    """The different cells of a column in order of appearance, and each row's place among them. Null counts as ''."""
    text = text.fill_null("")
    if len(text) <= 2000:  # below this, polars' fixed costs outweigh its speed
        places: dict[str, int] = {}
        place = np.array([places.setdefault(cell, len(places)) for cell in text.to_list()], np.intp)
        return list(places), place
    values = text.unique(maintain_order=True)
    return values.to_list(), text.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.intp)


def sample(column: pl.Series) -> list[str]:
    """A few cells from the whole length of a column that is not numeric."""
    if column.dtype == pl.Float64:
        return []
    cells = column.drop_nulls()
    spread = (
        cells.gather(np.unique(np.linspace(0, len(cells) - 1, min(len(cells), 12)).astype(np.intp)))
        .cast(pl.String)
        .to_list()
    )
    return [cell.strip(" '") for cell in spread if cell.strip(" '")]
