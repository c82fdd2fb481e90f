"""The settings of a Prometheus source."""

from string import Formatter

from pydantic import Field, field_validator

from connectors.http import HttpSettings, HttpUrl
from connectors.settings import Duration
from connectors.times import DAY, MINUTE, SECOND


class PrometheusSettings(HttpSettings):
    """One `[[prometheus]]` table."""

    url: HttpUrl
    queries: tuple[str, ...] = Field(min_length=1)
    """PromQL expressions. Each label set that one yields is a series."""
    name: str | None = None
    """The `source` label of its metrics. Default: the URL."""
    series_name: str | None = None
    """A template of labels, such as `{room}/{__name__}`. Default: every label's value, then the metric's name."""
    step: Duration = Field(MINUTE, ge=SECOND)
    delay: Duration = 10 * SECOND
    """A step is asked for only when it is this old, so that its scrapes have landed."""
    backfill: Duration = 14 * DAY
    """How far back the daemon starts on its first run, and catches up after a pause."""
    timeout: Duration = 2 * MINUTE

    @field_validator("series_name")
    @classmethod
    def _template(cls, template: str | None) -> str | None:
        fields = [part[1:] for part in Formatter().parse(template or "") if part[1] is not None]
        if template is not None and not (fields and all(label and not (a or b) for label, a, b in fields)):
            raise ValueError(f"{template!r} is not a template of labels such as '{{room}}/{{__name__}}'")
        return template
