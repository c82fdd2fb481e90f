"""The settings that decide what is watched and when it alerts."""

from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from connectors.core.series import Kind
from connectors.core.settings import Duration, Settings, Zone
from connectors.core.times import format_duration
from monitor.models.settings import FamilyName, ModelSettings

SHORTEST_WINDOW = 240
"""In rows."""


class SeriesSettings(Settings):
    """One `[[series]]` table. Where several match a series, later ones win key by key."""

    match: str
    """A series name, or a pattern with `*` and `?`."""
    kind: Kind | None = None
    unit: str | None = None
    range: tuple[float, float] | None = None
    """The physically possible values. A reading outside is stored and alerts, but is never learned."""
    group: str | None = None
    family: FamilyName | None = None
    min_deviation: float | None = Field(None, ge=0)
    """No alert while observed and expected differ by less than this, in the series' unit."""
    direction: Literal["both", "above", "below"] | None = None
    silent_after: Duration | None = None
    """Default: from the series' own rhythm."""
    on_change: bool | None = None
    """Whether the device reports only changes, so that its last value holds. Default: from its rhythm."""

    device: str | None = None
    quantity: str | None = None
    """Series of one device, or of one quantity, are each other's first witnesses. Default: from the source or names."""
    witnesses: tuple[str, ...] | None = None
    """Names or patterns. Only these judge it."""
    limits: tuple[float, float] | None = None
    """A plain alarm. Unlike one outside `range`, a reading outside these is believed."""
    glitches: Literal["flag", "alert"] | None = None

    @field_validator("range", "limits")
    @classmethod
    def _rising(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and not ends[0] < ends[1]:
            raise ValueError("must be [low, high], with low below high")
        return ends


class AlertSettings(Settings):
    """The `[alerts]` table."""

    budget: float = Field(1.0, gt=0, le=10_000)
    """False alerts per 100 series per week."""
    river: tuple[Literal["half_space_trees", "gaussian"], ...] = ()
    """Detectors from river to run on every series, beside the built-in ones."""


class EngineSettings(Settings):
    step: Duration | None = None
    timezone: Zone = "UTC"
    """Daily and weekly patterns follow this zone's clock."""
    model: ModelSettings = ModelSettings()
    alerts: AlertSettings = AlertSettings()
    series: tuple[SeriesSettings, ...] = ()

    @model_validator(mode="after")
    def _window_holds_enough(self) -> Self:
        if self.step and self.model.window and self.model.window < SHORTEST_WINDOW * self.step:
            shortest = format_duration(SHORTEST_WINDOW * self.step)
            raise ValueError(f"[model] window must hold {SHORTEST_WINDOW} steps: at least {shortest}")
        return self

    def for_series(self, name: str) -> SeriesSettings:
        merged: dict[str, object] = {}
        for one in self.series:
            if matches(one.match, name):
                merged |= {key: value for key, value in one if value is not None}
        return SeriesSettings.model_construct(None, **merged | {"match": name})  # type: ignore[arg-type]


def matches(pattern: str, name: str) -> bool:
    """Only `*` and `?` are special: brackets are common in column headers."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))
