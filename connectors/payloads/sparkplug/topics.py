"""Sparkplug's topics: `spBv1.0/GROUP/TYPE/NODE[/DEVICE]`."""

ROOT = "spBv1.0"
CERTIFICATES = "$sparkplug/certificates/"
"""A Sparkplug-aware broker retains each birth under this prefix."""


def is_sparkplug(topic: str) -> bool:
    return topic.removeprefix(CERTIFICATES).startswith(f"{ROOT}/")
