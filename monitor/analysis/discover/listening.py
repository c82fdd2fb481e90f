"""Listening to a broker for a while, to see what the daemon would make of it."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from connectors.core.exceptions import InputError
from connectors.core.source import Delivery
from connectors.core.times import now
from connectors.mqtt.listen import listen
from connectors.mqtt.settings import MqttSettings
from connectors.payloads.parser import Parser
from connectors.payloads.tracking.streams import SHARED
from monitor.analysis.discover.listing import Profile, profiles

MAX_BYTES = 2**27
"""Listening ends early once this much has been heard."""

_OVERHEAD = 200

Heard = tuple[str, bytes, int, bool]
"""Topic, payload, arrival and whether it was retained."""


@dataclass(frozen=True, slots=True)
class Survey:
    found: list[Profile]
    notes: list[str]
    shared: dict[str, str]
    """From each topic on which several devices speak to the field that names them."""


def record(settings: MqttSettings, seconds: float, update: Callable[[float], None]) -> list[Heard]:
    """Ctrl-C ends it early, with what was heard so far."""
    heard: list[Heard] = []
    size, began = 0, None
    try:
        with closing(listen(settings)) as batches, suppress(KeyboardInterrupt):
            for messages in batches:
                began, arrival = began or time.monotonic(), now()
                heard += [(topic, payload, arrival, retained) for topic, payload, retained, *_ in messages]
                size += sum(len(topic) + len(payload) + _OVERHEAD for topic, payload, *_ in messages)
                done = (time.monotonic() - began) / seconds
                update(done)
                if done >= 1 or size >= MAX_BYTES:
                    break
    except InputError as error:
        raise InputError(f"{settings.label}: {error}") from None
    return heard


def survey(settings: MqttSettings, heard: list[Heard]) -> Survey:
    parser, delivery = _parse(settings, heard, {})
    shared = {key: field for key, field in delivery.cursors.items() if key.startswith(SHARED) and field}
    if shared:  # again, now that even the first message on such a topic can be told apart
        parser, delivery = _parse(settings, heard, shared)
    found = {one.name: one for one in profiles(delivery.readings)}
    # An untimed retained message is no reading, but it shows a series that reports too seldom to have been heard.
    _, remembered = _parse(settings, [(topic, payload, at, False) for topic, payload, at, old in heard if old], shared)
    for one in profiles(remembered.readings):
        found.setdefault(one.name, replace(one, readings=0, cadence=None))
    notes = [
        f"heard {len(heard)} message(s) on {len({message[0] for message in heard})} topic(s)",
        *parser.timer.notes[:10],
    ]
    notes += [f"{key.removeprefix(SHARED)}: several devices, told apart by {field}" for key, field in shared.items()]
    notes += [f"skipped {count} {what} message(s)" for what, count in parser.skipped.items()]
    notes += [f"skipped {count} as {why}, such as {delivery.samples[why]}" for why, count in delivery.rejected.items()]
    return Survey(
        [found[name] for name in sorted(found)],
        notes,
        {key.removeprefix(SHARED): field for key, field in shared.items()},
    )


def _parse(settings: MqttSettings, heard: list[Heard], remembered: dict[str, str]) -> tuple[Parser, Delivery]:
    parser = Parser(settings, remembered)
    for message in heard:
        parser.feed(*message)
    return parser, parser.take(settings.label)
