"""Sparkplug B, from pysparkplug's edge node through a real broker, and in orders that are hard to stage there."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.core.times import HOUR, SECOND
from connectors.payloads.sparkplug.protobuf import payload_class
from tests.mqtt.helpers import NOON, MemorySink, source_running
from tests.payloads.test_makers import Daemon, bad
from tests.payloads.test_payloads import described, values
from tests.payloads.test_properties import quick
from tests.support.programs import wait_for

NODE, KILN = "spBv1.0/works/edge", "spBv1.0/works/edge/kiln"


@contextmanager
def edge_node(port):
    folder = os.environ.get("PYSPARKPLUG") or pytest.skip("PYSPARKPLUG does not name a folder with pysparkplug")
    command = [sys.executable, "-P", Path(__file__).with_name("edge_node.py"), str(port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, env={"PYTHONPATH": folder}, **pipes) as process:
        try:
            process.do = lambda *steps: print(*steps, sep="\n", file=process.stdin)
            yield process
        finally:
            process.kill()


def test_an_edge_node_s_life_with_a_restart_of_the_daemon(port):
    sink = MemorySink()
    with source_running(port, sink) as source, edge_node(port) as node:
        node.do("register", "update")
        wait_for(lambda: 23.5 in sink.values)
        assert {name.removeprefix(f"{KILN}/"): value for name, _, value in sink.rows} == {
            f"{NODE}/supply": 23.5, "Zone 1/Temperature": 4.2, "trim": -3, "offset": -70_000, "balance": -5,
            "count": 4e9, "door": 1, "phase": "firing", "amps/0": -1, "amps/1": 2, "valves/0": 1, "valves/1": 0,
        }  # fmt: skip
        assert sink.online == {NODE: True, f"{NODE}/*": True, KILN: True} and not source.health().events["sequence_gap"]
        restarted = MemorySink()
        restarted.saved = sink.saved
        with source_running(port, restarted, name="restarted", topics=["spBv1.0/#"]) as second:
            node.do("aliases", "quality", "template", "deregister")
            wait_for(lambda: restarted.online.get(KILN) is False)
            node.kill()
            wait_for(lambda: restarted.online[f"{NODE}/*"] is False)
            assert node.stdout.read() == "" and not second.health().events["rebirth_request"]
    assert [(name.removeprefix(f"{KILN}/"), value) for name, _, value in restarted.rows] == [
        ("trim", -9), ("Zone 1/Temperature", 3.5), ("Zone 1/Temperature", 999), ("motor/rpm", 1450),
    ]  # fmt: skip
    assert restarted.rows[1][1] == 1_600_000_000_000 and restarted.bad == [999]
    assert not sink.rejected and not restarted.rejected


def test_a_missed_birth_is_asked_for_where_publishing_is_allowed(port):
    sink, witness = MemorySink(), MemorySink()
    with source_running(port, witness, name="witness"), edge_node(port) as node:
        node.do("register")
        wait_for(lambda: KILN in witness.online)
        with source_running(port, sink, publish="grangerd"):
            node.do("aliases")
            assert node.stdout.readline() == "Node Control/Rebirth=True\n"
            wait_for(lambda: sink.rejected == {"no_birth": 2})
    assert not sink.rows


def hears(daemon, kind, seq, *metrics, when=NOON, prefix="", retained=False):
    payload = payload_class()(timestamp=when, seq=seq, metrics=metrics).SerializeToString()
    return daemon.hears(f"{prefix}spBv1.0/works/{kind}/edge{'/kiln' * kind.startswith('D')}", payload, when, retained)


def born(name, alias, **more):
    return {"name": name, "alias": alias, "datatype": 10, "double_value": 0} | more


def test_a_birth_gives_units_devices_and_quantities_that_later_data_keeps():
    daemon, unit = Daemon(), {"keys": [b"engUnit"], "values": [{"string_value": b"m3/h"}]}
    hears(
        daemon, "DBIRTH", 1, born(b"Pump/Flow", 7, properties=unit), {"name": b"Device Control/Reboot", "int_value": 0}
    )
    daemon.restart()
    got = hears(daemon, "DDATA", 2, {"alias": 7, "double_value": 2}, {"alias": 7, "is_null": True}, when=NOON + SECOND)
    assert described(got) == {f"{KILN}/Pump/Flow": ("m3/h", None)} and len(got.readings) == 1 and not bad(got)
    assert [(one.device, one.quantity) for one in got.readings.series] == [(KILN, "flow")]


def test_aliases_are_not_trusted_once_they_may_have_changed():
    daemon, known, unknown = Daemon(), {"alias": 1, "double_value": 2}, {"alias": 2, "double_value": 2}
    hears(daemon, "DBIRTH", 1, born(b"a", 1))
    assert hears(daemon, "DDATA", 9, known, unknown).rejected == {"no_birth": 2}
    hears(daemon, "DBIRTH", 10, born(b"b", 1))
    assert values(hears(daemon, "DDATA", 11, known, when=NOON + 1)) == {f"{KILN}/b": 2}
    hears(daemon, "NBIRTH", 0)
    daemon.restart()
    assert hears(daemon, "DDATA", 2, known).rejected == {"no_birth": 1}


def test_a_broker_s_retained_certificate_stands_for_a_missed_birth():
    daemon = Daemon()
    got = hears(daemon, "DBIRTH", 1, born(b"a", 1), prefix="$sparkplug/certificates/", retained=True)
    assert not len(got.readings) and not got.online
    assert values(hears(daemon, "DDATA", 9, {"alias": 1, "double_value": 2})) == {f"{KILN}/a": 2}


def test_the_late_death_of_an_earlier_session_is_ignored():
    daemon = Daemon()
    hears(daemon, "NBIRTH", 0, {"name": b"bdSeq", "long_value": 0})
    assert not hears(daemon, "NDEATH", None, {"name": b"bdSeq", "long_value": 255}).online
    assert hears(daemon, "NDEATH", None, {"name": b"bdSeq", "long_value": 0}).online == {
        NODE: False,
        f"{NODE}/*": False,
    }


def test_gaps_bring_ever_fewer_requests():
    daemon = Daemon(publish="grangerd")
    hears(daemon, "NBIRTH", 0)
    for number in range(1, 600):
        hears(daemon, "NDATA", number % 256)
    assert not daemon.parser.sparkplug.requests
    for when in range(NOON, NOON + HOUR, 5 * SECOND):
        hears(daemon, "NDATA", 0, when=when)
    assert len(daemon.parser.sparkplug.requests) == 10


numbers = st.integers(0, 2**32 - 1)
metrics = st.fixed_dictionaries(
    {},
    optional={
        "name": st.binary(max_size=3), "alias": st.integers(0, 3), "timestamp": st.integers(0, 2**64 - 1),
        "datatype": st.integers(0, 36), "is_historical": st.booleans(), "int_value": numbers,
        "float_value": st.floats(), "string_value": st.binary(max_size=3), "bytes_value": st.binary(max_size=9),
    },
)  # fmt: skip
kinds = st.sampled_from(["NBIRTH", "DBIRTH", "NDATA", "DDATA", "NDEATH", "DDEATH", "NCMD"])


@quick
@given(st.lists(st.tuples(kinds, st.lists(metrics, max_size=3)), max_size=4), st.binary(max_size=20))
def test_any_messages_give_readings_or_counted_refusals(messages, junk):
    daemon = Daemon(publish="grangerd")
    daemon.hears("spBv1.0/works/NDATA/edge", junk)
    for seq, (kind, sent) in enumerate(messages):
        got = hears(daemon, kind, seq, *sent)
        assert got.samples.keys() == got.rejected.keys() and len(got.readings.time) == len(got.readings)
    assert values(hears(daemon, "NDATA", 0, {"name": b"sound", "double_value": 7})) == {f"{NODE}/sound": 7}
