"""What a user can say about payloads that they do not say themselves."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from connectors.core.settings import Settings, Zone
from connectors.payloads.filters import valid_filter

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

TopicFilter = Annotated[str, AfterValidator(valid_filter)]


def _template(text: str) -> str:
    if not text.strip("/") or re.search("[{}]", PLACEHOLDER.sub("", text)) or "{0}" in text:
        raise ValueError(f"{text!r} is not a name such as '{{2}}/{{model}}': topic levels count from 1")
    return text


def _prefix(text: str) -> str:
    if not re.fullmatch(r"[^+#$/][^+#]{0,199}", text) or not text.isprintable():
        raise ValueError(f"{text[:80]!r} is not a topic prefix such as 'grangerd'")
    return text.rstrip("/")


def own_topics(publish: str) -> tuple[str, ...]:
    """Where grangerd publishes its results."""
    return f"{publish}/status", f"{publish}/health", f"{publish}/series/#"


class Rule(Settings):
    """One `[[mqtt.rule]]` table. Where several match a topic, later ones win key by key."""

    topic: TopicFilter = "#"
    name: Annotated[str, AfterValidator(_template)] | None = None
    """Stands for the topic in series' names: `{topic}`, a topic level such as `{2}`, or a field such as `{model}`."""
    time: str | None = Field(None, min_length=1)
    """The field that holds the time, or `arrival`."""
    timezone: Zone | None = None
    text: bool | None = None
    """Whether a bare word is a state. Otherwise it is refused, as `booting` should be."""
    skip: bool | None = None


class PayloadSettings(Settings):
    timezone: Zone | None = None
    """For stamps that name no zone. Default: each device's offset is learned from its arrival times."""
    rule: tuple[Rule, ...] = ()
    discovery_prefix: str = Field("homeassistant", pattern=r"^[^+#\x00-\x1f]{0,200}$")
    """Where Home Assistant discovery messages are. Empty: do not read them."""
    publish: Annotated[str, AfterValidator(_prefix)] | None = None
    """The topic prefix of grangerd's own results, which are not read back. Without it nothing is published."""
    max_payload: int = Field(2**20, ge=64, le=2**26)
    """In bytes."""
    max_topics: int = Field(50_000, ge=1)
    """How many are kept in mind, and may be new in one commit. Each device or tag on a shared topic counts."""
    max_series: int = Field(200_000, ge=1)
    """The same for series, also those that `[ingest]` goes on to exclude."""
