"""From Sparkplug's metrics to records."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from connectors.payloads.decoding.quality import OPC_GOOD
from connectors.payloads.decoding.syntaxes import DeviceRecord
from connectors.payloads.values import MAX_DEPTH, MAX_FIELDS, MAX_NAME, Refusal

BOOLEAN = 11

# By Sparkplug's numbers for its data types.
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_NO_READINGS = {13, 15, 17, 18, 34}  # dates, UUIDs, bytes and files
_ARRAYS = dict(enumerate(("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"), 22))
_BOOLEAN_ARRAY = 32
_CONTROLS = ("Node Control/", "Device Control/", "Node Info/", "Properties/", "bdSeq/")


class Declared(NamedTuple):
    """What a birth says about a metric. Later messages may leave it out."""

    datatype: int = 0
    unit: str = ""


def members(name: str, metric: Any, depth: int = 1) -> Iterator[tuple[str, Any]]:
    """A metric with its name, or the members of a template instance with their paths."""
    if len(name) > MAX_NAME:
        yield name[: MAX_NAME + 1], metric  # for `record` to refuse
    elif not metric.HasField("template_value"):
        yield name, metric
    elif depth > MAX_DEPTH:
        raise Refusal("too_deep", f"nested more than {MAX_DEPTH} levels deep")
    elif not metric.template_value.is_definition:
        for member in metric.template_value.metrics:
            yield from members(f"{name}/{text(member.name)}", member, depth + 1)


def declared(metric: Any) -> Declared:
    unit = _property(metric, b"engunit")
    return Declared(metric.datatype, text(unit) if isinstance(unit, bytes) else "")


def record(name: str, metric: Any, born: Declared, outer: Any, sent: int) -> DeviceRecord | None:
    """None for a metric that is no reading. `outer` is the template instance that holds it, or the metric itself."""
    datatype, unit = declared(metric)
    datatype, unit, field = datatype or born.datatype, unit or born.unit, metric.WhichOneof("value")
    if metric.is_null or field is None or datatype in _NO_READINGS or f"{name}/".startswith(_CONTROLS):
        return None
    value = getattr(metric, field)
    if len(name) > MAX_NAME:
        raise Refusal("long_name", f"a name has more than {MAX_NAME} characters")
    if field in ("bytes_value", "dataset_value"):
        fields = {str(at): one for at, one in enumerate(_array(datatype, value))}
    else:
        fields = {"": _scalar(field, datatype, value)}
    return DeviceRecord(
        fields,
        stamp=metric.timestamp or outer.timestamp or sent or None,
        device=name,
        units=dict.fromkeys(fields, unit) if unit else {},
        bad=_is_bad(metric) or (outer is not metric and _is_bad(outer)),
        historical=metric.is_historical or outer.is_historical,
    )


def text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _scalar(field: str, datatype: int, value: Any) -> float | str:
    if field == "string_value":
        return text(value)
    if field == "float_value":
        return _shortest(value)
    if field not in ("int_value", "long_value"):
        return value
    if bits := _SIGNED_BITS.get(datatype):
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    if not datatype and value >= (2**31 if field == "int_value" else 2**63):
        raise Refusal("no_birth", "without its birth, a number may be negative or huge")
    return value


def _array(datatype: int, data: bytes) -> list[Any]:
    if datatype == _BOOLEAN_ARRAY:
        bits = np.unpackbits(np.frombuffer(data[4:], np.uint8))
        values: NDArray[Any] = bits[: int.from_bytes(data[:4], "little")].astype(bool)
    elif (kind := _ARRAYS.get(datatype)) and not len(data) % int(kind[1]):
        values = np.frombuffer(data, f"<{kind}")
    else:
        raise Refusal("unsupported_type", "data sets and arrays of text are not read")
    if len(values) > MAX_FIELDS:
        raise Refusal("too_many_fields", f"an array of more than {MAX_FIELDS} values")
    return list(map(_shortest, values)) if values.dtype == np.float32 else values.tolist()


def _shortest(single: float) -> float:
    """The number that a 32-bit float stands for: 4.2, and not 4.199999809."""
    return float(str(np.float32(single)))


def _is_bad(metric: Any) -> bool:
    code = _property(metric, b"quality")
    return isinstance(code, int) and not OPC_GOOD <= code <= 255


def _property(metric: Any, key: bytes) -> int | bytes | None:
    if metric.HasField("properties"):
        for name, one in zip(metric.properties.keys, metric.properties.values, strict=False):
            if name.lower() == key and (field := one.WhichOneof("value")):
                return getattr(one, field)
    return None
