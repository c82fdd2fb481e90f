"""Times written as numbers: epochs, runs of digits, a spreadsheet's day numbers, and a column for each part."""

import numpy as np
import polars as pl

from connectors.core.times import DAY, EPOCH_LIMITS, now
from connectors.tables.cells import Cells, Report, TableError, quoted, sample
from connectors.tables.column_names import LOOSE_TIME, key, names_time
from connectors.tables.time.stamps import Stamps, Times, days, is_clock, parse_stamps, time_of_day
from connectors.tables.time.zones import is_zone_name

EARLIEST_DATE, LATEST_DATE = days(1700, 1, 1) * DAY, days(2300, 1, 1) * DAY
_EXCEL_EPOCH = 25_569
_DIGIT_PLACES = ((10, 10_000), (8, 100), (6, 100), (4, 100), (2, 100), (0, 100))


def from_number(column: pl.Series, *, sure: bool = False) -> Stamps | None:
    """Digits such as 2026031012, an epoch in any unit, or a spreadsheet's day number.

    Unless the user is `sure`, most cells must be such, and they must run on or have a name that speaks of time.
    """
    named = sure or names_time(column.name, LOOSE_TIME)
    values = floats(column)
    known = values[np.isfinite(values)]
    if not len(known) or (2 * len(known) < column.count() and not sure):
        return None
    middle = float(np.median(known))
    steps = np.diff(known)
    if middle < 1 or not (named or (steps.any() and abs(np.sign(steps[steps != 0]).mean()) > 0.9)):
        return None
    # Each epoch by its own size, since units get mixed.
    epoch = np.floor(values * 1000.0 ** (1 - np.searchsorted(EPOCH_LIMITS, values)) + 1e-3)
    is_epoch = days(1990, 1, 1) * DAY < np.nanmedian(epoch) < days(2100, 1, 1) * DAY
    if (digits := len(str(int(middle)))) in (8, 10, 12, 14):
        full = values * 10.0 ** (14 - digits)
        year, month, day, hour, minute, second = (full // 10.0**p % m for p, m in _DIGIT_PLACES)
        wall = midnights(year, month, day) + time_of_day(hour, minute, second)
        # A few epochs of the past can look like dates by chance; many cannot.
        by_chance = is_epoch and np.nanmedian(epoch) < now() + DAY and len(np.unique(known)) < 24
        if np.isfinite(wall).sum() >= 0.95 * len(known) and not by_chance:
            return Stamps(wall)
    if is_epoch:
        return Stamps(epoch, "Z")
    if (sure or names_time(column.name)) and 30_000 < middle < 60_000 and np.ptp(known) < 15_000:
        return Stamps(np.round((values - _EXCEL_EPOCH) * DAY / 1000) * 1000)
    return None


def from_parts(cells: Cells, parts: dict[str, str], report: Report) -> tuple[list[str], Stamps]:
    frame = cells.frame
    by_doy = "doy" in parts and not {"month", "day"} <= set(parts)
    date = [parts[part] for part in (("year", "doy") if by_doy else ("year", "month", "day")) if part in parts]
    of_day = [parts[part] for part in ("hour", "minute", "second") if part in parts and "hour" in parts]
    year, *rest = (floats(frame[name]) for name in date)
    year = with_century(year)
    wall = on_day_of_year(year, rest[0]) if by_doy else midnights(year, rest[0], [*rest, np.ones(len(year))][1])
    clock = clock_text(frame, of_day, report) if of_day else None
    if clock is None:
        return date, Stamps(np.round(wall))
    return date + of_day, parse_stamps(iso_dates(wall) + " " + clock, cells.line, None)


def with_century(year: Times) -> Times:
    return np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)


def on_day_of_year(year: Times, day: Times) -> Times:
    return midnights(year, *np.ones((2, len(year)))) + np.where((day >= 1) & (day < 367), (day - 1) * DAY, np.nan)


def clock_text(frame: pl.DataFrame, names: list[str], report: Report) -> pl.Series | None:
    first = frame[names[0]]
    if first.dtype == pl.String and any(map(is_clock, sample(first))):
        return pl.select(
            pl.concat_str(
                (frame[name].str.strip_chars() for name in names if frame[name].dtype == pl.String), separator=" "
            )
        ).to_series()
    clock = _numeric_clock(frame, names, report)
    if 2 * np.isfinite(clock).sum() < len(clock):
        return None
    text = pl.Series(clock % DAY * 1e6, nan_to_null=True).cast(pl.Int64).cast(pl.Time).dt.to_string("%H:%M:%S%.3f")
    return text.set(pl.Series(clock == DAY), "24:00")


def _numeric_clock(frame: pl.DataFrame, names: list[str], report: Report) -> Times:
    """From an hour, minute and second, or from one number such as 630 for 06:30."""
    zero = np.zeros(frame.height)
    hour, minute, second = [*(floats(frame[name]) for name in names), zero, zero, zero][:3]
    if len(names) == 1:
        most = np.quantile(np.nan_to_num(hour), 0.9, method="lower" if len(hour) > 3 else "higher")  # not one wild cell
        # The first minutes of a day look like hours, so what earlier rows showed is kept.
        shown = report.learned.get(about := f"largest clock in {names[0]}", 0)
        if (most := max(float(most), shown)) > 24 and len(hour) > 3:
            report.learned[about] = most
        if most > 2400:
            hour, minute, second = hour // 10_000, hour // 100 % 100, hour % 100
        elif most > 24 or key(names[0]) in ("hhmm", "hourminute"):
            hour, minute = hour // 100, hour % 100
        elif most and is_zone_name(names[0]) and (np.diff(hour) >= 0).all():
            cause = f"the numbers in {quoted(names[0])} could be hours, or the first minutes of a day"
            raise TableError("ambiguous", cause, None, "time_format", "FORMAT")
    return time_of_day(hour, minute, second)


def midnights(year: Times, month: Times, day: Times) -> Times:
    valid = (year >= 1700) & (year < 2300) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + np.where(valid, day - 1, 0).astype(np.int64)
    return np.where(valid & (dates.astype("datetime64[M]") == months), dates.astype(np.int64) * float(DAY), np.nan)


def iso_dates(wall: Times) -> pl.Series:
    wall = np.where((wall >= EARLIEST_DATE) & (wall < LATEST_DATE), wall, np.nan)
    return pl.Series(wall, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d")


def floats(column: pl.Series) -> Times:
    if column.dtype == pl.String:
        column = column.str.strip_chars().str.replace(",", ".", literal=True)
    values = column.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.abs(values) < 1e20, values, np.nan)
