"""From a nested object to its single values, each with a lasting path, its unit and its quality."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from pydantic_core import from_json

from connectors.payloads.conventions.dialects import UNIT_KEYS
from connectors.payloads.decoding import quality
from connectors.payloads.decoding.items import about, labels_of, unlabelled
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.values import MAX_DEPTH, MAX_NAME, Refusal

_PROBE_ID_KEYS = ("Id", "Address", "id", "address")
_MAX_PROBES = 200
_OPC_GOOD = (quality.OPC_GOOD, str(quality.OPC_GOOD))
_DEGREES = {"C": "°C", "F": "°F"}
_POSITION = re.compile(r"[-_]\d+$")


class Leaf(NamedTuple):
    path: str
    value: float | str | None
    unit: str = ""
    bad: bool = False
    former_path: str = ""
    """Its path by positions in lists, where `path` has labels that version 0.1 did not know."""


def bears_on_others(key: str) -> bool:
    """Whether a field may give the unit or the quality of its neighbours."""
    return key in UNIT_KEYS or quality.may_be_flag(key)


class Walk:
    """One object that the device `sender` sent on `topic`. Raises Refusal if it is nested too deep."""

    def __init__(self, fields: dict[str, Any], topic: str, sender: str, memory: ParserMemory) -> None:
        self.leaves: list[Leaf] = []
        self._topic, self._sender, self._memory = topic, sender, memory
        self._object(fields, "", "", False, 1)

    def _object(self, item: dict[str, Any], prefix: str, former: str, bad: bool, depth: int) -> None:
        if not any(map(bears_on_others, item)) and depth > 1:
            for key, value in item.items():
                self._value(value, prefix + key, former + key, bad, depth)
            return
        flags = self._flags(item)
        faulty = {described for described, says_bad in flags.values() if says_bad}
        first, units = len(self.leaves), []
        for key, value in item.items():
            if key in UNIT_KEYS and isinstance(value, str):
                units.append((UNIT_KEYS[key], _DEGREES.get(value, value)))
            elif key not in flags:
                name = self._probe(key, value) if depth == 1 and type(value) is dict and key[-1:].isdigit() else key
                self._value(value, prefix + name, former + name, bad or None in faulty or key in faulty, depth)
        for pattern, unit in units:
            for at, leaf in enumerate(self.leaves[first:], first):
                if not leaf.unit and pattern.search(leaf.path[len(prefix) :]):
                    self.leaves[at] = Leaf(leaf.path, leaf.value, unit, leaf.bad, leaf.former_path)

    def _value(self, value: Any, path: str, former: str, bad: bool, depth: int) -> None:
        kind = type(value)
        if kind is not dict and kind is not list:
            self.leaves.append(Leaf(path, value, "", bad, "" if former == path else former))
        elif len(path) > MAX_NAME:  # to be refused once, and not for each value below it
            self.leaves.append(Leaf(path, 0))
        elif depth >= MAX_DEPTH:
            raise Refusal("too_deep", f"nested more than {MAX_DEPTH} levels deep")
        elif kind is dict:
            self._object(value, f"{path}/", f"{former}/", bad, depth + 1)
        else:
            self._list(value, f"{path}/", f"{former}/", bad, depth + 1)

    def _list(self, items: list[Any], prefix: str, former: str, bad: bool, depth: int) -> None:
        """Labelled objects go by their labels, since their positions shift when one is left out."""
        plain = [about(item) for item in items] if depth == 2 else []
        as_before = len({tuple(one.values()) for one in plain} - {()}) == len(items)
        labels = [labels_of(item) for item in items]
        uses = Counter(names := ["/".join(one.values()) for one in labels])
        for at, (item, name) in enumerate(zip(items, names, strict=True)):
            was = former + ("/".join(plain[at].values()) if as_before else str(at))
            if name and uses[name] == 1:
                self._value(unlabelled(item, labels[at]), prefix + name, was, bad, depth)
            else:
                self._value(item, f"{prefix}{at}", was, bad, depth)

    def _flags(self, item: dict[str, Any]) -> dict[str, tuple[str | None, bool]]:
        if not any(map(quality.may_be_flag, item)):
            return {}
        key = f"opc/{self._topic}"
        flags = quality.verdicts(item, bool(self._memory.get(key)))
        for flag in flags:
            if item[flag] in _OPC_GOOD:
                self._memory.set(key, "1")
        return flags

    def _probe(self, key: str, item: dict[str, Any]) -> str:
        """Probes on a bus are numbered anew when one goes. Each keeps the key under which its id was first heard."""
        serial = next((item[one][:64] for one in _PROBE_ID_KEYS if isinstance(item.get(one), str)), "")
        if not serial or len(key) > MAX_NAME:
            return key
        known = from_json(self._memory.get(f"probes/{self._sender}") or "{}")
        if serial not in known:
            if len(known) >= _MAX_PROBES:
                return key
            known[serial] = f"{_POSITION.sub('', key)}-{serial}" if key in known.values() else key
            self._memory.set(f"probes/{self._sender}", json.dumps(known))
        return known[serial]
