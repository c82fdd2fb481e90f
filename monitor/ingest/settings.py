"""The settings that decide which series are kept, and under which names."""

from typing import Self

from pydantic import Field, model_validator

from connectors.core.settings import Duration, Settings
from connectors.core.times import MINUTE, WEEK


class IngestSettings(Settings):
    """The `[ingest]` table. Patterns use `*` and `?`, and see a name after its alias."""

    include: tuple[str, ...] = ()
    """Default: everything."""
    exclude: tuple[str, ...] = ()
    aliases: dict[str, str] = Field(default_factory=dict)
    """From a series' name, or its leading parts, to the name to keep it under. A key may be a pattern."""
    max_series: int = Field(20_000, ge=1, le=1_000_000)
    idle_after: Duration = WEEK
    """A series silent for this long gives up its place when a new one needs it."""
    max_ahead: Duration = 15 * MINUTE
    """A reading dated further than this into the future is refused."""

    @model_validator(mode="after")
    def _named(self) -> Self:
        for old, new in self.aliases.items():
            if not old.strip("/") or not new.strip("/") or "*" in new or "?" in new:
                raise ValueError(
                    f"the alias {old!r} = {new!r} needs a name or pattern on the left, a name on the right"
                )
        return self
