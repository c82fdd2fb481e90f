"""One connection to a broker: TCP or TLS, the handshake and the keepalive."""

import selectors
import socket
import ssl
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

import mqtt5

from connectors.errors import InputError
from connectors.mqtt.settings import PORTS, MqttSettings
from connectors.mqtt.wire import Message, Wire
from connectors.secrets import read_secret, tls_context
from connectors.times import SECOND

WINDOW = 20_000
"""Unacknowledged messages that an MQTT 5 broker may send. Left unsaid, Mosquitto allows 20."""
TIMEOUT = 10.0

_READ = 2**18


class Refused(ConnectionError):
    """The broker said no, or goodbye."""

    def __init__(self, what: str, code: mqtt5.ConnAckReasonCode | mqtt5.DisconnectReasonCode) -> None:
        super().__init__(f"the broker {what}: {code.name.lower().replace('_', ' ')}")
        self.reason = code.name


class Connection:
    """Used by one thread. Another sends the pings, so that they go on while that one waits for the store."""

    def __init__(self, link: socket.socket, wire: Wire) -> None:
        self.wire = wire
        self.session_present = False
        self.pongs = 0
        self._pings = 0
        self._link = link
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._selector = selectors.DefaultSelector()
        self._selector.register(link, selectors.EVENT_READ)
        self._heard = time.monotonic()
        self._patience = TIMEOUT
        self._early: list[Message] = []
        self._ended: OSError | None = None
        link.setblocking(False)

    def greet(self, hello: mqtt5.ConnectPacket, stop: threading.Event) -> None:
        self.send(hello)
        answers: list[mqtt5.Packet] = []
        while not answers:
            if stop.is_set():
                raise InterruptedError("stopped")
            self._early, answers = self.receive(0.2)
        answer = answers[0]
        assert isinstance(answer, mqtt5.ConnAckPacket)  # the wire accepts nothing else first
        if answer.reason_code != mqtt5.ConnAckReasonCode.SUCCESS:
            raise Refused("refused the connection", answer.reason_code)
        self.session_present = answer.session_present
        keepalive = answer.server_keep_alive or hello.keep_alive
        self._patience = max(1.5 * keepalive, keepalive + 2)
        threading.Thread(target=self._keep_alive, args=(keepalive / 2,), name="mqtt-ping", daemon=True).start()

    def send(self, *packets: "mqtt5.Packet | bytes") -> None:
        data = b"".join(one if isinstance(one, bytes) else self.wire.write(one) for one in packets)
        with self._lock:
            self._link.settimeout(TIMEOUT)
            try:
                self._link.sendall(data)
            finally:
                self._link.setblocking(False)
            self._pings += isinstance(packets[0], mqtt5.PingReqPacket)

    def ping(self) -> int:
        """Once `pongs` reaches the number returned, the broker has dealt with everything sent before."""
        number = self._pings + 1
        self.send(mqtt5.PingReqPacket())
        return number

    def receive(self, wait: float) -> "tuple[list[Message], list[mqtt5.Packet]]":
        """What has come, waiting up to `wait` seconds if nothing has. Raises OSError once the connection is over."""
        if self._early:
            early, self._early = self._early, []
            return early, []
        if self._ended:
            raise self._ended
        self._selector.select(wait)
        if data := self._drain():
            self._heard = time.monotonic()
        elif time.monotonic() - self._heard > self._patience:
            raise TimeoutError("the broker does not answer")
        messages, others = self.wire.read(data)
        for packet in others:
            self.pongs += isinstance(packet, mqtt5.PingRespPacket)
            if isinstance(packet, mqtt5.DisconnectPacket):
                self._ended = Refused("ended the connection", packet.reason_code)
        return messages, others

    def leave(self) -> None:
        """Close in good order. Closing on unread data would reset the connection and lose acknowledgements."""
        with suppress(OSError):
            self.send(mqtt5.DisconnectPacket())
            deadline = time.monotonic() + 2
            while time.monotonic() < deadline:
                self.receive(0.1)
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._selector.close()
        with self._lock:
            self._link.close()

    def _drain(self) -> bytes:
        chunks, size = [], 0
        with self._lock:
            try:
                while size < _READ:
                    if not (chunk := self._link.recv(_READ)):
                        raise ConnectionResetError("the broker closed the connection")
                    chunks.append(chunk)
                    size += len(chunk)
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                # Mosquitto holds small writes back until the last is confirmed, which Linux would delay by 40 ms.
                if chunks and hasattr(socket, "TCP_QUICKACK"):
                    self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            except OSError as error:
                self._ended = error
        return b"".join(chunks)

    def _keep_alive(self, every: float) -> None:
        with suppress(OSError):
            while not self._closed.wait(every):
                self.ping()


class Broker:
    """How to reach one broker. Passwords and certificates are read anew for each connection, as they get renewed."""

    def __init__(self, settings: MqttSettings) -> None:
        self._settings = settings
        self._url = urlsplit(settings.url)
        self._password()
        self._tls()

    def connect(self, client_id: str, persistent: bool, stop: threading.Event) -> Connection:
        """Raises OSError, or InputError for a password or certificate that cannot be read."""
        settings = self._settings
        hello = mqtt5.ConnectPacket(
            client_id,
            username=settings.user,
            password=self._password(),
            clean_start=not persistent,
            keep_alive=settings.keepalive // SECOND,
            session_expiry_interval=settings.session_expiry // SECOND if persistent else 0,
            receive_max=WINDOW,
        )
        version5 = settings.protocol != "3.1.1"
        while True:
            connection = Connection(self._open(), Wire(version5, settings.max_payload))
            try:
                connection.greet(hello, stop)
                return connection
            except OSError as error:
                connection.close()
                if not (version5 and settings.protocol == "auto" and _may_be_older(error)):
                    raise
                version5 = False

    def _open(self) -> socket.socket:
        tls = self._tls()
        link = socket.create_connection((self._url.hostname, self._url.port or PORTS[self._url.scheme]), TIMEOUT)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return tls.wrap_socket(link, server_hostname=self._url.hostname) if tls else link

    def _password(self) -> bytes | None:
        secret = read_secret(self._settings.password_file, self._settings.password_credential)
        password = (secret or self._settings.url_password).encode()
        if len(password) >= 2**16:
            raise InputError(f"{self._settings.label}: the password is longer than MQTT allows")
        return password or None

    def _tls(self) -> ssl.SSLContext | None:
        given = self._settings
        return tls_context(given.ca_file, given.cert_file, given.key_file) if self._url.scheme == "mqtts" else None


def _may_be_older(error: OSError) -> bool:
    """A broker without MQTT 5 says so, or just hangs up."""
    if isinstance(error, Refused):
        return error.reason == "UNSUPPORTED_PROTOCOL_VERSION"
    return isinstance(error, ConnectionError | TimeoutError | ssl.SSLEOFError)


def explain(error: Exception) -> str:
    """Why a connection failed, for people."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message} (see ca_file)"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {(error.reason or 'no answer').lower().replace('_', ' ')}"
    return getattr(error, "strerror", None) or str(error)
