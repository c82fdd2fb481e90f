"""The `[[notify]]` table, and sending messages to its URL through Apprise."""

import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, field_validator, model_validator

from connectors.core.exceptions import InputError
from connectors.core.secrets import read_secret
from connectors.core.settings import ConfigPath, Duration
from connectors.core.times import MINUTE, SECOND
from monitor.outputs.notify.destination import (
    DeliveryError,
    Destination,
    NotifierContext,
    NotifierSettings,
    PartlyDeliveredError,
)
from monitor.outputs.notify.message import compose
from monitor.outputs.notify.notice import Notice
from monitor.outputs.notify.pacing import Pacing

if TYPE_CHECKING:
    from apprise import NotifyBase

ANSWER_SECONDS = 30.0
"""Apprise waits for 4 s. A slower service would take the message, and then get it again as a retry."""
_TYPES = {"firing": "warning", "resolved": "success", "closed": "info"}
# Any part of a URL may be its secret, and Apprise's messages quote parts. So only these causes are passed on.
_CAUSES = {
    r"error=([1-5]\d\d)\b": "it answered HTTP {}",
    r"Exception: .*\(([45]\d\d), b?['\"]": "the mail server answered {}",
    r"Exception: .*Connection refused": "the connection was refused",
    r"Exception: .*(?:name resolution|Name or service not known|Failed to resolve)": "its host name was not found",
    r"Exception: .*CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    r"Exception: .*(?:SSL|STARTTLS)": "TLS could not be set up; check the scheme and the port",
    r"Exception: .*timed out": "it did not answer in time",
    r"Connection error": "the connection failed",
}


class AppriseSettings(NotifierSettings):
    url: str | None = Field(None, repr=False)
    url_file: ConfigPath | None = None
    url_credential: str | None = None
    """The name of a systemd credential."""
    name: str | None = Field(None, min_length=1, max_length=200)
    """For logs and metrics. Default: its position and its service."""
    group_wait: Duration = Field(5 * SECOND, le=5 * MINUTE)
    """How long a change waits for others to share its message."""

    def destinations(self, context: NotifierContext) -> list[Destination]:
        return [AppriseUrl(self, context)]

    @field_validator("url_file", "url_credential", mode="before")
    @classmethod
    def _no_url(cls, value: object) -> object:
        if "://" in str(value):  # messages about a file name it
            raise ValueError("this names where the URL is kept; the URL itself goes in `url`")
        return value

    @model_validator(mode="after")
    def _one_url(self) -> Self:
        if sum(one is not None for one in (self.url, self.url_file, self.url_credential)) != 1:
            raise ValueError("give one of url, url_file and url_credential")
        return self


class AppriseUrl(Destination):
    def __init__(self, settings: AppriseSettings, context: NotifierContext) -> None:
        self.address = (settings.url or read_secret(settings.url_file, settings.url_credential) or "").strip()
        self._context = context
        self._service = _load(self.address)
        self.name = settings.name or f"notify {context.number} ({self._service.service_name})"
        self.failure = f"{self.name} does not take the alerts"
        self.pacing = Pacing(gather=settings.group_wait / SECOND)

    def send(self, notices: Sequence[Notice]) -> None:
        from apprise import Apprise

        service = self._service
        message = compose(notices, self._context, service.body_maxlen)
        said: list[str] = []
        reached: list[object] = []

        def mark_delivered(recipient: object, per_message: bool = False) -> None:
            type(service).mark_delivered(service, recipient, per_message)
            if not per_message:
                reached.append(recipient)

        service.mark_delivered = mark_delivered  # type: ignore[method-assign, assignment]
        with Apprise(service).notify(
            message.body,
            message.title,
            _TYPES[message.change],
            body_format="text",
            log_callback=lambda entry, _: said.append(entry.message),
            log_level=logging.DEBUG,
        ) as result:
            if result:
                return
        if reached:
            raise PartlyDeliveredError(f"only some of its recipients were reached: {_cause(said)}")
        raise DeliveryError(_cause(said))


def _load(url: str) -> "NotifyBase":
    for library in ("apprise", "urllib3"):  # their logs quote URLs
        logger = logging.getLogger(library)
        logger.propagate = False
        logger.handlers = logger.handlers or [logging.NullHandler()]
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # the level at which it says why a connection failed
    from apprise import Apprise, AppriseAsset, OverflowMode

    if len(url.splitlines()) != 1:
        raise InputError("[[notify]] takes one URL, on one line; give each further URL a table of its own")
    no_images: dict[str, Any] = dict.fromkeys(("image_url_mask", "image_url_logo", "image_path_mask"), "")
    asset = AppriseAsset(app_id="grangerd", app_desc="grangerd", service_timeout=0, **no_images)
    if (service := Apprise.instantiate(url, asset)) is None:
        hint = "; for a webhook, write json:// or jsons:// in place of http:// or https://" * url.startswith("http")
        raise InputError(f"[[notify]] has no URL that Apprise can use, such as 'ntfys://ntfy.example.org/topic'{hint}")
    if "rto=" not in url:
        service.socket_read_timeout = ANSWER_SECONDS
    if "overflow=" not in url:  # a service would refuse a message that is too long, at every retry
        service.overflow_mode = OverflowMode.TRUNCATE
    if len(service) > 1:  # only Apprise's own retries can leave out the recipients that have it already
        service.retry = service.retry or 2
    return service


def _cause(said: Sequence[str]) -> str:
    for pattern, cause in _CAUSES.items():
        for line in said:
            if "Payload" not in line and (found := re.search(pattern, line)):
                return cause.format(*found.groups())
    return "the message was not taken; check the URL"
