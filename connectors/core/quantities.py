"""What a field's name says that it measures, spelt alike for every source."""

import re
from functools import lru_cache

_SPELLINGS = {
    "temperature": "temp tempc tempf t_c t_f temperatur",
    "humidity": "hum rh humid relative_humidity",
    "pressure": "pres press baro barometer atmospheric_pressure",
    "dew_point": "dewpoint",
    "power": "apower act_power active_power",
    "energy": "aenergy",
    "voltage": "volt volts",
    "frequency": "freq",
    "illuminance": "lux illuminance_lux",
    "co2": "carbon_dioxide",
    "pm25": "pm2_5 pm_2_5 pm2p5",
    "rain": "precipitation rainfall",
    "flow": "flow_rate volume_flow_rate",
    "moisture": "soil_moisture",
    "battery": "batt battery_level",
    "level": "water_level",
    "wind_direction": "wind_dir winddir",
    "wind_speed": "windspeed",
    "signal_strength": "rssi wifi_signal",
}
_KNOWN = {word: name for name, words in _SPELLINGS.items() for word in (name, *words.split())} | {
    name: name
    for name in (
        "current", "apparent_power", "reactive_power", "power_factor", "pm1", "pm10", "voc", "ph", "conductivity",
        "turbidity", "distance", "weight", "irradiance", "wind_gust", "linkquality", "battery_voltage",
    )
}  # fmt: skip
_UNIT_ENDING = re.compile(
    r"(?<=.)_(c|f|celsius|fahrenheit|deg(_[cf])?|[hk]_?pa|mbar|[mc]?m|k?_?wh?|m?_?v|percent|pct|ppm|volts|watts|meters)$"
)
_DIRECTION = re.compile(
    r"(?i)(?<![a-z])(dd|wd|w?dir|drct|heading|bearing|azimuth|yaw)(?![a-z])|wind.?dir|direction|richtung"
)
_TEMPERATURE = re.compile(r"(?i)(?<!at)temp|dew|°\s?[cf]|deg\s?[cf]")
_ENTITY = re.compile(rf"(?:(.+?)_)??({'|'.join(_KNOWN)})(_\d+)?")


@lru_cache(maxsize=4096)
def quantity_of(field: str) -> str:
    """`Temperature`, `temp` and `temperature_C` give `temperature`. An unknown name gives itself, in lower case."""
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field)).strip("_").lower()
    bare = _UNIT_ENDING.sub("", words)
    return _KNOWN.get(words) or _KNOWN.get(bare, bare)


def split_entity(entity_id: str) -> tuple[str, str]:
    """The device and quantity in a Home Assistant entity id, with or without its domain; empty where it has none.

    `sensor.cellar_temperature` gives `cellar` and `temperature`. A number that tells namesakes apart joins the device.
    """
    found = _ENTITY.fullmatch(_UNIT_ENDING.sub("", entity_id.rpartition(".")[2].lower()))
    return (((found[1] or "") + (found[3] or "")).lstrip("_"), _KNOWN[found[2]]) if found else ("", "")


def names_direction(text: str) -> bool:
    """Whether a name speaks of a bearing. Its values must still show that it is one."""
    return bool(_DIRECTION.search(text))


def names_temperature(text: str) -> bool:
    """Whether a name or a unit speaks of a temperature, whose zero is arbitrary."""
    return bool(_TEMPERATURE.search(text))
