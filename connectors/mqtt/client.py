"""A connected paho client from the `[[mqtt]]` settings."""

import selectors
import socket
import ssl
import time
from collections.abc import Callable
from threading import Event
from typing import Any, cast
from urllib.parse import urlsplit

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from connectors.core.exceptions import InputError
from connectors.core.secrets import read_secret, tls_context
from connectors.core.times import SECOND
from connectors.mqtt.settings import PORTS, SECURE, WEBSOCKETS, MqttSettings

WINDOW = 20_000
"""Unacknowledged messages that an MQTT 5 broker may send. Left unsaid, Mosquitto allows 20."""
TIMEOUT = 10.0


class BrokerError(ConnectionError):
    """The broker said no, or goodbye."""

    def __init__(self, what: str, code: ReasonCode) -> None:
        self.reason = code.getName().lower()
        super().__init__(f"the broker {what}: {self.reason}")


class Client(paho.Client):
    session_present = False
    """Whether the broker still had this client's session."""


def connect(
    settings: MqttSettings,
    client_id: str,
    *,
    persistent: bool = False,
    will: tuple[str, str] | None = None,
    stop: Event | None = None,
    make: Callable[..., Client] = Client,
) -> Client:
    """A client that the broker has accepted, with no loop running. `will` is a topic and a payload to retain.

    It never reconnects: call this again, which rereads the password and certificates, as they get renewed.
    Raises OSError, or InputError for a password or certificate that cannot be read.
    """
    version5 = settings.protocol != "3.1.1"
    while True:
        client = make(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version5 else not persistent,
            protocol=paho.MQTTv5 if version5 else paho.MQTTv311,
            transport="websockets" if settings.scheme in WEBSOCKETS else "tcp",
            reconnect_on_failure=False,
        )
        if will:
            client.will_set(*will, qos=1, retain=True)
        _open(client, settings, _session(settings, persistent) if version5 else {})
        try:
            _await_acceptance(client, stop or Event())
            return client
        except OSError as error:
            if link := client.socket():
                link.close()
            if not (version5 and settings.protocol == "auto" and _may_be_older(error)):
                raise
            version5 = False


def credentials(settings: MqttSettings) -> tuple[str | None, ssl.SSLContext | None]:
    """The password and the certificates as they are now. Raises InputError."""
    password = read_secret(settings.password_file, settings.password_credential) or settings.url_password
    if len(password.encode()) >= 2**16:
        raise InputError(f"{settings.label}: the password is longer than MQTT allows")
    secure = settings.scheme in SECURE
    return password or None, tls_context(settings.ca_file, settings.cert_file, settings.key_file) if secure else None


def explain(error: Exception) -> str:
    """Why a connection failed, for people."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message} (see ca_file)"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {(error.reason or 'no answer').lower().replace('_', ' ')}"
    if isinstance(error, paho.WebsocketConnectionError):
        return "no WebSocket answers there: check the URL's port and path"
    return getattr(error, "strerror", None) or str(error)


def _session(settings: MqttSettings, persistent: bool) -> dict[str, Any]:
    properties = Properties(PacketTypes.CONNECT)
    properties.SessionExpiryInterval = settings.session_expiry // SECOND if persistent else 0
    properties.ReceiveMaximum = WINDOW
    return {"clean_start": not persistent, "properties": properties}


def _open(client: Client, settings: MqttSettings, session: dict[str, Any]) -> None:
    url = urlsplit(settings.url)
    password, tls = credentials(settings)
    client.username_pw_set(settings.user, password)
    if tls:
        client.tls_set_context(tls)
    client.ws_set_options(url.path or "/mqtt")
    client.connect_timeout = TIMEOUT
    client.connect(url.hostname or "", url.port or PORTS[url.scheme], settings.keepalive // SECOND, **session)


def _await_acceptance(client: Client, stop: Event) -> None:
    refusals: list[BrokerError] = []
    errors: list[str] = []

    def answered(_: object, __: object, flags: paho.ConnectFlags, code: ReasonCode, ___: object) -> None:
        client.session_present = flags.session_present
        if code.is_failure:
            refusals.append(BrokerError("refused the connection", code))

    client.on_connect = answered
    client.on_log = lambda _, __, level, text: errors.append(text) if level == paho.MQTT_LOG_ERR else None
    deadline, result = time.monotonic() + TIMEOUT, paho.MQTT_ERR_SUCCESS
    with selectors.DefaultSelector() as selector:  # paho's own loop fails in a process with over 1,024 open files
        if link := client.socket():
            selector.register(cast(socket.socket, link), selectors.EVENT_READ)
        while not (result := client.loop_write() or client.loop_read()) and not client.is_connected():
            if stop.is_set():
                raise InterruptedError("stopped")
            if time.monotonic() > deadline:
                raise TimeoutError("the broker does not answer")
            selector.select(0.1)
    client.on_connect = client.on_log = None
    if refusals:
        raise refusals[0]
    if result == paho.MQTT_ERR_PROTOCOL:
        raise ConnectionError("the answer is not MQTT")
    if result:  # paho only logs why, as when the broker wants a client certificate
        alert = "".join(text.partition("] ")[2].partition(" (")[0] for text in errors if "[SSL" in text)
        raise ConnectionResetError(f"TLS failed: {alert}" if alert else "the broker closed the connection")


def _may_be_older(error: OSError) -> bool:
    """A broker without MQTT 5 says so, or just hangs up."""
    if isinstance(error, BrokerError):
        return error.reason == "unsupported protocol version"
    return isinstance(error, ConnectionError | TimeoutError)
