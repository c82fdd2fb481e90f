"""What other topics say about a topic's values: Home Assistant's discovery and statestream, and Homie's attributes."""

import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Any

from connectors.core.series import Kind
from connectors.payloads.values import MAX_NAME, Refusal

ATTRIBUTE = re.compile(
    r"(?P<homie>.+)/\$(?P<attribute>unit|datatype|description)"
    r"|(?P<entity>.+/[a-z_]+/[a-z\d_]+)/(?P<property>unit_of_measurement|device_class|state_class)"
)
"""Topics that describe another."""

_LONG_KEYS = {
    "stat_t": "state_topic",
    "val_tpl": "value_template",
    "unit_of_meas": "unit_of_measurement",
    "dev_cla": "device_class",
    "stat_cla": "state_class",
    "cmps": "components",
    "dev": "device",
    "avty_t": "availability_topic",
    "pl_avail": "payload_available",
    "pl_not_avail": "payload_not_available",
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
_MAX_SHAPES = 32


@dataclass(frozen=True, slots=True)
class Hint:
    unit: str = ""
    kind: Kind | None = None
    device: str = ""
    quantity: str = ""


@dataclass(frozen=True, slots=True)
class Entity:
    topic: str
    key: str
    """Of its value in the topic's payload; empty for a bare value."""
    hint: Hint
    availability: tuple[str, str, str] | None = None
    """The topic that tells whether it is online, and the words for yes and no."""


class Hints:
    def __init__(self, most: int) -> None:
        self.changed: set[str] = set()
        """The topics and filters with news; the caller empties it."""
        self._most = most
        self._hints: dict[tuple[str, str], Hint] = {}
        self._shapes: set[tuple[str, ...]] = set()
        """Of the filters among the topics: their wildcards, with the other levels empty."""

    def add(self, entity: Entity) -> None:
        """What a hint leaves empty stays as it was. Raises Refusal at the limit."""
        place, hint = (entity.topic, entity.key), entity.hint
        if len(entity.topic) + len(entity.key) > MAX_NAME:
            return
        if old := self._hints.get(place):
            hint = Hint(*(new or kept for new, kept in zip(astuple(hint), astuple(old), strict=True)))
        elif len(self._hints) >= self._most:
            raise Refusal("too_many_series", f"max_series is {self._most}")
        if hint != old:
            self._hints[place] = hint
            self.changed.add(entity.topic)
            shape = tuple(level if level in ("+", "#") else "" for level in entity.topic.split("/"))
            if any(shape) and len(self._shapes) < _MAX_SHAPES:
                self._shapes.add(shape)

    def find(self, topic: str, key: str) -> Hint | None:
        return next((hint for one in self.filters_for(topic) if (hint := self._hints.get((one, key)))), None)

    def filters_for(self, topic: str) -> Iterator[str]:
        """The topic itself, and each way in which a known filter could select it."""
        yield topic
        for shape in self._shapes:
            levels = topic.split("/")
            if len(levels) == len(shape) or (shape[-1] == "#" and len(levels) > len(shape)):
                yield "/".join(wild or level for wild, level in zip(shape, levels, strict=False))


def discovery_filters(prefix: str) -> tuple[str, ...]:
    return (f"{prefix}/+/+/config", f"{prefix}/+/+/+/config") if prefix else ()


def discovered(config: object) -> Iterator[Entity]:
    """The entity, or each component of the device, in a discovery message."""
    if not isinstance(config, dict):
        return
    shared = _spelt_out(config)
    components, device = shared.get("components"), _device(shared.get("device"))
    for component in components.values() if isinstance(components, dict) else [{}]:
        if not isinstance(component, dict):
            continue
        said = {key: one[:1000] for key, one in (shared | _spelt_out(component)).items() if isinstance(one, str)}
        template = _TEMPLATE.fullmatch(said.get("value_template", "{{value}}").strip())
        if template and (topic := _topic(said, "state_topic")):
            key = "/".join("".join(step) for step in re.findall(_STEP, template["path"] or ""))
            words = (
                said.get("payload_available", "online").lower(),
                said.get("payload_not_available", "offline").lower(),
            )
            source = _topic(said, "availability_topic")
            yield Entity(topic, key, _hint(said, device), (source, *words) if source else None)


def described(topic: str, content: object) -> Iterator[Entity]:
    """What a message on a topic that matches ATTRIBUTE says."""
    if not (found := ATTRIBUTE.fullmatch(topic)):
        return
    if isinstance(content, str):
        text = _unquoted(content[:100])
        if found["entity"]:
            yield Entity(f"{found['entity']}/state", "", _hint({found["property"]: text}, ""))
        elif found["attribute"] != "description":
            yield Entity(found["homie"], "", _homie_hint({found["attribute"]: text}))
    for node, description in _objects(content, "nodes") if found["homie"] else ():
        for name, attributes in _objects(description, "properties"):
            yield Entity(f"{found['homie']}/{node}/{name}", "", _homie_hint(attributes))


def _unquoted(text: str) -> str:
    """Statestream writes JSON strings, with `°` as an escape."""
    text = re.sub(r"\\u([0-9a-c][0-9a-f]{3})", lambda found: chr(int(found[1], 16)), text.strip('"'))
    return "" if text == "null" else text


def _objects(parent: object, key: str) -> list[tuple[str, dict[str, Any]]]:
    children = parent.get(key) if isinstance(parent, dict) else None
    return [pair for pair in children.items() if isinstance(pair[1], dict)] if isinstance(children, dict) else []


def _homie_hint(attributes: dict[str, Any]) -> Hint:
    return Hint(str(attributes.get("unit") or "")[:100], "state" if attributes.get("datatype") == "enum" else None)


def _hint(said: dict[str, str], device: str) -> Hint:
    quantity = said.get("device_class", "")[:100]
    kind = _KINDS.get(said.get("state_class", "")) or _KINDS.get(quantity)
    return Hint(said.get("unit_of_measurement", "")[:100], kind, device, "" if quantity == "enum" else quantity)


def _device(device: object) -> str:
    if not isinstance(device, dict):
        return ""
    known_as = device.get("identifiers") or device.get("ids") or device.get("name") or ""
    return str(known_as[0] if isinstance(known_as, list) else known_as)[:100]


def _topic(said: dict[str, str], key: str) -> str:
    topic, base = said.get(key, ""), said.get("~", "~")
    return base + topic[1:] if topic.startswith("~") else topic[:-1] + base if topic.endswith("~") else topic


def _spelt_out(config: dict[str, Any]) -> dict[str, Any]:
    return {long: value for key, value in config.items() if (long := _LONG_KEYS.get(key, key)) in _READ}
