"""CPU per eight-field JSON message through a real Mosquitto: the whole daemon beside mqtt-exporter.

Both subscribe to the same broker at once and get the same messages. The daemon takes them at QoS 1, stores them
durably and models them; mqtt-exporter takes them at QoS 0 and sets gauges. Start-up and a warm-up are left out.
The target is less CPU for each message than mqtt-exporter, while storing and judging: a ratio above 1.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import urlopen

from report import Figure, cpu_seconds, main

# isort: split
import numpy as np
import paho.mqtt.client as paho

sys.path.insert(0, str(Path(__file__).parents[1]))

from connectors.core.times import SECOND, now
from connectors.payloads.parser import Parser
from connectors.payloads.settings import PayloadSettings
from monitor.simulate import wander
from tests.support.programs import GRANGERD, free_port, mosquitto, running, wait_for

PEER = "mqtt-exporter==1.12.1"
FIELDS = ("temperature", "humidity", "pressure", "voltage", "current", "power", "level", "flow")
DEVICES = 25
RATE = 2000
"""Messages a second."""


def _peer() -> Path:
    """It pins an older paho, so it gets its own environment."""
    home = Path.home() / ".cache/grangerd-benchmarks" / PEER.replace("==", "-")
    if not (home / "bin/mqtt-exporter").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", PEER], check=True)
    return home / "bin/mqtt-exporter"


def _messages(count: int, timed: bool) -> list[tuple[str, bytes]]:
    """Each field follows a cause that all devices share. Timed messages are history, a second apart on each device."""
    steps, rng = count // DEVICES, np.random.default_rng(1)
    values = 50 + 5 * wander(rng, steps, len(FIELDS), 200)[:, None] + rng.normal(0, 0.3, (steps, DEVICES, len(FIELDS)))
    start = now() // SECOND - steps
    return [
        (f"plant/unit{device}", json.dumps(stamp | dict(zip(FIELDS, row, strict=True))).encode())
        for step, rows in enumerate(values.round(2).tolist())
        for stamp in [{"ts": start + step} if timed else {}]
        for device, row in enumerate(rows)
    ]


def _publish(port: int, messages: list[tuple[str, bytes]]) -> None:
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(0)
    client.connect("127.0.0.1", port)
    client.loop_start()
    began = time.monotonic()
    for at, (topic, payload) in enumerate(messages):
        if at % DEVICES == 0:
            time.sleep(max(began + at / RATE - time.monotonic(), 0))
        sent = client.publish(topic, payload, qos=1)
    sent.wait_for_publish()
    client.disconnect()
    client.loop_stop()


def _metric(port: int, name: str) -> float:
    with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=60) as answer:
        return sum(map(float, re.findall(rf"(?m)^{re.escape(name)}(?:\{{.*\}})? (\S+)$", answer.read().decode())))


def _used(pids: list[int]) -> np.ndarray:
    """CPU seconds of each process, all threads included."""
    ticks = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15] for pid in pids]
    return np.array(ticks, float).sum(axis=1) / os.sysconf("SC_CLK_TCK")


def _when_idle(pids: list[int]) -> np.ndarray:
    """The CPU used once both have caught up, refits included."""
    used = _used(pids)
    while True:
        time.sleep(2)
        before, used = used, _used(pids)
        if (used - before).max() < 0.1:
            return used


def _side_by_side(case: str, timed: bool, warm_seconds: int, seconds: int, protocol: str = "auto") -> Figure:
    warm, count = warm_seconds * RATE, seconds * RATE
    messages, peer, web, peer_web = _messages(warm + count, timed), _peer(), free_port(), free_port()
    with tempfile.TemporaryDirectory() as name, mosquitto(Path(name), settings="max_queued_messages 1000000") as broker:
        folder = Path(name)
        (folder / "grangerd.toml").write_text(
            f'state_dir = "state"\nstep = "1s"\n[web]\nlisten = "127.0.0.1:{web}"\n'
            f'[[mqtt]]\nurl = "mqtt://127.0.0.1:{broker.port}"\ntopics = ["plant/#"]\nprotocol = "{protocol}"\n'
        )
        addresses = {"MQTT_ADDRESS": "127.0.0.1", "MQTT_PORT": str(broker.port), "PROMETHEUS_ADDRESS": "127.0.0.1"}
        with (
            running([peer], folder / "peer.log", peer_web, env=addresses | {"PROMETHEUS_PORT": str(peer_web)}) as other,
            running([*GRANGERD, "run", "--config", folder / "grangerd.toml"], folder / "daemon.log", web) as daemon,
        ):
            wait_for(lambda: _metric(web, "grangerd_source_up"))
            pids = [daemon.pid, other.pid]
            _publish(broker.port, messages[:warm])
            if timed:  # history is let in whole before it is judged, so idle does not yet mean done
                wait_for(lambda: _metric(web, "grangerd_refits_total"), 600)
            _when_idle(pids)
            heard, before = _metric(peer_web, "mqtt_message_total"), _used(pids)
            _publish(broker.port, messages[warm:])
            ours, theirs = (_when_idle(pids) - before) * 1e6
            ours, theirs = ours / count, theirs / (_metric(peer_web, "mqtt_message_total") - heard)
            assert _metric(web, "grangerd_readings_total") == len(messages) * len(FIELDS)
            watched = _metric(web, 'grangerd_series{state="watched"}')
    return Figure(
        f"{case} ({watched:.0f} of {DEVICES * len(FIELDS)} series watched)",
        f"{ours:.0f} µs a message",
        f"mqtt-exporter {theirs:.0f} µs",
        f"{theirs / ours:.1f}x{'' if ours < theirs else ', which misses the target'}",
    )


def _parsing(count: int) -> Figure:
    messages, parser, arrival = _messages(count, True), Parser(PayloadSettings()), now()

    def parse() -> None:
        for topic, payload in messages:
            parser.feed(topic, payload, arrival)
        parser.take("benchmark")

    return Figure("MQTT payload parsing alone", f"{cpu_seconds(parse, 3) / count * 1e6:.1f} µs a message")


def measure(quick: bool) -> Iterator[Figure]:
    yield _parsing(10_000 if quick else 100_000)
    live, times = f"MQTT ingest, live, {RATE // DEVICES} messages a step", (5, 5) if quick else (180, 60)
    yield _side_by_side(live, False, *times)
    yield _side_by_side(f"{live}, MQTT 3.1.1 with 20 in flight", False, *times, "3.1.1")
    yield _side_by_side("MQTT ingest, history, every reading scored", True, *((10, 10) if quick else (20, 60)))


if __name__ == "__main__":
    main(measure)
