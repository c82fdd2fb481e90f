"""Which columns hold a table's time, and what they say."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from connectors.tables.cells import Cells, Report, TableError, quoted, sample, some
from connectors.tables.names import LOOSE_TIME, TIME, ZONE, key, names_time, tokens
from connectors.tables.settings import TableSettings
from connectors.tables.time.numeric import EARLIEST, LATEST, clock_text, from_number, from_parts, iso_dates
from connectors.tables.time.stamps import ORDER_NAMES, Stamps, has_clock, is_clock, is_written_date, parse_stamps
from connectors.tables.time.zones import offset_of
from connectors.times import DAY

_PARTS = {
    "year": "year yyyy yy yr jahr annee ano anno",
    "month": "month mo mon mm monat mois mes mese",
    "day": "day dd dy da tag jour dia giorno",
    "doy": "doy dayofyear julianday jday yday",
    "hour": "hour hh hr hhmm hourminute stunde heure hora ora time zeit uhrzeit",
    "minute": "minute min mn mi mm minuto",
    "second": "second sec ss sekunde",
}
_FIRST_CHOICE = {"time", "timestamp", "ts", "datetime", "lastchanged"}


@dataclass(frozen=True, slots=True)
class Clock:
    columns: list[str]
    """The columns that the time was made from."""
    stamps: Stamps
    others: list[str]
    """Further columns of times and zones, which are no series."""


def find_clock(cells: Cells, settings: TableSettings, report: Report) -> Clock | None:
    frame = cells.frame
    names = [find_column(cells, name, "time_column") for name in settings.time_column] or frame.columns
    samples = {name: few for name in frame.columns if (few := sample(frame[name]))}
    given = names if settings.time_column else []
    dated = [
        name
        for name, few in samples.items()
        if _mostly(few, is_written_date) or (name in given and any(map(is_written_date, few)))
    ]
    clocks = [name for name, few in samples.items() if _mostly(few, is_clock)]
    # 12.10.05 could be either: beside another date, it is the time of day.
    first_date = min(dated, key=lambda name: name in clocks, default=None)
    dated = [name for name in dated if name == first_date or name not in clocks]
    clocks = [name for name in clocks if name != first_date]
    numeric = [name for name in names if settings.time_column or names_time(name, LOOSE_TIME) or name == names[0]]
    ranked = sorted(
        dict.fromkeys([*(name for name in dated if name in names), *numeric]),
        key=lambda name: _rank(name, samples.get(name, []), name in dated),
    )
    parts = _part_columns(names)
    for columns, stamps in _candidates(cells, ranked, dated, [c for c in clocks if c in names], parts, settings):
        wall = np.where((stamps.wall >= EARLIEST) & (stamps.wall < LATEST), stamps.wall, np.nan)
        if not np.isfinite(wall).any():
            continue
        zones = {name: text for name in frame.columns if (text := _zones(frame[name])) is not None}
        zone = stamps.zone if stamps.zone is not None or _in_utc(columns[0]) else next(iter(zones.values()), None)
        report.inferred.append(f"time from {some(list(map(quoted, columns)))}")
        report.learned["time_column"] = tuple(columns)
        if stamps.order:
            report.inferred.append(f"dates {ORDER_NAMES[stamps.order]}")
            report.learned["date_order"] = stamps.order
        epochs = (name for name in frame.columns if names_time(name) and name not in [*dated, *columns])
        others = [*dated, *clocks, *zones, *(name for name in epochs if from_number(frame[name]))]
        every_part = _part_columns(frame.columns)
        if {"year", "month", "day"} <= set(every_part) and np.isfinite(from_parts(cells, every_part)[1].wall).any():
            others += every_part.values()
        return Clock(columns, Stamps(wall, zone), [name for name in others if name not in columns])
    return None


def find_column(cells: Cells, wanted: str, setting: str) -> str:
    """The column that a setting names, in any case."""
    names = cells.frame.columns
    for name in [wanted] if wanted in names else [one for one in names if one.casefold() == wanted.strip().casefold()]:
        return name
    cause = f"there is no column {quoted(wanted)}, only {some(list(map(quoted, names)))}"
    raise TableError("no_column", cause, None, setting, "COLUMN")


def _mostly(cells: list[str], test: Callable[[str], bool]) -> bool:
    return 2 * sum(map(test, cells)) >= len(cells)


def _zones(column: pl.Series) -> pl.Series | None:
    """As text, if it is a column of zones or of hours east of UTC."""
    if key(column.name) not in ZONE or not column.count():
        return None
    text = column.cast(pl.String).str.strip_chars().str.replace(r"^(\d)", "+$1")
    return text if _mostly(sample(text), lambda cell: np.isfinite(offset_of(cell))) else None


def _in_utc(name: str) -> bool:
    return not {"utc", "gmt"}.isdisjoint(tokens(name))


def _rank(name: str, few: list[str], dated: bool) -> tuple[bool, ...]:
    """Lowest for the likeliest time of the readings, where a table has several."""
    last = name.rpartition("/")[2]
    constant = len(few) > 2 and len(set(few)) == 1
    in_utc = _in_utc(name)
    with_clock = not dated or any(map(has_clock, few))
    named = key(name) in _FIRST_CHOICE, key(last) in _FIRST_CHOICE
    return not (dated or names_time(name)), not (named[0] or in_utc), constant, not with_clock, not in_utc, not named[1]


def _part_columns(names: list[str]) -> dict[str, str]:
    """Of two columns called `MM`, the first is the month."""
    found: dict[str, str] = {}
    for name in names:
        word = key(name)
        if part := next((part for part, words in _PARTS.items() if part not in found and word in words.split()), None):
            found[part] = name
    return found


def _candidates(
    cells: Cells, ranked: list[str], dated: list[str], clocks: list[str], parts: dict[str, str], settings: TableSettings
) -> Iterator[tuple[list[str], Stamps]]:
    frame = cells.frame
    split = "year" in parts and ("doy" in parts or "month" in parts)
    for name in ranked:
        column = frame[name]
        if column.dtype == pl.Datetime:
            zone = "Z" if column.dtype.time_zone else None  # type: ignore[attr-defined]
            stamps: Stamps | None = Stamps(column.to_physical().cast(pl.Float64).to_numpy(), zone)
        elif name in dated:
            stamps = None
        elif (split and name in parts.values()) or not (stamps := from_number(column, sure=bool(settings.time_column))):
            continue
        whole_days = not np.nansum(stamps.wall % DAY) if stamps else not any(map(has_clock, sample(column)))
        of_day = _clock_columns(name, clocks, parts) if whole_days else []
        if stamps is None or of_day:
            text = column if stamps is None else iso_dates(stamps.wall)
            if of_day and (clock := clock_text(frame, of_day)) is not None:
                if 2 * text.null_count() > len(text):  # a sheet that gives the date once a day
                    text = text.forward_fill()
                text = text.str.strip_chars() + " " + clock
            else:
                of_day = []
            stamps = parse_stamps(text, cells.line, settings.date_order, _announced_order(name, text))
        yield [name, *of_day], stamps
    if split:
        yield from_parts(cells, parts)


def _announced_order(header: str, text: pl.Series) -> str | None:
    """The order of day and month that a header spells out. HOBO loggers in the Americas write the month first."""
    if found := re.search(r"(?i)\b(?:(dd|tt)[-/.]mm[-/.][yj]{2}|mm[-/.]dd[-/.]yy)", header):
        return "dmy" if found[1] else "mdy"
    older = re.match(r"Date Time, GMT-(0[4-9]|10):00", header) and re.search(r"[AP]M$", text.last() or "")  # type: ignore[arg-type]
    return "mdy" if older or re.match(r"Date-Time \([ECMP][SD]T\b", header) else None


def _clock_columns(date: str, clocks: list[str], parts: dict[str, str]) -> list[str]:
    """The columns that give the time of day to a column of bare dates."""
    named = [name for name in clocks if key(name) in TIME or key(name) in _PARTS["hour"].split()]
    own = [parts[part] for part in ("hour", "minute", "second") if part in parts and parts[part] != date]
    if "hour" not in parts or parts["hour"] == date:
        own = []
    # A daily table may give the times of its highs and lows, which are not the time of the row.
    others = [name for name in clocks if not {"max", "min", "tmx", "tmn", "sunrise", "sunset"} & set(tokens(name))]
    return named[:1] or own or others[:1]
