"""What to ask a broker for, and what it granted."""

from collections.abc import Iterable

import mqtt5

from connectors.mqtt.connection import Connection
from connectors.mqtt.settings import MqttSettings
from connectors.payloads import home_assistant
from connectors.payloads.topics import disjoint, matcher

_TOPICS, _STALE, _DISCOVERY = 1, 2, 3  # packet ids


class Subscription:
    def __init__(self, settings: MqttSettings) -> None:
        self.filters = disjoint(settings.topics)
        self._discovery = home_assistant.subscriptions(settings.discovery_prefix)
        self.wants = matcher(settings.topics + self._discovery).fullmatch
        """Whether a topic was asked for. An older session's queue, or a widened filter, can bring others."""
        self.covers = matcher(self.filters).fullmatch
        self.refused: list[str] = []
        self.at_most_once: list[str] = []
        self._discovery_unanswered = 0

    def request(self, connection: Connection, earlier: Iterable[str] = ()) -> None:
        """`earlier` is what the session was subscribed to."""
        connection.send(_subscribe(_TOPICS, self.filters, mqtt5.QoS.AT_LEAST_ONCE))
        if stale := [one for one in earlier if one not in self.filters]:
            connection.send(mqtt5.UnsubscribePacket(_STALE, stale))

    def answered(self, connection: Connection, packets: "Iterable[mqtt5.Packet]") -> bool:
        """Whether the answer to `request` is among `packets`."""
        answers = {one.packet_id: one.reason_codes for one in packets if isinstance(one, mqtt5.SubAckPacket)}
        if _DISCOVERY in answers:
            self._discovery_unanswered = 0
        if _TOPICS not in answers:
            return False
        granted = list(zip(self.filters, map(int, answers[_TOPICS]), strict=False))
        self.refused = [one for one, code in granted if code >= 128]
        self.at_most_once = [one for one, code in granted if code == 0]
        # Some hosted brokers hang up on a filter outside the account: those are not asked a third time.
        if self._discovery and "#" not in self.filters and self._discovery_unanswered < 2:
            self._discovery_unanswered += 1
            connection.send(_subscribe(_DISCOVERY, self._discovery, mqtt5.QoS.AT_MOST_ONCE))
        return True

    @property
    def complaint(self) -> str:
        return f"the broker refused to subscribe to {', '.join(self.refused)}" if self.refused else ""


def _subscribe(packet_id: int, filters: Iterable[str], qos: mqtt5.QoS) -> mqtt5.SubscribePacket:
    # Only a message from the broker's memory is to carry the retain flag, as in MQTT 3.1.1.
    return mqtt5.SubscribePacket(
        packet_id, [mqtt5.TopicFilter(one, max_qos=qos, retain_as_published=False) for one in filters]
    )
