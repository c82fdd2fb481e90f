"""Joining readings from parts that were typed apart, and may disagree on whether a series is text."""

from collections.abc import Sequence
from dataclasses import replace

from connectors.readings import Readings
from connectors.series import Series

SWITCH = ("off", "on")


def join(parts: Sequence[Readings]) -> Readings:
    """A switch takes on the further states it showed elsewhere. Other text goes to `name/text`, beside the numbers."""
    if len(parts) <= 1:
        return Readings.join(parts)
    everything = [one for part in parts for one in part.series]
    states = {one.name for one in everything if one.states}
    plain = {one.name for one in everything if one.name in states and not one.states}
    if not plain:
        return Readings.join(parts)
    switches = plain - {one.name for one in everything if one.kind != "binary" and one.states[:2] != SWITCH}
    taken = {one.name for one in everything}

    def settled(one: Series) -> Series:
        if one.name in switches:
            return replace(one, kind="state", states=one.states or SWITCH)
        name = one.name
        while one.states and one.name in plain and name in taken:
            name += "/text"
        return replace(one, name=name)

    return Readings.join([replace(part, series=tuple(map(settled, part.series))) for part in parts])
