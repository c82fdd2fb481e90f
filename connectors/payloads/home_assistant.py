"""Units and kinds from Home Assistant's discovery messages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from connectors.series import Kind

_LONG_KEYS = {
    "stat_t": "state_topic",
    "val_tpl": "value_template",
    "unit_of_meas": "unit_of_measurement",
    "dev_cla": "device_class",
    "stat_cla": "state_class",
    "cmps": "components",
}
_READ = {"~", *_LONG_KEYS.values()}
_KINDS: dict[str, Kind] = {
    "total_increasing": "counter",
    "measurement_angle": "angle",
    "wind_direction": "angle",
    "precipitation_intensity": "amount",
    "temperature": "gauge",
    "humidity": "gauge",
    "pressure": "gauge",
    "atmospheric_pressure": "gauge",
    "enum": "state",
}
_STEP = r"""\.(\w+)|\[['"]([^'"]+)['"]\]|\[(\d+)\]"""
# Only a template that passes the value on unchanged: after arithmetic, the unit is not the raw value's.
_TEMPLATE = re.compile(
    rf"\{{\{{\s*value(?:_json(?P<path>(?:{_STEP})+))?"
    r"(?:\s*\|\s*(?:float|int|round|default|is_defined|trim)(?:\([^()]*\))?)*\s*\}\}"
)


@dataclass(frozen=True, slots=True)
class Hint:
    unit: str
    kind: Kind | None


def subscriptions(prefix: str) -> tuple[str, ...]:
    return (f"{prefix}/+/+/config", f"{prefix}/+/+/+/config") if prefix else ()


def hints(config: dict[str, Any]) -> Iterator[tuple[str, str, Hint]]:
    """(topic, key in its payload or "", hint) for the entity, or each component of the device, in `config`."""
    shared = _spelt_out(config)
    components = shared.get("components")
    for component in components.values() if isinstance(components, dict) else [{}]:
        if not isinstance(component, dict):
            continue
        entity = {key: value for key, value in (shared | _spelt_out(component)).items() if isinstance(value, str)}
        template = _TEMPLATE.fullmatch(entity.get("value_template", "{{value}}").strip()[:1000])
        if template and (topic := entity.get("state_topic")):
            key = "/".join("".join(step) for step in re.findall(_STEP, template["path"] or ""))
            kind = _KINDS.get(entity.get("state_class", "")) or _KINDS.get(entity.get("device_class", ""))
            base = entity.get("~", "~")
            topic = base + topic[1:] if topic[0] == "~" else topic[:-1] + base if topic[-1] == "~" else topic
            yield topic, key, Hint(entity.get("unit_of_measurement", ""), kind)


def _spelt_out(config: dict[str, Any]) -> dict[str, Any]:
    return {long: value for key, value in config.items() if (long := _LONG_KEYS.get(key, key)) in _READ}
