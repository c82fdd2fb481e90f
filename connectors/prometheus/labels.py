"""From a label set to a series."""

from collections.abc import Mapping
from string import Formatter

from connectors.core.quantities import quantity_of, split_entity
from connectors.core.series import Series
from connectors.payloads.conventions.dialects import OWN_ENTITIES

_UNITS = {
    "celsius": "°C", "fahrenheit": "°F", "kelvin": "K", "percent": "%", "seconds": "s", "meters": "m", "grams": "g",
    "volts": "V", "amperes": "A", "watts": "W", "joules": "J", "pascals": "Pa", "hertz": "Hz", "bytes": "B",
    "lux": "lx", "ppm": "ppm",
}  # fmt: skip
_FIRST = {"job": 0, "instance": 1}


def series_of(labels: Mapping[str, str], metric: str, template: str | None) -> Series:
    """The metric comes last in the default name, so that the metrics of one device share a prefix."""
    if template is None:
        keys = sorted(labels.keys() - {"__name__"}, key=lambda key: (_FIRST.get(key, len(_FIRST)), key))
        name = "/".join([*(labels[key] for key in keys), metric])
    else:
        keys = [key for _, key, _, _ in Formatter().parse(template) if key and key in labels.keys() - {"__name__"}]
        values = {**labels, "__name__": metric}
        name = "".join(text + values.get(label or "", "") for text, label, _, _ in Formatter().parse(template))
    # `_per_second` and the like make the last word the unit of something else.
    unit = "" if "_per_" in metric else _UNITS.get(metric.removesuffix("_total").rpartition("_")[2], "")
    device, quantity = "/".join(labels[key] for key in keys), quantity_of(metric)
    if (entity := split_entity(labels.get("entity", "")))[1]:  # from Home Assistant's exporter
        device, quantity = entity
    return Series(name, unit, "counter" if metric.endswith("_total") else None, (), device, quantity)


def is_own(labels: Mapping[str, str]) -> bool:
    """Whether it is one of grangerd's results, which would be the best witness of the series that it came from."""
    return labels.get("__name__", "").startswith("grangerd_") or bool(OWN_ENTITIES.search(labels.get("entity", "")))
