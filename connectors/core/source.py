"""The agreement between a live source and whatever stores its readings. `SourceSettings` says how to add one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Protocol

from connectors.core.readings import Readings

GATEWAY = "/*"
"""Ends a prefix in `Delivery.online` that stands for a gateway, and so for all the devices behind it."""


@dataclass(frozen=True, slots=True)
class Delivery:
    """What a source has gathered since its last commit."""

    source: str
    readings: Readings
    rejected: Mapping[str, int] = field(default_factory=dict)
    """Refusals by reason, a short fixed word that becomes a metric label."""
    samples: Mapping[str, str] = field(default_factory=dict)
    """One short example per reason, for the log."""
    cursors: Mapping[str, str | None] = field(default_factory=dict)
    """Positions to resume from, stored in the readings' transaction. None forgets one."""
    online: Mapping[str, bool | None] = field(default_factory=dict)
    """What devices say of their own availability, by the prefix of their series' names. None is for going to sleep."""


@dataclass(frozen=True, slots=True)
class SourceHealth:
    up: bool
    detail: str = ""
    """Why it is down, free of secrets."""
    events: Mapping[str, int] = field(default_factory=dict)
    """Running counts, such as `reconnect`, `session_lost` or `rotation`."""


class Sink(Protocol):
    def cursors(self, source: str) -> Mapping[str, str]:
        """The positions last committed for `source`."""

    def commit(self, delivery: Delivery) -> bool:
        """Store `delivery` durably. On False nothing was stored: acknowledge nothing, and offer it again later."""


class Source(Protocol):
    name: str
    """The `source` label of its metrics, free of secrets."""

    def run(self, sink: Sink, stop: Event) -> None:
        """Deliver until `stop` is set, then commit what is in hand. Runs in its own thread and outlives any fault."""

    def health(self) -> SourceHealth:
        """Safe to call from any thread."""

    def probe(self) -> SourceHealth:
        """Try the source once, without consuming anything or disturbing a running daemon."""
