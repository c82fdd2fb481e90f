"""MQTT packets as bytes, without any I/O.

The mqtt5 codec writes and reads MQTT 5. MQTT 3.1.1 is the same packets without their properties, so it goes through
that codec too. Messages are cut from the stream here: one that is huge or malformed must still be acknowledged.
"""

from collections.abc import Iterable
from zlib import crc32

import mqtt5

RETAINED = 0x01
REDELIVERED = 0x08

Message = tuple[str, bytes, int, int]
"""Topic, payload, flags and receipt. The receipt is the packet id above a 32-bit checksum, or 0 at QoS 0."""

_CONNECT, _CONNACK, _PUBLISH, _SUBSCRIBE, _SUBACK, _UNSUBSCRIBE, _UNSUBACK = 1, 2, 3, 8, 9, 10, 11
_PROPERTIES_AT = {_CONNECT: 10, _CONNACK: 2, _SUBSCRIBE: 2, _SUBACK: 2, _UNSUBSCRIBE: 2}
_OLD_REFUSALS = {1: 0x84, 2: 0x85, 3: 0x88, 4: 0x86, 5: 0x87}
_HEADER_ROOM = 2**17


class ProtocolError(ConnectionError):
    """What came is not MQTT."""


class Wire:
    """One connection's stream of packets."""

    def __init__(self, version5: bool, max_payload: int) -> None:
        self.version5 = version5
        self._max_payload = max_payload
        self._buffer = bytearray()
        self._needed = 0
        self._to_skip = 0
        self._greeted = False

    def write(self, packet: "mqtt5.Packet") -> bytes:
        data = packet.write()
        if self.version5 or (at := _PROPERTIES_AT.get(data[0] >> 4)) is None:
            return data
        body = bytearray(data[_length(data, 1)[1] :])
        size, start = _length(body, at)
        del body[at : start + size]
        if data[0] >> 4 == _CONNECT:
            body[6] = 4  # the protocol level
        return _frame(data[0], body)

    def read(self, data: bytes) -> "tuple[list[Message], list[mqtt5.Packet]]":
        """The messages and other packets that `data` completes. A payload past the limit is given as filler."""
        skipped = min(self._to_skip, len(data))
        self._to_skip -= skipped
        self._buffer += data[skipped:]
        messages: list[Message] = []
        others: list[mqtt5.Packet] = []
        if len(self._buffer) < self._needed:
            return messages, others
        buffer, at, version5 = bytes(self._buffer), 0, self.version5
        have, self._needed = len(buffer), 0
        if buffer and not self._greeted and buffer[0] >> 4 != _CONNACK:
            raise ProtocolError("the answer is not MQTT")
        while at + 2 <= have:
            flags, size, start = buffer[at], buffer[at + 1], at + 2
            if size > 127:
                try:
                    size, start = _length(buffer, at + 1)
                except IndexError:
                    break
            kept = min(size, self._max_payload + _HEADER_ROOM)
            if (end := start + kept) > have:
                self._needed = end - at
                break
            at = start + size
            if flags >> 4 != _PUBLISH:
                others.append(self._control(flags, buffer[start:end]))
                continue
            try:
                topic_end = start + 2 + (buffer[start] << 8 | buffer[start + 1])
                id_end = body = topic_end + 2 if flags & 6 else topic_end
                if kept < size:
                    payload = bytes(self._max_payload + 1)
                else:
                    if version5:
                        body = sum(_length(buffer, body)) if buffer[body] else body + 1
                    payload = buffer[body:end]
                if body > end:
                    raise IndexError
            except IndexError:
                raise ProtocolError("a message is cut short") from None
            receipt = 0
            if flags & 6:
                packet_id = buffer[topic_end] << 8 | buffer[topic_end + 1]
                receipt = packet_id << 32 | crc32(payload, crc32(buffer[start:id_end]))
            messages.append((buffer[start + 2 : topic_end].decode(errors="replace"), payload, flags, receipt))
        self._to_skip += max(at - have, 0)
        del self._buffer[:at]
        return messages, others

    def _control(self, flags: int, body: bytes) -> "mqtt5.Packet":
        kind = flags >> 4
        if kind == _CONNACK:
            self._greeted = True
            if len(body) == 2:  # MQTT 3.1.1, whichever version was asked for
                reason = _OLD_REFUSALS[1] if self.version5 else _OLD_REFUSALS.get(body[1], body[1])
                body = bytes((body[0], reason, 0))
        elif not self.version5 and kind == _SUBACK:
            body = body[:2] + b"\0" + body[2:]
        elif not self.version5 and kind == _UNSUBACK:
            body += b"\0\0"
        try:
            return mqtt5.read(memoryview(_frame(flags, body)))[0]
        except (ValueError, IndexError) as error:
            raise ProtocolError(f"a malformed packet: {error}") from None


def acknowledgements(receipts: Iterable[int]) -> bytes:
    return b"".join([mqtt5.PubAckPacket(receipt >> 32).write() for receipt in receipts])


def _length(data: bytes | bytearray, at: int) -> tuple[int, int]:
    """A variable-length integer and where it ends. IndexError if it is incomplete."""
    number = 0
    for i in range(4):
        number |= (data[at + i] & 127) << 7 * i
        if data[at + i] < 128:
            return number, at + i + 1
    raise ProtocolError("a malformed length")


def _frame(flags: int, body: bytes | bytearray) -> bytes:
    head, size = bytearray([flags]), len(body)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes(head) + bytes([size]) + body
