"""Keeping one broker's retained messages equal to the daemon's results."""

import logging
import time
from collections.abc import Callable
from hashlib import sha256
from threading import Event, Thread

from connectors.core.exceptions import InputError
from connectors.mqtt.client import connect, explain
from connectors.mqtt.settings import MqttSettings
from monitor.outputs.notify.publish.discovery import Discovery
from monitor.outputs.notify.publish.retained import RetainedTopics
from monitor.outputs.notify.publish.topic_payloads import Results, Topics, health_payload, series_payloads

log = logging.getLogger(__name__)

ROUND_SECONDS = 2.0
RETRY_SECONDS = 5.0
GONE_SECONDS = 300.0
"""For how long a series must be missing before its topics are cleared, which deletes its entities."""


class Publisher:
    """It has a connection and a thread of its own. `results` gives None while the daemon has no current ones."""

    def __init__(self, settings: MqttSettings, instance_id: str, results: Callable[[], Results | None]) -> None:
        self.settings = settings
        self.trouble = ""
        self._results = results
        own_id = f"grangerdp{sha256(f'{instance_id} {settings.label}'.encode()).hexdigest()[:14]}"
        self._client_id = f"{settings.client_id}-publish" if settings.client_id else own_id
        self._topics = Topics(settings.publish or "")
        self._discovery = Discovery(settings.discovery_prefix, self._topics) if settings.discovery_prefix else None
        self._stop = Event()
        self._thread = Thread(target=self._run, name="publish", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, seconds: float) -> None:
        self._stop.set()
        self._thread.join(seconds)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                client = connect(self.settings, self._client_id, will=(self._topics.status, "offline"), stop=self._stop)
                with RetainedTopics(client) as broker:
                    self._publish(broker)
            except Exception as error:
                trouble = explain(error)
                if trouble != self.trouble and not self._stop.is_set():
                    unexpected = not isinstance(error, OSError | InputError)
                    log.warning("cannot publish to %s: %s", self.settings.label, trouble, exc_info=unexpected)
                self.trouble = trouble
                self._stop.wait(RETRY_SECONDS)

    def _publish(self, broker: RetainedTopics) -> None:
        status, discovery = self._topics.status, self._discovery
        # What the broker retains from earlier runs may have to be cleared.
        broker.read_retained([self._topics.all_series, *([discovery.own_topics] if discovery else [])])
        # These alone are acknowledged, which shows whether the broker lets us write under both prefixes.
        broker.publish_confirmed({status: "offline"} | (discovery.of_daemon() if discovery else {}))
        self.trouble = ""
        missing_since: dict[str, float] = {}
        while not self._stop.is_set():
            now, results = time.monotonic(), self._results()
            if results is None:
                broker.publish_changes({status: "offline"}, self._stop)
                missing_since = {}
            else:
                wanted = self._messages(results)
                missing_since = {one: missing_since.get(one, now) for one in broker.payloads.keys() - wanted.keys()}
                gone = {topic: "" for topic, since in missing_since.items() if now - since >= GONE_SECONDS}
                broker.publish_changes(gone | wanted, self._stop)
            broker.wait(now + ROUND_SECONDS - time.monotonic(), self._stop.is_set)
        broker.publish_confirmed({status: "offline"})
        broker.disconnect()

    def _messages(self, results: Results) -> dict[str, str]:
        """`online` comes last, so that an earlier run's figures never pass for current."""
        topics, discovery = self._topics, self._discovery
        return (
            {topics.series(name): payload for name, payload in series_payloads(results.snapshot, results.timezone)}
            | (discovery.of_daemon() | discovery.of_series(results.snapshot.series) if discovery else {})
            | {topics.health: health_payload(results), topics.status: "online"}
        )
