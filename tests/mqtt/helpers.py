"""A sink in memory, a running source, and a publisher that is not our own client."""

import threading
from collections import Counter
from contextlib import contextmanager

import paho.mqtt.client as paho

from connectors.mqtt.settings import MqttSettings
from connectors.mqtt.source import MqttSource
from tests.support.programs import wait_for

NOON = 1_773_144_000_000
"""2026-03-10T12:00:00Z"""
ROOMY = "max_queued_messages 1000000"


def rows(readings):
    """(name, time, number or state) for each reading."""
    return [
        (one.name, time, one.states[int(value)] if one.states else value)
        for at, time, value in zip(
            readings.index.tolist(), readings.time.tolist(), readings.value.tolist(), strict=True
        )
        for one in [readings.series[at]]
    ]


class MemorySink:
    """It keeps duplicates, so that a test sees them."""

    def __init__(self):
        self.rows, self.rejected, self.online, self.saved = [], Counter(), {}, {}
        self.refusing, self.refusals, self.commits, self.bad = False, 0, 0, []

    def cursors(self, source):
        return dict(self.saved)

    def commit(self, delivery):
        if self.refusing:
            self.refusals += 1
            return False
        self.saved = {key: value for key, value in (self.saved | delivery.cursors).items() if value is not None}
        self.rejected += delivery.rejected
        self.online |= delivery.online
        self.commits += 1
        if delivery.readings.bad is not None:
            self.bad += delivery.readings.value[delivery.readings.bad].tolist()
        self.rows += rows(delivery.readings)
        return True

    @property
    def values(self):
        return [value for _, _, value in self.rows]


@contextmanager
def source_running(port, sink, wait=True, scheme="mqtt", **settings):
    source, stop = MqttSource(MqttSettings(url=f"{scheme}://127.0.0.1:{port}", **settings), "test"), threading.Event()
    thread = threading.Thread(target=source.run, args=(sink, stop))
    thread.start()
    try:
        if wait:
            wait_for(lambda: source.health().up, what="the subscription")
        yield source
    finally:
        stop.set()
        thread.join()


def publish(port, messages, qos=1, retain=False):
    """Returns once the broker has them all."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(0)
    client.connect("127.0.0.1", port)
    sent = [client.publish(topic, payload, qos, retain) for topic, payload in messages]
    while not (client.is_connected() and sent[-1].is_published()):
        assert client.loop(1) == paho.MQTT_ERR_SUCCESS
    client.disconnect()
