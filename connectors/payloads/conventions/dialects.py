"""Each maker's habits, as data for the one parser."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from connectors.core.series import Kind

TIME_KEYS = (
    "time", "timestamp", "ts", "Time", "Timestamp", "timeStamp", "dateTime", "datetime", "DateTime", "last_seen",
    "TIMESTAMP", "time_stamp", "SourceTimestamp", "sourceTimestamp",
)  # fmt: skip
SHORT_TIME_KEY = "t"
"""More often a temperature, so it is a time only when it holds a date."""
DEVICE_KEYS = (
    "device_id", "deviceId", "deviceID", "dev_id", "sensor_id", "sensorId", "station_id", "stationId", "node_id",
    "nodeId", "devEUI", "devEui", "dev_eui", "mac", "SensorId", "esp8266id",
)  # fmt: skip
DEVICE_NAME_KEYS = ("device", "sensor", "station", "node")
"""Unlike DEVICE_KEYS, these identify a device only when they hold a word: `{"sensor": 512}` is a reading."""
QUANTITY_KEYS = ("name", "metric", "variable", "parameter", "tag", "value_type")
"""Beside one of the VALUE_KEYS, a word in one of these says what was measured."""
CHANNEL_KEYS = ("measurementId", "measurement_id", "NodeId", "tagName", "channel")
"""Like QUANTITY_KEYS, but they may hold a number."""
VALUE_KEYS = ("value", "v", "Value", "val", "measurementValue")
QUALITY_KEYS = ("q", "quality", "Quality", "qual", "StatusCode", "statusCode", "valid", "is_valid", "isValid")
VAGUE_KEY = "id"
"""It may number messages, so it identifies devices only once a value comes back."""
UNIT_KEYS = {
    "unit": re.compile("(?i)value|^v(al)?$"),
    "units": re.compile("(?i)value|^v(al)?$"),
    "TempUnit": re.compile("Temperature|DewPoint"),
    "PressureUnit": re.compile("Pressure"),
    "SpeedUnit": re.compile("Speed|Gust"),
}
"""From a field that holds a unit to a pattern of the fields that it is for."""

ZIGBEE2MQTT = "(^|/)zigbee2mqtt[^/]*/"
HOUSEKEEPING = re.compile(
    rf"""/([gs]et|command|cmd)$ | ./.+/([gs]et|cmd)/[^/]+$ | /command/[^/]+$ | (^|/)cmnd/ | /[a-z_]+_command$
    | (?<!/events)/rpc$ | /rpc/(request|response)/ | /announce$ | /debug/log$ | /status/(sys|mqtt|cloud|ble|ws)$
    | {ZIGBEE2MQTT}(bridge/|.+/[gs]et/)
    | /bridge/(logging|log|info|devices|groups|definitions|converters|extensions|event|config|health)$
    | /bridge/(request|response|config)/
    | (^|/)(tele|stat)/(.+/)?(INFO\d|RESULT|STATUS\d*|HASS_STATE|LOGGING|UPGRADE|(?i:DEEPSLEEP))$
    | ^tasmota/discovery/ | ^shellies/(.+/)?(info|settings)$ | (^|/)shelly[^/]*/debug/
    | ^esphome/(discover|ping) | ^[^/]+/debug$ | (^|/)rtl_433/(.+/)?states$
    | (^|/)v3/[^/]+/devices/[^/]+/(join|down/.+|service/data|location/solved)$
    | (^|/)application/[^/]+/device/[^/]+/(event/)?(join|ack|txack|tx|log|error|location|integration|status)$
    | (^|/)gateway/[0-9a-f]{{16}}/(event|command|state)/
    | /_(CLIENTS|EVENTS_?)/ | /(lastActive|nodeinfo)$ | ^[RW]/[^/]+/(keepalive|[a-z]+/\d+/)
    | /\$(?!state$) | /(SYStoMQTT|RLStoMQTT)$ | /commands/MQTTto
    | /[a-z_]+/[a-z\d_]+/(friendly_name|icon|last_changed|last_updated|attribution|supported_features|restored)$""",
    re.VERBOSE,
)
"""Topics with commands, logs and inventories, under any base topic: never readings."""
OWN_ENTITIES = re.compile(r"(^|[/.])(binary_)?sensor[/.]grangerd_")
"""What grangerd publishes for Home Assistant, and what that passes on."""
LOG_LEVELS = ("trace", "debug", "info", "notice", "warn", "warning", "error", "critical", "fatal")

Meaning = tuple[str, str, Kind | None]
"""A pattern searched in a series' name, with the unit and kind that it implies."""

_UNITS_IN_KEYS: tuple[Meaning, ...] = tuple(
    (f"_({suffix})$", unit, None)
    for suffix, unit in {
        "celsius|degC": "°C", "fahrenheit|degF": "°F", "hPa|mbar": "hPa", "kPa": "kPa", "inHg": "inHg",
        "PSI|psi": "psi", "km_h|kph": "km/h",
        "mm_h|mm_per_hour": "mm/h", "cm_per_hour": "cm/h", "in_h|inch_per_hour": "in/h",
        "m_s|mps": "m/s", "mi_h|mph": "mph", "mm": "mm", "cm": "cm", "m": "m", "mV": "mV", "V": "V", "kWh": "kWh",
        "Wh": "Wh", "kW": "kW", "W|w": "W", "Wpm2": "W/m²", "ppm": "ppm", "lux": "lx", "pct|percent": "%", "dBm": "dBm",
    }.items()
)  # fmt: skip
_COMMON: tuple[Meaning, ...] = (
    (r"(?i)(temp|dew|chill|heatindex|setpoint)[^/]*_c$", "°C", None),
    (r"(?i)(temp|dew|chill|heatindex|setpoint)[^/]*_f$", "°F", None),
    (r"(?i)wind[_/]?(gust_?)?dir(ection|_deg)?$", "°", "angle"),
    (r"(?i)mode$", "", "state"),
    *_UNITS_IN_KEYS,
)
_NEVER_READINGS = "|".join((*TIME_KEYS, *DEVICE_KEYS, *UNIT_KEYS, "(?i:uuid|msg_?id|message_?id|servertimestamp)"))


@dataclass(frozen=True, eq=False)
class Dialect:
    """It applies where `topic` is found in the topic and a JSON object has all of the `marks` as keys."""

    name: str
    topic: str = ""
    marks: tuple[str, ...] = ()
    body: str = ""
    """The object that holds the readings, if not the whole payload."""
    time: tuple[str, ...] = TIME_KEYS
    identity: tuple[str, ...] = ()
    """The fields that say which device speaks. Their values follow the topic in names."""
    one_device: bool = False
    """Whether each device has its own topic, so that a field such as `sensor` is a reading."""
    device: tuple[str, str] | None = None
    """A substitution that makes the device's name from the topic's. Default: a JSON object's topic is its device."""
    rename: tuple[str, str] | None = None
    """A substitution on the topic, so that a reading that comes on two topics is one series."""
    echoes: bool = False
    """Whether a reading can come on two topics."""
    prompt: bool = False
    """Whether it stamps a message as it sends it, so that a steady delay can only be a wrong clock."""
    split: bool = False
    """Whether each field of `BASE/loop` is sent to `BASE/field` as well."""
    skip: str = "(?!)"
    """Searched in a series' name."""
    meanings: tuple[Meaning, ...] = ()

    def skips(self, name: str, key: str) -> bool:
        never = key and re.fullmatch(_NEVER_READINGS, key.rpartition("/")[2])
        return bool(never or re.search(self.skip, name))

    def meaning(self, name: str) -> tuple[str, Kind | None]:
        found = [(unit, kind) for search, unit, kind in self._searches if search(name)]
        return next((unit for unit, _ in found if unit), ""), next((kind for _, kind in found if kind), None)

    @cached_property
    def _searches(self) -> list[tuple[Callable[[str], object], str, Kind | None]]:
        return [(re.compile(pattern).search, unit, kind) for pattern, unit, kind in self.meanings + _COMMON]


_SHELLY_SKIP = r"/(id|source|minute_ts|timer_\w+)$|/(by_minute|sys|cloud|mqtt|ble|ws|events)/|/wifi/(?!rssi)"
_SHELLY_MEANINGS: tuple[Meaning, ...] = (
    ("/tC$", "°C", None),
    ("/tF$", "°F", None),
    ("/(rh|percent)$", "%", None),
    ("(/apower|act_power)$", "W", None),
    ("voltage$", "V", None),
    ("current$", "A", None),
    ("freq$", "Hz", None),
    ("(aenergy/total|_energy|total_act|total_act_ret)$", "Wh", "counter"),
)
_RTL_433_SKIP = r"/(mic|mod|protocol|freq\d?|raw_\w+|sequence_num|flags|message_type|time|id|channel)$"
_RTL_433_MEANINGS: tuple[Meaning, ...] = (
    ("/rain_mm$", "mm", "counter"),
    ("/rain_in$", "in", "counter"),
    ("/strike_count$", "", "counter"),
    ("/(humidity|moisture)$", "%", None),
    ("/(rssi|snr|noise)$", "dB", None),
)
_WEEWX_SKIP = "/(usUnits|dateTime|interval(_minute)?)$"
_WEEWX_MEANINGS: tuple[Meaning, ...] = (
    (r"/(dayRain|dayET|monthRain|yearRain|totalRain|stormRain)(_\w+)?$", "", "counter"),
    (r"/(rain|ET)(_\w+)?$", "", "amount"),
    ("Humidity$", "%", None),
    ("_in$", "in", None),
)
_WEEWX = Dialect("WeeWX", echoes=True, split=True, skip=_WEEWX_SKIP, meanings=_WEEWX_MEANINGS)
_ZIGBEE2MQTT = Dialect(
    "Zigbee2MQTT",
    topic=ZIGBEE2MQTT,
    one_device=True,
    echoes=True,
    skip="/(elapsed|update_available)$|/update/|/device/[^/]+$",
    meanings=(
        ("temperature$", "°C", None),
        ("/(humidity|battery|soil_moisture)$", "%", None),
        ("/pressure$", "hPa", None),
        ("/power$", "W", None),
        ("/energy$", "kWh", "counter"),
    ),
)
_UPLINK = ("/((event/)?up|rx)$", "")

PLAIN = Dialect("plain")
SPARKPLUG = Dialect("Sparkplug B", one_device=True)
DIALECTS = (
    Dialect(
        "The Things Stack",
        marks=("end_device_ids",),
        body="uplink_message/decoded_payload",
        time=("received_at",),
        device=_UPLINK,
    ),
    Dialect("ChirpStack 4", marks=("deviceInfo", "deduplicationId"), body="object", device=_UPLINK),
    Dialect("ChirpStack 3", marks=("devEUI", "applicationID"), body="object", time=("publishedAt",), device=_UPLINK),
    Dialect(
        "Shelly events",
        topic="/events/rpc$",
        marks=("src", "method"),
        body="params",
        time=("params/ts",),
        one_device=True,
        device=("/status$", ""),
        rename=("/events/rpc$", "/status"),
        echoes=True,
        skip=_SHELLY_SKIP,
        meanings=_SHELLY_MEANINGS,
    ),
    Dialect(
        "Shelly status",
        topic=r"/status/(\w+:\d+|wifi)$",
        one_device=True,
        device=("/status/[^/]+$", ""),
        echoes=True,
        skip=_SHELLY_SKIP,
        meanings=_SHELLY_MEANINGS,
    ),
    Dialect(
        "Shelly Gen1",
        topic="^shellies/",
        device=("^(shellies/[^/]+).*", r"\1"),
        meanings=(
            (r"/(relay|light|roller)/\d/energy$", "Wmin", "counter"),
            (r"/emeter/\d/(returned_)?energy$", "Wmin", "amount"),
            (r"/emeter/\d/total(_returned)?$", "Wh", "counter"),
            ("/power$", "W", None),
            ("/voltage$", "V", None),
            ("/(humidity|battery)$", "%", None),
        ),
    ),
    Dialect(
        "Tasmota",
        topic="/(SENSOR|STATE)$",
        marks=("Time",),
        one_device=True,
        device=("/(SENSOR|STATE)$", ""),
        prompt=True,
        skip=r"/(Id|Address|Period|Uptime\w*|Heap|Sleep\w*|LoadAvg|MqttCount)$|/Berry/|/Wifi/(?!Signal)",
        meanings=(
            (r"/ENERGY/(Total|Today|ExportActive|ImportActive)(/\d)?$", "kWh", "counter"),
            (r"/ENERGY/Yesterday(/\d)?$", "kWh", None),
            (r"/Power(/\d)?$", "W", None),
            (r"/ApparentPower(/\d)?$", "VA", None),
            (r"/ReactivePower(/\d)?$", "var", None),
            (r"/Voltage(/\d)?$", "V", None),
            (r"/Current(/\d)?$", "A", None),
            (r"/COUNTER/C\d$", "", "counter"),
            ("/Humidity$", "%", None),
            ("/Illuminance$", "lx", None),
        ),
    ),
    Dialect("Tasmota relays", topic=r"(^|/)stat/.+/POWER\d*$", device=(r"(^|/)stat/(.+)/[^/]+$", r"\1tele/\2")),
    Dialect(
        "rtl_433 events",
        topic="rtl_?433|/events$",
        marks=("model", "time"),
        identity=("type", "model", "subtype", "channel", "id"),
        rename=("/events$", "/devices"),
        prompt=True,
        echoes=True,
        skip=_RTL_433_SKIP,
        meanings=_RTL_433_MEANINGS,
    ),
    Dialect(
        "rtl_433 devices",
        topic="rtl_?433.*/devices/",
        device=("/[^/]+$", ""),
        echoes=True,
        skip=_RTL_433_SKIP,
        meanings=_RTL_433_MEANINGS,
    ),
    _ZIGBEE2MQTT,
    replace(_ZIGBEE2MQTT, topic="", marks=("linkquality",)),
    Dialect("Z-Wave JS", topic="(^|/)zwave[^/]*/", one_device=True, device=(r"/[^/]+/(endpoint_)?\d+/\D.*$", "")),
    Dialect("Homie", topic="(^|/)homie/", device=(r"(homie/(\d/)?[^/]+).*", r"\1")),
    Dialect("Victron", topic=r"^N/[^/]+/[a-z]+/\d+/", device=(r"^((?:[^/]+/){3}\d+).*", r"\1")),
    Dialect("OpenMQTTGateway", topic="/BTtoMQTT/[^/]+$", one_device=True, skip="/id$"),
    Dialect("Telegraf", marks=("name", "tags", "fields"), body="fields", identity=("name", "tags")),
    Dialect("ThingSpeak", marks=("created_at", "entry_id"), time=("created_at",), skip="/(entry_id|channel_id)$"),
    replace(_WEEWX, marks=("dateTime", "usUnits")),
    replace(_WEEWX, topic="(^|/)(weather|weewx)[^/]*/loop$"),
    replace(_WEEWX, topic="(^|/)(weather|weewx)[^/]*/[^/]+$", split=False),
    PLAIN,
)


@dataclass(frozen=True, slots=True)
class ObjectLayout:
    """Where one kind of object keeps its time and identity."""

    dialect: Dialect
    times: tuple[str, ...]
    device: str | None
    valued: bool
    """Whether it holds one value, whose name `device` may be."""
    flagged: bool
    """Whether that value may have a quality flag."""


TELLING_KEYS = frozenset(
    [path.partition("/")[0] for one in DIALECTS for path in one.marks + one.time]
    + [*DEVICE_KEYS, *DEVICE_NAME_KEYS, *QUANTITY_KEYS, *CHANNEL_KEYS, *VALUE_KEYS, *QUALITY_KEYS, VAGUE_KEY]
)
"""The keys on which a layout depends."""


def dialects_on(topic: str) -> tuple[Dialect, ...]:
    return tuple(one for one in DIALECTS if re.search(one.topic, topic))


@lru_cache(maxsize=4096)
def layout(candidates: tuple[Dialect, ...], keys: frozenset[str]) -> ObjectLayout:
    """The layout of an object with these of the TELLING_KEYS, on a topic with these dialects."""
    dialect = next(one for one in candidates if keys.issuperset(one.marks))
    times = tuple(path for path in dialect.time if path.partition("/")[0] in keys)
    valued = not keys.isdisjoint(VALUE_KEYS)
    telling = (*DEVICE_KEYS, *DEVICE_NAME_KEYS, *(QUANTITY_KEYS + CHANNEL_KEYS) * valued, VAGUE_KEY)
    return ObjectLayout(
        dialect,
        times,
        device=None if dialect.one_device else next((key for key in telling if key in keys), None),
        valued=valued,
        flagged=valued and not keys.isdisjoint(QUALITY_KEYS),
    )
