"""Written dates and times, in any usual spelling, as milliseconds."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.times import DAY, HOUR, MINUTE, SECOND, now
from connectors.tables.cells import TableError, distinct, quoted

Times = NDArray[np.float64]
"""Milliseconds, NaN where there are none."""

_MONTH_NAMES = (
    "jan ene gen jän", "feb fév fev", "mar mär mrz mrt maa", "apr avr abr", "may mai mei mag maj", "jun juin giu",
    "jul juil lug", "aug aoû aou ago", "sep set", "oct okt ott out", "nov", "dec dez déc dic",
)  # fmt: skip
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-zéûä]{{0,7}}\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_DATE = "|".join(
    [
        r"[0-9]{1,4}[-/.年] ?[0-9]{1,2}[-/.月] ?[0-9]{1,4}[.日]?",
        rf"{_DAY}\.?[-/ ]?{_MONTH}[-/, ]{{0,2}}{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}[-/, ]{{1,2}}{_YEAR}",
        rf"[0-9]{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}",
        r"(?:1[89]|2[01])[0-9]{2}(?:-?(?:0[1-9]|1[0-2]))(?:[0-3][0-9])",
        r"[0-9]{4}-[01][0-9]$",
    ]
)
_CLOCK = (
    r"(?P<hour>[0-9]{1,2})(?:[-:.h]?(?P<minute>[0-9]{2})(?:[-:.]?(?P<second>[0-9]{2})(?:[.,:](?P<part>[0-9]{1,12}))?)?)?"
    r" ?(?P<half>[ap](?:\.? ?m\.?|\b))?"
)
_ZONE = r" ?(?P<zone>[a-z]{1,5}|(?:utc|gmt)? ?[-+][0-9]{1,2}(?::?[0-9]{2})?)?(?: [a-z]{3,5}| ?[(\[].{1,60}[)\]])?"
_STAMP = rf"(?i)^(?:[a-zé]{{2,10}}\.?,? )??(?P<date>{_DATE})(?:(?:[t_:@,]| at| -| @)? ?{_CLOCK}{_ZONE})?$"
_STAMP_RE = re.compile(_STAMP)
_CLOCK_RE = re.compile(rf"(?i)(?=[0-9]{{1,2}}(?:[:h]|\.[0-9]{{2}}\.| ?[ap]m)){_CLOCK}{_ZONE}")
# As `date` prints it, with the year last.
_CTIME = r"^([A-Za-z]{3} [A-Za-z]{3} [0-9]{1,2}) ([0-9:]{8}(?: [AP]M)?(?: [A-Z]{3,5})?) ([0-9]{4})$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d)?(\.\d{1,9})?(Z|\+00:00|[-+]\d\d:\d\d)?", re.ASCII)
_EPOCH_DAY = date(1970, 1, 1).toordinal()
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True, slots=True)
class Stamps:
    wall: Times
    """The time as written, counted as if it were UTC."""
    zone: pl.Series | str | None = None
    """The zone written with each stamp, or with all."""
    order: str | None = None
    """How dates such as 03/04/26 were read, if there were any."""


def is_stamp(cell: str) -> bool:
    if len(cell) < 6:
        return False
    cell = " ".join(cell[:100].split())
    return bool(_STAMP_RE.match(cell) or re.match(_CTIME, cell))


def is_written_date(cell: str) -> bool:
    """A stamp that cannot as well be a number."""
    return is_stamp(cell) and not cell.isdigit()


def has_clock(stamp: str) -> bool:
    found = _STAMP_RE.match(" ".join(stamp[:100].split()))
    return found["hour"] is not None if found else is_stamp(stamp)


def is_clock(cell: str) -> bool:
    return bool(_CLOCK_RE.fullmatch(" ".join(cell[:100].split())))


def parse_stamps(text: pl.Series, line: NDArray[np.int64], order: str | None, usual_order: str | None = None) -> Stamps:
    """`order` is the user's word on dates. `usual_order` is the logger's habit, used if the dates prove nothing."""
    if (stamps := _uniform_iso(text)) is not None:
        return stamps
    written, clock, zone = _plain_parts(text) or _parts(text)
    dates, place = distinct(written)
    readings = {one: np.array([_midnight(day, one) for day in dates]) for one in ([order] if order else ORDER_NAMES)}
    differ = any(map(_depends_on_order, dates))
    if not order and differ:
        order = _proven_order(readings, dates, place, clock) or usual_order
        if not order:
            _refuse_doubt(readings, dates, place, line)
    return Stamps(readings[order or "dmy"][place] + clock, zone, order if differ else None)


def _refuse_doubt(
    readings: dict[str, Times], dates: list[str], place: NDArray[np.intp], line: NDArray[np.int64]
) -> None:
    """Dates such as 04/04/2026 are the same either way, and pass."""
    for other in ("mdy", "ymd"):
        unsure = (np.nan_to_num(readings["dmy"] - readings[other]) != 0)[place]
        if unsure.any() and (other == "mdy" or np.isnan(readings["mdy"]).all()):
            row = int(np.argmax(unsure))
            cause = (
                f"{quoted(dates[place[row]])} could be day first or {ORDER_NAMES[other]}, and no other date says which"
            )
            raise TableError("ambiguous", cause, int(line[row]), "date_order", f"dmy {other}")


def _uniform_iso(text: pl.Series) -> Stamps | None:
    """The fast path: every stamp is ISO 8601 of one shape."""
    first = _ISO.fullmatch(text.first(ignore_nulls=True) or "")  # type: ignore[arg-type]
    if not first:
        return None
    between, seconds, fraction, zone = first.groups("")
    shape = f"%Y-%m-%d{between}%H:%M{':%S' if seconds else ''}{'%.f' if fraction else ''}"
    shape += zone if zone in ("", "Z", "+00:00") else "%:z"
    times = text.str.to_datetime(shape, strict=False, time_unit="ms", cache=False)
    wall = times.to_physical().cast(pl.Float64).to_numpy()
    if times.null_count() > text.null_count() or (wall < -1e13).any():  # %Y also takes a year of two digits
        return None
    return Stamps(wall, "Z" if zone else None)


def _plain_parts(text: pl.Series) -> tuple[pl.Series, Times, None] | None:
    """As `_parts`, but faster, where every stamp is like `14.03.2026 15:09`."""
    if not text.str.contains(r"^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4} [0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?$").all():
        return None
    written, clock = text.str.split_exact(" ", 1).struct.unnest()
    hour, minute, second = (
        one.cast(pl.Float64).fill_null(0).to_numpy() for one in clock.str.split_exact(":", 2).struct.unnest()
    )
    return written, time_of_day(hour, minute, second), None


def _parts(text: pl.Series) -> tuple[pl.Series, Times, pl.Series | None]:
    """Each stamp's date as written, its time of day, and its zone if any has one."""
    text = text.str.replace_all(r"\s+", " ").str.strip_chars(" '").str.replace(_CTIME, "$1 $3 $2")
    parts = text.str.extract_groups(_STAMP).struct.unnest()
    return parts["date"], clock_of(parts), parts["zone"] if parts["zone"].count() else None


def clock_of(parts: pl.DataFrame) -> Times:
    """From those of the columns hour, minute, second, part (of a second) and half (of the day) that there are."""

    def number(name: str, before: str = "") -> Times:
        given = parts[name] if name in parts else pl.repeat("0", parts.height, eager=True)
        return (before + given).cast(pl.Float64).fill_null(0).to_numpy()

    hour = number("hour")
    if "half" in parts and parts["half"].count():
        half = parts["half"].str.head(1).str.to_lowercase().fill_null("")
        hour = np.where((half != "").to_numpy() & (hour <= 12), hour % 12 + 12 * (half == "p").to_numpy(), hour)
    return time_of_day(hour, number("minute"), number("second") + number("part", "0."))


def month_number(name: str) -> int | None:
    return _MONTHS.get(name.lower()[:4]) or _MONTHS.get(name.lower()[:3])


def time_of_day(hour: Times, minute: Times, second: Times) -> Times:
    """24:00 is the end of the day."""
    clock = np.floor(hour * HOUR + minute * MINUTE + second * SECOND + 1e-4)
    return np.where((np.minimum(hour, minute) >= 0) & (minute < 60) & (second < 61) & (clock <= DAY), clock, np.nan)


def _depends_on_order(text: str) -> bool:
    return bool(re.fullmatch(r"\d\d?[-/.] ?\d\d?[-/.] ?\d+\.?", text))


@lru_cache(maxsize=4096)
def _midnight(text: str, order: str) -> float:
    numbers = re.findall(r"\d+", text)
    if name := re.search(_MONTH, text.lower()):
        month = str(month_number(name[0]))
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    elif _depends_on_order(text):
        day, month, year = (numbers[order.index(part)] for part in "dmy")
    elif len(numbers) == 3:
        year, month, day = numbers
    elif digits := "".join(numbers):
        year, month, day = digits[:4], digits[4:6], digits[6:] or "1"
    else:
        return np.nan
    century = {2: 1900 if int(year) >= 69 else 2000, 4: 0}.get(len(year))
    try:
        return np.nan if century is None else days(century + int(year), int(month), int(day)) * float(DAY)
    except ValueError:
        return np.nan


def days(year: int, month: int, day: int) -> int:
    return date(year, month, day).toordinal() - _EPOCH_DAY


def _proven_order(readings: dict[str, Times], dates: list[str], place: NDArray[np.intp], clock: Times) -> str | None:
    """The order under which most dates exist, or else the only one under which the rows run on through midnight."""
    valid = {order: int(np.isfinite(midnights).sum()) for order, midnights in readings.items()}
    left = [order for order in readings if valid[order] == max(valid.values())]
    dotted = all("." in day for day in dates if _depends_on_order(day))
    if len(left) > 1 and "ymd" in left:  # the year comes first only if it would otherwise change from day to day
        jump = {order: _typical_step(readings[order]) for order in left}
        if jump["ymd"] * 20 < min(jump[order] for order in left if order != "ymd"):
            return "ymd"
        latest, order = max((np.nanmax(readings[order], initial=-np.inf), order) for order in left)
        if np.isinf(jump["ymd"]) and order == "ymd" and latest < now() + DAY and not dotted:
            return None  # one date, such as 26-03-10
        left.remove("ymd")
    if len(left) == 1:
        return left[0]
    if dotted:  # nobody writes 12.31.2026
        return "dmy"
    smooth = [order for order in left if _runs_through_midnight(readings[order][place], clock)]
    return smooth[0] if len(smooth) == 1 else None


def _typical_step(times: Times) -> float:
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    return float(np.median(steps)) if len(steps) else np.inf


def _runs_through_midnight(midnight: Times, clock: Times) -> bool:
    """Whether a date usually ends one ordinary step before the next begins. Daily rows could as well be monthly."""
    times = np.unique((midnight + clock)[np.isfinite(midnight + clock)])
    steps, crosses = np.diff(times), np.diff(times // DAY) > 0
    if crosses.all() or not crosses.any():
        return False
    return bool(np.median(steps[crosses]) <= min(3 * np.median(steps[~crosses]), DAY))
