"""Messages on their way from a connection to the store, and their acknowledgements on the way back."""

import json
import logging
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from connectors.core.source import Delivery, Sink
from connectors.core.times import BOOTING_SECONDS, now
from connectors.mqtt.commit_pacing import Pacer
from connectors.mqtt.connection import Connection, Message
from connectors.mqtt.packet_ids import PacketIds
from connectors.mqtt.receipts import RECEIPTS, Receipts
from connectors.mqtt.settings import MqttSettings
from connectors.mqtt.subscription import Subscription
from connectors.mqtt.unqueued import AT_MOST_ONCE, Unqueued
from connectors.payloads.parser import Parser

log = logging.getLogger(__name__)

TOPICS = "topics"
"""The cursor that says what the session is subscribed to."""
RETRY = 0.5
MAX_HELD = 2**25
"""Bytes of messages kept while the store refuses. Past it, reading stops and the broker has to queue."""

_OVERHEAD = 200
_USUAL_QUEUE = 1000
_CONFIRM_EVERY = 2.0
_LOGGED_CLOCKS = 20


@dataclass(frozen=True, slots=True)
class Sealed:
    delivery: Delivery
    number: int
    receipts: list[int]
    connection: Connection | None
    """Packet ids mean nothing on another connection."""
    fresh: bool
    """Whether it holds a first delivery, which shows that the broker has sent again all that it is going to."""
    size: int


class Inbox:
    def __init__(self, settings: MqttSettings, sink: Sink, subscription: Subscription, events: Counter[str]) -> None:
        self._name = settings.label
        self.cursors = dict(sink.cursors(self._name))
        self.pacer = Pacer()
        self._sink = sink
        self._subscription = subscription
        self._events = events
        own = TOPICS, RECEIPTS, AT_MOST_ONCE
        remembered = {key: text for key, text in self.cursors.items() if not key.startswith(own)}
        self._parser = Parser(settings, remembered)
        self._receipts = Receipts(self.cursors)
        self._unqueued = Unqueued(self.cursors.get(AT_MOST_ONCE, ""))
        self._connection: Connection | None = None
        self._first_batch = False
        self._count = 0
        """The open batch's messages, but for retained ones."""
        self._ids, self._dropped = PacketIds(), 0
        self._sealed: deque[Sealed] = deque()
        self._changes: dict[str, str | None] = {}
        self._size = 0
        self._sealed_size = 0
        self._fresh = False
        self._retry_at = 0.0
        self._acknowledged = 0
        self._asked: tuple[int, int] | None = None
        """A ping's number, and the last batch acknowledged before it."""
        self._ask_at = 0.0

    @property
    def full(self) -> bool:
        return self._size + self._sealed_size >= MAX_HELD

    def use(self, connection: Connection | None, broker_started: int = 0) -> None:
        self._seal()
        self._connection, self._acknowledged, self._asked = connection, 0, None
        self._ids = PacketIds(0 if connection and connection.version5 else self._subscription.most_copies)
        self._first_batch = True
        self._unqueued.reconnected()
        self._parser.backlog.end()
        if connection and connection.session_present:
            self._parser.backlog.expect(now(), broker_started)
        elif connection:
            self._receipts.forget(self._receipts.number)

    def subscribed(self, filters: Sequence[str]) -> None:
        """A broker starts on its queue before it answers, so if nothing has come yet, nothing was queued."""
        self._remember(TOPICS, json.dumps(filters))
        if self._first_batch and not self._count:
            self._parser.backlog.end()

    def _remember(self, key: str, value: str) -> None:
        if self.cursors.get(key) != value:
            self.cursors[key] = self._changes[key] = value
            self.pacer.add(time.monotonic(), 0, 0)

    def add(self, messages: list[Message]) -> None:
        arrival, receipts, parser, subscription = now(), self._receipts, self._parser, self._subscription
        before = len(receipts.open)
        parser.timer.host_clock_doubtful = time.monotonic() < BOOTING_SECONDS
        parser.backlog.saw(arrival)
        self._count += sum(not message[2] for message in messages)
        self._count_unqueued(arrival)
        for topic, payload, retained, again, receipt in messages:
            self._size += len(payload) + _OVERHEAD
            if not receipt:
                self._unqueued.count += not retained
            elif skipped := self._ids.skipped(receipt >> 32):
                self._dropped += skipped
                parser.backlog.end()
            known = receipt and receipts.add(receipt) and again
            self._fresh |= bool(receipt) and not again
            if subscription.is_copy(topic, payload, retained, arrival) or known:
                self._events["redelivered"] += 1
            elif subscription.wants(topic):
                try:
                    parser.feed(topic, payload, arrival, retained)
                except Exception as error:  # or the broker would send it again for ever
                    parser.refuse("parser_error", f"{topic}: {error!r}")
            else:
                parser.refuse("unsubscribed", topic)
        self.pacer.add(time.monotonic(), len(messages), len(receipts.open) - before)
        self._events["skipped"], self._events["sequence_gap"] = parser.skipped["housekeeping"], parser.sparkplug.gaps
        while parser.sparkplug.requests and self._connection:
            self._connection.publish(*parser.sparkplug.requests.pop())
            self._events["rebirth_request"] += 1

    def _count_unqueued(self, time: int) -> None:
        if self._connection and not self._parser.backlog.draining(time) and (lost := self._unqueued.lost(time)):
            self._events["qos0_lost"] += lost
            log.warning(
                "%s: the broker seems not to have kept about %d messages at QoS 0 while the daemon was away; "
                "on Mosquitto, set queue_qos0_messages true and raise max_queued_messages",
                self._name,
                lost,
            )

    def wait(self) -> float:
        """Seconds until `flush` has something to do."""
        if self._sealed:
            return max(self._retry_at - time.monotonic(), 0)
        return 0 if self.full else self.pacer.wait(time.monotonic())

    def flush(self, everything: bool = False) -> None:
        """Commit and acknowledge what is due. Raises OSError if the connection is broken."""
        if everything or (not self._sealed and not self.wait()):
            self._seal()
        while self._sealed and (everything or not self.wait()):
            if not self._commit(self._sealed[0].delivery):
                self._retry_at = time.monotonic() + RETRY
                break
            if self._retry_at:  # the broker held back what it could not send meanwhile
                self._retry_at = 0.0
                self._parser.backlog.expect(now())
            done = self._sealed.popleft()
            self._sealed_size -= done.size
            if done.receipts and done.connection and done.connection is self._connection:
                done.connection.acknowledge(done.receipts)
                self._acknowledged = done.number if done.fresh else self._acknowledged
        self._confirm()

    def _commit(self, delivery: Delivery) -> bool:
        try:
            return self._sink.commit(delivery)
        except Exception:
            self._events["commit_error"] += 1
            if self._events["commit_error"].bit_count() == 1:  # ever more seldom
                log.exception("%s: the store failed; nothing is acknowledged until it works", self._name)
            return False

    def _seal(self) -> None:
        self.pacer.close(time.monotonic())
        if not self._size and not self._changes:
            return
        if cursor := self._unqueued.cursor(now()):
            self._changes[AT_MOST_ONCE] = cursor
        number, receipts = self._receipts.number, self._receipts.open
        self._parser.backlog.whole = self._first_batch and not _may_be_cut(len(receipts), self._count)
        self._first_batch, self._count = self._first_batch and not self._count, 0
        delivery = self._parser.take(self._name, self._changes | self._receipts.seal())
        if self._dropped:
            delivery = replace(delivery, rejected={**delivery.rejected, "dropped_by_broker": self._dropped})
        self._sealed.append(Sealed(delivery, number, receipts, self._connection, self._fresh, self._size))
        self._sealed_size += self._size
        self._changes, self._size, self._fresh, self._dropped = {}, 0, False, 0
        self._events["time_unknown"] = self._parser.backlog.undated
        while self._parser.timer.notes:
            note = self._parser.timer.notes.pop()
            self._events["clock_skew"] += 1
            if self._events["clock_skew"] <= _LOGGED_CLOCKS:
                log.warning("%s: %s", self._name, note)

    def _confirm(self) -> None:
        """A broker answers in order, so its answer to a ping shows that it got the acknowledgements before it."""
        if not self._connection:
            return
        if self._asked and self._connection.pongs >= self._asked[0]:
            self._receipts.forget(self._asked[1])
            self._asked = None
        if self._acknowledged and not self._asked and time.monotonic() >= self._ask_at:
            self._asked, self._acknowledged = (self._connection.ping(), self._acknowledged), 0
            self._ask_at = time.monotonic() + _CONFIRM_EVERY


def _may_be_cut(unacknowledged: int, messages: int) -> bool:
    """Whether a broker's window or queue may have been full. Both are round numbers."""
    return messages >= _USUAL_QUEUE or (unacknowledged > 0 and (unacknowledged % 10 == 0 or unacknowledged % 16 == 0))
