"""The source against real brokers."""

import subprocess
import threading

import pytest
from pydantic import ValidationError

from connectors.core.exceptions import InputError
from connectors.core.times import MINUTE
from connectors.mqtt import commit_pacing, inbox
from connectors.mqtt.client import connect
from connectors.mqtt.packet_ids import PacketIds
from connectors.mqtt.settings import MqttSettings
from connectors.mqtt.source import MqttSource
from connectors.mqtt.unqueued import Unqueued
from tests.mqtt.helpers import NOON, ROOMY, MemorySink, publish, source_running
from tests.mqtt.relay import relay, websocket_proxy
from tests.support.certificates import self_signed
from tests.support.programs import free_port, mosquitto, program, wait_for

both_protocols = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(commit_pacing, "INTERVAL", 0.1)


def numbered(count, start=0):
    return [("yard/n", str(i)) for i in range(start, start + count)]


def probe(url, **settings):
    return MqttSource(MqttSettings(url=url, **settings), "test").probe()


@both_protocols
def test_a_backlog_drains_in_order_without_the_timer(tmp_path, executable, protocol, monkeypatch):
    sink = MemorySink()
    with mosquitto(tmp_path, settings=ROOMY, executable=executable) as broker:
        with source_running(broker.port, sink, protocol=protocol):
            pass
        publish(broker.port, numbered(5000))
        monkeypatch.setattr(commit_pacing, "INTERVAL", 2.0)  # a window of 20 on this timer would take eight minutes
        with source_running(broker.port, sink, protocol=protocol) as source:
            wait_for(lambda: len(sink.rows) >= 5000)
            assert not any(source.health().events.values())
    assert sink.values == list(range(5000))
    assert len({time for _, time, _ in sink.rows}) == 5000


@both_protocols
def test_what_a_default_broker_drops_from_its_full_queue_is_counted(tmp_path, executable, protocol):
    sink = MemorySink()
    with mosquitto(tmp_path, executable=executable) as broker:
        with source_running(broker.port, sink, protocol=protocol):
            pass
        publish(broker.port, numbered(1500))
        with source_running(broker.port, sink, protocol=protocol):
            wait_for(lambda: len(sink.rows) >= 1000)
            publish(broker.port, numbered(1, 1500))
            wait_for(lambda: 1500 in sink.values)
    assert sink.rejected == {"dropped_by_broker": 1501 - len(sink.rows)} and len(sink.rows) < 1100


@pytest.mark.parametrize(
    ("ids", "dropped"),
    [
        ([*range(65_000, 65_536), *range(1, 100)], 0),
        ([*range(65_000, 65_530), 5, 6, 9], 12),
        ([*range(1, 500), 1, 2, 1, 4, 2, *range(1, 90), 1], 0),
        ([number * 7919 % 65_535 for number in range(1, 500)], 0),
    ],
)
def test_only_a_broker_that_counts_its_packet_ids_up_is_taken_to_have_dropped_some(ids, dropped):
    assert sum(map(PacketIds().skipped, ids)) == dropped


@both_protocols
def test_bad_and_huge_messages_are_acknowledged_and_stall_nothing(port, protocol):
    sink = MemorySink()
    with source_running(port, sink, protocol=protocol):
        publish(port, [("a", "booting")] * 5000 + [("a", b"1" * 5_000_000), ("a", '{"t":7}')])
        wait_for(lambda: sink.rows)
    with source_running(port, sink, protocol=protocol) as source:
        publish(port, [("a", '{"t":8}')])
        wait_for(lambda: len(sink.rows) == 2)
        assert source.health().events["redelivered"] == 0
    assert sink.values == [7, 8] and sink.rejected == {"unreadable": 5000, "too_large": 1}


def test_a_late_broker_then_a_restart_that_loses_the_session(tmp_path, executable):
    sink, port = MemorySink(), free_port()
    with source_running(port, sink, wait=False) as source:
        wait_for(lambda: "refused" in source.health().detail)
        for value in (3.5, 4.5):
            with mosquitto(tmp_path, port, executable=executable):
                wait_for(lambda: source.health().up)
                publish(port, [("yard/t", value)])
                wait_for(lambda value=value: value in sink.values)
            wait_for(lambda: not source.health().up)
        events = source.health().events
    assert (events["reconnect"], events["session_lost"], events["takeover"]) == (1, 1, 0)


def test_a_broker_that_keeps_its_sessions_across_a_restart_loses_and_doubles_nothing(tmp_path, executable):
    sink, port = MemorySink(), free_port()
    keeping = f"persistence true\npersistence_location {tmp_path}/"
    with source_running(port, sink, wait=False) as source:
        with mosquitto(tmp_path, port, keeping, executable):
            wait_for(lambda: source.health().up)
            sink.refusing = True
            publish(port, numbered(100))
            wait_for(lambda: sink.refusals)
        wait_for(lambda: not source.health().up)
        sink.refusing = False
        with mosquitto(tmp_path, port, keeping, executable):
            publish(port, numbered(1, 100))
            wait_for(lambda: 100 in sink.values)
        assert source.health().events["session_lost"] == 0
    assert sink.values == list(range(101))


@both_protocols
def test_changed_topics_replace_the_old_ones(port, protocol):
    sink = MemorySink()
    with source_running(port, sink, topics=["barn/#"], protocol=protocol):
        pass
    publish(port, [("barn/t", 1)])
    with source_running(port, sink, topics=["shed/#"], protocol=protocol):
        publish(port, [("shed/t", 2)])
        wait_for(lambda: sink.rows)
        publish(port, [("barn/t", 3), ("shed/t", 4)])
        wait_for(lambda: 4 in sink.values)
    assert sink.values == [2, 4] and sink.rejected == {"unsubscribed": 1}


@both_protocols
def test_overlapping_filters_are_never_widened_and_give_each_message_once(tmp_path, executable, protocol):
    sink, sent = MemorySink(), bytearray()
    with (
        mosquitto(tmp_path, executable=executable) as broker,
        relay(broker.port, lambda data, _: sent.extend(data) or data) as relayed,
        source_running(relayed, sink, topics=["a/#", "+/t", "a/b/+"], protocol=protocol),
    ):
        publish(broker.port, [("a/t", 1), ("c/unasked", 2), *[("a/t", 3)] * 3, ("a/b/t", 4), ("c/t", 5)])
        wait_for(lambda: 5 in sink.values)
    assert sink.values == [1, 3, 3, 3, 4, 5] and not sink.rejected
    assert b"a/#" in sent and b"+/t" in sent and b"+/#" not in sent and b"a/b/+" not in sent


def test_a_broker_that_takes_eight_filters_at_a_time(port):
    def strict(data, _):
        return None if data[0] == 0x82 and data[2 : data[1] + 2].count(b"y/") > 8 else data

    sink, topics = MemorySink(), [f"y/{i}" for i in range(20)]
    with relay(port, strict) as relayed, source_running(relayed, sink, topics=topics):
        publish(port, [(topic, 1) for topic in topics])
        wait_for(lambda: len(sink.rows) == 20)


def test_qos_0_messages_wait_for_the_daemon_only_if_the_broker_queues_them(tmp_path, executable):
    for queued, expected in (("true", [0, 1]), ("false", [1])):
        sink = MemorySink()
        with mosquitto(tmp_path, settings=f"queue_qos0_messages {queued}", executable=executable) as broker:
            with source_running(broker.port, sink):
                pass
            publish(broker.port, numbered(1), qos=0)
            publish(broker.port, numbered(1, 1))
            with source_running(broker.port, sink):
                wait_for(lambda sink=sink: 1 in sink.values)
        assert sink.values == expected


@pytest.mark.parametrize(("queued", "lost"), [(0, 60), (55, 0)])
def test_qos_0_messages_that_were_not_queued_are_estimated(queued, lost):
    before = Unqueued("")
    assert before.lost(NOON) == 0
    before.count += 100
    after = Unqueued(before.cursor(NOON + 100 * MINUTE))
    after.count += queued
    assert [after.lost(NOON + 160 * MINUTE) for _ in range(2)] == [lost, 0]


def test_a_message_s_properties_are_no_part_of_its_payload_and_stall_nothing(port):
    sink = MemorySink()
    with source_running(port, sink):
        for text in ("x" * 300, "\ufeff"):  # paho refuses the second
            words = f"-V 5 -h 127.0.0.1 -p {port} -q 1 -t a -m 7 -D publish user-property key {text}"
            subprocess.run([program("mosquitto_pub"), *words.split()], check=True)
        wait_for(lambda: sink.values == [7, 7])


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_websockets_lose_nothing(tmp_path, port, scheme):
    cert, key = self_signed(tmp_path, "IP:127.0.0.1")
    sink, trust = MemorySink(), {"ca_file": cert} if scheme == "wss" else {}
    with websocket_proxy(port, (cert, key) if trust else None) as proxy:
        with source_running(proxy, sink, scheme=scheme, **trust):
            publish(port, [*numbered(1000), ("big", b"1" * 3_000_000)])
            wait_for(lambda: sink.rejected)
        publish(port, numbered(1000, 1000))
        with source_running(proxy, sink, scheme=scheme, **trust) as source:
            wait_for(lambda: len(sink.rows) >= 2000)
            assert not any(source.health().events.values())
        assert "check the URL's port and path" in probe(f"{scheme}://127.0.0.1:{proxy}/other", **trust).detail
        assert scheme == "ws" or "not trusted" in probe(f"wss://127.0.0.1:{proxy}").detail
    assert sink.values == list(range(2000)) and sink.rejected == {"too_large": 1}


def test_a_plain_client_publishes_and_leaves_its_will(port):
    sink = MemorySink()
    with source_running(port, sink):
        client = connect(MqttSettings(url=f"mqtt://127.0.0.1:{port}"), "other", will=("yard/status", "offline"))
        client.publish("yard/t", "4")
        wait_for(lambda: sink.values == [4])
        client.socket().close()
        wait_for(lambda: sink.online == {"yard": False})


@both_protocols
def test_retained_messages_are_not_fresh_but_availability_is_read(port, protocol):
    sink = MemorySink()
    publish(port, [("valve/pos", '{"t":12}'), ("valve/availability", "online")], retain=True)
    for restart in range(1, 4):
        with source_running(port, sink, protocol=protocol):
            wait_for(lambda restart=restart: sink.rejected["retained"] == restart and sink.online)
    assert not sink.rows and sink.online == {"valve": True}
    with source_running(port, sink, protocol=protocol):
        publish(port, [("valve/pos", '{"t":13}')], retain=True)
        wait_for(lambda: sink.values == [13])


@both_protocols
def test_nothing_is_acknowledged_that_the_store_refused(port, protocol):
    sink = MemorySink()
    with source_running(port, sink, protocol=protocol):
        sink.refusing = True
        publish(port, numbered(50))
        wait_for(lambda: sink.refusals > 1)
    sink.refusing = False
    with source_running(port, sink, protocol=protocol):
        wait_for(lambda: len(sink.rows) >= 50)
    assert sink.values == list(range(50))


@pytest.mark.parametrize("fault", ["refuses", "hangs"])
def test_pings_go_on_while_the_store(fault, port, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_HELD", 2000)
    sink, pings, mended = MemorySink(), [], threading.Event()
    commit = sink.commit
    sink.commit = lambda delivery: mended.wait(None if fault == "hangs" else 0) and commit(delivery)

    def count(data, _):
        pings.extend([data] * data.startswith(b"\xc0"))
        return data

    with relay(port, count) as relayed, source_running(relayed, sink, keepalive="2s", wait=False) as source:
        try:
            wait_for(lambda: source.health().up)
            publish(port, numbered(3000))
            pings.clear()
            wait_for(lambda: len(pings) >= 3)
        finally:
            mended.set()
        wait_for(lambda: len(sink.rows) >= 3000)
    assert sink.values == list(range(3000))


@both_protocols
def test_lost_acknowledgements_do_not_double_untimed_readings(tmp_path, executable, protocol):
    sink, losing = MemorySink(), True

    def lose(data, _):
        return b"" if losing and data[0] in (0x40, 0xC0) else data

    with mosquitto(tmp_path, executable=executable) as broker, relay(broker.port, lose) as relayed:
        with source_running(relayed, sink, protocol=protocol):
            publish(broker.port, [("yard/t", "5")] * 15)
            wait_for(lambda: len(sink.rows) == 15)
        losing = False
        with source_running(relayed, sink, protocol=protocol) as source:
            publish(broker.port, [("yard/t", "5"), ("yard/t", "6")])
            wait_for(lambda: 6 in sink.values)
            assert source.health().events["redelivered"] == 15
    assert sink.values == [5] * 16 + [6]


def test_receipts_are_forgotten(port, monkeypatch):
    monkeypatch.setattr(inbox, "_CONFIRM_EVERY", 0)
    sink, ever = MemorySink(), set()

    def only_the_latest_are_kept():
        publish(port, numbered(10))
        kept = {key for key in sink.saved if key.startswith("unacknowledged")}
        ever.update(kept)
        return len(ever) > 10 and len(kept) <= 3

    with source_running(port, sink):
        wait_for(only_the_latest_are_kept)


def test_a_dead_link_is_noticed(port):
    sink, dead = MemorySink(), False
    with (
        relay(port, lambda data, _: b"" if dead else data) as relayed,
        source_running(relayed, sink, keepalive="1s") as source,
    ):
        dead = True
        wait_for(lambda: not source.health().up)
        dead = False
        wait_for(lambda: source.health().up)


@pytest.mark.parametrize("answer", [b"\x20\x02\x00\x01", b""])
def test_a_broker_without_mqtt_5_works_by_default(port, answer):
    def old(data, client):
        return client.sendall(answer) if b"MQTT\x05" in data else data

    sink = MemorySink()
    with relay(port, old) as relayed, source_running(relayed, sink):
        publish(port, numbered(1))
        wait_for(lambda: sink.rows)
        assert not probe(f"mqtt://127.0.0.1:{relayed}", protocol="5").up


def test_a_broker_that_hangs_up_on_the_discovery_topics_is_spared_them(port):
    sink = MemorySink()
    with (
        relay(port, lambda data, _: None if b"homeassistant" in data else data) as relayed,
        source_running(relayed, sink, topics=["yard/#"], wait=False) as source,
    ):
        wait_for(lambda: source.health().up and source.health().events["reconnect"] == 2)
        publish(port, numbered(1))
        wait_for(lambda: sink.rows)
        assert source.health().events["reconnect"] == 2


def test_a_refused_subscription_is_not_green(port):
    def refuse(data, client):
        if data[0] != 0x82:
            return data
        client.sendall(b"\x90\x04" + data[2:4] + b"\x00\x87")
        return b""

    with relay(port, refuse) as relayed, source_running(relayed, MemorySink(), wait=False) as source:
        wait_for(lambda: "refused to subscribe to #" in source.health().detail)
        assert not source.health().up and not source.probe().up


def test_takeovers_are_reported_and_a_probe_is_none(tmp_path, executable, caplog):
    with mosquitto(tmp_path, executable=executable) as broker, source_running(broker.port, MemorySink()) as first:
        assert first.probe().up and first.health().events["reconnect"] == 0
        with source_running(broker.port, MemorySink(), wait=False):
            wait_for(lambda: first.health().events["takeover"])
    assert "another client seems to use the id" in caplog.text


def test_passwords_come_from_a_file_or_a_credential(tmp_path, monkeypatch):
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "ann", "s3cret/@"], check=True)
    (tmp_path / "right").write_text("s3cret/@\n")
    (tmp_path / "wrong").write_text("hunter2")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    with mosquitto(tmp_path, settings=f"password_file {tmp_path}/users") as broker:
        url = f"mqtt://127.0.0.1:{broker.port}"
        assert probe(url, username="ann", password_file=tmp_path / "right").up
        assert probe(url, username="ann", password_credential="right", protocol="3.1.1").up
        assert probe(url.replace("//", "//ann:s3cret%2F%40@")).up
        for protocol in ("5", "3.1.1"):
            refused = probe(url, username="ann", password_file=tmp_path / "wrong", protocol=protocol)
            assert not refused.up and refused.detail == "the broker refused the connection: not authorized"
    with pytest.raises(InputError, match="absent"):
        probe(url, username="ann", password_file=tmp_path / "absent")


def test_tls_with_a_client_certificate(tmp_path):
    def certificate(name, address="127.0.0.1"):
        (tmp_path / name).mkdir()
        return self_signed(tmp_path / name, f"IP:{address}")

    right, other, client = certificate("broker"), certificate("other", "127.0.0.2"), certificate("client")
    secure, misnamed = free_port(), free_port()
    listeners = "".join(
        f"listener {port} 127.0.0.1\ncafile {client[0]}\ncertfile {cert}\nkeyfile {key}\nrequire_certificate true\n"
        for port, (cert, key) in ((secure, right), (misnamed, other))
    )
    mine = {"cert_file": client[0], "key_file": client[1]}
    sink, url = MemorySink(), f"mqtts://127.0.0.1:{secure}"
    with mosquitto(tmp_path, settings=f"{ROOMY}\n{listeners}") as broker:
        with source_running(secure, sink, scheme="mqtts", ca_file=right[0], **mine):
            publish(broker.port, numbered(2000))
            wait_for(lambda: len(sink.rows) == 2000)
        assert "not trusted" in probe(url, **mine).detail
        assert "mismatch" in probe(f"mqtts://127.0.0.1:{misnamed}", ca_file=other[0], **mine).detail
        assert not probe(url, ca_file=right[0]).up
        assert not probe(f"mqtt://127.0.0.1:{secure}").up
    with pytest.raises(InputError, match=r"key\.pem"):
        probe(url, ca_file=client[1])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"url": "http://ann:hunter2@127.0.0.1"}, "not a URL"),
        ({"url": "mqtt://ann:hunter2/x@127.0.0.1"}, "not a URL"),
        ({"url": "mqtt://127.0.0.1:1883/a/#"}, "topics go in"),
        ({"topics": ["a/#/b"]}, "must come last"),
        ({"topics": ["plant/#"], "publish": "plant"}, "a prefix of its own"),
        ({"publish": "a/#"}, "not a topic prefix"),
        ({"topics": ["$share/g/a"]}, "shared subscription"),
        ({"password_file": "x"}, "needs a username"),
        ({"ca_file": "x"}, "mqtts://"),
        ({"rule": [{"name": "{a"}]}, "not a name"),
    ],
)
def test_bad_settings_name_the_cause_and_no_secret(given, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        MqttSettings(**{"url": "mqtt://127.0.0.1"} | given)
    assert "hunter2" not in str(caught.value)
