"""What to ask a broker for, what it granted, and which of its messages are copies."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from connectors.core.times import SECOND
from connectors.mqtt.connection import Connection
from connectors.mqtt.settings import MqttSettings
from connectors.payloads.conventions.hints import discovery_filters
from connectors.payloads.filters import matcher, without_covered

_FILTERS_A_PACKET = 8  # the most that AWS IoT takes


class Subscription:
    def __init__(self, settings: MqttSettings) -> None:
        self.filters = without_covered(settings.topics)
        prefix = settings.discovery_prefix
        # When Home Assistant says that it is online, gateways repeat what they have cached.
        self._discovery = (*discovery_filters(prefix), f"{prefix}/status") if prefix else ()
        self.wants = matcher(settings.topics + self._discovery).fullmatch
        """Whether a topic was asked for. An older session's queue can bring others."""
        self.refused: list[str] = []
        self.at_most_once: list[str] = []
        self._asked: dict[int, Sequence[str]] = {}
        self._discovery_asked: int | None = None
        self._discovery_unanswered = 0
        wild = [matcher([one]).fullmatch for one in self.filters if "+" in one or "#" in one]
        self.most_copies = max(len(wild) - 1, 0)
        """No message can have more copies than this, from filters that overlap."""
        self._matching = lru_cache(4096)(lambda topic: sum(bool(selects(topic)) for selects in wild))
        self._copies_come = True
        self._original: tuple[str, bytes, int] | None = None
        self._copies = 0

    def request(self, connection: Connection, earlier: Iterable[str] = ()) -> None:
        """`earlier` is what the session was subscribed to."""
        self._asked = {connection.subscribe(part, 1): part for part in _parts(self.filters)}
        self._discovery_asked, self._copies_come = None, True
        for part in _parts([one for one in earlier if one not in self.filters]):
            connection.unsubscribe(part)

    def answered(self, connection: Connection) -> bool:
        """True once, when the broker has answered all of `request`."""
        if self._discovery_asked in connection.granted:
            self._discovery_unanswered = 0
        if not self._asked or not self._asked.keys() <= connection.granted.keys():
            return False
        asked, self._asked = self._asked, {}
        granted = [pair for key, part in asked.items() for pair in zip(part, connection.granted[key], strict=False)]
        self.refused = [one for one, code in granted if code >= 128]
        self.at_most_once = [one for one, code in granted if code == 0]
        # Some hosted brokers hang up on a filter outside the account: those are not asked a third time.
        missing = [one for one in without_covered(self.filters + self._discovery) if one not in self.filters]
        if missing and self._discovery_unanswered < 2:
            self._discovery_unanswered += 1
            self._discovery_asked = connection.subscribe(missing, 0)
        return True

    def is_copy(self, topic: str, payload: bytes, retained: bool, arrival: int) -> bool:
        """Some brokers send a message once for each filter that matches, in a row. Pass every message, in order.

        One that comes alone shows that this broker does not, and then nothing more is taken for a copy.
        """
        if not (self.most_copies and self._copies_come) or retained:
            return False
        if original := self._original:
            if original[:2] == (topic, payload) and arrival - original[2] < SECOND:
                self._copies += 1
                self._original = original if self._copies + 1 < self._matching(topic) else None
                return True
            self._copies_come = self._copies > 0
        self._original, self._copies = (topic, payload, arrival) if self._matching(topic) > 1 else None, 0
        return False

    @property
    def complaint(self) -> str:
        return f"the broker refused to subscribe to {', '.join(self.refused)}" if self.refused else ""


def _parts(filters: Sequence[str]) -> list[Sequence[str]]:
    return [filters[at : at + _FILTERS_A_PACKET] for at in range(0, len(filters), _FILTERS_A_PACKET)]
