"""A passing visit to a broker, which leaves no session and publishes nothing."""

import secrets
import threading
import time
from collections.abc import Generator

from connectors.errors import InputError
from connectors.mqtt.connection import TIMEOUT, Broker, explain
from connectors.mqtt.settings import MqttSettings
from connectors.mqtt.subscription import Subscription
from connectors.mqtt.wire import Message


def listen(settings: MqttSettings) -> Generator[list[Message], None, None]:
    """Yields what has come, several times a second, from when the broker has granted the topics.

    Raises InputError with the cause when it cannot be reached, refuses, or goes away.
    """
    broker, subscription, granted = Broker(settings), Subscription(settings), False
    early: list[Message] = []
    try:
        connection = broker.connect(f"grangerdlook{secrets.token_hex(5)}", False, threading.Event())
        try:
            subscription.request(connection)
            deadline = time.monotonic() + TIMEOUT
            while True:
                messages, packets = connection.receive(0.1)
                granted |= subscription.answered(connection, packets)
                early += [message for message in messages if subscription.wants(message[0])]
                if subscription.refused:
                    raise ConnectionError(subscription.complaint)
                if granted:
                    yield early
                    early = []
                elif time.monotonic() > deadline:
                    raise TimeoutError("the broker does not answer the subscription")
        finally:
            connection.leave()
    except OSError as error:
        raise InputError(explain(error)) from None
