"""The retained messages on a broker, read and written over one connection."""

import selectors
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from threading import Event
from typing import Self, cast

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from connectors.mqtt.client import TIMEOUT, BrokerError, Client

BURST, BURST_SECONDS = 50, 0.1
"""The broker sends our messages back to a source that subscribes to `#`. A flood would crowd out its readings."""


class RetainedTopics:
    """For one thread. Every method raises OSError once the connection is lost."""

    def __init__(self, client: Client) -> None:
        self.payloads: dict[str, str] = {}
        """What the broker retains, as far as is known."""
        self._client = client
        self._answers: dict[int, ReasonCode] = {}
        self._socket = cast(socket.socket, client.socket())
        self._selector = selectors.DefaultSelector()  # paho's own loop fails in a process with over 1,024 open files
        self._selector.register(self._socket, selectors.EVENT_READ)
        client.on_message = self._received

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()
        self._socket.close()

    def read_retained(self, filters: Sequence[str]) -> None:
        """They arrive during later calls."""
        self._client.subscribe([(one, 0) for one in filters])
        self._client.unsubscribe(list(filters))

    def publish_confirmed(self, messages: Mapping[str, str]) -> None:
        self._client.on_publish = lambda _, __, number, code, ___: self._answers.update({number: code})
        for topic, payload in messages.items():
            number = self._client.publish(topic, payload, qos=1, retain=True).mid
            self.wait(TIMEOUT, lambda number=number: number in self._answers)  # type: ignore[misc]
            if (answer := self._answers.pop(number, None)) is None:
                raise TimeoutError("the broker does not answer")
            if answer.is_failure:
                raise BrokerError(f"refused the topic {topic}", answer)
            self.payloads[topic] = payload
        self._client.on_publish = None

    def publish_changes(self, messages: Mapping[str, str], stop: Event) -> None:
        """In order, and at a bounded rate. An empty payload clears its topic."""
        changed = [(topic, payload) for topic, payload in messages.items() if self.payloads.get(topic) != payload]
        for count, (topic, payload) in enumerate(changed, 1):
            self._client.publish(topic, payload, retain=True)
            self.payloads[topic] = payload
            if not payload:
                del self.payloads[topic]
            if count % BURST == 0:
                self.wait(BURST_SECONDS, stop.is_set)
            while self._client.want_write() and not stop.is_set():  # keepalive ends a broker that reads nothing
                self.wait(BURST_SECONDS, stop.is_set)
            if stop.is_set():
                return

    def wait(self, seconds: float, until: Callable[[], bool]) -> None:
        """Serve the connection."""
        client, deadline = self._client, time.monotonic() + seconds
        while True:
            if client.loop_write() or client.loop_read() or client.loop_misc():
                raise ConnectionError("the connection was lost")
            if until() or (left := deadline - time.monotonic()) <= 0:
                return
            if not (hasattr(self._socket, "pending") and self._socket.pending()):  # TLS may hold some that is read
                self._selector.select(min(left, 0.25))

    def disconnect(self) -> None:
        """Without the will."""
        self._client.disconnect()

    def _received(self, _: object, __: object, message: MQTTMessage) -> None:
        if message.retain:
            self.payloads.setdefault(message.topic, message.payload.decode(errors="replace"))
