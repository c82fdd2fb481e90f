"""What the daemon hands to the web layer. Every call is safe from any thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from connectors.core.source import SourceHealth
from monitor.alerts.alert import Alert
from monitor.engine.views import Snapshot, Trace
from monitor.store.archive import Archive


@dataclass(frozen=True, slots=True)
class SourceStatus:
    name: str
    health: SourceHealth
    stored: int
    rejected: Mapping[str, int]
    last_reading: int | None
    """When it last delivered one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DaemonStatus:
    started: int
    ready: bool
    problems: tuple[str, ...]
    """Why the daemon cannot do its job, if it cannot. `/-/healthy` fails while there are any."""
    sources: tuple[SourceStatus, ...]
    store_bytes: int
    store_writable: bool
    last_tick: int | None
    """When the engine last went through its input."""
    last_refit: int | None
    refit_seconds: float
    """Spent in all refits so far."""
    config_ok: bool = True
    """False after a reload that was refused."""
    pushes: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Successful and failed pushes by Alertmanager instance."""
    backlog: int = 0
    """Readings that are stored and not yet given to the engine."""
    store_damage: tuple[str, ...] = ()
    """What was found damaged and set aside since the start."""
    state_dir: str = ""
    """Absolute. It tells `grangerd status` whether it has reached the daemon that it asked about."""
    notifiers: Mapping[str, bool] = field(default_factory=dict)
    """Each destination of alerts, by a name without secrets: False while it takes none."""
    store_overwritten: int = 0
    """Stored readings that gave way to a later value for the same time."""
    timezone: str = "UTC"


class DaemonView(Protocol):
    archive: Archive

    def status(self) -> DaemonStatus: ...

    def snapshot(self) -> Snapshot: ...

    def trace(self, series: str) -> Trace | None: ...

    def past_alerts(self, series: str | None, limit: int) -> Sequence[Alert]:
        """Resolved alerts, newest first: all, or those that name or cover `series`."""

    def clusters(self) -> Mapping[str, Any] | None:
        """The latest `clusters.json`."""
