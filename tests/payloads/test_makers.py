"""Payloads that are easy to misread: quality flags, shifting positions, copies, commands, units and availability."""

import json
import random

import pytest

from connectors.core.quantities import split_entity
from connectors.core.times import MINUTE, SECOND
from connectors.payloads.parser import Parser
from connectors.payloads.settings import PayloadSettings
from monitor.config.schema import Config
from tests.mqtt.helpers import NOON, rows
from tests.payloads.test_payloads import ARRIVAL, described, parse, values

seeds = pytest.mark.parametrize("seed", range(3))


class Daemon:
    """A parser whose cursors last across restarts."""

    def __init__(self, **settings):
        self.settings, self.saved = PayloadSettings(**settings), {}
        self.restart()

    def restart(self):
        self.parser = Parser(self.settings, self.saved)

    def hears(self, topic, payload, arrival=ARRIVAL, retained=False):
        payload = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self.parser.feed(topic, payload if isinstance(payload, bytes) else payload.encode(), arrival, retained)
        got = self.parser.take("test")
        self.saved = {key: value for key, value in (self.saved | got.cursors).items() if value is not None}
        return got


def bad(delivery):
    marked = delivery.readings.bad
    return [] if marked is None else [(name, value) for name, _, value in rows(delivery.readings.take(marked))]


def former_names(delivery):
    return {one.name: one.former_name for one in delivery.readings.series if one.former_name}


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(("flag", "good", "faulty"), [("q", True, False), ("quality", "GOOD", "BAD")])
def test_kepware_tags_are_timed_by_t_and_keep_their_quality(wrapped, flag, good, faulty):
    tags = [
        {"id": "line1.flow", "v": 4.2, flag: faulty, "t": NOON - SECOND},
        {"id": "line1.level", "v": 7, flag: good, "t": NOON - MINUTE},
        {"id": "line1.flow", "v": 4.4, flag: good, "t": NOON},
    ]
    got = parse(*(("k", {"timestamp": ARRIVAL, "values": [tag]} if wrapped else tag) for tag in tags))
    flow, level = (f"k{'/values' * wrapped}/line1.{name}/v" for name in ("flow", "level"))
    assert rows(got.readings) == [(flow, NOON - SECOND, 4.2), (level, NOON - MINUTE, 7), (flow, NOON, 4.4)]
    assert bad(got) == [(flow, 4.2)] and not got.rejected
    assert [(one.device, one.quantity) for one in got.readings.series] == [("k", "flow"), ("k", "level")]


def test_a_tag_that_is_sent_again_unchanged_is_one_reading():
    tags = [{"id": "a", "v": 1, "q": True, "t": NOON}, {"id": "b", "v": 0, "q": False, "t": 0}]
    got = parse(*(("k", {"timestamp": NOON + i, "values": tags[: 2 - i]}) for i in range(2)))
    assert rows(got.readings) == [("k/values/a/v", NOON, 1), ("k/values/b/v", ARRIVAL, 0)]


@pytest.mark.parametrize(
    ("payload", "faulty", "sound"),
    [
        ({"flow": 1, "head": 2, "quality": "BAD"}, {"flow", "head"}, set()),
        ({"value": 1, "quality": "Uncertain_LastUsableValue"}, {"value"}, set()),
        ({"a": {"value": 1, "quality": "bad"}, "b": {"value": 2, "quality": "good"}}, {"a/value"}, {"b/value"}),
        ({"flow": 1, "flow_quality": "BAD", "head": 2, "headValid": True}, {"flow"}, {"head"}),
        ({"power": 1, "is_valid": False}, {"power"}, set()),
        ({"Value": 1, "StatusCode": {"Code": 0x80310000, "Symbol": "BadNoCommunication"}}, {"Value"}, set()),
        ({"Value": 1, "StatusCode": 0x80310000}, {"Value"}, set()),
        ({"Value": 1, "StatusCode": 0}, set(), {"Value"}),
        ({"all": [{"name": "a", "value": 1, "q": False}, {"name": "b", "value": 1}]}, {"all/a/value"}, {"all/b/value"}),
        ({"pm25": 90, "quality": "bad"}, set(), {"pm25", "quality"}),
        ({"p": 1, "q": 0, "t": 21.5}, set(), {"p", "q", "t"}),
        ({"value": 1, "quality": 87}, set(), {"value", "quality"}),
    ],
)
def test_a_flag_describes_its_values_and_is_no_sensor(payload, faulty, sound):
    got = parse(("d", payload), ("d", payload))
    assert set(values(got, "d/")) == faulty | sound
    assert sorted(name for name, _ in bad(got)) == sorted(2 * [f"d/{key}" for key in faulty])


def test_zero_is_a_bad_code_from_a_sender_that_says_192_for_good():
    daemon = Daemon()
    assert not bad(daemon.hears("d", {"value": 1, "quality": 192}))
    daemon.restart()
    got = daemon.hears("d", {"value": 2, "quality": 0})
    assert bad(got) == [("d/value", 2)] and len(got.readings) == 1


@seeds
def test_a_probe_keeps_its_series_wherever_tasmota_lists_it(seed):
    rng, daemon, seen = random.Random(seed), Daemon(), set()
    for step in range(40):
        present = sorted(rng.sample(range(5), rng.randint(1, 5)))
        keys = [f"DS18B20-{at + 1}" for at in range(len(present))] if len(present) > 1 else ["DS18B20"]
        probes = {key: {"Id": f"0{probe}", "Temperature": probe} for key, probe in zip(keys, present, strict=True)}
        got = daemon.hears("tele/a/SENSOR", {"Time": NOON + step, **probes, "TempUnit": "C"})
        seen |= values(got).items()
        assert {one.unit for one in got.readings.series} == {"°C"}
        if step % 7 == 0:
            daemon.restart()
    assert len(seen) == len(dict(seen)) == 5


@pytest.mark.parametrize("topic", ["zigbee2mqtt/trv", "z2m/trv"])
def test_a_zigbee_device_s_sensor_field_is_a_state(topic):
    sent = [(topic, {"local_temperature": 20.5, "sensor": word}) for word in ("air", "floor")]
    got = parse(("z2m/bridge/state", {"state": "online"}), *sent)
    assert values(got, f"{topic}/") == {"local_temperature": 20.5, "sensor": "floor"} and len(got.readings) == 4


@seeds
@pytest.mark.parametrize(
    ("label", "value", "more"),
    [("measurementId", "measurementValue", {"type": "Air"}), ("id", "temp", {}), ("channel", "value", {})],
)
def test_listed_values_go_by_label_at_any_depth(seed, label, value, more):
    rng = random.Random(seed)
    lists = [[{label: one, value: one} | more for one in rng.sample(range(4097, 4101), 3)] for _ in range(20)]
    got = parse(*(("s", {"messages": one, "data": {"deep": one}}) for one in lists))
    assert {(name, number) for name, _, number in rows(got.readings)} == {
        (f"s/{key}/{one}/{value}", one) for key in ("messages", "data/deep") for one in range(4097, 4101)
    }
    assert former_names(got)[f"s/messages/{lists[0][1][label]}/{value}"] == f"s/messages/1/{value}"


@pytest.mark.parametrize("loop_first", [True, False])
def test_weewx_sends_each_value_twice(loop_first):
    daemon, found = Daemon(), []
    for step, rain in enumerate(["0.4", "0.4", "0.6"]):
        both = [("weather/loop", {"dayRain_cm": rain}), ("weather/dayRain_cm", rain)][:: 1 if loop_first else -1]
        daemon.parser.feed(both[0][0], json.dumps(both[0][1]).encode(), NOON + step * MINUTE)
        got = daemon.hears(*both[1], NOON + step * MINUTE)
        found += [(name, value) for name, _, value in rows(got.readings)]
        assert described(got) == {"weather/loop/dayRain_cm": ("cm", "counter")}
        daemon.restart()
    assert found == [("weather/loop/dayRain_cm", rain) for rain in (0.4, 0.4, 0.6)]
    assert described(parse(("weather/dayRain_cm", "1"))) == {"weather/dayRain_cm": ("cm", "counter")}


def test_a_battery_shelly_is_timed_on_arrival_until_its_clock_is_set():
    daemon = Daemon()
    for wake in range(NOON, NOON + 60 * MINUTE, 20 * MINUTE):
        for stamp, arrival, time in ((1.9, wake, wake), (wake / 1000 + 3, wake + 4000, wake + 3000)):
            event = {"src": "ht", "method": "NotifyStatus", "params": {"ts": stamp, "temperature:0": {"tC": 4}}}
            assert daemon.hears("ht/events/rpc", event, arrival).readings.time.tolist() == [time]


def test_a_shelly_meter_s_energy_is_an_amount():
    got = parse(("shellies/em/emeter/0/energy", "14"), ("shellies/em/emeter/0/total", "900"))
    assert described(got, "shellies/em/emeter/0/") == {"energy": ("Wmin", "amount"), "total": ("Wh", "counter")}


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("z2m/bridge/logging", {"level": "info", "message": "x"}),
        ("z2m/bridge/response/permit_join", {"data": {"time": 254}, "status": "ok"}),
        ("home/z/lamp/set", {"brightness": 4}),
        ("z2m/lamp/set/brightness", "4"),
        ("garage/command/switch:0", "on"),
        ("garage/rpc", {"id": 1, "method": "Switch.Set", "params": {"on": True}}),
        ("barn/switch/fan/command", "ON"),
        ("homie/d/n/t/set", "21"),
        ("devices/d/$stats/uptime", "5"),
        ("W/abc/vebus/1/X", {"value": 5}),
        ("zwave/hall/n5/lastActive", {"time": NOON, "value": NOON}),
        ("application/1/device/a2/event/status", {"deduplicationId": "x", "deviceInfo": {}, "batteryLevel": 88.5}),
        ("tele/a/DEEPSLEEP", {"DeepSleep": {"Time": "2026-03-10T13:00:00", "Wakeup": 1773144900}}),
        ("app/events", {"level": "warning", "msg": "x", "pid": 4}),
        ("app/log", "started"),
        ("homeassistant/status", "offline"),
        ("out/series/weir/level", {"expected": 1}),
        ("out/status", "offline"),
        ("ha/sensor/grangerd_weir_level_expected/state", "1"),
    ],
)
def test_commands_logs_and_own_results_are_no_series(topic, payload):
    got = parse((topic, payload), publish="out")
    assert not got.readings.series and not got.rejected and not got.online


def test_what_one_table_publishes_no_other_reads():
    tables = [{"url": "mqtt://127.0.0.1", "publish": "out"}, {"url": "mqtt://127.0.0.1", "name": "other"}]
    parser = Parser(Config(mqtt=tables).mqtt[1])
    for topic in ("out/series/a", "out/other"):
        parser.feed(topic, b"1", NOON)
    assert values(parser.take("test")) == {"out/other": 1}


@pytest.mark.parametrize("topic", ["river/bridge/level", "lab/set/1/t", "station/log", "settings/t", "R/tank/level"])
def test_topics_that_only_look_like_those_are_read(topic):
    assert values(parse((topic, {"level": 1.5}))) == {f"{topic}/level": 1.5}


@pytest.mark.parametrize("hint_first", [True, False])
@pytest.mark.parametrize(
    ("hint", "reading"),
    [
        (
            (
                "homeassistant/sensor/AABB-t/config",
                {"stat_t": "+/+/BTtoMQTT/AABB", "val_tpl": "{{ value_json.tempc | is_defined }}", "unit_of_meas": "°C"},
            ),
            ("home/gw/BTtoMQTT/AABB", {"id": "AA:BB", "tempc": 4}),
        ),
        (("homie/d/n/t/$unit", "°C"), ("homie/d/n/t", "4")),
        (("homie/5/d/$description", {"nodes": {"n": {"properties": {"t": {"unit": "°C"}}}}}), ("homie/5/d/n/t", "4")),
        (("ha/sensor/cellar/unit_of_measurement", json.dumps("°C")), ("ha/sensor/cellar/state", "4")),
    ],
)
def test_units_from_other_topics(hint, reading, hint_first):
    got = parse(*[hint, reading][:: 1 if hint_first else -1])
    assert [one.unit for one in got.readings.series] == ["°C"] and not got.rejected


@pytest.mark.parametrize("write", ["{} {}".format, "{}{}".format, lambda value, unit: {"value": value, "unit": unit}])
def test_a_series_stays_in_its_first_unit(write):
    daemon = Daemon()
    assert list(values(daemon.hears("p", write(900, "W"))).values()) == [900]
    daemon.restart()
    for value, unit in ((1.2, "kW"), (1200, "W"), (1.2, "kW")):
        got = daemon.hears("p", write(value, unit))
        assert list(values(got).values()) == [1200] and got.readings.series[0].unit == "W"
    assert [name[-3:] for name in values(daemon.hears("p", write(230, "V")))] == ["(V)"]


@pytest.mark.parametrize(
    ("topic", "payload", "online"),
    [
        ("zigbee2mqtt/bridge/state", {"state": "offline"}, {"zigbee2mqtt/*": False}),
        ("home/z2m/bridge/state", "online", {"home/z2m/*": True}),
        ("zwave/_CLIENTS/ZWAVE_GATEWAY-x/status", {"value": False, "time": NOON}, {"zwave/*": False}),
        ("zwave/hall/n5/status", {"value": False, "status": "Dead", "nodeId": 5}, {"zwave/hall/n5": False}),
        ("zw/n5/status", {"value": True, "status": "Asleep"}, {"zw/n5": True}),
        ("zwave/n5/status", "false", {"zwave/n5": False}),
        ("tele/a/LWT", "DeepSleep", {"tele/a": None}),
        ("homie/d/$state", "sleeping", {"homie/d": None}),
        ("pump/status", {"status": "offline", "ts": NOON}, {"pump": False}),
    ],
)  # fmt: skip
def test_availability_is_no_series(topic, payload, online):
    got = parse((topic, payload))
    assert got.online == online and not got.readings.series and not got.rejected


def test_discovery_can_name_any_availability_topic():
    config = {"stat_t": "boiler/flow", "avty_t": "hub/running", "pl_avail": "yes", "pl_not_avail": "no"}
    got = parse(("homeassistant/sensor/flow/config", config), ("hub/running", "no"))
    assert got.online == {"boiler/flow": False} and not got.readings.series


@pytest.mark.parametrize("trigger", ["z2m/bridge/state", "homeassistant/status"])
def test_what_a_gateway_repeats_from_its_cache_is_no_reading(trigger):
    daemon, later = Daemon(), NOON + 300 * MINUTE
    daemon.hears("z2m/bridge/state", "online", NOON, retained=True)
    for when in (NOON, NOON + SECOND):
        assert len(daemon.hears("z2m/dead", {"linkquality": 80, "temperature": 4}, when).readings)
        daemon.hears("z2m/alive", {"temperature": 4}, when)
    daemon.restart()
    daemon.hears(trigger, "online", later)
    for when in (later + SECOND, later + 31 * SECOND):
        got = daemon.hears("z2m/dead", {"temperature": 4}, when)
        assert got.rejected == {"cached": 1} and not len(got.readings)
        assert len(daemon.hears("z2m/alive", {"temperature": 5}, when).readings)
    assert len(daemon.hears("z2m/dead", {"temperature": 4}, later + 5 * MINUTE).readings)


@seeds
@pytest.mark.parametrize("backlog", [False, True])
def test_ten_readings_a_second_stamped_in_whole_seconds_are_all_kept(seed, backlog):
    rng, daemon, found = random.Random(seed), Daemon(), []
    sent, restart = [0, 1, *(rng.randrange(3) for _ in range(48))], rng.randrange(2, 50)
    for at, value in enumerate(sent):
        if at == restart:
            daemon.restart()
        arrival = NOON + (10 * MINUTE if backlog else 100 * at)
        found += rows(daemon.hears("d", {"ts": NOON // 1000 + at // 10, "x": value}, arrival).readings)
    assert found == [("d/x", NOON + at // 10 * 1000 + at % 10, value) for at, value in enumerate(sent)]


def test_different_fields_under_one_stamp_share_it():
    got = parse(*(("d", {"ts": NOON, key: 1}) for key in "abc"), ("d", {"ts": NOON, "a": 2}))
    assert got.readings.time.tolist() == [NOON, NOON, NOON, NOON + 1]


def test_a_stopped_clock_loses_nothing_and_is_reported():
    daemon, arrivals = Daemon(), range(NOON, NOON + 2 * MINUTE, 2 * SECOND)
    times = [daemon.hears("d", {"ts": NOON, "x": when}, when).readings.time[0] for when in arrivals]
    assert len(set(times)) == len(arrivals) and times[31:] == list(arrivals[31:])
    assert daemon.parser.timer.notes == ["the clock of 'd' has stopped, so its readings are timed on arrival"]


@pytest.mark.parametrize("restart", [1, 2, 20])
def test_a_stopped_clock_overwrites_nothing_after_a_restart(restart):
    daemon, arrivals, times = Daemon(), range(NOON, NOON + 5 * MINUTE, 10 * SECOND), []
    for at, when in enumerate(arrivals):
        if at == restart:
            daemon.restart()
        times.append(daemon.hears("d", {"ts": NOON, "x": when}, when).readings.time[0])
    assert len(set(times)) == len(arrivals) and times[10:] == list(arrivals[10:])


def test_a_record_that_is_sent_again_after_a_restart_keeps_its_time():
    daemon = Daemon()
    daemon.hears("d", {"ts": NOON, "x": 1}, NOON)
    daemon.restart()
    assert daemon.hears("d", {"ts": NOON, "x": 1}, NOON + 10 * SECOND).readings.time.tolist() == [NOON]


def test_the_first_device_on_a_shared_topic_keeps_its_history_across_a_restart():
    daemon = Daemon()
    for value in range(10):
        assert values(daemon.hears("s", {"mac": "a", "x": value})) == {"s/x": value}
    daemon.restart()
    assert values(daemon.hears("s", {"mac": "b", "x": 3})) == {"s/b/x": 3}
    assert former_names(daemon.hears("s", {"mac": "a", "x": 4})) == {"s/a/x": "s/x"}


@pytest.mark.parametrize(
    ("topic", "payload", "device", "quantity"),
    [
        ("zigbee2mqtt/cellar", {"temperature": 1}, "zigbee2mqtt/cellar", "temperature"),
        ("tele/a/SENSOR", {"Time": NOON, "AM2301": {"Temperature": 1}}, "tele/a", "temperature"),
        ("tele/a/SENSOR", {"Time": NOON, "ENERGY": {"Power": [1]}}, "tele/a", "power"),
        ("stat/a/POWER", "ON", "tele/a", "power"),
        ("plus/status/temperature:0", {"id": 0, "tC": 1}, "plus", "temperature"),
        ("shellies/ht/sensor/humidity", "1", "shellies/ht", "humidity"),
        ("rtl_433/g/events", {"time": NOON, "model": "W", "id": 3, "rain_mm": 1}, "rtl_433/g/devices/W/3", "rain"),
        ("rtl_433/g/devices/W/3/rain_mm", "1", "rtl_433/g/devices/W/3", "rain"),
        ("zwave/hall/n5/sensor_multilevel/endpoint_0/Humidity", {"value": 1}, "zwave/hall/n5", "humidity"),
        ("homie/d/air/temp", "1", "homie/d", "temperature"),
        ("t", "air,site=east co2=1", "t/air/east", "co2"),
        ("ha/sensor/living_room_temperature/state", "1", "ha/living_room", "temperature"),
        ("barn/sensor/humidity/state", "1", "barn", "humidity"),
        ("weir0/level", "1", "weir0", "level"),
        ("river/weir0_level", "1", "river/weir0", "level"),
        ("barn/sensor/weir0/state", "1", "", ""),
        ("temperatures/room1", "1", "", ""),
    ],
)
def test_devices_and_quantities(topic, payload, device, quantity):
    assert [(one.device, one.quantity) for one in parse((topic, payload)).readings.series] == [(device, quantity)]


def test_discovery_tells_the_device_and_quantity_where_the_topic_does_not():
    config = {"stat_t": "barn/sensor/weir0/state", "dev_cla": "distance", "dev": {"ids": ["a4cf"]}}
    [series] = parse(("barn/sensor/weir0/state", "1"), ("homeassistant/sensor/w/config", config)).readings.series
    assert (series.device, series.quantity) == ("a4cf", "distance")


def test_entity_ids():
    assert split_entity("sensor.cellar_dew_point") == ("cellar", "dew_point")
    assert split_entity("sensor.tank_battery_voltage") == ("tank", "battery_voltage")
    assert split_entity("sensor.plug_power_2") == ("plug_2", "power")
    assert split_entity("sensor.attempt") == ("", "")
