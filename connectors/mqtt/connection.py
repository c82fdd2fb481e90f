"""A subscriber's connection: paho, driven by the source's own thread, which decides when to read and to acknowledge."""

import io
import selectors
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, cast
from zlib import crc32

import paho.mqtt.client as paho
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.properties import VariableByteIntegers
from paho.mqtt.reasoncodes import ReasonCode

from connectors.mqtt.client import TIMEOUT, BrokerError, Client, connect
from connectors.mqtt.settings import MqttSettings

Message = tuple[str, bytes, bool, bool, int]
"""Topic, payload, whether it is retained, whether it is sent again, and the receipt.

The receipt is the packet id above a 32-bit checksum, or 0 at QoS 0.
"""

_READ = 2**18
_HEADER_ROOM = 2**17


class _BufferedClient(Client):
    """Adds what paho has no public call for: reads and writes of many packets at once, a size limit, and pings.

    These are the only uses of its private names, and the reason for its narrow version range.
    """

    def __init__(self, *arguments: Any, max_packet: int, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.pongs = 0
        self.received = 0
        """Bytes so far."""
        self.drained = False
        """Set when a read finds nothing."""
        self._max_packet = max_packet
        self._incoming = io.BytesIO()
        self._outgoing = bytearray()

    def ping(self) -> None:
        self._send_simple_command(paho.PINGREQ)

    def flush(self) -> bool:
        """Send what can be sent at once. Returns whether that was all."""
        with suppress(BlockingIOError):
            while self._outgoing and (sent := super()._sock_send(bytes(self._outgoing))):
                del self._outgoing[:sent]
        return not self._outgoing

    def _sock_send(self, buf: bytes | bytearray) -> int:
        if not self.is_connected() and not self._outgoing:  # CONNECT and DISCONNECT go at once
            return super()._sock_send(buf)
        self._outgoing += buf
        return len(buf)

    def _sock_recv(self, bufsize: int) -> bytes:
        if data := self._incoming.read(bufsize):
            return data
        del self._in_packet["packet"][self._max_packet :]  # a huge message is only counted, so its start will do
        self.drained = True
        data = super()._sock_recv(_READ)
        self.drained, self._incoming = False, io.BytesIO(data)
        self.received += len(data)
        return self._incoming.read(bufsize)

    def _handle_publish(self) -> MQTTErrorCode:
        # Decoding MQTT 5 properties would double the cost of a message, and one that paho refuses would come again for
        # ever. Read as MQTT 3.1.1, a message keeps them in front of its payload, where `Connection` skips them.
        protocol, self._protocol = self._protocol, paho.MQTTv311
        try:
            return super()._handle_publish()
        finally:
            self._protocol = protocol

    def _handle_pingresp(self) -> MQTTErrorCode:
        self.pongs += 1
        return super()._handle_pingresp()


class Connection:
    """Used by one thread. Another sends the pings, so that they go on while that one waits for the store.

    Connecting raises what `connect` does. Every method raises OSError once the connection is over.
    """

    def __init__(self, settings: MqttSettings, client_id: str, persistent: bool, stop: threading.Event) -> None:
        make = partial(_BufferedClient, max_packet=settings.max_payload + _HEADER_ROOM)
        client = cast(_BufferedClient, connect(settings, client_id, persistent=persistent, stop=stop, make=make))
        self.session_present = client.session_present
        self.version5 = client.protocol == paho.MQTTv5
        self.granted: dict[int, list[int]] = {}
        """The broker's answers to `subscribe`, by its result: a QoS for each filter, or a refusal from 128 up."""
        self._client = client
        self._messages: list[Message] = []
        self._pings = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._ended: OSError | None = None
        self._heard = time.monotonic()
        self._longest_silence = max(1.5 * client.keepalive, client.keepalive + 2)
        self._link = socket.socket(fileno=socket.dup(cast(socket.socket, client.socket()).fileno()))
        """The TCP socket below any TLS and WebSocket."""
        self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._link, selectors.EVENT_READ)
        client.manual_ack_set(True)
        client.on_message, client.on_subscribe = self._on_message, self._on_subscribe
        client.on_disconnect = self._on_disconnect
        threading.Thread(target=self._keep_alive, name="mqtt-ping", daemon=True).start()

    @property
    def pongs(self) -> int:
        return self._client.pongs

    def subscribe(self, filters: Sequence[str], qos: int) -> int:
        with self._sending() as client:
            return client.subscribe([(one, qos) for one in filters])[1] or 0

    def unsubscribe(self, filters: Sequence[str]) -> None:
        with self._sending() as client:
            client.unsubscribe(list(filters))

    def publish(self, topic: str, payload: bytes) -> None:
        """At QoS 0."""
        with self._sending() as client:
            client.publish(topic, payload)

    def acknowledge(self, receipts: Iterable[int]) -> None:
        with self._sending() as client:
            for receipt in receipts:
                client.ack(receipt >> 32, 1)

    def ping(self) -> int:
        """Once `pongs` reaches the number returned, the broker has dealt with everything sent before."""
        with self._sending() as client:
            client.ping()
            self._pings += 1
            return self._pings

    def receive(self, wait: float) -> list[Message]:
        """What has come, waiting up to `wait` seconds if nothing has."""
        if self._ended:
            raise self._ended
        client, before = self._client, self._client.received
        if client.drained:
            self._selector.select(wait)
        with self._lock:
            client.drained = False
            while not (client.drained or self._ended) and client.received - before <= _READ:
                client.loop_read()
        if client.received > before:
            self._heard = time.monotonic()
            # Mosquitto holds small writes back until the last is confirmed, which Linux would delay by 40 ms.
            if hasattr(socket, "TCP_QUICKACK"):
                self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        elif time.monotonic() - self._heard > self._longest_silence:
            raise TimeoutError("the broker does not answer")
        messages, self._messages = self._messages, []
        return messages

    def leave(self) -> None:
        """Close in good order. Closing on unread data would reset the connection and lose acknowledgements."""
        with suppress(OSError):
            with self._sending() as client:
                client.disconnect()
            self._link.shutdown(socket.SHUT_WR)
            deadline = time.monotonic() + 2
            while self._selector.select(deadline - time.monotonic()) and time.monotonic() < deadline:
                if not self._link.recv(_READ):
                    break
        self.close()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._ended = self._ended or ConnectionAbortedError("closed")
            self._selector.close()
            self._link.close()
            if link := self._client.socket():
                link.close()

    @contextmanager
    def _sending(self) -> Iterator[_BufferedClient]:
        with self._lock:
            if self._ended:
                raise self._ended
            yield self._client
            deadline = time.monotonic() + TIMEOUT
            while not self._client.flush():
                if time.monotonic() > deadline:
                    raise TimeoutError("the broker takes nothing")
                time.sleep(0.01)

    def _on_message(self, _: object, __: object, message: paho.MQTTMessage) -> None:
        payload, receipt = bytes(message.payload), 0
        if self.version5:
            payload = payload[sum(VariableByteIntegers.decode(payload)) :] if payload[0] else payload[1:]
        try:
            topic = message.topic
        except UnicodeDecodeError:  # which a broker should not pass on
            topic = "\ufffd"
        if message.qos:
            name = topic.encode()
            receipt = message.mid << 32 | crc32(payload, crc32(len(name).to_bytes(2) + name + message.mid.to_bytes(2)))
        self._messages.append((topic, payload, message.retain, message.dup, receipt))

    def _on_subscribe(self, _: object, __: object, number: int, codes: list[ReasonCode], ___: object) -> None:
        self.granted[number] = [code.value for code in codes]

    def _on_disconnect(self, _: object, __: object, flags: paho.DisconnectFlags, code: ReasonCode, ___: object) -> None:
        if flags.is_disconnect_packet_from_server:
            self._ended = BrokerError("ended the connection", code)
        self._ended = self._ended or ConnectionResetError("the broker closed the connection")

    def _keep_alive(self) -> None:
        with suppress(OSError):
            while not self._closed.wait(self._client.keepalive / 2 or None):
                self.ping()
