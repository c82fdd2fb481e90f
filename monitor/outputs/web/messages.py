"""A request, and its answer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from connectors.core.times import LATEST, now, parse_iso

PLAIN = "text/plain; charset=utf-8"

Query = Mapping[str, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    method: str
    path: str
    query: Query
    headers: Mapping[str, str]
    """By their names in lower case."""
    body: bytes
    peer: str
    peer_port: int
    own_port: int
    protocol: str


@dataclass(frozen=True, slots=True)
class Reply:
    body: bytes
    media_type: str
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


class RequestError(Exception):
    """A request that cannot be answered. The message is for whoever sent it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def text(message: str, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply:
    return Reply(f"{message}\n".encode(errors="replace"), PLAIN, status, headers or {})


def whole(query: Query, key: str, default: int, most: int = 10**15) -> int:
    """A parameter that is a whole number from 0 to `most`."""
    given = query.get(key) or str(default)
    if not (given.isascii() and given.isdigit() and len(given) < 20 and int(given) <= most):
        raise RequestError(400, f"{key} must be a whole number from 0 to {most}")
    return int(given)


def instant(given: str | None, key: str, zone: str) -> int | None:
    """A parameter that is `now`, epoch milliseconds, or ISO 8601, which is in `zone` unless it names one."""
    if not given:
        return None
    with suppress(ValueError):
        if given == "now":
            return now()
        time = int(given) if given.removeprefix("-").isdigit() else parse_iso(given, zone)
        if -LATEST // 4 < time < LATEST:
            return time
    raise RequestError(400, f"{key} must be a time such as 2026-03-10T12:00Z")
