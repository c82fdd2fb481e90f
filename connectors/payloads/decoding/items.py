"""What an object, alone or in a list, says that it is about, and when."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from connectors.payloads.conventions.dialects import (
    CHANNEL_KEYS,
    DEVICE_KEYS,
    DEVICE_NAME_KEYS,
    QUALITY_KEYS,
    QUANTITY_KEYS,
    SHORT_TIME_KEY,
    TIME_KEYS,
    VAGUE_KEY,
    VALUE_KEYS,
)
from connectors.payloads.decoding.time_fields import is_date, read_stamp
from connectors.payloads.values import lookup, quantity

_ID_LENGTH = 128
_SERIAL = re.compile(r"(?i)[0-9a-f]{8}|^[^a-z]*$|^[^.:=/]*\d$")
_ANY_DEVICE_KEYS = frozenset(DEVICE_KEYS + DEVICE_NAME_KEYS)
_TIME_KEYS = frozenset(TIME_KEYS)
_LABELLING_KEYS = _ANY_DEVICE_KEYS | _TIME_KEYS | {*QUANTITY_KEYS, VAGUE_KEY, "tags", "fields", "value", "v"}
_PLAUSIBLE_TIMES = range(1_262_304_000_000, 4_102_444_800_000)  # 2010 to 2100


def label(key: str, value: object) -> str:
    """What a field that may identify something adds to a name; nothing if it turns out to be a reading."""
    if key in DEVICE_NAME_KEYS or key in QUANTITY_KEYS:
        return value[:_ID_LENGTH] if isinstance(value, str) and not quantity(value) else ""
    if isinstance(value, dict):  # tags
        return "/".join(str(one)[:_ID_LENGTH] for _, one in sorted(value.items()))
    return str(value)[:_ID_LENGTH] if isinstance(value, str | int) else ""


def is_tag_name(value: object) -> bool:
    """Whether an `id` is a name such as `line1.flow`, and so does not number messages."""
    return isinstance(value, str) and not _SERIAL.search(value[:_ID_LENGTH])


def has_short_time(item: dict[str, Any]) -> bool:
    """Whether its `t` is a time, and not a temperature."""
    if (raw := item.get(SHORT_TIME_KEY)) is None:
        return False
    if isinstance(item.get("q"), bool) and "v" in item:  # Kepware, even for a tag that was never read
        return True
    if isinstance(raw, int | float) and raw < 1e9:
        return False
    return (read := read_stamp(raw, None, 0)) is not None and read[0] in _PLAUSIBLE_TIMES


def stamp_of(item: dict[str, Any], paths: Sequence[str]) -> Any:
    """Of several time fields, the first that holds a date: another may be an uptime or a time of day."""
    first = None
    for path in paths:
        raw = item[path] if path in item else lookup(item, path)
        if len(paths) == 1 or ((read := read_stamp(raw, None, 0)) and is_date(read[0])):
            return raw
        first = raw if first is None else first
    return first


def time_keys(item: dict[str, Any]) -> list[str]:
    return [] if _TIME_KEYS.isdisjoint(item) else [key for key in TIME_KEYS if key in item]


def is_log(value: object) -> bool:
    """Whether it is a list of objects with times of their own."""
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) and _timed(item) for item in value)


def _timed(item: dict[str, Any]) -> bool:
    return not _TIME_KEYS.isdisjoint(item) or has_short_time(item)


def about(item: object) -> dict[str, str]:
    """The plain labels of an object in a list, by their keys: its device, and the name of its `value`."""
    if not isinstance(item, dict):
        return {}
    keys = _plain_keys(_LABELLING_KEYS.intersection(item), isinstance(item.get(VAGUE_KEY), str))
    return {key: said for key in keys if (said := label(key, item[key]))}


@lru_cache(maxsize=1024)
def _plain_keys(present: frozenset[str], text_id: bool) -> tuple[str, ...]:
    keys = [*DEVICE_KEYS, *DEVICE_NAME_KEYS]
    if "tags" in present and "fields" in present:
        keys += ["name", "tags"]
    elif "value" in present or "v" in present:
        # In a log, an id more likely numbers the entries.
        keys += [VAGUE_KEY] if text_id and present.isdisjoint((*TIME_KEYS, *QUANTITY_KEYS)) else QUANTITY_KEYS
    return tuple(key for key in keys if key in present)


def labels_of(item: object) -> dict[str, str]:
    """`about`, and where that does not say what an object holds, whatever else tells it from its neighbours."""
    labels = about(item)
    if not isinstance(item, dict) or not labels.keys() <= _ANY_DEVICE_KEYS:
        return labels
    valued = not item.keys().isdisjoint(VALUE_KEYS)
    if labels and not valued:
        return labels
    keys = [*CHANNEL_KEYS, *QUANTITY_KEYS, "type"] if valued else [*CHANNEL_KEYS]
    if not _timed(item):
        keys += [VAGUE_KEY, "name", "type"]
    elif valued and (is_tag_name(item.get(VAGUE_KEY)) or not item.keys().isdisjoint(QUALITY_KEYS)):
        keys += [VAGUE_KEY] * isinstance(item.get(VAGUE_KEY), str)
    found = {key: said for key in keys if key in item and (said := label(key, item[key]))}
    # A channel may have several quantities, and a quantity several channels.
    chosen = {*[key for key in found if key != "channel"][:1], "channel"}
    return labels | {key: said for key, said in found.items() if key in chosen}


def unlabelled(item: dict[str, Any], labels: dict[str, str]) -> dict[str, Any]:
    """The fields that may be readings. Beside a labelled value, `type` only says its label in words."""
    said = ("type",) if labels and not item.keys().isdisjoint(VALUE_KEYS) and isinstance(item.get("type"), str) else ()
    return {key: value for key, value in item.items() if key not in labels and key not in said}
