"""Quality flags that come with a value."""

import re
from typing import Any

from connectors.payloads.conventions.dialects import QUALITY_KEYS, VALUE_KEYS

OPC_GOOD = 192
"""In OPC DA and Sparkplug, codes from here to 255 are good."""

_OPC_UA_DOUBTFUL = 2**30
"""An OPC UA status code has its severity in the top two bits."""
_SUFFIXED = re.compile(r"(.+?)(?:[_.](?:[qQ]uality|qual|q|valid)|(?<=[a-z\d])(?:Quality|Valid))")
_ENDINGS = ("q", "uality", "qual", "alid", "tatusCode")
"""Of every flag's key: a quick first test."""
_GOOD = re.compile(r"(?i)good.*|ok|valid|true")
_BAD = re.compile(r"(?i)(bad|uncertain|error).*|stale|invalid|questionable|suspect|false")
# Beside these, `"quality": "bad"` describes the air or the radio, and the readings are sound.
_RATED = re.compile(r"(?i)^(pm_?\d|e?co2|t?voc|aqi|iaq|rssi|signal|snr)")


def may_be_flag(key: str) -> bool:
    return key.endswith(_ENDINGS) and (key in QUALITY_KEYS or bool(_SUFFIXED.fullmatch(key)))


def verdicts(item: dict[str, Any], opc_da: bool) -> dict[str, tuple[str | None, bool]]:
    """For each flag in an object: the key that it describes, or None for all, and whether it says bad.

    `opc_da` tells that the sender has used the code 192. Until then a small number, which is good in OPC UA and bad
    in OPC DA, is no flag.
    """
    found: dict[str, tuple[str | None, bool]] = {}
    for key in filter(may_be_flag, item):
        flag, beside_value = item[key], not item.keys().isdisjoint(VALUE_KEYS)
        described = None if key in QUALITY_KEYS else _SUFFIXED.sub(r"\1", key)
        if described is not None:
            meant = described in item and not (key.endswith("uality") and _RATED.match(described))
        elif key.lower().endswith("valid"):
            meant = isinstance(flag, bool)
        else:
            meant = beside_value or (key != "q" and isinstance(flag, str | bool) and not any(map(_RATED.match, item)))
        if meant and (bad := _says_bad(key, flag, opc_da)) is not None:
            found[key] = described, bad
    return found


def _says_bad(key: str, flag: object, opc_da: bool) -> bool | None:
    if isinstance(flag, dict):  # an OPC UA status
        flag = flag.get("Symbol", flag.get("Code", flag.get("value", 0)))
    if isinstance(flag, str) and flag.isdecimal() and len(flag) <= 10:
        flag = int(flag)
    if isinstance(flag, bool):
        return not flag
    if isinstance(flag, str):
        return False if _GOOD.fullmatch(flag) else True if _BAD.fullmatch(flag) else None
    if not isinstance(flag, int):
        return None
    if key.lower() == "statuscode" or not 0 <= flag < _OPC_UA_DOUBTFUL:
        return not 0 <= flag < _OPC_UA_DOUBTFUL
    if key.lower().endswith("valid"):
        return not flag
    return not OPC_GOOD <= flag <= 255 if opc_da or flag == OPC_GOOD else None
