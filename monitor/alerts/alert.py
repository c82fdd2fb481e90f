"""An alert, and the marks with which operators answer one."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from connectors.times import iso

AlertKind = Literal["dependency", "univariate", "stuck", "silent"]


@dataclass(frozen=True, slots=True)
class Alert:
    """`series`, `kind` and `fired` identify an alert and never change. Times are epoch milliseconds."""

    series: str
    """The prime suspect. When several series fall silent together, their common prefix and `*`."""
    kind: AlertKind
    fired: int
    since: int
    resolved: int | None
    observed: float | None
    expected: float | None
    unit: str
    witnesses: tuple[str, ...]
    links: tuple[str, ...]
    """The series whose link to this one moved."""
    members: tuple[str, ...]
    """The series covered, where there are several."""
    summary: str

    @property
    def key(self) -> tuple[str, str, int]:
        return self.series, self.kind, self.fired

    def as_json(self) -> dict[str, Any]:
        """The form in `alerts.jsonl` and `/api/v1/alerts`."""
        resolved = None if self.resolved is None else iso(self.resolved)
        return asdict(self) | {"fired": iso(self.fired), "since": iso(self.since), "resolved": resolved}


@dataclass(frozen=True, slots=True)
class Mark:
    """`ignore`: neither alert on nor learn from `start` to `end`. `accept`: the change open at `start` is normal."""

    action: Literal["ignore", "accept"]
    match: str
    """A series name, or a pattern with `*` and `?`."""
    start: int
    end: int | None = None
    note: str = ""
