"""What every part's settings are made of. Settings modules import no heavy library, so `check` stays quick."""

import os
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, ClassVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from connectors.core.times import duration_text, parse_duration


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)


class SourceSettings(Settings):
    """A table that names a live source.

    A new kind of source is a package with such settings and a `Source`, and a field for its tables in `Config`. The
    daemon, `check` and the metrics find it there. If it has a `timezone`, that defaults to the config's own.
    """

    factory: ClassVar[str]
    """`module:function`, which is imported only if the kind is in use: the table reader alone takes 50 MB.

    It is given these settings, all the tables of their kind and the store's id, and returns the `Source`. It raises
    InputError if a secret or a certificate is of no use.
    """
    uses_siblings: ClassVar[bool] = False
    """Whether a change to another table of its kind must restart this source too."""

    @property
    @abstractmethod
    def label(self) -> str:
        """The source's name in logs, metrics and the store. It holds no secret."""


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


class ClientSettings(Settings):
    """How to log in to a server, and how to check that it is the right one."""

    username: str | None = Field(None, max_length=10_000)
    password_file: ConfigPath | None = None
    password_credential: str | None = None
    """The name of a systemd credential."""
    ca_file: ConfigPath | None = None
    """Default: the system's authorities."""
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None
