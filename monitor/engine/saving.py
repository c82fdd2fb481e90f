"""The engine's state as bytes: a JSON outline of its dataclasses, followed by their arrays. Loading runs no code.

The state is about half of the daemon's memory, so neither way is it held twice. The store keeps its checksum.
"""

import json
import sys
from dataclasses import fields, is_dataclass
from functools import cache, partial
from io import BufferedIOBase, BytesIO
from operator import call
from typing import Any

import numpy as np

_FIRST_LINE = b"grangerd engine 6\n"


@cache
def _field_names(kind: type) -> list[str]:
    """Those of a dataclass or a named tuple; none for any other type."""
    return [field.name for field in fields(kind)] if is_dataclass(kind) else list(getattr(kind, "_fields", ()))


def dump(state: object) -> list[bytes | memoryview]:
    """The bytes in parts, which stay as they are while `state` moves on.

    The arrays of a frozen dataclass or a named tuple are not copied, so nothing may write to them.
    """
    arrays: list[bytes | memoryview] = []

    def array_entry(array: np.ndarray, frozen: bool) -> object:
        arrays.append(array.ravel().data if frozen else array.tobytes())
        return {"array": [array.dtype.str, array.shape]}

    def object_entry(value: Any) -> object:
        kind: Any = type(value)
        frozen = isinstance(value, tuple) or kind.__dataclass_params__.frozen
        parts = {name: outline(getattr(value, name), frozen) for name in _field_names(kind)}
        return {"object": [kind.__module__, kind.__name__, parts]}

    def outline(value: Any, frozen: bool = False) -> Any:
        """An entry is made only when the encoder reaches it, so the whole outline is never in memory."""
        if isinstance(value, np.ndarray):
            return partial(array_entry, value, frozen)
        if isinstance(value, np.generic):
            return value.item()
        kind: Any = type(value)
        if _field_names(kind):
            return partial(object_entry, value)
        if isinstance(value, list):
            return [outline(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": [outline(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[outline(key), outline(item)] for key, item in value.items()]}
        return value

    head = json.dumps(outline(state), separators=(",", ":"), default=call).encode()
    parts = [_FIRST_LINE, head, b"\n", *arrays]
    arrays.clear()  # `outline` refers to itself, so it would keep them until the next garbage collection
    return parts


def load(source: bytes | BufferedIOBase) -> Any:
    """Raises ValueError if `source` is cut short, or was laid out by another version."""
    saved = BytesIO(source) if isinstance(source, bytes) else source
    if saved.read(len(_FIRST_LINE)) != _FIRST_LINE:
        raise ValueError("it was saved by another version")

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return [build(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "array":
            array = np.empty(content[1], content[0])
            if array.dtype.hasobject or saved.readinto(array.ravel().view(np.uint8).data) != array.nbytes:
                raise ValueError("it is damaged")
            return array
        if tag == "tuple":
            return tuple(build(content))
        if tag == "dict":
            return dict(build(content))
        module, name, parts = content
        kind = getattr(sys.modules.get(module), name, None) if module.startswith(("monitor.", "connectors.")) else None
        if not isinstance(kind, type) or not parts or _field_names(kind) != list(parts):
            raise ValueError("it was saved by another version")
        return kind(**{key: build(item) for key, item in parts.items()})

    return build(json.loads(saved.readline()))
