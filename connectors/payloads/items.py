"""What an object, alone or in a list, says that it is about."""

from collections.abc import Iterator
from typing import Any

from connectors.payloads.dialects import (
    DEVICE_KEYS,
    DEVICE_NAME_KEYS,
    QUANTITY_KEYS,
    TIME_KEYS,
    VAGUE_KEY,
    VALUE_KEYS,
)
from connectors.payloads.values import flatten, quantity

_ID_LENGTH = 128


def label(key: str, value: object) -> str:
    """What a field that may identify something adds to a name; nothing if it turns out to be a reading."""
    if key in DEVICE_NAME_KEYS or key in QUANTITY_KEYS:
        return value[:_ID_LENGTH] if isinstance(value, str) and not quantity(value) else ""
    if isinstance(value, dict):  # tags
        return "/".join(str(one)[:_ID_LENGTH] for _, one in sorted(value.items()))
    return str(value)[:_ID_LENGTH] if isinstance(value, str | int) else ""


def is_log(value: object) -> bool:
    """Whether it is a list of objects with times of their own."""
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and not item.keys().isdisjoint(TIME_KEYS) for item in value)
    )


def about(item: object) -> dict[str, str]:
    """The labels of an object in a list, by their keys: its device, and the quantity of its value."""
    if not isinstance(item, dict):
        return {}
    keys = [*DEVICE_KEYS, *DEVICE_NAME_KEYS]
    if "tags" in item and "fields" in item:
        keys += ["name", "tags"]
    elif not item.keys().isdisjoint(VALUE_KEYS):
        # In a log, an id more likely numbers the entries.
        named = isinstance(item.get(VAGUE_KEY), str) and item.keys().isdisjoint((*TIME_KEYS, *QUANTITY_KEYS))
        keys += [VAGUE_KEY] if named else QUANTITY_KEYS
    return {key: said for key in keys if key in item and (said := label(key, item[key]))}


def item_fields(item: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """The leaves of an object in a list, under its labels."""
    labels = about(item)
    rest = {key: value for key, value in item.items() if key not in labels}
    return flatten(rest, "/".join([prefix, *labels.values(), ""]), 3)


def nested_fields(value: dict[str, Any] | list[Any], key: str) -> Iterator[tuple[str, Any]]:
    """The leaves under a key. Labelled objects go by their labels: their positions shift when one is left out."""
    if isinstance(value, list) and len({tuple(about(item).values()) for item in value} - {()}) == len(value):
        return (field for item in value for field in item_fields(item, key))
    return flatten(value, f"{key}/", 2)
