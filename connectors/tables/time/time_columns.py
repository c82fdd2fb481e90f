"""Which columns hold a table's time, and what they say."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from connectors.core.times import DAY
from connectors.tables.cells import Cells, Report, TableError, as_written, find_column, quoted, sample, some
from connectors.tables.column_names import LOOSE_TIME, TIME, ZONE, key, names_identity, names_time, tokens
from connectors.tables.settings import TableSettings
from connectors.tables.time.formatted import fitting_columns, read_formatted
from connectors.tables.time.numeric import (
    EARLIEST_DATE,
    LATEST_DATE,
    clock_text,
    floats,
    from_number,
    from_parts,
    iso_dates,
)
from connectors.tables.time.stamps import ORDER_NAMES, Stamps, Times, has_clock, is_clock, is_written_date, parse_stamps
from connectors.tables.time.zones import is_zone_name, offset_of
from connectors.tables.time_format import time_format

_PARTS = {
    "year": "year yyyy yy yr jahr annee ano anno",
    "month": "month mo mon mm monat mois mes mese",
    "day": "day dd dy da tag jour dia giorno",
    "doy": "doy dayofyear julianday jday yday",
    "hour": "hour hh hr hhmm hourminute stunde heure hora ora time zeit uhrzeit",
    "minute": "minute min mn mi mm minuto",
    "second": "second sec ss sekunde",
}
_OF_DAY = ("hour", "minute", "second")
_MIDNIGHT = r"[T ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? AM)$"
_WRITTEN_CLOCK = r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: [AP]M)?$"
_FIRST_CHOICE = {"time", "timestamp", "ts", "datetime", "lastchanged"}


@dataclass(frozen=True, slots=True)
class Clock:
    columns: list[str]
    """The columns that the time was made from."""
    stamps: Stamps
    others: list[str]
    """Further columns of times and zones, which are no series."""


def find_clock(cells: Cells, settings: TableSettings, report: Report) -> Clock | None:
    """None if there is no time, and no setting says that there is. Every column that the settings name is used."""
    frame = cells.frame
    given = list(dict.fromkeys(find_column(cells, name, "time_column") for name in settings.time_column))
    samples = {name: few for name in frame.columns if (few := sample(frame[name]))}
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
    zones = {name: text for name in frame.columns if (text := _zones(frame[name])) is not None}
    if settings.time_format:
        form = time_format(settings.time_format)
        runs = [given] if given else fitting_columns(frame, form)
        candidates: Iterable[tuple[list[str], Stamps]] = ((run, read_formatted(frame, run, form)) for run in runs)
    else:
        candidates = _candidates(
            cells, [name for name in given if name not in zones], samples, dated, clocks, settings, report
        )
    for columns, stamps in candidates:
        wall = np.where((stamps.wall >= EARLIEST_DATE) & (stamps.wall < LATEST_DATE), stamps.wall, np.nan)
        if not np.isfinite(wall).any() or set(given) - {*columns, *zones}:
            continue
        zone = stamps.zone if stamps.zone is not None or _in_utc(columns[0]) else next(iter(zones.values()), None)
        report.inferred.append(f"time from {some(list(map(quoted, columns)))}")
        if np.nansum(wall % DAY):
            report.learned["time_column"] = tuple(columns)
        elif not given and not settings.time_format:
            _refuse_bare_dates(cells, columns, wall, settings)
        if stamps.order:
            report.inferred.append(f"dates {ORDER_NAMES[stamps.order]}")
            report.learned["date_order"] = stamps.order
        epochs = (name for name in frame.columns if names_time(name) and name not in [*dated, *columns])
        others = [*dated, *clocks, *zones, *(name for name in epochs if from_number(frame[name]))]
        every_part = _part_columns(frame.columns)
        date = {part: name for part, name in every_part.items() if part in ("year", "month", "day")}
        if len(date) == 3 and np.isfinite(from_parts(cells, date, report)[1].wall).any():
            others += every_part.values()
        return Clock(columns, Stamps(wall, zone), [name for name in others if name not in columns])
    if given or settings.time_format:
        row = frame[given or frame.columns[:8]].row(0)
        written = " ".join(map(as_written, row))
        cause = f"{quoted(written)} is not a time" + (f" like {settings.time_format!r}" if settings.time_format else "")
        setting, choices = ("time_format", "FORMAT") if given else ("time_column", "COLUMN")
        raise TableError("no_time", cause, int(cells.line[0]), setting, choices)
    return None


def _refuse_bare_dates(cells: Cells, columns: list[str], wall: Times, settings: TableSettings) -> None:
    """The times do not advance if each date has many rows, through which the next column counts up like a clock."""
    names = cells.frame.columns
    after = names[max(map(names.index, columns)) + 1 :][:1]
    same_day = np.diff(wall) == 0
    if not after or names_identity(after[0]) or settings.id_column or 2 * same_day.sum() < max(len(same_day), 4):
        return
    number = floats(cells.frame[after[0]])
    steps = np.diff(number)[same_day]
    if (steps > 0).all() and np.nanmin(number) >= 0 and np.nanmax(number) >= 12 and not (steps % 0.25).any():
        cause = (
            f"many rows share each date, and {quoted(after[0])} may be their time of day; name all the time's columns"
        )
        raise TableError("ambiguous", cause, int(cells.line[0]), "time_column", "COLUMN")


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
    """Of two columns called `MM`, the first is the month. One that is named after a zone holds the time of day."""
    found: dict[str, str] = {}
    for name in names:
        word = "hour" if is_zone_name(name) and found.keys() - {"hour"} else key(name)
        if part := next((part for part, words in _PARTS.items() if part not in found and word in words.split()), None):
            found[part] = name
    return found


def _candidates(
    cells: Cells,
    given: list[str],
    samples: dict[str, list[str]],
    dated: list[str],
    clocks: list[str],
    settings: TableSettings,
    report: Report,
) -> Iterator[tuple[list[str], Stamps]]:
    """The ways to a time, the likeliest first. Only the `given` columns are tried, if there are any."""
    frame = cells.frame
    names = given or frame.columns
    clocks = [name for name in clocks if name in names]
    parts = _part_columns(names)
    # Whatever they are called, the further columns that a user names are the time of day.
    further = [name for name in given[1:] if name not in [*parts.values(), *dated, *clocks]]
    parts |= dict(zip((part for part in _OF_DAY if part not in parts), further, strict=False))
    split = "year" in parts and ("doy" in parts or "month" in parts)
    likely = [name for name in names if given or name in dated or names_time(name, LOOSE_TIME) or name == names[0]]
    for name in sorted(
        likely, key=lambda name: (*_rank(name, samples.get(name, []), name in dated), name not in dated)
    ):
        column, stamps = frame[name], None
        if column.dtype == pl.Datetime:
            zone = "Z" if column.dtype.time_zone else None  # type: ignore[attr-defined]
            stamps = Stamps(column.to_physical().cast(pl.Float64).to_numpy(), zone)
        elif name in dated:
            # Spreadsheets write midnight after a date, although the next column has the time.
            midnights = all(re.search(_MIDNIGHT, cell) for cell in samples[name])
            if len(given) > 1 or (midnights and any(key(other) in TIME for other in clocks)):
                column = column.str.replace(_WRITTEN_CLOCK, "")
        elif (split and name in parts.values()) or not (stamps := from_number(column, sure=bool(given))):
            continue
        whole_days = not np.nansum(stamps.wall % DAY) if stamps else not any(map(has_clock, sample(column)))
        of_day = _clock_columns(name, clocks, parts, samples) if whole_days else []
        if stamps is None or of_day:
            text = column if stamps is None else iso_dates(stamps.wall)
            if of_day and (clock := clock_text(frame, of_day, report)) is not None:
                if 2 * text.null_count() > len(text):  # a sheet that gives the date once a day
                    text = text.forward_fill()
                text = text.str.strip_chars() + " " + clock
            else:
                of_day = []
            stamps = parse_stamps(text, cells.line, settings.date_order, _announced_order(name, text))
        yield [name, *of_day], stamps
    if split:
        yield from_parts(cells, parts, report)


def _announced_order(header: str, text: pl.Series) -> str | None:
    """The order of day and month that a header spells out. HOBO loggers in the Americas write the month first."""
    if found := re.search(r"(?i)\b(?:(dd|tt)[-/.]mm[-/.][yj]{2}|mm[-/.]dd[-/.]yy)", header):
        return "dmy" if found[1] else "mdy"
    older = re.match(r"Date Time, GMT-(0[4-9]|10):00", header) and re.search(r"[AP]M$", text.last() or "")  # type: ignore[arg-type]
    return "mdy" if older or re.match(r"Date-Time \([ECMP][SD]T\b", header) else None


def _clock_columns(date: str, clocks: list[str], parts: dict[str, str], samples: dict[str, list[str]]) -> list[str]:
    """The columns that give the time of day to a column of bare dates."""
    named = [name for name in clocks if key(name) in TIME or key(name) in _PARTS["hour"].split()]
    own = [parts[part] for part in _OF_DAY if part in parts and parts[part] != date]
    if parts.get("hour", date) == date or (clocks and _is_half(samples.get(parts["hour"], []))):
        own = []
    # A daily table may give the times of its highs and lows, which are not the time of the row.
    others = [name for name in clocks if not {"max", "min", "tmx", "tmn", "sunrise", "sunset"} & set(tokens(name))]
    found = named[:1] or own or others[:1]
    following = dict(pairwise(samples)).get(found[0]) if len(found) == 1 and found[0] in clocks else None
    return [*found, following] if following and _is_half(samples[following]) else found


def _is_half(cells: list[str]) -> bool:
    """Whether a column says AM or PM."""
    return bool(cells) and all(re.fullmatch(r"(?i)[ap]\.?m\.?|(?-i:[ap])", cell) for cell in cells)
