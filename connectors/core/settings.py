"""What every part's settings are made of. Settings modules import no heavy library, so `check` stays quick."""

import os
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from connectors.core.times import duration_text, parse_duration


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)


def _duration(value: object) -> int:
    return parse_duration(duration_text(value))


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as 'Europe/Berlin'") from None
    return name


Duration = Annotated[int, BeforeValidator(_duration)]
"""Written with a unit (`"5m"`), held in milliseconds."""

Zone = Annotated[str, AfterValidator(known_zone)]


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "")) / os.path.expanduser(path)  # noqa: PTH111 (which fails on an unknown user)


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
"""A relative path starts at the config file's folder, given as `folder` in the validation context."""
