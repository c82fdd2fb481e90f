"""Each maker's habits, as data for the one parser."""

import re
from dataclasses import dataclass
from functools import lru_cache

from connectors.series import Kind

TIME_KEYS = (
    "time", "timestamp", "ts", "Time", "Timestamp", "timeStamp", "dateTime", "datetime", "DateTime", "last_seen",
    "TIMESTAMP", "time_stamp",
)  # fmt: skip
DEVICE_KEYS = (
    "device_id", "deviceId", "deviceID", "dev_id", "sensor_id", "sensorId", "station_id", "stationId", "node_id",
    "nodeId", "devEUI", "devEui", "dev_eui", "mac", "SensorId", "esp8266id",
)  # fmt: skip
DEVICE_NAME_KEYS = ("device", "sensor", "station", "node")
"""Unlike DEVICE_KEYS, these identify a device only when they hold a word: `{"sensor": 512}` is a reading."""
QUANTITY_KEYS = ("name", "metric", "variable", "parameter", "tag", "value_type")
"""Beside one of the VALUE_KEYS, a word in one of these says what was measured."""
VALUE_KEYS = ("value", "v")
VAGUE_KEY = "id"
"""It may number messages, so it identifies devices only once a value comes back."""
UNIT_KEYS = {
    "unit": "value",
    "units": "value",
    "TempUnit": "Temperature|DewPoint",
    "PressureUnit": "Pressure",
    "SpeedUnit": "Speed|Gust",
}
"""From a field that holds a unit to a pattern of the fields that it is for."""

HOUSEKEEPING = re.compile(
    r"""(^|/)zigbee2mqtt[^/]*/(bridge/|.+/([gs]et)(/|$))
    | (^|/)cmnd/ | (^|/)(tele|stat)/(.+/)?(INFO\d|RESULT|STATUS\d*|HASS_STATE|LOGGING|UPGRADE)$ | ^tasmota/discovery/
    | ^shellies/(.+/)?(announce|command|info|settings|set)$
    | (^|/)shelly[^/]*/(rpc$|announce$|command|debug/|status/(sys|mqtt|cloud|ble|ws)$)
    | ^esphome/(discover|ping) | ^[^/]+/(debug|(switch|light|fan|cover|number|select|button|climate)/.+command)$
    | (^|/)rtl_433/(.+/)?states$
    | ^v3/[^/]+/devices/[^/]+/(join|down/.+|service/data|location/solved)$
    | ^application/[^/]+/device/[^/]+/(command/.+|event/(join|ack|txack|log|error|location|integration))$
    | (^|/)gateway/[0-9a-f]{16}/(event|command|state)/
    | (^|/)homie/.*/\$(?!state$)""",
    re.VERBOSE,
)
"""Topics with commands, logs and inventories: never readings."""

AVAILABILITY = re.compile(r"(.+)/(availability|available|lwt|status|\$?state|connection|online)", re.IGNORECASE)
ONLINE_WORDS = {"online": True, "offline": False}
ONLINE_WORDS_BY_LEVEL = {
    "online": {"true": True, "false": False, "1": True, "0": False},
    "$state": {"ready": True, "sleeping": True, "init": False, "lost": False, "disconnected": False},
}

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
_NEVER_READINGS = "|".join((*TIME_KEYS, *DEVICE_KEYS, *UNIT_KEYS, "(?i:uuid|msg_?id|message_?id)"))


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
    rename: tuple[str, str] | None = None
    """A substitution on the topic, so that a reading that comes on two topics is one series."""
    echoes: bool = False
    """Whether a reading can come on two topics."""
    prompt: bool = False
    """Whether it stamps a message as it sends it, so that a steady delay can only be a wrong clock."""
    skip: str = "(?!)"
    """Searched in a series' name."""
    meanings: tuple[Meaning, ...] = ()

    def skips(self, name: str, key: str) -> bool:
        never = key and re.fullmatch(_NEVER_READINGS, key.rpartition("/")[2])
        return bool(never or re.search(self.skip, name))

    def meaning(self, name: str) -> tuple[str, Kind | None]:
        found = [(unit, kind) for pattern, unit, kind in self.meanings + _COMMON if re.search(pattern, name)]
        return next((unit for unit, _ in found if unit), ""), next((kind for _, kind in found if kind), None)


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

PLAIN = Dialect("plain")
DIALECTS = (
    Dialect(
        "The Things Stack", marks=("end_device_ids",), body="uplink_message/decoded_payload", time=("received_at",)
    ),
    Dialect("ChirpStack 4", marks=("deviceInfo", "deduplicationId"), body="object"),
    Dialect("ChirpStack 3", marks=("devEUI", "applicationID"), body="object", time=("publishedAt",)),
    Dialect(
        "Shelly events",
        topic="/events/rpc$",
        marks=("src", "method"),
        body="params",
        time=("params/ts",),
        rename=("/events/rpc$", "/status"),
        echoes=True,
        skip=_SHELLY_SKIP,
        meanings=_SHELLY_MEANINGS,
    ),
    Dialect(
        "Shelly status",
        topic=r"/status/(\w+:\d+|wifi)$",
        echoes=True,
        skip=_SHELLY_SKIP,
        meanings=_SHELLY_MEANINGS,
    ),
    Dialect(
        "Shelly Gen1",
        topic="^shellies/",
        meanings=(
            (r"/(relay|light|roller)/\d/energy$|/emeter/\d/(returned_)?energy$", "Wmin", "counter"),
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
        "rtl_433 devices", topic="rtl_?433.*/devices/", echoes=True, skip=_RTL_433_SKIP, meanings=_RTL_433_MEANINGS
    ),
    Dialect(
        "Zigbee2MQTT",
        topic="(^|/)zigbee2mqtt[^/]*/",
        skip="/(elapsed|update_available)$|/update/|/device/[^/]+$",
        meanings=(
            ("temperature$", "°C", None),
            ("/(humidity|battery|soil_moisture)$", "%", None),
            ("/pressure$", "hPa", None),
            ("/power$", "W", None),
            ("/energy$", "kWh", "counter"),
        ),
    ),
    Dialect("Telegraf", marks=("name", "tags", "fields"), body="fields", identity=("name", "tags")),
    Dialect("ThingSpeak", marks=("created_at", "entry_id"), time=("created_at",), skip="/(entry_id|channel_id)$"),
    Dialect("WeeWX", marks=("dateTime", "usUnits"), skip=_WEEWX_SKIP, meanings=_WEEWX_MEANINGS),
    Dialect("WeeWX, a topic per value", topic=f"^weather{_WEEWX_SKIP}", skip=_WEEWX_SKIP),
    PLAIN,
)


@dataclass(frozen=True, slots=True)
class Layout:
    """Where one kind of object keeps its time, identity and units."""

    dialect: Dialect
    times: tuple[str, ...]
    device: str | None
    units: tuple[str, ...]


TELLING_KEYS = frozenset(
    [path.partition("/")[0] for one in DIALECTS for path in one.marks + one.time]
    + [*DEVICE_KEYS, *DEVICE_NAME_KEYS, *QUANTITY_KEYS, *VALUE_KEYS, VAGUE_KEY, *UNIT_KEYS]
)
"""The keys on which a layout depends."""


def dialects_on(topic: str) -> tuple[Dialect, ...]:
    return tuple(one for one in DIALECTS if re.search(one.topic, topic))


@lru_cache(maxsize=4096)
def layout(candidates: tuple[Dialect, ...], keys: frozenset[str]) -> Layout:
    """The layout of an object with these of the TELLING_KEYS, on a topic with these dialects."""
    dialect = next(one for one in candidates if keys.issuperset(one.marks))
    times = tuple(path for path in dialect.time if path.partition("/")[0] in keys)
    quantities = () if keys.isdisjoint(VALUE_KEYS) else QUANTITY_KEYS
    device = next((key for key in (*DEVICE_KEYS, *DEVICE_NAME_KEYS, *quantities, VAGUE_KEY) if key in keys), None)
    return Layout(dialect, times, device, tuple(key for key in UNIT_KEYS if key in keys))
