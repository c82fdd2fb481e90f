"""The `[alertmanager]` table."""

import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from connectors.http import HttpSettings, HttpUrl
from connectors.settings import Duration
from connectors.times import HOUR, MINUTE, SECOND

OWN_LABELS = ("alertname", "series", "kind")


class AlertmanagerSettings(HttpSettings):
    urls: tuple[HttpUrl, ...] = Field(min_length=1)
    """Every instance of the cluster."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Added to every alert, for routing."""
    resend: Duration = Field(MINUTE, ge=SECOND)
    hold: Duration = HOUR
    """How long Alertmanager keeps an alert firing without word from the daemon."""

    @field_validator("labels")
    @classmethod
    def _label_names(cls, labels: dict[str, str]) -> dict[str, str]:
        for name in labels:
            if name in OWN_LABELS:
                raise ValueError(f"the label {name!r} is set by grangerd")
            if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name):
                raise ValueError(f"{name!r} is not a label name: use letters, digits and _")
        return labels

    @model_validator(mode="after")
    def _outlasts_resends(self) -> Self:
        if self.hold < 4 * self.resend:
            raise ValueError("hold must be at least four times resend, or one lost push resolves every alert")
        return self
