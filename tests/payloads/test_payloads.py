"""Each maker's payloads, and what is wrong with payloads in the field."""

import json

import pytest

from connectors.core.times import HOUR, MINUTE
from connectors.payloads.parser import Parser
from connectors.payloads.settings import PayloadSettings
from connectors.payloads.values import MAX_FIELDS
from tests.mqtt.helpers import NOON, rows

ARRIVAL = NOON + 2000


def parse(*messages, **settings):
    parser = Parser(PayloadSettings(**settings))
    for topic, payload in messages:
        payload = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        parser.feed(topic, payload if isinstance(payload, bytes) else payload.encode(), ARRIVAL)
    return parser.take("test")


def values(delivery, prefix=""):
    return {name.removeprefix(prefix): value for name, _, value in rows(delivery.readings)}


def described(delivery, prefix=""):
    return {one.name.removeprefix(prefix): (one.unit, one.kind) for one in delivery.readings.series}


def times(delivery):
    return set(delivery.readings.time.tolist())


def test_nested_json_is_named_by_its_keys():
    got = parse(("a/b", {"ts": NOON, "t": 1.5, "in": {"deep": {"n": 2}, "list": [3, 4]}, "mood": "calm", "gap": None}))
    assert values(got) == {"a/b/t": 1.5, "a/b/in/deep/n": 2, "a/b/in/list/0": 3, "a/b/in/list/1": 4, "a/b/mood": "calm"}
    assert times(got) == {NOON} and not got.rejected


@pytest.mark.parametrize(
    ("payload", "value"),
    [("4.5", 4.5), (" -3\r\n", -3), ('"7.25"', 7.25), ("ON", 1), ("off", 0), ("true", 1), ("3,5", 3.5), ("1e3", 1000),
     ("21.5 °C", 21.5), ("40%", 40), ("18.2\0", 18.2), ("\ufeff5", 5), ("open", "open")],
)  # fmt: skip
def test_bare_values(payload, value):
    got = parse(("yard/t", payload))
    assert rows(got.readings) == [("yard/t", ARRIVAL, value)]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [("", "empty"), ("{}", "empty"), ("null", "empty"),
     ("booting", "unreadable"), ("1,234", "unreadable"), ("1_000", "unreadable"), ("1.2.3", "unreadable"),
     (b"\xff\xfe\x01", "not_text"), ('{"t":', "bad_json"), (b'{"t":"\xff"}', "bad_json"), ("nan", "not_finite"),
     ("-inf", "not_finite"), ('{"t":1e999}', "not_finite"), ('{"t":1' + "0" * 400 + "}", "not_finite"),
     ("[" * 100_000, "too_deep"), ('{"a":1,"b":' + "[" * 17 + "1" + "]" * 17 + "}", "too_deep"),
     ("1" * (2**20 + 1), "too_large"), ("[" + "1," * 200_000 + "1]", "too_large"),
     ('{"' + "k" * 500 + '":1}', "long_name"), ('{"' + "k" * 500_000 + '":[' + "1," * 90_000 + "1]}", "long_name"),
     ('{"s":"' + "x" * 200 + '"}', "long_text"),
     ('[{"n":"a","v":"x"}]', "bad_senml"), ('{"end_device_ids":{},"uplink_message":{}}', "not_decoded")],
    ids=lambda value: ascii(value)[:20],
)  # fmt: skip
def test_a_bad_message_is_counted_with_a_sample_and_stops_nothing(payload, reason):
    got = parse(("bad", payload), ("good", '{"t":7}'))
    assert values(got) == {"good/t": 7}
    assert got.rejected == {reason: 1}
    assert "bad" in got.samples[reason] and len(got.samples[reason]) <= 300


def test_quoted_numbers_and_missing_words_never_become_zero():
    assert values(parse(("w", '{"outTemp_C":"-1.5","windDir":"None","x":"","y":"unavailable"}'))) == {
        "w/outTemp_C": -1.5
    }


def test_a_failed_field_costs_the_others_nothing():
    got = parse(("s", '{"a":nan,"b":NaN,"c":-Infinity,"d":2}'))
    assert values(got) == {"s/d": 2} and got.rejected == {"not_finite": 3}


def test_zigbee2mqtt():
    reading = {"temperature": 8.5, "contact": False, "state": "ON", "last_seen": "2026-03-10T12:00:00.000Z"}
    got = parse(
        ("zigbee2mqtt/shed/east", reading | {"update": {"installed_version": 3}}),
        ("zigbee2mqtt/shed/east/availability", {"state": "online"}),
        ("zigbee2mqtt/loft/availability", "offline"),
        ("zigbee2mqtt/shed/east/set", {"state": "OFF"}),
        ("zigbee2mqtt/shed/east/get", {"state": ""}),
        ("zigbee2mqtt/bridge/devices", "[" + "1," * 2**20 + "1]"),
    )
    assert values(got, "zigbee2mqtt/shed/east/") == {"temperature": 8.5, "contact": 0, "state": 1}
    assert described(got, "zigbee2mqtt/shed/east/")["temperature"] == ("°C", None)
    assert got.online == {"zigbee2mqtt/shed/east": True, "zigbee2mqtt/loft": False}
    assert times(got) == {NOON} and not got.rejected


def test_tasmota():
    sensor = {
        "Time": "2026-03-10T13:00:00",
        "DS18B20": {"Id": "000012345678", "Temperature": 97.3},
        "AM2301": {"Temperature": None},
        "ENERGY": {"TotalStartTime": "2025-01-01T00:00:00", "Total": 12.5, "Today": 0.4, "Power": [120, 80]},
        "TempUnit": "F",
    }
    got = parse(("tele/fan/SENSOR", sensor), ("tele/fan/LWT", "Online"), ("cmnd/fan/POWER", "ON"))
    prefix = "tele/fan/SENSOR/"
    assert values(got, prefix) == {
        "DS18B20/Temperature": 97.3, "ENERGY/Total": 12.5, "ENERGY/Today": 0.4, "ENERGY/Power/0": 120,
        "ENERGY/Power/1": 80,
    }  # fmt: skip
    assert described(got, prefix)["DS18B20/Temperature"] == ("°F", None)
    assert described(got, prefix)["ENERGY/Today"] == ("kWh", "counter")
    assert got.online == {"tele/fan": True} and times(got) == {ARRIVAL}


def test_shelly_reading_on_both_topics_is_one():
    status = {"id": 0, "output": True, "apower": 51.0, "aenergy": {"total": 9.5, "by_minute": [1, 2], "minute_ts": 5}}
    event = {"src": "shellypro-b2", "method": "NotifyStatus", "params": {"ts": NOON / 1000 + 0.25}}
    event["params"]["switch:0"] = {"id": 0, "apower": 51.0, "voltage": 229.0}
    got = parse(
        ("shellypro-b2/status/switch:0", status),
        ("shellypro-b2/events/rpc", event),
        ("shellypro-b2/online", "false"),
    )
    assert [(name.partition("switch:0/")[2], time, value) for name, time, value in rows(got.readings)] == [
        ("output", ARRIVAL, 1), ("apower", ARRIVAL, 51), ("aenergy/total", ARRIVAL, 9.5), ("voltage", NOON + 250, 229),
    ]  # fmt: skip
    assert described(got)["shellypro-b2/status/switch:0/aenergy/total"] == ("Wh", "counter")
    assert got.online == {"shellypro-b2": False}


def test_shelly_gen1():
    got = parse(("shellies/s1/sensor/temperature", "17.75"), ("shellies/s1/relay/0/energy", "600"))
    assert values(got, "shellies/s1/") == {"sensor/temperature": 17.75, "relay/0/energy": 600}
    assert described(got)["shellies/s1/relay/0/energy"] == ("Wmin", "counter")


@pytest.mark.parametrize("config_first", [True, False])
def test_esphome_with_home_assistant_discovery(config_first):
    config = {"~": "barn", "stat_t": "~/sensor/soil/state", "dev_cla": "temperature", "unit_of_meas": "°C"}
    messages = [("homeassistant/sensor/barn/soil/config", config), ("barn/sensor/soil/state", "10.5")]
    got = parse(
        *messages[:: 1 if config_first else -1],
        ("barn/binary_sensor/door/state", "OFF"),
        ("barn/status", "online"),
        ("barn/debug", "[D][sensor:094]: sending"),
    )
    assert values(got) == {"barn/sensor/soil/state": 10.5, "barn/binary_sensor/door/state": 0}
    assert described(got) == {
        "barn/sensor/soil/state": ("°C", "gauge"),
        "barn/binary_sensor/door/state": ("", "binary"),
    }
    assert got.online == {"barn": True} and not got.rejected


def test_home_assistant_templates_and_text_sensors():
    components = {
        "e": {"val_tpl": "{{ value_json['m'].e | float }}", "unit_of_meas": "kWh", "stat_cla": "total_increasing"},
        "p": {"value_template": "{{ value_json.p / 1000 }}", "unit_of_measurement": "kW"},
        "s": {"state_topic": "meter/phase"},
    }
    got = parse(
        ("homeassistant/device/meter/config", {"state_topic": "meter", "cmps": components}),
        ("meter", {"m": {"e": 4}, "p": 1500}),
        ("meter/phase", "charging"),
    )
    assert described(got) == {"meter/m/e": ("kWh", "counter"), "meter/p": ("", None), "meter/phase": ("", "state")}


def rtl(id, **more):
    return {"time": "2026-03-10 13:00:00", "model": "WS-9", "id": id, "channel": 2, "mic": "CRC"} | more


def test_rtl_433_names_devices_from_the_payload_and_drops_repeats():
    got = parse(
        *[("rtl_433/gw/events", rtl(61, temperature_C=4.5, rain_mm=88.2))] * 3,
        ("rtl_433/gw/devices/WS-9/2/61/temperature_C", "4.500000"),
        ("rtl_433/gw/devices/WS-9/2/61/mic", "CRC"),
        ("rtl_433/gw/devices/WS-9/2/61/id", "61"),
        ("rtl_433/gw/events", rtl(7, temperature_C=19.0)),
    )
    prefix = "rtl_433/gw/devices/WS-9/2/"
    assert values(got, prefix) == {"61/temperature_C": 4.5, "61/rain_mm": 88.2, "7/temperature_C": 19}
    assert len(got.readings) == 3 and got.rejected == {"duplicate": 2}
    assert described(got, prefix)["61/rain_mm"] == ("mm", "counter")


def test_a_rule_keeps_the_history_when_an_id_changes():
    rule = {"topic": "rtl_433/+/events", "name": "{2}/{model}/{channel}"}
    got = parse(("rtl_433/gw/events", rtl(61, t=1)), ("rtl_433/gw/events", rtl(203, t=2)), rule=[rule])
    assert rows(got.readings) == [("gw/WS-9/2/t", ARRIVAL, 1), ("gw/WS-9/2/t", ARRIVAL + 1, 2)]


def test_rules_choose_time_text_and_skipping():
    rules = [{"topic": "a", "time": "meta/at"}, {"topic": "b/#", "text": True}, {"topic": "b/noise", "skip": True}]
    got = parse(("a", {"meta": {"at": NOON}, "v": 1}), ("b/pump", "idle"), ("b/noise", "3"), rule=rules)
    assert rows(got.readings) == [("a/v", NOON, 1), ("b/pump", ARRIVAL, "idle")]
    assert times(parse(("a", {"ts": NOON, "v": 1}), rule=[{"time": "arrival"}])) == {ARRIVAL}


def test_devices_that_share_a_topic_are_never_mixed_even_after_a_restart():
    got = parse(*[("site/data", {"device_id": name, "t": t}) for name, t in [("a", 1), ("b", 2), ("a", 3)]])
    assert [(name, value) for name, _, value in rows(got.readings)] == [
        ("site/data/a/t", 1), ("site/data/b/t", 2), ("site/data/a/t", 3),
    ]  # fmt: skip
    assert len({(name, time) for name, time, _ in rows(got.readings)}) == 3
    restarted = Parser(PayloadSettings(), got.cursors)
    restarted.feed("site/data", b'{"device_id":"b","t":4}', ARRIVAL)
    assert values(restarted.take("test")) == {"site/data/b/t": 4}


def test_an_id_names_devices_only_if_it_comes_back():
    assert set(values(parse(*[("a", {"id": i % 256, "t": 1}) for i in range(600)]))) == {"a/t"}
    assert set(values(parse(*[("a", {"id": i % 2, "t": 1}) for i in range(6)]))) == {"a/t", "a/0/t", "a/1/t"}


def test_lorawan_envelopes_give_only_the_decoded_readings():
    uplink = {"f_cnt": 9, "decoded_payload": {"level_m": 0.75}, "rx_metadata": [{"rssi": -99, "time": "x"}]}
    things = {"end_device_ids": {"device_id": "d"}, "received_at": "2026-03-10T12:00:00.123456789Z"}
    chirp = {"deduplicationId": "x", "time": "2026-03-10T13:00:00+01:00", "deviceInfo": {}, "fCnt": 9}
    old_chirp = {"applicationID": "1", "devEUI": "00a2", "fCnt": 9}
    got = parse(
        ("v3/app@ttn/devices/d/up", things | {"uplink_message": uplink}),
        ("v3/app@ttn/devices/d/join", things),
        ("application/1/device/00a2/event/up", chirp | {"object": {"level_m": 0.5}}),
        ("application/1/device/00a2/rx", old_chirp | {"object": {"level_m": 0.25}}),
    )
    assert rows(got.readings) == [
        ("v3/app@ttn/devices/d/up/level_m", NOON + 123, 0.75),
        ("application/1/device/00a2/event/up/level_m", NOON, 0.5),
        ("application/1/device/00a2/rx/level_m", ARRIVAL, 0.25),
    ]
    assert {one.unit for one in got.readings.series} == {"m"} and not got.rejected


def test_weewx():
    loop = {"dateTime": "1773144000.0", "usUnits": "16.0", "outTemp_C": "4.1", "windDir": "350.0", "rain_cm": "0.0"}
    got = parse(("weather/loop", loop | {"dayRain_mm": "2.5"}))
    assert described(got, "weather/loop/") == {
        "outTemp_C": ("°C", None), "windDir": ("°", "angle"), "rain_cm": ("cm", "amount"),
        "dayRain_mm": ("mm", "counter"),
    }  # fmt: skip
    assert times(got) == {NOON} and len(got.readings) == 4


def test_senml():
    pack = [
        {"bn": "pit:", "bt": NOON // 1000 - 60, "bu": "m", "bv": 10, "n": "level", "v": 0.5},
        {"n": "level", "t": 60, "v": 0.75},
        {"n": "pump", "t": 60, "vb": True},
        {"bn": "air:", "bt": 0, "bv": 0, "n": "t", "u": "Cel", "t": -5, "v": 3},
    ]
    got = parse(("s", pack))
    assert rows(got.readings) == [
        ("s/pit:level", NOON - MINUTE, 10.5), ("s/pit:level", NOON, 10.75), ("s/pit:pump", NOON, 1),
        ("s/air:t", ARRIVAL - 5000, 3),
    ]  # fmt: skip
    assert described(got)["s/pit:level"][0] == "m" and described(got)["s/air:t"][0] == "°C"


def test_influx_line_protocol():
    lines = [
        rf'air,site=East\ Door,floor=2 pm=6.5,n=12i,ok=t,note="a, \"b\" c=1" {NOON}000000',
        "# a comment",
        "not line protocol",
        "soil wet=0.25",
    ]
    got = parse(("t", "\r\n".join(lines)))
    assert values(got, "t/air/2/East Door/") == {"pm": 6.5, "n": 12, "ok": 1, "note": 'a, "b" c=1', "t/soil/wet": 0.25}
    assert times(got) == {NOON, ARRIVAL} and got.rejected == {"unreadable": 1}


def test_lists_of_timed_records_are_history():
    history = [{"ts": NOON - MINUTE, "t": 1}, {"ts": NOON, "t": 2}]
    assert rows(parse(("a", history)).readings) == [("a/t", NOON - MINUTE, 1), ("a/t", NOON, 2)]
    assert rows(parse(("a", {"log": history})).readings) == [("a/log/t", NOON - MINUTE, 1), ("a/log/t", NOON, 2)]


def test_words_and_numbers_in_one_field():
    def series(*sent):
        got = parse(*[("d", {"x": one}) for one in sent])
        return [value for _, _, value in rows(got.readings)], got.rejected

    assert series("ERR", 4, "ERR", 5) == ([4, 5], {"not_a_number": 2})
    assert series("warming up", 4) == ([4], {"not_a_number": 1})
    assert series("off", "on", "heat", "OFF") == (["off", "on", "heat", "off"], {})
    assert series("eco", "boost", "1", "eco") == (["eco", "boost", "1", "eco"], {})
    assert series(*[f"word {i}" for i in range(70)])[1] == {"too_many_states": 6}


def test_known_devices_go_on_past_the_limit_and_passers_by_make_room():
    parser = Parser(PayloadSettings(max_topics=100))

    def hear(topics, when):
        for topic in topics:
            parser.feed(topic, b'{"t":1}', when)
        return parser.take("test")

    regular = [f"regular/{i}" for i in range(10)]
    hear(regular, NOON)
    flood = hear([*(f"passing/{i}" for i in range(20_000)), *regular], NOON + 2 * MINUTE)
    assert flood.rejected == {"too_many_topics": 20_000 - 100} and "regular/9/t" in values(flood)
    for turn in range(20):
        later = hear([*(f"new/{turn}/{i}" for i in range(50)), *regular], NOON + HOUR + turn)
        assert len(later.readings) == 60 and len(later.readings.series) <= 200 and not later.rejected


@pytest.mark.parametrize("payload", [b'{"t":1}', b'{"ts":1773144000,"t":1}'])
def test_a_flood_of_retained_topics_after_a_restart_keeps_no_sensor_out(payload):
    parser = Parser(PayloadSettings(max_topics=500, max_series=400))
    for topic in range(5000):
        parser.feed(f"old/{topic}", payload, ARRIVAL, retained=True)
        if topic % 200 == 0:
            assert "too_many_topics" not in parser.take("test").rejected
    parser.feed("known", b"7", ARRIVAL)
    assert values(parser.take("test"))["known"] == 7


def test_limits_on_fields_and_series():
    got = parse(("a", {"t": 1}), ("a", {f"k{i}": i for i in range(MAX_FIELDS + 9)} | {"t": 2}))
    assert got.rejected == {"too_many_fields": 10} and values(got)["a/t"] == 2
    got = parse(("a", {"x": 1, "y": 2, "z": 3}), ("a", {"x": 4}), max_series=2)
    assert got.rejected == {"too_many_series": 1} and values(got) == {"a/x": 4, "a/y": 2}


@pytest.mark.parametrize(
    "fields",
    [
        {"time": "2026/03/10T12:00:00z"},
        {"time": "20260310T120000Z"},
        {"time": 20260310120000},
        {"time": "Tue, 10 Mar 2026 13:00:00 +0100"},
        {"time": "13:00:00", "timestamp": NOON},
        {"time": 35, "ts": NOON // 1000},
        {"time": None, "time_stamp": NOON // 1000},
        {"created_at": "2026-03-10T12:00:00Z", "entry_id": 5, "channel_id": 9},
    ],
)
def test_further_ways_to_give_the_time(fields):
    assert rows(parse(("a", fields | {"x": 1})).readings) == [("a/x", NOON, 1)]


@pytest.mark.parametrize(("key", "value"), [("value_type", "value"), ("name", "value"), ("id", "v")])
def test_named_values_in_a_list_go_by_name_and_not_by_position(key, value):
    first, second = [{key: "pm", value: "5.1"}, {key: "t", value: 20}], [{key: "t", value: 21}]
    got = rows(parse(("a", {"all": first}), ("a", {"all": second})).readings)
    assert [(name, number) for name, _, number in got] == [
        (f"a/all/pm/{value}", 5.1),
        (f"a/all/t/{value}", 20),
        (f"a/all/t/{value}", 21),
    ]


def test_timed_entries_of_several_things_do_not_overwrite_each_other():
    named = [{"name": "t", "value": 20, "ts": NOON}, {"name": "rh", "value": 50, "ts": NOON}]
    devices = [{"sensor_id": 7, "t": 1, "ts": NOON}, {"sensor_id": 8, "t": 2, "ts": NOON}]
    assert values(parse(("a", {"all": named}))) == {"a/all/t/value": 20, "a/all/rh/value": 50}
    assert values(parse(("a", {"all": devices}))) == {"a/all/7/t": 1, "a/all/8/t": 2}
    assert values(parse(("a", named))) == {"a/t/value": 20, "a/rh/value": 50}
    assert values(parse(("a", devices))) == {"a/7/t": 1, "a/8/t": 2}


def test_a_name_beside_a_value_counts_once_there_is_a_second():
    got = parse(*(("a", {"name": name, "value": at}) for at, name in enumerate(["t", "rh", "t"])))
    assert values(got) == {"a/rh/value": 1, "a/t/value": 2}


def test_telegraf_json():
    hosts = [
        {"name": "cpu", "tags": {"host": host}, "fields": {"use": len(host)}, "timestamp": NOON} for host in ("x", "yy")
    ]
    assert values(parse(*(("a", host) for host in hosts))) == {"a/cpu/x/use": 1, "a/cpu/yy/use": 2}
    assert values(parse(("a", {"metrics": hosts})), "a/metrics/") == {"cpu/x/fields/use": 1, "cpu/yy/fields/use": 2}
