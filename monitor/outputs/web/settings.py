"""The `[web]` table."""

from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from connectors.core.http import HttpUrl
from connectors.core.secrets import redact
from connectors.core.settings import ConfigPath, Settings


class WebSettings(Settings):
    listen: str = "127.0.0.1:9788"
    url: HttpUrl | None = None
    """Where people reach the pages, for links in alerts. Default: from `listen`."""
    hosts: tuple[str, ...] = ()
    """More host names to answer to when there is no password."""
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None
    """Default: the key is in `cert_file`."""
    username: str = "grangerd"
    password_file: ConfigPath | None = None
    password_credential: str | None = None
    """The name of a systemd credential."""
    insecure: bool = False
    """Listen beyond loopback without TLS or without a password."""
    metrics_series: int = Field(10_000, ge=0)
    """The most series that get metrics of their own. Alerts are always exported."""

    @property
    def address(self) -> tuple[str, int]:
        return _split(self.listen)

    @property
    def has_password(self) -> bool:
        return bool(self.password_file or self.password_credential)

    @property
    def local_url(self) -> str:
        """Where a program on this machine reaches the daemon."""
        host, port = self.address
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"{'https' if self.cert_file else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"

    @property
    def public_url(self) -> str:
        """The start of links to the pages, without a final slash."""
        return redact(self.url or self.local_url)

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        _split(listen)
        return listen

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if not (is_loopback(self.address[0]) or self.insecure or (self.cert_file and self.has_password)):
            raise ValueError(
                f"listening on {self.listen} would show the readings to the network: set cert_file and password_file, "
                "or insecure = true if the network is trusted"
            )
        return self


def _split(listen: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{listen}")
        if parts.hostname and parts.port is not None and parts.netloc == listen and "@" not in listen:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ValueError(f"{redact(listen)!r} is not a host and port such as '127.0.0.1:9788' or '[::1]:9788'")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
