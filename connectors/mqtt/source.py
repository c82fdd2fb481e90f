"""An MQTT broker as a live source: connects, keeps connected, and says how that is going."""

import hashlib
import json
import logging
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import closing, suppress
from threading import Event
from urllib.parse import urlsplit

from connectors.core import times
from connectors.core.exceptions import InputError
from connectors.core.source import Sink, SourceHealth
from connectors.mqtt.client import BrokerError, credentials, explain
from connectors.mqtt.connection import Connection
from connectors.mqtt.inbox import TOPICS, Inbox
from connectors.mqtt.listen import listen
from connectors.mqtt.settings import MqttSettings
from connectors.mqtt.subscription import Subscription

log = logging.getLogger(__name__)

EVENTS = (
    "reconnect", "session_lost", "takeover", "subscription_refused", "redelivered", "clock_skew", "commit_error",
    "skipped", "sequence_gap", "rebirth_request", "qos0_lost", "time_unknown",
)  # fmt: skip

_FIRST_RETRY, _LAST_RETRY = 0.25, 10.0
_SETTLED = 60.0


class MqttSource:
    def __init__(self, settings: MqttSettings, instance_id: str) -> None:
        """Raises InputError if a password or certificate cannot be read."""
        self.name = settings.label
        # Every broker must accept 23 letters and digits.
        digest = hashlib.sha256(f"{instance_id} {self.name}".encode()).hexdigest()
        self.client_id = settings.client_id or f"grangerd{digest[:15]}"
        self._settings = settings
        credentials(settings)
        self._subscription = Subscription(settings)
        self._events = Counter(dict.fromkeys(EVENTS, 0))
        self._state = False, "not connected yet"
        self._connected_before = False
        local = urlsplit(settings.url).hostname in ("localhost", "127.0.0.1", "::1")
        self._broker_started = times.now() - round(time.clock_gettime(time.CLOCK_BOOTTIME) * 1000) if local else 0
        """The broker cannot have queued anything before then: it refused connections, or its machine was off."""
        self._hung_up = False
        self._hang_ups: deque[float] = deque(maxlen=3)

    def health(self) -> SourceHealth:
        return SourceHealth(*self._state, dict(self._events))

    def probe(self) -> SourceHealth:
        try:
            with closing(listen(self._settings)) as batches:
                next(batches)
        except InputError as error:
            return SourceHealth(False, str(error))
        return SourceHealth(True)

    def run(self, sink: Sink, stop: Event) -> None:
        inbox = Inbox(self._settings, sink, self._subscription, self._events)
        retry = _FIRST_RETRY
        while not stop.is_set():
            began = time.monotonic()
            try:
                self._run_connection(inbox, stop)
            except (OSError, InputError) as error:
                self._failed(error, stop)
            except Exception:
                log.exception("%s: unexpected error; connecting again", self.name)
                self._state = False, "unexpected error; see the log"
            retry = _FIRST_RETRY if time.monotonic() - began > _SETTLED else min(2 * retry, _LAST_RETRY)
            resume = time.monotonic() + retry
            inbox.use(None)
            inbox.flush(everything=True)
            while (time.monotonic() < resume or inbox.full) and not stop.wait(_FIRST_RETRY):
                inbox.flush()
        inbox.flush(everything=True)
        self._state = False, "stopped"

    def _run_connection(self, inbox: Inbox, stop: Event) -> None:
        """One connection, from start to end."""
        hung_up, self._hung_up = self._hung_up, False
        connection = Connection(self._settings, self.client_id, True, stop)
        with closing(connection):
            earlier = json.loads(inbox.cursors.get(TOPICS, "[]"))
            self._connected(connection, bool(earlier), hung_up)
            inbox.use(connection, self._broker_started)
            self._subscription.request(connection, earlier if connection.session_present else ())
            try:
                while not stop.is_set():
                    self._step(connection, inbox, stop)
            except (ConnectionResetError, BrokenPipeError):
                self._hung_up = True
                raise
            with suppress(OSError):
                inbox.flush(everything=True)
            connection.leave()

    def _step(self, connection: Connection, inbox: Inbox, stop: Event) -> None:
        if inbox.full:
            stop.wait(inbox.wait())
            inbox.flush()
            return
        if messages := connection.receive(inbox.wait()):
            inbox.add(messages)
        if self._subscription.answered(connection):
            inbox.subscribed(self._subscription.filters)
            self._subscribed(connection)
        inbox.flush()
        if rest := inbox.pacer.rest(time.monotonic(), len(messages)):
            time.sleep(rest)

    def _connected(self, connection: Connection, had_session: bool, hung_up: bool) -> None:
        self._events["reconnect"] += self._connected_before
        self._connected_before = True
        if had_session and not connection.session_present:
            self._events["session_lost"] += 1
            log.warning("%s: the broker kept no session; what was published meanwhile is lost", self.name)
        # MQTT 3.1.1 gives no reason for hanging up. A broker that does so again and again, yet is never away, has
        # another client with this id.
        if hung_up:
            self._hang_ups.append(time.monotonic())
            if len(self._hang_ups) == self._hang_ups.maxlen and self._hang_ups[-1] - self._hang_ups[0] < 5 * _SETTLED:
                self._taken_over()

    def _taken_over(self) -> None:
        self._events["takeover"] += 1
        log.error("%s: another client seems to use the id %r; give each its own client_id", self.name, self.client_id)

    def _subscribed(self, connection: Connection) -> None:
        subscription = self._subscription
        log.info("%s: connected with MQTT %s", self.name, "5" if connection.version5 else "3.1.1")
        if subscription.refused:
            self._events["subscription_refused"] += len(subscription.refused)
            log.error("%s: %s", self.name, subscription.complaint)
        if subscription.at_most_once:
            log.warning("%s: the broker grants only QoS 0, so it keeps nothing while the daemon is away", self.name)
        self._state = len(subscription.refused) < len(subscription.filters), subscription.complaint

    def _failed(self, error: Exception, stop: Event) -> None:
        if isinstance(error, BrokerError) and error.reason == "session taken over":
            self._taken_over()
        if isinstance(error, ConnectionRefusedError):
            self._broker_started = times.now()
        state = False, explain(error)
        if state != self._state and not stop.is_set():
            log.warning("%s: %s; trying again", self.name, state[1])
        self._state = state


def make_source(settings: MqttSettings, siblings: Sequence[MqttSettings], instance_id: str) -> MqttSource:
    return MqttSource(settings, instance_id)
