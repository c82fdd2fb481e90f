"""Conversion between the units that a source may switch among, such as W and kW."""

import re
from functools import lru_cache
from typing import NamedTuple

_PREFIXES = {"": 1.0, "n": 1e-9, "µ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "K": 1e3}
_PREFIXES |= {"M": 1e6, "G": 1e9, "T": 1e12} | {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGT", 1)}
# Each unit as a multiple of its base. These take a prefix.
_METRIC = {name: (name, 1.0) for name in ("W", "VA", "var", "varh", "V", "A", "Ah", "Hz", "Pa", "m", "g", "s", "S")}
_METRIC |= {name: (name, 1.0) for name in ("N", "J", "Ω", "lx", "mol", "Sv", "B", "l")}
_METRIC |= {"Wh": ("J", 3600.0), "bar": ("Pa", 1e5), "L": ("l", 1.0), "b": ("B", 1 / 8), "bit": ("B", 1 / 8)}
_METRIC |= {"bps": ("B/s", 1 / 8), "Bps": ("B/s", 1.0)}
_UNITS = {
    prefix + name: (base, size * factor)
    for prefix, factor in _PREFIXES.items()
    for name, (base, size) in _METRIC.items()
} | {
    "sec": ("s", 1.0), "min": ("s", 60.0), "mins": ("s", 60.0), "h": ("s", 3600.0), "hr": ("s", 3600.0),
    "hour": ("s", 3600.0), "hours": ("s", 3600.0), "d": ("s", 86400.0), "day": ("s", 86400.0), "days": ("s", 86400.0),
    "in": ("m", 0.0254), "ft": ("m", 0.3048), "mi": ("m", 1609.344), "m2": ("m2", 1.0), "cm2": ("m2", 1e-4),
    "m3": ("l", 1e3), "ft3": ("l", 28.316846592), "cfs": ("l/s", 28.316846592), "lb": ("g", 453.59237), "t": ("g", 1e6),
    "psi": ("Pa", 6894.757293168), "inHg": ("Pa", 3386.389), "mmHg": ("Pa", 133.322387415), "mb": ("Pa", 100.0),
    "mph": ("m/s", 0.44704), "kph": ("m/s", 1 / 3.6), "kn": ("m/s", 1852 / 3600), "kt": ("m/s", 1852 / 3600),
    "ppm": ("ppm", 1.0), "ppb": ("ppm", 1e-3),
}  # fmt: skip
_TEMPERATURES = {"c": (1.0, 273.15), "f": (5 / 9, 459.67 * 5 / 9), "k": (1.0, 0.0)}
_TEMPERATURE = re.compile(r"(?i)(?:[°º]|deg(?:rees?)?_?)?(?:(c)(?:elsius)?|(f)(?:ahrenheit)?|(k)(?:elvin)?)")


class Conversion(NamedTuple):
    """A value times `factor`, plus `offset`."""

    factor: float = 1.0
    offset: float = 0.0


@lru_cache(maxsize=1024)
def conversion(unit: str, wanted: str) -> Conversion | None:
    """How a value in `unit` becomes one in `wanted`. None if they measure different things, or if that is not known."""
    (base, factor, offset), (wanted_base, wanted_factor, wanted_offset) = _in_base(unit), _in_base(wanted)
    if base == wanted_base:
        return Conversion(factor / wanted_factor, (offset - wanted_offset) / wanted_factor)
    return Conversion() if unit.casefold() == wanted.casefold() else None


def is_known(unit: str) -> bool:
    return not _in_base(unit)[0].startswith("?")


def _in_base(unit: str) -> tuple[str, float, float]:
    """The base unit, and the factor and offset that lead to it. An unknown unit is its own base, after a `?`."""
    unit = unit.translate(str.maketrans({" ": "", "^": "", "²": "2", "³": "3", "μ": "µ", "℃": "°C", "℉": "°F"}))
    if found := _TEMPERATURE.fullmatch(unit):
        return "K", *_TEMPERATURES["".join(found.groups("")).lower()]
    above, slash, below = unit.partition("/")
    base, factor = _UNITS.get(above, (f"?{above.casefold()}", 1.0))
    if not slash:
        return base, factor, 0.0
    per, size = _UNITS.get(below, (below.casefold(), 1.0))
    return f"{base}/{per}", factor / size, 0.0
