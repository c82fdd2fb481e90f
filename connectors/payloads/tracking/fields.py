"""From a record's fields to series: their names, units, devices and quantities."""

import re
from dataclasses import replace

from connectors.core.quantities import quantity_of, split_entity
from connectors.core.series import Series
from connectors.core.units import conversion
from connectors.payloads.conventions.dialects import VALUE_KEYS
from connectors.payloads.conventions.hints import Hint, Hints
from connectors.payloads.decoding.leaves import Leaf, bears_on_others
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.tracking.batch import MAX_UNIT_LENGTH, Batch, Slot
from connectors.payloads.tracking.streams import Stream, Topic
from connectors.payloads.values import MAX_FIELDS, MAX_NAME, Refusal, quantity

_ENTITY = re.compile(r"(.+)/(?:binary_)?sensor/([^/]+)/state")
"""ESPHome's topics, and those of Home Assistant's statestream."""


class Fields:
    def __init__(self, batch: Batch, hints: Hints, memory: ParserMemory) -> None:
        self._batch, self._hints, self._memory = batch, hints, memory

    def add(self, topic: Topic, stream: Stream, leaf: Leaf) -> None:
        """Raises Refusal, or OverflowError for a whole number beyond any float."""
        key, value, unit, bad, _ = leaf
        if value is None or not (slot := stream.slots[key] if key in stream.slots else self._slot(topic, stream, leaf)):
            return
        if isinstance(value, str) and (found := quantity(value.strip())):
            value, unit = found[0], found[1] or unit
        if (unit := unit[:MAX_UNIT_LENGTH]) and unit != slot.stated_unit and not isinstance(value, str | bool):
            slot, value = self._in_first_unit(stream, key, slot, value, unit)
        self._batch.add(slot, value, bad)
        if slot.numeric and not unit and not bears_on_others(key):
            stream.numbers[key] = slot.at

    def describe_again(self, topic: Topic) -> None:
        """After a hint about it has come."""
        for stream in topic.streams.values():
            for key, slot in stream.slots.items():
                if slot and self._hints.find(topic.name, key):
                    self._batch.update(slot, self._describe(topic, stream, key, slot.series.name))

    def _slot(self, topic: Topic, stream: Stream, leaf: Leaf) -> Slot | None:
        key, origin = leaf.path, stream.origin
        name, former = _join(stream.name, key), _join(origin.former_name or stream.name, leaf.former_path or key)
        if len(name) > MAX_NAME:
            raise Refusal("long_name", f"a name has more than {MAX_NAME} characters")
        _check_room(stream)
        slot = None
        if not (key in origin.identity or key == topic.rule.time or stream.dialect.skips(name, key)):
            if stream.dialect.split and stream.name.endswith("/loop") and key:
                former = stream.name.removesuffix("loop") + key
                self._memory.set(f"twin/{former}", name)
                self._batch.rename(former, name)
            elif not key and (twin := self._memory.get(f"twin/{name}")):
                name, stream.echoes = twin, True
            described = self._describe(topic, stream, key, name)
            slot = self._batch.slot(described if former == name else replace(described, former_name=former))
        stream.slots[key] = slot
        return slot

    def _describe(self, topic: Topic, stream: Stream, key: str, name: str) -> Series:
        unit, kind = stream.dialect.meaning(name)
        hint = self._hints.find(topic.name, key) or Hint()
        device, measured = stream.origin.device, _last_word(key) or _last_word(stream.origin.measured)
        if not measured and stream.dialect.device:
            measured = _last_word(topic.name.removeprefix(device))
        elif not measured and device == topic.name:  # a value to a topic, which may name both, one or neither
            device, measured = _split_topic(topic.name)
            device = hint.device or device
        return Series(name, hint.unit or unit, hint.kind or kind, (), device, quantity_of(hint.quantity or measured))

    def _in_first_unit(self, stream: Stream, key: str, slot: Slot, value: float, unit: str) -> tuple[Slot, float]:
        """A value whose unit cannot be converted goes to a series of its own."""
        series = slot.series
        if not slot.stated_unit:
            known = self._memory.get(f"unit/{series.name}") or self._memory.get(f"unit/{series.former_name}")
            slot.stated_unit = known or unit
            self._memory.set(f"unit/{series.name}", slot.stated_unit)
            self._batch.update(slot, Series(series.name))
        if unit == slot.stated_unit:
            return slot, value
        if way := conversion(unit, slot.stated_unit):
            return slot, float(f"{value * way.factor + way.offset:.12g}")
        if (other := stream.slots.get(key := f"{key} ({unit})")) is None:
            _check_room(stream)
            other = stream.slots[key] = self._batch.slot(Series(f"{series.name} ({unit})", unit, device=series.device))
        return other, value


def _check_room(stream: Stream) -> None:
    if len(stream.slots) >= MAX_FIELDS:
        raise Refusal("too_many_fields", f"more than {MAX_FIELDS} different fields")


def _join(name: str, key: str) -> str:
    return f"{name}/{key}" if key else name


def _last_word(path: str) -> str:
    """The last level that is more than a position or a word for "value"."""
    levels = re.split(r"/|\.(?!\d)", path)
    return next((one for one in reversed(levels) if one and one not in VALUE_KEYS and not one.isdecimal()), "")


def _split_topic(topic: str) -> tuple[str, str]:
    """The device and quantity, if the topic ends in a known quantity: `weir/level`, `weir_level`, or as an entity."""
    base, last = found.groups() if (found := _ENTITY.fullmatch(topic)) else topic.rpartition("/")[::2]
    device, measured = split_entity(quantity_of(last))
    return "/".join(filter(None, (base, device))) if measured else "", measured
