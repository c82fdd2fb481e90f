import json
import re
from contextlib import contextmanager
from dataclasses import replace
from math import nan

import pytest
from jinja2 import Template
from paho.mqtt.client import CallbackAPIVersion, Client

from connectors.mqtt.settings import MqttSettings
from monitor.engine.views import SeriesView, Snapshot
from monitor.outputs.notify.publish import publisher as publishing
from monitor.outputs.notify.publish.publisher import Publisher
from monitor.outputs.notify.publish.topic_payloads import Results
from tests.daemon.rig import Plant, Site, mqtt_table, publisher
from tests.notify.rig import alert
from tests.support.programs import free_port, mosquitto, wait_for


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(publishing, "ROUND_SECONDS", 0.05)
    monkeypatch.setattr(publishing, "RETRY_SECONDS", 0.05)


def series(name="weir/level", **changes):
    about = {"unit": "m", "family": "gaussian", "group": "", "step": 1000, "state": "watched", "reason": ""}
    figures = {"value": 1.9, "expected": 1.5, "low": 1.4, "high": 1.6, "score": 0.2, "offset": 0.4}
    return SeriesView(name=name, have=0, need=0, last_seen=0, witnesses=(), **about | figures | changes)


def results(*views, alerts=(), problems=()):
    return Results(Snapshot(series=views, alerts=alerts), problems)


class Listener:
    """Sees the broker as Home Assistant does."""

    def __init__(self):
        self.latest, self.topics = {}, []

    def received(self, _, __, message):
        self.topics.append(message.topic)
        self.latest = {**self.latest, message.topic: message.payload.decode()}

    @property
    def status(self):
        return self.latest.get("grangerd/status")

    def entities(self):
        """Each one's state, by its name."""
        latest, states = self.latest, {}
        for topic, payload in latest.items():
            if payload and re.fullmatch(r"homeassistant/(binary_)?sensor/[\w-]+/[\w-]+/config", topic, re.ASCII):
                config = json.loads(payload)
                states[config["name"]] = "unavailable"
                if latest.get(config["availability_topic"]) == "online" and latest.get(config["state_topic"]):
                    state = json.loads(latest[config["state_topic"]])
                    states[config["name"]] = Template(config["value_template"]).render(value_json=state)
        return states


@contextmanager
def listening(port):
    listener, client = Listener(), Client(CallbackAPIVersion.VERSION2)
    client.on_message = listener.received
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    try:
        yield listener
    finally:
        client.disconnect()
        client.loop_stop()


@contextmanager
def publishing_to(port, current, **settings):
    """It publishes `current[0]`."""
    table = MqttSettings(url=f"mqtt://127.0.0.1:{port}", publish="grangerd", **settings)
    running = Publisher(table, "test", lambda: current[0])
    running.start()
    try:
        yield running
    finally:
        running.stop(60)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_each_series_becomes_entities_for_a_listener_that_comes_later(tmp_path, protocol):
    door = series("door", unit="", states=("shut", "open"), expected=1.0)
    new = series("new", state="learning", expected=nan, offset=nan)
    current = [results(series(), door, new, alerts=(alert(),))]
    with mosquitto(tmp_path) as broker, publishing_to(broker.port, current, protocol=protocol):
        with listening(broker.port) as first:
            wait_for(lambda: first.status == "online")
        with listening(broker.port) as home:
            wait_for(lambda: home.latest == first.latest)
    assert home.entities() == {
        "health": "OFF",
        "weir/level problem": "ON", "weir/level state": "watched",
        "weir/level expected": "1.5", "weir/level offset": "0.4",
        "door problem": "OFF", "door state": "watched", "door expected": "open",
        "new problem": "None", "new state": "learning", "new expected": "None", "new offset": "None",
    }  # fmt: skip
    assert json.loads(home.latest["grangerd/series/weir/level"])["summary"] == "High."


def test_only_changes_are_published_and_stale_results_are_offline(tmp_path):
    current = [results(series("a"), series("b"))]
    with mosquitto(tmp_path) as broker, listening(broker.port) as home:
        with publishing_to(broker.port, current):
            wait_for(lambda: home.status == "online")
            before = len(home.topics)
            current[0] = results(series("a"), series("b"), alerts=(alert("*", kind="silent", members=("b", "c")),))
            wait_for(lambda: home.entities()["b problem"] == "ON")
            current[0], earlier = None, current[0]
            wait_for(lambda: home.status == "offline")
            assert home.topics[before:] == ["grangerd/series/b", "grangerd/health", "grangerd/status"]
            current[0] = replace(earlier, problems=("the disk is full",))
            wait_for(lambda: home.entities()["health"] == "ON")
        wait_for(lambda: home.status == "offline")


def test_any_name_gets_a_topic_and_entities_of_its_own(tmp_path):
    names = ["a+b", "a%2Bb", "a#", "a b", "A_b", "a\nb\x85\uffff", "温度", "{{ 1/0 }}", "/" * 400, "x", "x/", "$SYS/a"]
    with (
        mosquitto(tmp_path) as broker,
        listening(broker.port) as home,
        publishing_to(broker.port, [results(*(series(name, expected=i) for i, name in enumerate(names)))]),
    ):
        wait_for(lambda: home.status == "online")
        assert [float(home.entities()[f"{name} expected"]) for name in names] == list(range(len(names)))


def test_a_series_that_went_while_the_daemon_was_down_is_cleared_after_a_while(tmp_path, monkeypatch):
    with mosquitto(tmp_path) as broker, listening(broker.port) as home:
        with publishing_to(broker.port, [results(series("old"), series("kept"))]):
            wait_for(lambda: home.status == "online")
        wait_for(lambda: home.status == "offline")
        with publishing_to(broker.port, [results(series("kept"))]):
            wait_for(lambda: home.status == "online")
            assert "old problem" in home.entities()
            monkeypatch.setattr(publishing, "GONE_SECONDS", 0)
            wait_for(lambda: len(home.entities()) == 5 and not home.latest["grangerd/series/old"])
            assert home.entities()["kept problem"] == "OFF"


def test_a_broker_that_restarts_gets_everything_again(tmp_path):
    port = free_port()
    with publishing_to(port, [results(series())], discovery_prefix="") as running:
        for _ in range(2):
            wait_for(lambda: running.trouble)
            with mosquitto(tmp_path, port), listening(port) as home:
                wait_for(lambda: home.status == "online" and len(home.latest) == 3)
                assert not running.trouble and not home.entities()


def test_a_broker_that_forbids_the_topics_is_reported(tmp_path):
    (acl := tmp_path / "acl").write_text("topic readwrite grangerd/#\n")
    with mosquitto(tmp_path, settings=f"acl_file {acl}") as broker, publishing_to(broker.port, [None]) as running:
        assert re.search("homeassistant/.*not authorized", wait_for(lambda: running.trouble))


def test_the_daemon_pages_once_publishes_never_reads_itself_and_leaves_a_will(tmp_path, receivers):
    hook = receivers()
    with mosquitto(tmp_path) as broker, listening(broker.port) as home:
        notify = f'[[notify]]\nurl = "{hook.url.replace("http", "json")}"\ngroup_wait = "1ms"'
        site = Site(tmp_path, f'{mqtt_table(broker.port)}publish = "grangerd"\n{notify}')
        with site.running() as daemon:
            wait_for(lambda: site.metric("source_up"))
            with publisher(broker.port) as publish:  # as Home Assistant's statestream passes an entity on
                publish("ha/sensor/grangerd_plant_s0_expected/state", "21.5")
            with Plant(lies_from=820).publishing_to(broker.port):
                site.wait_until_watching(5)
                wait_for(lambda: hook.posts and home.entities().get("plant/s2 problem") == "ON", 120)
                wait_for(lambda: home.topics.count("grangerd/series/plant/s0") >= 3)
                assert site.series() == {f"plant/s{i}" for i in range(5)}
                assert (site.metric("rejected_total"), site.metric("notifier_up"), site.health()) == (0, 1, "")
                daemon.kill()
        wait_for(lambda: home.status == "offline")
    assert [post["title"].split(" (")[0] for post in hook.posts] == ["Firing: plant/s2"]
