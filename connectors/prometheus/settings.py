"""The settings of a Prometheus source."""

from string import Formatter
from typing import Self

from pydantic import Field, field_validator, model_validator

from connectors.core.http import HttpSettings, HttpUrl
from connectors.core.secrets import redact
from connectors.core.settings import Duration, SourceSettings
from connectors.core.times import DAY, MINUTE, SECOND


class PrometheusSettings(HttpSettings, SourceSettings):
    """One `[[prometheus]]` table."""

    factory = "connectors.prometheus.source:make_source"

    url: HttpUrl
    queries: tuple[tuple[str, str], ...] = Field(min_length=1)
    """PromQL, written as a list or as a table by name; held as (name or "", expression)."""
    name: str | None = None
    """The `source` label of its metrics. Default: the URL."""
    series_name: str | None = None
    """A template of labels, such as `{room}/{__name__}`. Default: every label's value, then the metric's name."""
    step: Duration = Field(MINUTE, ge=SECOND)
    delay: Duration = 10 * SECOND
    """A step is asked for only when it is this old, so that its scrapes have landed."""
    backfill: Duration = 14 * DAY
    """How far back the daemon starts on its first run."""
    timeout: Duration = 30 * SECOND

    @property
    def label(self) -> str:
        return self.name or redact(self.url)

    @field_validator("queries", mode="before")
    @classmethod
    def _named(cls, queries: object) -> object:
        if isinstance(queries, dict):
            return tuple(queries.items())
        if not isinstance(queries, list | tuple):
            raise ValueError("""give a list such as ["room_celsius"], or a table such as { heat = "rate(x[5m])" }""")
        return tuple(("", query) if isinstance(query, str) else query for query in queries)

    @model_validator(mode="after")
    def _template(self) -> Self:
        if self.series_name is None:
            return self
        fields = [part[1:] for part in Formatter().parse(self.series_name) if part[1] is not None]
        if not fields or any(not label or style or conversion for label, style, conversion in fields):
            raise ValueError(f"series_name {self.series_name!r} is not a template such as '{{room}}/{{__name__}}'")
        if len(self.queries) > 1 and "{__name__}" not in self.series_name:
            raise ValueError("series_name needs {__name__} to keep the series of several queries apart")
        return self
