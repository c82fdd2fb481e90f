"""The `[[notify]]` table, and sending messages to its URL through Apprise."""

import logging
import re
from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote

from pydantic import Field, field_validator, model_validator

from connectors.core.exceptions import InputError
from connectors.core.secrets import read_secret
from connectors.core.settings import ConfigPath, Duration
from connectors.core.times import MINUTE, SECOND
from monitor.outputs.notify.destination import DeliveryError, Destination, NotifierContext, NotifierSettings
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
        """One for each recipient, so that one who cannot be reached is tried again and no other is paged twice."""
        url = (self.url or read_secret(self.url_file, self.url_credential) or "").strip()
        services = _by_recipient(url)
        name = self.name or f"notify {context.number} ({services[0][1].service_name})"
        return [
            AppriseUrl(
                service,
                context,
                name=f"{name}, recipient {number}" if recipient else name,
                address=url + recipient,
                pacing=Pacing(gather=self.group_wait / SECOND),
            )
            for number, (recipient, service) in enumerate(services, 1)
        ]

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
    def __init__(
        self, service: "NotifyBase", context: NotifierContext, *, name: str, address: str, pacing: Pacing
    ) -> None:
        self._service, self._context = service, context
        self.name, self.address, self.pacing = name, address, pacing
        self.failure = f"{name} does not take the alerts"

    def send(self, notices: Sequence[Notice]) -> None:
        from apprise import Apprise

        service = self._service
        message = compose(notices, self._context, service.body_maxlen)
        said: list[str] = []
        with Apprise(service).notify(
            message.body,
            message.title,
            _TYPES[message.change],
            body_format="text",
            log_callback=lambda entry, _: said.append(entry.message),
            log_level=logging.DEBUG,
        ) as result:
            if not result:
                raise DeliveryError(_cause(said))


def _by_recipient(url: str) -> list[tuple[str, "NotifyBase"]]:
    """A service for each of the URL's recipients, in the URL's order. A lone recipient is not named."""
    whole = _load(url)
    lists = {name: own for name, own in vars(whole).items() if _lists_recipients(whole, name)}
    recipients = [(name, one) for name, own in lists.items() for one in dict.fromkeys(map(repr, own))]
    if len(recipients) < 2:
        return [("", whole)]
    found = []
    for name, one in sorted(recipients, key=lambda pair: _place_in(url, pair[1])):
        service = _load(url)
        vars(service).update({other: [] for other in lists})
        setattr(service, name, [next(own for own in lists[name] if repr(own) == one)])
        found.append((f" {name} {one}", service))
    return found


def _lists_recipients(service: "NotifyBase", name: str) -> bool:
    """Each service has its own names for these lists, but all count them in their length."""
    if not isinstance(own := getattr(service, name), list):
        return False
    doubled = copy(service)
    setattr(doubled, name, own * 2)
    return len(doubled) > len(service)


def _place_in(url: str, recipient: str) -> int:
    """Apprise sorts them, and holds some as tuples, so it goes by a recipient's longest word."""
    words = re.findall(r"[\w@.-]*", re.sub(r"\b(None|False)\b", "", recipient))
    return unquote(url).rfind(max(words, key=len))


def _load(url: str) -> "NotifyBase":
    for library in ("apprise", "urllib3"):  # their logs quote URLs
        logger = logging.getLogger(library)
        logger.propagate = False
        logger.handlers = logger.handlers or [logging.NullHandler()]
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # the level at which it says why a connection failed
    from apprise import Apprise, AppriseAsset, OverflowMode
    from apprise.plugins.email import NotifyEmail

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
    if isinstance(service, NotifyEmail):  # a copy that is refused would fail the mail that it goes with
        service.targets += [(False, address) for address in sorted(service.cc | service.bcc)]
        service.cc, service.bcc = set(), set()
    return service


def _cause(said: Sequence[str]) -> str:
    for pattern, cause in _CAUSES.items():
        for line in said:
            if "Payload" not in line and (found := re.search(pattern, line)):
                return cause.format(*found.groups())
    return "the message was not taken; check the URL"
