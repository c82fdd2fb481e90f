"""The time that a field of a message states."""

from bisect import bisect
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from zoneinfo import ZoneInfo

from connectors.core.times import EARLIEST_SET, EPOCH_LIMITS, HOUR, MINUTE

TOLERANCE = 2 * MINUTE
"""Clocks this close agree."""


def read_stamp(raw: object, zone: ZoneInfo | None, arrival: int) -> tuple[int, bool] | None:
    """A time field as (ms, whether its zone is known). A stamp without a zone is read as UTC. None: not a time."""
    if isinstance(raw, str):
        if len(raw) > 14 and (raw[4] in "-/" or raw[8] == "T" or raw[3] == ","):
            return _read_date(raw, zone, arrival)
        try:
            raw = float(raw)
        except ValueError:
            return None
    if isinstance(raw, bool) or not isinstance(raw, int | float) or not 0 <= raw < 1e20:
        return None
    if 2e13 <= raw < 2.1e13:  # 20260310120000
        return _read_date(f"{int(raw) // 10**6}T{int(raw) % 10**6:06}", zone, arrival)
    unit = bisect(EPOCH_LIMITS, raw)
    return round(raw / 1000 ** (unit - 1) if unit else raw * 1000), True


def _read_date(text: str, zone: ZoneInfo | None, arrival: int) -> tuple[int, bool] | None:
    try:
        if text[3] == ",":  # Tue, 10 Mar 2026 12:00:00 GMT
            moment = parsedate_to_datetime(text)
        else:
            moment = datetime.fromisoformat(text.upper().replace("/", "-").replace(" UTC", "Z"))
        if moment.tzinfo is None and zone is not None:  # in the repeated autumn hour, the pass nearer to the arrival
            passes = [round(moment.replace(tzinfo=zone, fold=fold).timestamp() * 1000) for fold in (0, 1)]
            return min((abs(one - arrival) + (one > arrival + TOLERANCE) * HOUR, one) for one in passes)[1], True
        known = moment.tzinfo is not None
        return round((moment if known else moment.replace(tzinfo=UTC)).timestamp() * 1000), known
    except (ValueError, OverflowError):
        return None


def is_date(stamp: int) -> bool:
    """False for a clock that was never set, and for an uptime in a time field."""
    return stamp >= EARLIEST_SET
