"""The engine's state as bytes: a JSON outline of its dataclasses, followed by their arrays. Loading runs no code."""

import json
import sys
import zlib
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

_FORMAT = 3


def _field_names(kind: type) -> list[str]:
    """Those of a dataclass or a named tuple; none for any other type."""
    return [field.name for field in fields(kind)] if is_dataclass(kind) else list(getattr(kind, "_fields", ()))


def dump(state: object) -> bytes:
    arrays: list[bytes] = []

    def outline(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value.tobytes())
            return {"array": [value.dtype.str, value.shape]}
        if isinstance(value, np.generic):
            return value.item()
        if names := _field_names(type(value)):
            parts = {name: outline(getattr(value, name)) for name in names}
            return {"object": [type(value).__module__, type(value).__name__, parts]}
        if isinstance(value, list):
            return [outline(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": [outline(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[outline(key), outline(item)] for key, item in value.items()]}
        return value

    head = json.dumps([_FORMAT, outline(state)], separators=(",", ":")).encode() + b"\n"
    check = zlib.crc32(head)
    for array in arrays:
        check = zlib.crc32(array, check)
    return b"".join([check.to_bytes(4), head, *arrays])


def load(saved: bytes) -> Any:
    """Raises ValueError if `saved` is damaged, or was laid out by another version."""
    if zlib.crc32(memoryview(saved)[4:]).to_bytes(4) != saved[:4]:
        raise ValueError("it is damaged")
    offset = saved.index(b"\n", 4) + 1
    version, root = json.loads(saved[4:offset])

    def build(value: Any) -> Any:
        nonlocal offset
        if isinstance(value, list):
            return [build(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "array":
            array = np.frombuffer(saved, content[0], int(np.prod(content[1])), offset)
            offset += array.nbytes
            return array.reshape(content[1]).copy()
        if tag == "tuple":
            return tuple(build(content))
        if tag == "dict":
            return dict(build(content))
        module, name, parts = content
        kind = getattr(sys.modules.get(module), name, None) if module.startswith(("monitor.", "connectors.")) else None
        if not isinstance(kind, type) or not parts or _field_names(kind) != list(parts):
            raise ValueError("it was saved by another version")
        return kind(**{key: build(item) for key, item in parts.items()})

    if version != _FORMAT:
        raise ValueError("it was saved by another version")
    return build(root)
