"""Invariants under arbitrary input."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.mqtt.commit_pacing import INTERVAL, PAUSE, Pacer
from connectors.payloads.conventions.dialects import TELLING_KEYS
from connectors.payloads.filters import matcher, without_covered
from connectors.payloads.parser import Parser
from connectors.payloads.settings import PayloadSettings
from tests.mqtt.helpers import NOON

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=["too_slow"])

KEYS = [*sorted(TELLING_KEYS), "t", "value", "mode", "object", "params", "bn", "bt", "bv", "n", "v", "vs", "vb", "u"]
KEYS += ["stat_t", "val_tpl", "cmps", "~", "dev_cla", "state", "", "a/b", "t_quality", "Id", "DS-1", "unit", "avty_t"]
KEYS += ["dev", "ids", "nodes", "properties", "type", "level", "msg", "Code", "TempUnit"]
WORDS = ["BAD", "online", "1 kW", "2 W", "3 V", "+/x", 192, NOON, NOON // 1000]
WORDS += ["on", "heat", "1.5", "nan", "a", "enum", "temperature", "0001-01-01T00:00:00", "9999-12-31T23:59:59+01:00"]
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.sampled_from(WORDS)
trees = st.recursive(
    leaves, lambda below: st.lists(below, max_size=3) | st.dictionaries(st.sampled_from(KEYS), below, max_size=5)
)
payloads = st.binary(max_size=60) | trees.map(json.dumps).map(str.encode) | st.text('ab1 ,="\\\nti.').map(str.encode)
topics = (
    st.text(max_size=5)
    | st.sampled_from(
        ["a", "r/x", "a/status", "tele/a/SENSOR", "rtl_433/a/events", "a/events/rpc", "homeassistant/sensor/a/config"]
    )
    | st.sampled_from(
        ["z/bridge/state", "z/a", "weather/loop", "weather/t", "homie/5/d/$description", "a/b/c/state_class"]
    )
)


@quick
@given(st.lists(st.tuples(topics, payloads, st.booleans()), max_size=6), st.sampled_from([None, "Europe/Berlin"]))
def test_any_messages_give_sound_readings_or_counted_refusals(messages, zone):
    rules = [{"topic": "r/#", "name": "{2}/{9}/{n}", "text": True}]
    parser = Parser(PayloadSettings(timezone=zone, rule=rules, max_topics=4))
    for topic, payload, retained in messages * 2:
        parser.feed(topic, payload, NOON, retained)
        if retained:
            parser.take("test")
    parser.take("test")
    for topic, payload, _ in messages[:1]:
        parser.feed(topic, payload[:30], NOON)
    parser.feed("still/alive", b"7", NOON)
    got = parser.take("test")
    readings = got.readings
    assert readings.series[readings.index[-1]].name == "still/alive" and readings.value[-1] == 7
    assert len(readings.time) == len(readings.value) == len(readings) and np.isfinite(readings.value).all()
    assert len({one.name for one in readings.series}) == len(readings.series)
    for at, one in enumerate(readings.series):
        assert not one.states or (
            one.kind == "state" and set(readings.value[readings.index == at]) <= set(range(len(one.states)))
        )
    assert got.samples.keys() == got.rejected.keys() and all(text.isprintable() for text in got.samples.values())


@pytest.mark.parametrize("unit", ["a= ", "a,b=c", "a b=1,", '\\" =', "\\", "1", '{"a":', "[nan,", 'm f="'])
def test_long_repetitive_payloads_end(unit):
    parser = Parser(PayloadSettings())
    parser.feed("a", f"{unit * 90_000} =".encode(), NOON)
    assert parser.take("test").rejected


filters = st.tuples(st.lists(st.sampled_from("ab+"), min_size=1, max_size=3), st.sampled_from([[], ["#"]]))


@quick
@given(st.lists(filters, max_size=4), st.lists(st.sampled_from("abc"), min_size=1, max_size=4))
def test_the_subscriptions_are_among_the_filters_and_select_the_same(parts, levels):
    wanted, topic = ["/".join(head + tail) for head, tail in parts], "/".join(levels)
    kept = without_covered(wanted)
    assert set(kept) <= set(wanted) and bool(matcher(kept).fullmatch(topic)) == bool(matcher(wanted).fullmatch(topic))


@pytest.mark.parametrize("window", [1, 10, 20, 32, 1000])
def test_a_full_window_is_soon_committed_without_waiting(window):
    pacer, now = Pacer(), 0.0
    for _ in range(500):
        pacer.add(now, window, window)
        now += pacer.wait(now) + 0.001
        pacer.close(now)
    assert now < 0.5 + (3 * PAUSE if window >= 10 else 3 * INTERVAL)


def test_a_steady_flow_is_committed_twice_a_second():
    pacer, commits = Pacer(), 0
    for now in np.arange(0, 10, PAUSE):
        pacer.add(now, 20, 20)
        if not pacer.wait(now):
            pacer.close(now)
            commits += 1
    assert commits <= 10 / INTERVAL


def read_and_commit(arrivals):
    """The reads, and the time of the last commit, behind a broker with a window of 20 and a round trip of 0.2 ms."""
    pacer, now, reads, taken, committed = Pacer(), 0.0, 0, 0, 0
    while committed < len(arrivals):
        now += 0.0002
        sendable = min(committed + 20, len(arrivals))
        now = max(now, min(now + pacer.wait(now), arrivals[taken] if taken < sendable else np.inf))
        # A broker sends the first message of a window ahead of the others.
        count = min(np.searchsorted(arrivals, now, "right"), sendable if taken > committed else taken + 1) - taken
        if count:
            pacer.add(now, count, count)
            reads, taken = reads + 1, taken + count
        if not pacer.wait(now):
            pacer.close(now)
            committed = taken
        now += pacer.rest(now, count)
    return reads, now


def test_a_window_that_fills_slowly_takes_few_reads():
    reads, end = read_and_commit(np.arange(10_000) / 1000)
    assert reads < 10_000 / 4 and end < 10 + 2 * INTERVAL


def test_resting_does_not_slow_a_flood_after_a_trickle():
    _, end = read_and_commit(np.concatenate([np.arange(1500) / 1000, np.full(20_000, 1.5)]))
    assert end - 1.5 < 1000 * 2 * 0.0002 + 10 * PAUSE
