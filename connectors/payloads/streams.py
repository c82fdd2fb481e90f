"""What is remembered about each topic, and about each device that speaks on it, within limits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from connectors.payloads import home_assistant
from connectors.payloads.batch import Batch, Slot
from connectors.payloads.clock import DeviceClock
from connectors.payloads.dialects import (
    AVAILABILITY,
    HOUSEKEEPING,
    VAGUE_KEY,
    Dialect,
    Layout,
    dialects_on,
)
from connectors.payloads.items import label
from connectors.payloads.settings import PLACEHOLDER, PayloadSettings, Rule
from connectors.payloads.topics import matcher
from connectors.payloads.values import Refusal, lookup
from connectors.times import DAY, HOUR, MINUTE

MAX_NAME = 400
"""Characters in a series' name, and so in a topic."""
SHARED = "shared/"
"""Before a topic, the key under which it is remembered that several devices speak on it."""

_RECENT_IDS = 200  # fewer than a one-byte message counter has
_NO_RULE = Rule.model_construct()


@dataclass(slots=True, eq=False)
class Stream:
    """One device on one topic."""

    name: str
    dialect: Dialect
    clock: DeviceClock
    identity: tuple[str, ...]
    """The fields that went into its name."""
    slots: dict[str, Slot | None] = field(default_factory=dict)
    """By key; None for a field that is no reading."""
    numbers: dict[str, int] = field(default_factory=dict)
    """The positions of the slots that hold numbers: the fast path."""
    last: tuple[Any, int] | None = None
    """The stamp and a hash of its last record."""
    skew_reported: bool = False
    offset_saved: int | None = None
    first_heard: int = 0
    heard: int = 0


@dataclass(slots=True, eq=False)
class Topic:
    name: str
    rule: Rule
    zone: ZoneInfo | None
    dialects: tuple[Dialect, ...]
    skip: bool
    discovery: bool
    availability: re.Match[str] | None
    shared: bool
    """Whether several devices have been heard on it."""
    devices: tuple[str, ...] = ()
    """The last ones heard, until then."""
    streams: dict[tuple[Dialect, str], Stream] = field(default_factory=dict)


class Streams:
    def __init__(self, settings: PayloadSettings, batch: Batch, remembered: Mapping[str, str]) -> None:
        self.topics: dict[str, Topic] = {}
        self.to_remember: dict[str, str | None] = {}
        """Changes to store with the next delivery, so that a restart names and times readings alike."""
        self._settings = settings
        self._batch = batch
        self._remembered = dict(remembered)
        self._rules = [(matcher([rule.topic]), rule) for rule in settings.rule]
        self._discovery = matcher(home_assistant.subscriptions(settings.discovery_prefix))
        self._count = 0
        self._swept = 0

    def topic(self, name: str) -> Topic:
        """A topic that is not in `topics` yet."""
        if len(name) > MAX_NAME:
            raise Refusal("long_name", f"the topic has more than {MAX_NAME} characters")
        chosen: dict[str, Any] = {}
        for pattern, rule in self._rules:
            if pattern.fullmatch(name):
                chosen |= rule.model_dump(exclude_none=True)
        zone = chosen.get("timezone", self._settings.timezone)
        topic = Topic(
            name,
            Rule(**chosen) if chosen else _NO_RULE,
            ZoneInfo(zone) if zone else None,
            dialects_on(name),
            chosen.get("skip", bool(HOUSEKEEPING.search(name))) or name.startswith(f"{self._settings.publish or '#'}/"),
            bool(self._discovery.fullmatch(name)),
            AVAILABILITY.fullmatch(name),
            SHARED + name in self._remembered,
        )
        if len(self.topics) < self._settings.max_topics:
            self.topics[name] = topic
        return topic

    def of_object(self, topic: Topic, layout: Layout, tree: dict[str, Any], arrival: int) -> Stream:
        """The stream of the device that a JSON object names."""
        dialect, device = layout.dialect, ""
        identity: tuple[str, ...] = ()
        if dialect.identity:
            identity = dialect.identity
            device = "/".join(filter(None, (label(key, tree.get(key)) for key in identity)))
        elif layout.device and (said := label(layout.device, tree[layout.device])):
            identity = (layout.device,)
            if not topic.shared and said not in topic.devices[-1:]:
                if said in topic.devices if layout.device == VAGUE_KEY else topic.devices:
                    self.share(topic, layout.device)
                topic.devices = (*topic.devices[-_RECENT_IDS:], said)
            device = said if topic.shared else ""
        return self.of_device(topic, dialect, device, tree, arrival, identity)

    def share(self, topic: Topic, key: str) -> None:
        """Note that several devices speak on a topic, and that the field `key` tells them apart."""
        topic.shared = True
        self.remember(SHARED + topic.name, key)

    def of_device(
        self,
        topic: Topic,
        dialect: Dialect,
        device: str,
        tree: dict[str, Any],
        arrival: int,
        identity: tuple[str, ...] = (),
    ) -> Stream:
        template = topic.rule.name
        if template:
            name = PLACEHOLDER.sub(lambda found: _fill(found[1], topic.name, tree), template)
            device = f"{name}/{device}" if device and not identity else name
        if (stream := topic.streams.get((dialect, device))) is None:
            if self._count >= self._settings.max_topics or topic.name not in self.topics:
                raise Refusal("too_many_topics", f"max_topics is {self._settings.max_topics}")
            if template:
                name, identity = device, (*identity, *PLACEHOLDER.findall(template))
            else:
                name = re.sub(*dialect.rename, topic.name) if dialect.rename else topic.name
                name = f"{name}/{device}" if device else name
            if len(name) > MAX_NAME:
                raise Refusal("long_name", f"the device's name has more than {MAX_NAME} characters")
            offset = int(text) if (text := self._remembered.get(f"zone/{name}")) else None
            clock = DeviceClock(int(self._remembered.get("issued", 0)), offset)
            stream = Stream(name, dialect, clock, identity, offset_saved=offset, first_heard=arrival)
            topic.streams[dialect, device] = stream
            self._count += 1
        stream.heard = arrival
        return stream

    def remember(self, key: str, value: str) -> None:
        self._remembered[key] = self.to_remember[key] = value

    def sweep(self, now: int) -> None:
        """At a limit, make room: forget what is idle, and passers-by sooner. Only between deliveries."""
        crowded = max(self._count, len(self.topics)) >= self._settings.max_topics or self._batch.full
        if not crowded or abs(now - self._swept) < MINUTE:
            return
        self._swept = now
        for topic in self.topics.values():
            for key, stream in list(topic.streams.items()):
                if now - stream.heard > (DAY if stream.heard - stream.first_heard > MINUTE else HOUR):
                    del topic.streams[key]
                    self._forget(f"zone/{stream.name}")
            if not topic.streams:
                self._forget(SHARED + topic.name)
        self.topics = {name: topic for name, topic in self.topics.items() if topic.streams}
        kept = [stream for topic in self.topics.values() for stream in topic.streams.values()]
        self._count = len(kept)
        self._batch.keep_only(slot for stream in kept for slot in stream.slots.values() if slot)
        for stream in kept:
            stream.numbers.clear()

    def _forget(self, key: str) -> None:
        if self._remembered.pop(key, None):
            self.to_remember[key] = None


def _fill(placeholder: str, topic: str, tree: dict[str, Any]) -> str:
    if placeholder == "topic":
        return topic
    if placeholder.isdecimal():
        return "".join(topic.split("/")[int(placeholder) - 1 :][:1]) or "_"
    value = lookup(tree, placeholder)
    return str(value) if isinstance(value, str | int | float) and value != "" else "_"
