"""An alert, and the marks with which operators answer one."""

from dataclasses import asdict, dataclass, field
from hashlib import sha256
from typing import Any, Literal

from connectors.core.times import iso

AlertKind = Literal["dependency", "univariate", "stuck", "silent", "limit"]
Action = Literal["ignore", "accept", "visit"]
VisitKind = Literal["calibrated", "cleaned", "replaced", "moved"]
MAX_NOTE = 2000
"""The characters in a mark's note."""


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
    ended_by: str = ""
    """Empty if it healed. Else the action of the mark that ended it, or `superseded` if a graver alert replaced it."""
    updated: int | None = None
    """When `observed`, `expected` and `summary` were last current. None means when it fired."""
    left: dict[str, int] = field(default_factory=dict, hash=False)
    """The members that were believed again while it went on for others, and when."""

    @property
    def covered(self) -> tuple[str, ...]:
        """The series that it has been about. Where several fell silent, its own name is a pattern and not one."""
        return self.members or (self.series,)

    @property
    def remaining(self) -> tuple[str, ...]:
        """The series that it is still about, or was at its end."""
        return tuple(name for name in self.covered if name not in self.left)

    @property
    def key(self) -> tuple[str, str, int]:
        return self.series, self.kind, self.fired

    def as_json(self) -> dict[str, Any]:
        """The form in `alerts.jsonl` and `/api/v1/alerts`."""
        fields = asdict(self) | {"left": _with_iso_times(self.left, *self.left)}
        return _with_iso_times(fields, "fired", "since", "resolved", "updated")


@dataclass(frozen=True, slots=True)
class Mark:
    """What an operator says about some series.

    `ignore`: neither alert on nor learn from `start` to `end`. `accept`: the change open at `start` is normal.
    `visit`: a technician worked on the sensor at `start`.
    """

    action: Action
    match: str
    """A series name, or a pattern with `*` and `?`."""
    start: int
    end: int | None = None
    note: str = ""
    visit_kind: VisitKind | None = None
    """What a visit did. None for the other actions."""
    offset: float | None = None
    """What the sensor read too high just before a visit, in its unit, if that was measured."""
    author: str = ""
    made: int | None = None
    """When the mark was recorded."""

    @property
    def id(self) -> str:
        """Names the mark in the API. It follows from the content, so every process gives the same."""
        return sha256(ascii(self).encode()).hexdigest()[:16]

    def as_json(self) -> dict[str, Any]:
        """The form in `/api/v1/marks`."""
        return {"id": self.id} | _with_iso_times(asdict(self), "start", "end", "made")


def _with_iso_times(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return fields | {name: iso(fields[name]) for name in names if fields[name] is not None}
