"""The syntaxes of payloads: JSON, SenML, Influx line protocol and bare values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from connectors.payloads.values import MAX_DEPTH, Refusal

MAX_VALUES = 100_000

_BOM = b"\xef\xbb\xbf"
_C_NOT_FINITE = re.compile(rb"(?<=[:,\[]) ?-?(?:nan|inf|ovf)(?=\s?[,}\]])")

_SENML_VALUES = ("v", "vb", "vs", "s")
_SENML_RELATIVE = 2**28
_SENML_UNITS = {"Cel": "°C", "%RH": "%", "%EL": "%", "deg": "°", "W/m2": "W/m²", "m3/s": "m³/s", "m3": "m³", "/": ""}

_WORD = r"(?:[^\\ ,=]|\\.)++"
_FIELD = rf'({_WORD})=("(?:[^"\\]|\\.)*+"|[^ ,"]++)'
_LINE = re.compile(
    rf"(?P<name>{_WORD})(?P<tags>(?:,{_WORD}={_WORD})*+) (?P<fields>{_FIELD}(?:,{_FIELD})*+)"
    rf"(?: (?P<time>-?\d{{1,20}}))?"
)
_INFLUX_WORDS = {"t": True, "true": True, "f": False, "false": False}


@dataclass(slots=True)
class DeviceRecord:
    """Readings that share a device and a time, from a format that says which is which."""

    fields: dict[str, Any]
    stamp: Any = None
    device: str = ""
    units: dict[str, str] = field(default_factory=dict)
    delay: float = 0
    """Without a stamp: how many seconds before its arrival it was measured."""
    bad: bool = False
    listed: bool = False
    """Whether it is one of several in its message, which may span any period."""
    historical: bool = False
    """Whether its sender says that it is old, so that its stamp tells nothing about the clock."""


def decode(payload: bytes) -> dict[str, Any] | list[Any] | str:
    """A JSON object or array; anything else as text."""
    if len(payload) > MAX_VALUES and payload.count(b",") + payload.count(b"\n") > MAX_VALUES:
        raise Refusal("too_large", f"more than {MAX_VALUES} values")
    payload = payload.removeprefix(_BOM).strip(b" \t\r\n\0")
    if not payload.startswith((b"{", b"[")):
        try:
            return payload.decode()
        except UnicodeDecodeError:
            raise Refusal("not_text") from None
    try:
        return from_json(payload, cache_strings="keys")
    except ValueError as error:
        if "recursion limit" in str(error):
            raise Refusal("too_deep", f"nested more than {MAX_DEPTH} levels deep") from None
    try:  # firmware that prints a failed reading with printf
        return from_json(_C_NOT_FINITE.sub(b"NaN", payload))
    except ValueError as error:
        raise Refusal("bad_json", str(error)) from None


def is_senml(items: list[Any]) -> bool:
    first = items[0] if items else None
    return isinstance(first, dict) and ("bn" in first or "bt" in first or ("n" in first and _has_value(first)))


def _has_value(item: dict[str, Any]) -> bool:
    return any(key in item for key in _SENML_VALUES)


def senml(pack: list[Any]) -> list[DeviceRecord]:
    """A pack of RFC 8428, resolved, with a record for each time in it."""
    base: dict[str, Any] = {"bn": "", "bt": 0, "bu": "", "bv": 0, "bs": 0}
    records: dict[float, DeviceRecord] = {}
    try:
        for item in pack:
            base |= {key: item[key] for key in base.keys() & item.keys()}
            if not _has_value(item):
                continue
            key = next(key for key in _SENML_VALUES if key in item)
            value, name = item[key], "".join((base["bn"], item.get("n", "")))
            if key in ("v", "s") and value is not None:
                value = float(value) + float(base["b" + key])
            time = float(base["bt"]) + float(item.get("t", 0))
            if time not in records:
                records[time] = DeviceRecord({}, delay=-time) if time < _SENML_RELATIVE else DeviceRecord({}, time)
            unit = str(item.get("u", base["bu"]))
            records[time].fields[name] = value
            records[time].units[name] = _SENML_UNITS.get(unit, unit)
    except (TypeError, ValueError, AttributeError, OverflowError):
        raise Refusal("bad_senml") from None
    if any(not abs(record.delay) < _SENML_RELATIVE for record in records.values()):
        raise Refusal("bad_senml", "a time is out of range")
    return list(records.values())


def influx(text: str) -> Iterator[DeviceRecord | None]:
    """A record per line, or None for a line that is not line protocol. Measurement and tag values name the device."""
    for line in map(str.strip, text.split("\n")):
        if not line or line.startswith("#"):
            continue
        if not (found := _LINE.fullmatch(line)):
            yield None
            continue
        tags = sorted(re.findall(f",({_WORD})=({_WORD})", found["tags"]))
        device = "/".join(_unescape(word) for word in (found["name"], *(value for _, value in tags)))
        fields = {_unescape(key): _influx_value(value) for key, value in re.findall(_FIELD, found["fields"])}
        yield DeviceRecord(fields, found["time"], device)


def _unescape(text: str) -> str:
    return re.sub(r'\\([ ,="\\])', r"\1", text) if "\\" in text else text


def _influx_value(text: str) -> str | bool:
    if text.startswith('"'):
        return _unescape(text[1:-1])
    return _INFLUX_WORDS.get(text.lower(), text[:-1] if text[-1] in "iu" else text)
