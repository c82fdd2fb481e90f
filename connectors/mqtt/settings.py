"""The `[[mqtt]]` table."""

import re
from typing import Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, field_validator, model_validator

from connectors.core.secrets import redact
from connectors.core.settings import ClientSettings, Duration, SourceSettings
from connectors.core.times import SECOND, WEEK
from connectors.payloads.settings import PayloadSettings, TopicFilter

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
SECURE = ("mqtts", "wss")
WEBSOCKETS = ("ws", "wss")

_PATH = re.compile(r"[\w./~%-]+", re.ASCII)


class MqttSettings(PayloadSettings, ClientSettings, SourceSettings):
    factory = "connectors.mqtt.source:make_source"

    url: str = Field(repr=False)
    topics: tuple[TopicFilter, ...] = Field(("#",), min_length=1, max_length=1000)
    name: str | None = Field(None, min_length=1)
    """The `source` label of its metrics; its session at the broker goes by it too. Default: the URL."""
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    client_id: str | None = Field(None, min_length=1, max_length=10_000)
    """Default: derived from the state folder's identity and `name`."""
    keepalive: Duration = Field(30 * SECOND, ge=SECOND, le=65_535 * SECOND)
    session_expiry: Duration = Field(WEEK, ge=SECOND)
    """How long an MQTT 5 broker queues messages for a daemon that is away."""

    @property
    def label(self) -> str:
        return self.name or redact(self.url).rstrip("/")

    @property
    def scheme(self) -> str:
        return urlsplit(self.url).scheme

    @property
    def user(self) -> str | None:
        return self.username or unquote(urlsplit(self.url).username or "") or None

    @property
    def url_password(self) -> str:
        return unquote(urlsplit(self.url).password or "")

    @field_validator("url")
    @classmethod
    def _broker(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in PORTS and parts.port != 0 and (parts.hostname or "").encode("idna")
        except ValueError:
            usable = False
        if not usable:
            raise ValueError(f"{redact(url)!r} is not a URL such as 'mqtt://host:1883' or 'wss://host/mqtt'")
        path = parts.path.strip("/")
        if parts.query or parts.fragment or (path and not (parts.scheme in WEBSOCKETS and _PATH.fullmatch(path))):
            raise ValueError("the URL ends at the port or WebSocket path: topics go in `topics`, a password in a file")
        return url

    @field_validator("protocol", mode="before")
    @classmethod
    def _version(cls, protocol: object) -> str:
        return str(protocol)

    @field_validator("topics")
    @classmethod
    def _readable(cls, topics: tuple[str, ...]) -> tuple[str, ...]:
        if any(topic.startswith(("$share/", "$queue/")) for topic in topics):
            raise ValueError("a shared subscription splits each sensor's readings: give each daemon its own topics")
        return topics

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        parts = urlsplit(self.url)
        passwords = sum(one is not None for one in (self.password_file, self.password_credential, parts.password))
        if passwords > 1:
            raise ValueError("give one password: in password_file or in password_credential")
        if passwords and not self.user:
            raise ValueError("a password needs a username")
        if self.publish and (clash := self._clash(self.publish)):
            raise ValueError(f"publish needs a prefix of its own: {clash!r} is read under it")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if (self.ca_file or self.cert_file) and parts.scheme not in SECURE:
            raise ValueError("ca_file and cert_file need a URL that starts with mqtts:// or wss://")
        return self

    def _clash(self, prefix: str) -> str | None:
        return next((one for one in (*self.topics, self.discovery_prefix) if f"{one}/".startswith(f"{prefix}/")), None)
