"""What every way of sending alerts provides.

A new one is a file with a `Destination` and its `NotifierSettings`, and a field for those in `Config`.
The daemon, `check` and `test-alert` find it there.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from connectors.core.settings import Settings
from monitor.outputs.notify.notice import Notice
from monitor.outputs.notify.pacing import Pacing


class DeliveryError(Exception):
    """Notices did not arrive. The message says why, and holds no secret."""


class PartlyDeliveredError(DeliveryError):
    """Some of it arrived, so sending it again would page twice."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NotifierContext:
    """What a destination needs to know of the other settings."""

    pages: str
    """The start of links to the pages."""
    timezone: str
    number: int
    """The position of its table among those of its kind, from 1."""


class Destination(ABC):
    name: str
    """For logs and metrics, so free of secrets."""
    address: str
    """Where notices go. What was sent is remembered by this, and it is never shown or stored."""
    failure: str
    """What health says while it takes nothing. Destinations with the same text stand in for each other."""
    pacing = Pacing()

    @abstractmethod
    def send(self, notices: Sequence[Notice]) -> None:
        """Deliver them all, or raise DeliveryError. It must give up within a few minutes."""

    def send_trial(self, notice: Notice) -> str:
        """Like `send`. Returns what is known of the notice's further way."""
        self.send([notice])
        return ""

    def probe(self) -> str:
        """Try it as far as is possible without paging anybody. Returns a remark, or raises DeliveryError."""
        return "not contacted; test-alert sends it a message"


class NotifierSettings(Settings):
    """A table that says where alerts go."""

    @abstractmethod
    def destinations(self, context: NotifierContext) -> list[Destination]:
        """Raises InputError if a secret, a certificate or an address is of no use. Nothing is contacted."""
