"""From the time on a logger's clock to UTC."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.times import DAY, HOUR, MINUTE
from connectors.tables.cells import Cells, Report, TableError, distinct, quoted
from connectors.tables.time.stamps import Stamps, Times

_HOURS = {
    "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2,
    "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11,
    "NZST": 12, "NZDT": 13, "NST": -3.5, "NDT": -2.5, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6,
    "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
}  # fmt: skip
_CHANGING = {
    "EST/EDT": "America/New_York", "CST/CDT": "America/Chicago", "MST/MDT": "America/Denver",
    "PST/PDT": "America/Los_Angeles", "GMT/BST": "Europe/London", "CET/CEST": "Europe/Berlin",
    "MEZ/MESZ": "Europe/Berlin", "EET/EEST": "Europe/Helsinki", "AEST/AEDT": "Australia/Sydney",
}  # fmt: skip
_OPEN_METEO = re.compile(r"latitude,longitude,elevation,utc_offset_seconds\b.*\n(?:[^,\n]*,){3}(-?\d{1,5})\b")
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])(\d{1,2})(?::?(\d\d)|(\.\d{1,3}))?")
_IN_HEADER = re.compile(r"(?<![A-Z])(?:UTC|GMT)(?: ?[-+]\d{1,2}(?::?\d\d)?)?(?![A-Z]|/BST)")
_IN_PREAMBLE = re.compile(
    r"(?im)^\W{0,4}(?:time[ _]?zone|zeitzone|zeitbezug|tz|utc[ _]offset)[\s\"':;,=]{1,8}([^\n\"';,]+)"
)


def offset_of(text: str, timezone: str | None = None) -> float:
    """Milliseconds east of UTC, or NaN. An abbreviation that `timezone` uses, such as CST, means what it does there."""
    text = text.strip().upper()
    if found := _OFFSET.fullmatch(text):
        offset = float(found[2] + (found[4] or "")) * HOUR + int(found[3] or 0) * MINUTE
        return (offset if found[1] == "+" else -offset) if offset <= 14 * HOUR else np.nan
    for month in (1, 7) if timezone else ():
        moment = datetime(2024, month, 1, tzinfo=ZoneInfo(timezone or ""))
        if moment.tzname() == text and (shift := moment.utcoffset()) is not None:
            return shift.total_seconds() * 1000
    return _HOURS.get(text, np.nan) * HOUR


def to_utc(
    stamps: Stamps,
    header: str,
    cells: Cells,
    timezone: str | None,
    report: Report,
    group: NDArray[np.intp] | None = None,
    previous: int | None = None,
) -> Times:
    """A zone in the stamp wins, then an offset in the column's `header`, then `timezone`, then a hint in the heading.

    `group` numbers each row's station. `previous` is the time of the row before these, in a file that is followed.
    """
    if isinstance(stamps.zone, str):
        return stamps.wall - offset_of(stamps.zone)
    time, zoneless = stamps.wall.copy(), np.isfinite(stamps.wall)
    if stamps.zone is not None:
        words, place = distinct(stamps.zone)
        offset = np.array([offset_of(word, timezone) for word in words])[place]
        unknown = zoneless & np.isnan(offset) & np.array([bool(word.strip()) for word in words])[place]
        if unknown.any() and not timezone:
            row = int(np.argmax(unknown))
            cause = f"the time zone {quoted(words[place[row]])} is not known"
            raise TableError("ambiguous", cause, int(cells.line[row]), "timezone", "ZONE")
        time -= np.nan_to_num(offset)
        zoneless &= np.isnan(offset)
    if not zoneless.any():
        return time
    in_header = _IN_HEADER.search(header.upper())
    named = [in_header and in_header[0], timezone, _hinted(header, cells.preamble), "UTC"]
    for zone in filter(None, named):
        if zone is not timezone and np.isfinite(fixed := offset_of(zone)):
            time[zoneless] -= fixed
        elif zone is timezone or _is_zone(zone):
            stations = np.zeros(len(time), np.intp) if group is None else group
            time[zoneless] = _from_local(time[zoneless], zone, stations[zoneless], previous)
            if (skipped := zoneless & np.isnan(time)).any():
                _refuse_standard_time(cells, stamps.wall, time, skipped, zone)
                report.refuse("bad_time", cells.line[skipped], f"a time that does not exist in {zone}")
        else:
            continue
        report.assumed_utc = zone == "UTC" and "UTC" not in named[:3]
        report.inferred.append("no zone named, so UTC" if report.assumed_utc else f"times in {zone}")
        break
    return time


def _refuse_standard_time(cells: Cells, wall: Times, time: Times, skipped: NDArray[np.bool_], zone: str) -> None:
    """A logger that writes on through the hour that spring skips does not change its clock: all summer would be off.

    Not so if those rows are empty, or if an autumn hour comes twice.
    """
    filled = np.sum([column.is_not_null().to_numpy() for column in cells.frame], axis=0)
    if filled[skipped].max() < np.median(filled) or len(np.unique(time[~skipped])) > len(np.unique(wall[~skipped])):
        return
    before = datetime.fromtimestamp((wall[skipped][0] - DAY) / 1000, ZoneInfo(zone)).utcoffset()
    hours = before.total_seconds() / 3600 if before else 0.0
    cause = f"this time does not exist in {zone}, so the logger keeps standard time all year"
    fixed = f"Etc/GMT{-hours + 0:+g}" if hours.is_integer() else "ZONE"
    raise TableError("ambiguous", cause, int(cells.line[skipped][0]), "timezone", fixed)


def is_zone_name(name: str) -> bool:
    """Such as `MST`, as the name of a column."""
    return len(name) > 2 and name.upper() != "WEST" and name.upper() in _HOURS


def _hinted(header: str, preamble: str) -> str | None:
    """The zone that the time column's header, or the text above the table, speaks of."""
    for found in re.findall(r"(?<![A-Za-z])(?:[A-Z]{3,4}(?:/[A-Z]{3,4})?|[A-Z][a-z]+/[A-Z]\w+)(?![A-Za-z])", header):
        if is_zone_name(found) or found in _CHANGING or ("/" in found and _is_zone(found)):
            return _CHANGING.get(found, found)
    if found := _IN_PREAMBLE.search(preamble):
        return found[1].strip()
    if found := _OPEN_METEO.match(preamble):
        return f"{int(found[1]) / 3600:+g}"
    return None


def _is_zone(name: str) -> bool:
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(name)
    except pl.exceptions.PolarsError:
        return False
    return True


def _from_local(wall: Times, zone: str, group: NDArray[np.intp], previous: int | None) -> Times:
    if not _is_zone(zone):
        raise TableError("unreadable", f"{zone!r} is not a time zone such as 'Europe/Berlin'")
    time = _localise(wall, zone, "earliest")
    late = _localise(wall, zone, "latest")
    twice = np.flatnonzero(late > time)
    if len(twice):
        order = np.argsort(group, kind="stable")
        steps = np.diff(wall[order])[np.diff(group[order]) == 0]
        if (steps < 0).sum() > (steps > 0).sum() + 1:  # newest first
            twice = twice[::-1]
        twice = twice[np.lexsort((wall[twice] // DAY, group[twice]))]
        ends = (np.diff(wall[twice] // DAY) != 0) | (np.diff(group[twice]) != 0)
        moves = np.count_nonzero(steps)
        usual = len(steps) / moves if moves > 2 else 1
        for rows in np.split(twice, np.flatnonzero(ends) + 1):
            second = _second_pass(wall[rows], usual)
            if previous is not None and 0 <= late[rows[-1]] - previous < HOUR and _is_second_pass(previous, zone):
                second[:] = True
            time[rows[second]] = late[rows[second]]
    if (skipped := np.isnan(time)).any():  # read by the clock that had not yet changed, unless that time is taken
        shifted = _localise(wall[skipped] - 3 * HOUR, zone, "earliest") + 3 * HOUR
        time[skipped] = np.where(np.isin(shifted, time), np.nan, shifted)
    return time


def _localise(wall: Times, zone: str, which: str) -> Times:
    local = pl.Series(wall.astype(np.int64)).cast(pl.Datetime("ms"))
    placed = local.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")  # type: ignore[arg-type]
    return placed.to_physical().cast(pl.Float64).to_numpy(writable=True)


def _is_second_pass(time: int, zone: str) -> bool:
    return bool(datetime.fromtimestamp(time / 1000, ZoneInfo(zone)).fold)


def _second_pass(wall: Times, usual: float) -> NDArray[np.bool_]:
    """Which of a station's rows in the repeated hour came after the clock went back. A stamp has `usual` rows."""
    second = np.zeros(len(wall), bool)
    if len(back := np.flatnonzero(np.diff(wall) < 0)):
        second[back[np.argmin(np.diff(wall)[back])] + 1 :] = True
    else:  # hourly rows, or rows sorted by their stamps: the later half of those that share a stamp
        _, first, place, count = np.unique(wall, return_index=True, return_inverse=True, return_counts=True)
        second = (np.arange(len(wall)) - first[place] >= count[place] / 2) & (count[place] >= 2 * int(usual))
    return second
