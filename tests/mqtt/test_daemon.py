"""MQTT faults with the real daemon, the real store and a real broker."""

import json
import random
import re
from collections import Counter
from contextlib import contextmanager
from functools import partial
from urllib.request import urlopen

from connectors.core.times import MINUTE, iso, now
from connectors.mqtt.client import WINDOW
from monitor.store.reader import StoreReader
from tests.mqtt.helpers import ROOMY, publish, rows
from tests.mqtt.relay import relay
from tests.support.programs import GRANGERD, free_port, mosquitto, running, wait_for


class Site:
    def __init__(self, folder, port, more=""):
        self.folder, self.web = folder, free_port()
        (folder / "grangerd.toml").write_text(
            f'state_dir = "state"\nstep = "1m"\n[web]\nlisten = "127.0.0.1:{self.web}"\n'
            f'[[mqtt]]\nurl = "mqtt://127.0.0.1:{port}"\nname = "broker"\n{more}'
        )

    @contextmanager
    def daemon(self):
        command = [*GRANGERD, "run", "--config", self.folder / "grangerd.toml"]
        with running(command, self.folder / "daemon.log", self.web) as process:
            yield process

    def metric(self, name, label='source="broker"'):
        """The sum over the label sets that hold `label`."""
        with urlopen(f"http://127.0.0.1:{self.web}/metrics", timeout=30) as answer:
            found = re.findall(rf"(?m)^grangerd_{name}\{{.*{label}.*\}} (\S+)$", answer.read().decode())
        return sum(map(float, found)) if found else None

    def stored(self):
        return rows(StoreReader(self.folder / "state").read(0, 2**62))


def test_50000_messages_across_ten_kills_are_each_stored_once(tmp_path, executable):
    """Half carry no time, so the store could not tell a redelivery from a new reading.

    In every other run no acknowledgement gets through, as if the kill had come between commit and acknowledgement.
    """
    start, rng = now() - MINUTE, random.Random(1)
    messages = [("yard/bare", i) if i % 2 else ("yard", json.dumps({"ts": start + i, "n": i})) for i in range(50_000)]
    losing, muted = False, set()

    def lose_acknowledgements(data, client):
        if losing and data[0] == 0x40:
            muted.add(client)
        return b"" if client in muted else data

    def has_taken(enough):
        """Without acknowledgements the broker sends one window, which redeliveries can fill on a slow machine."""
        new, again = site.metric("readings_total") or 0, site.metric("source_events_total", 'event="redelivered"') or 0
        return new >= enough or (losing and new + again >= WINDOW)

    with (
        mosquitto(tmp_path, settings=ROOMY, executable=executable) as broker,
        relay(broker.port, lose_acknowledgements) as relayed,
    ):
        site = Site(tmp_path, relayed)
        with site.daemon():
            wait_for(lambda: site.metric("source_up"))
        for part in range(10):
            publish(broker.port, messages[5000 * part : 5000 * (part + 1)])
            losing = part % 2 == 0
            with site.daemon() as process:
                wait_for(partial(has_taken, rng.randrange(1, 5000)))
                process.kill()
        with site.daemon():
            wait_for(lambda: any(value == 49_999 for _, _, value in site.stored()), 120)
    assert muted
    times_stored = Counter(value for _, _, value in site.stored())
    assert [i for i in range(50_000) if times_stored[i] != 1] == []


def test_a_late_broker_holds_up_nothing_else_and_a_restarted_one_is_counted(tmp_path):
    (tmp_path / "log.csv").write_text(f"time,level\n{iso(now() - MINUTE)},1\n{iso(now())},2\n")
    port = free_port()
    site = Site(tmp_path, port, '[[file]]\npath = "log.csv"\nname = "log"')
    with site.daemon():
        wait_for(lambda: site.metric("readings_total", 'source="log"'))
        assert site.metric("source_up") == 0
        for count in (1, 2):
            with mosquitto(tmp_path, port):
                wait_for(lambda: site.metric("source_up"))
                publish(port, [("yard/t", 4.5)])
                wait_for(lambda count=count: site.metric("readings_total") == count)
            wait_for(lambda: site.metric("source_up") == 0)
        assert site.metric("source_events_total", 'event="reconnect"') == 1
        assert site.metric("source_events_total", 'event="session_lost"') == 1


def test_junk_wrong_clocks_and_a_flood_of_ids_are_counted_and_stop_nothing(tmp_path, port):
    site = Site(tmp_path, port, "[ingest]\nmax_series = 50")
    stamps = [iso(now()), "2091-01-01T00:00:00Z", "1970-01-01T00:00:00Z", iso(now() + MINUTE)]
    with site.daemon():
        wait_for(lambda: site.metric("source_up"))
        publish(port, [("clock", json.dumps({"time": stamp, "t": 1})) for stamp in stamps] + [("a", '{"t":6}')])
        wait_for(lambda: site.metric("readings_total") == 3)
        publish(port, [("a", "booting")] * 5000 + [(f"passing/{i}", "1") for i in range(2000)] + [("a", '{"t":7}')])
        wait_for(lambda: site.metric("readings_total") == 3 + 48 + 1)
        counted = [site.metric("rejected_total", f'reason="{why}') for why in ("unreadable", "clock_", "series_cap")]
    assert counted == [5000, 2, 2000 - 48]
    assert [value for name, _, value in site.stored() if name == "a/t"] == [6, 7]
    assert (tmp_path / "daemon.log").read_text().count("booting") <= 3
