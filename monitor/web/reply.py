"""A request's parameters, and its answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

PLAIN = "text/plain; charset=utf-8"

Query = Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Reply:
    body: bytes
    media_type: str
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


class Refused(Exception):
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
        raise Refused(400, f"{key} must be a whole number from 0 to {most}")
    return int(given)
