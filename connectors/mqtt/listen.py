"""Listening to a broker for a while, with no lasting session and without publishing."""

import secrets
import threading
import time
from collections.abc import Generator

from connectors.core.exceptions import InputError
from connectors.core.times import now
from connectors.mqtt.client import TIMEOUT, explain
from connectors.mqtt.connection import Connection, Message
from connectors.mqtt.settings import MqttSettings
from connectors.mqtt.subscription import Subscription


def listen(settings: MqttSettings) -> Generator[list[Message], None, None]:
    """Yields what has come, several times a second, from when the broker has granted the topics.

    Raises InputError with the cause when it cannot be reached, refuses, or goes away.
    """
    subscription, granted = Subscription(settings), False
    early: list[Message] = []
    try:
        connection = Connection(settings, f"grangerdlook{secrets.token_hex(5)}", False, threading.Event())
        try:
            subscription.request(connection)
            deadline = time.monotonic() + TIMEOUT
            while True:
                early += [one for one in connection.receive(0.1) if not subscription.is_copy(*one[:3], now())]
                granted |= subscription.answered(connection)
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
