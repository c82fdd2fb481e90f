"""The retained messages from which Home Assistant makes its entities."""

import json
import re
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version

from monitor.engine.views import SeriesView
from monitor.outputs.notify.publish.topic_payloads import Topics

MAX_SERIES = 2000
"""Each has up to four entities, and Home Assistant slows down with many thousands."""

# Home Assistant shows the text "None", which a template makes of null, as unknown.
_PROBLEM = "{{ 'ON' if value_json.alert else 'OFF' if value_json.state == 'watched' else None }}"
_ALERT = "{{ {'kind': value_json.alert, 'summary': value_json.summary} | tojson }}"


class Discovery:
    """Every entity's id starts with `grangerd_`, by which the sources know its echo from Home Assistant."""

    def __init__(self, prefix: str, topics: Topics) -> None:
        self._prefix, self._topics = prefix, topics
        self._node = f"grangerd_{_digest(topics.prefix)}"
        self._origin = {"name": "grangerd", "sw_version": version("grangerd")}
        self._made: dict[tuple[str, str, bool], dict[str, str]] = {}

    @property
    def own_topics(self) -> str:
        return f"{self._prefix}/+/{self._node}/+/config"

    def of_daemon(self) -> dict[str, str]:
        return self._entity(
            "binary_sensor",
            "health",
            "health",
            state_topic=self._topics.health,
            device_class="problem",
            value_template="{{ 'OFF' if value_json.healthy else 'ON' }}",
            json_attributes_topic=self._topics.health,
        )

    def of_series(self, series: Sequence[SeriesView]) -> dict[str, str]:
        """Past the limit, those that have entities keep them."""
        shapes = [(one.name, one.unit, bool(one.states)) for one in series]
        shapes.sort(key=lambda one: one not in self._made)
        self._made = {one: self._made.get(one) or self._entities(*one) for one in shapes[:MAX_SERIES]}
        return {topic: payload for entities in self._made.values() for topic, payload in entities.items()}

    def _entities(self, name: str, unit: str, is_text: bool) -> dict[str, str]:
        topic = self._topics.series(name)

        def entity(component: str, field: str, **keys: str) -> dict[str, str]:
            keys = {"state_topic": topic, "value_template": f"{{{{ value_json.{field} }}}}"} | keys
            return self._entity(component, f"{_digest(name)}_{field}", f"{name} {field}", **keys)

        # No device class: with that of a temperature, Home Assistant would convert an offset of 1 °C to 33.8 °F.
        numeric = {} if is_text else {"state_class": "measurement"} | ({"unit_of_measurement": unit} if unit else {})
        attributes = {"json_attributes_topic": topic, "json_attributes_template": _ALERT}
        return (
            entity("binary_sensor", "problem", device_class="problem", value_template=_PROBLEM, **attributes)
            | entity("sensor", "state", entity_category="diagnostic")
            | entity("sensor", "expected", **numeric)
            | ({} if is_text else entity("sensor", "offset", **numeric))
        )

    def _entity(self, component: str, key: str, name: str, **keys: str) -> dict[str, str]:
        config = {
            "name": name,
            "unique_id": f"{self._node}_{key}",
            "default_entity_id": f"{component}.grangerd_{re.sub('[^a-z0-9]+', '_', name.lower()[-200:]).strip('_')}",
            "availability_topic": self._topics.status,
            "device": {"identifiers": [self._node], "name": "grangerd"},
            "origin": self._origin,
        }
        return {f"{self._prefix}/{component}/{self._node}/{key}/config": json.dumps(config | keys)}


def _digest(text: str) -> str:
    """A discovery topic's levels hold only letters, digits, `_` and `-`."""
    return sha256(text.encode()).hexdigest()[:12]
