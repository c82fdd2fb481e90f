"""What is kept in mind about each topic, and about each device or tag that speaks on it, within limits."""

import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from zoneinfo import ZoneInfo

from connectors.core.times import DAY, MINUTE
from connectors.payloads.conventions import hints
from connectors.payloads.conventions.dialects import (
    DEVICE_KEYS,
    DEVICE_NAME_KEYS,
    HOUSEKEEPING,
    OWN_ENTITIES,
    VAGUE_KEY,
    Dialect,
    ObjectLayout,
    dialects_on,
)
from connectors.payloads.conventions.online_status import Availability, StatusTopic
from connectors.payloads.decoding.items import is_tag_name, label
from connectors.payloads.filters import matcher
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.settings import PLACEHOLDER, PayloadSettings, Rule, own_topics
from connectors.payloads.sparkplug.topics import is_sparkplug
from connectors.payloads.tracking.batch import Batch, Slot, Unsealed
from connectors.payloads.tracking.device_clock import DeviceClock
from connectors.payloads.values import MAX_NAME, Refusal, lookup

SHARED = "shared/"
"""Before a topic, the key under which it is remembered that several devices speak on it."""

_RECENT_IDS = 200  # fewer than a one-byte message counter has
_ESTABLISHED = 4
_NO_RULE = Rule.model_construct()

Role = Literal["readings", "housekeeping", "discovery", "attribute", "sparkplug"]


@dataclass(slots=True)
class Run:
    """A stream's latest records that share a stamp."""

    stamp: int
    time: int
    """That of the last record."""
    began: int
    """The first one's arrival."""
    last: Unsealed | None
    """None if it was before a restart."""
    series: set[int] = field(default_factory=set)
    """Those of the earlier records that have a reading at `time`."""
    equal: int = 0
    changes: int = 0
    checksum: int = 0
    """Of the last values before a restart."""


@dataclass(slots=True)
class SendInterval:
    """The usual time between a stream's untimed messages."""

    length: int
    """0 while it has none."""
    last: int = 0
    began: int = 0
    """The start of its present run of like gaps."""
    gaps: int = 0
    stored: bool = False
    """Whether the memory has a length for it."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a stream's readings come from."""

    name: str
    device: str
    measured: str = ""
    """What its value is called, if it has just one."""
    former_name: str = ""
    identity: tuple[str, ...] = ()
    """The fields that went into its name."""


@dataclass(slots=True, eq=False, kw_only=True)
class Stream:
    """One device, or one tag, on one topic."""

    name: str
    origin: Origin
    dialect: Dialect
    clock: DeviceClock
    first_heard: int
    heard: int = 0
    slots: dict[str, Slot | None] = field(default_factory=dict)
    """By key; None for a field that is no reading."""
    numbers: dict[str, int] = field(default_factory=dict)
    """The positions of the slots that hold plain numbers: the fast path."""
    run: Run | None = None
    interval: SendInterval | None = None
    fast: bool = False
    """Whether it sends several readings a second, stamped in whole seconds."""
    echoes: bool = False
    skew_reported: bool = False


@dataclass(slots=True, eq=False, kw_only=True)
class Topic:
    name: str
    rule: Rule
    zone: ZoneInfo | None
    role: Role
    shared: bool
    """Whether several devices have been heard on it."""
    devices: tuple[str, ...] = ()
    """Those of its last messages, until then."""
    streams: dict[tuple[Dialect, str], Stream] = field(default_factory=dict)
    # What depends on the gateways known, as of `version`.
    version: int = -1
    dialects: tuple[Dialect, ...] = ()
    status_topic: StatusTopic | None = None
    gateway: str = ""


class Streams:
    """Past the limits, the least established are forgotten between deliveries, so a new one always finds room."""

    def __init__(
        self, settings: PayloadSettings, batch: Batch, memory: ParserMemory, availability: Availability
    ) -> None:
        self.topics: dict[str, Topic] = {}
        self._settings, self._batch, self._memory, self._availability = settings, batch, memory, availability
        self._rules = [(matcher([rule.topic]), rule) for rule in settings.rule]
        self._discovery = matcher(hints.discovery_filters(settings.discovery_prefix))
        self._own = matcher(own_topics(settings.publish or "grangerd"))
        self._count = 0
        self._most = settings.max_topics
        """The count at which this delivery has had its share of new streams."""

    def topic(self, name: str) -> Topic:
        if (topic := self.topics.get(name)) is None:
            topic = self._new_topic(name)
        if topic.version != self._availability.version:
            topic.version = self._availability.version
            topic.gateway, zigbee = self._availability.gateway_of(name)
            topic.dialects = dialects_on("zigbee2mqtt" + name.removeprefix(topic.gateway) if zigbee else name)
            topic.status_topic = None if topic.rule.skip else self._availability.status_topic(name)
        return topic

    def _new_topic(self, name: str) -> Topic:
        if len(name) > MAX_NAME:
            raise Refusal("long_name", f"the topic has more than {MAX_NAME} characters")
        chosen: dict[str, Any] = {}
        for pattern, rule in self._rules:
            if pattern.fullmatch(name):
                chosen |= rule.model_dump(exclude_none=True)
        if self._own.fullmatch(name) or OWN_ENTITIES.search(name):
            chosen["skip"] = True
        zone = chosen.get("timezone", self._settings.timezone)
        topic = Topic(
            name=name,
            rule=Rule(**chosen) if chosen else _NO_RULE,
            zone=ZoneInfo(zone) if zone else None,
            role=self._role(name, chosen.get("skip")),
            shared=bool(self._memory.get(SHARED + name)),
            devices=(first,) if (first := self._memory.get(f"first/{name}")) else (),
        )
        if len(self.topics) < 2 * self._settings.max_topics:
            self.topics[name] = topic
        return topic

    def _role(self, name: str, skip: bool | None) -> Role:
        if skip:
            return "housekeeping"
        if is_sparkplug(name):
            return "sparkplug"
        if self._discovery.fullmatch(name):
            return "discovery"
        if hints.ATTRIBUTE.fullmatch(name):
            return "attribute"
        return "housekeeping" if skip is None and HOUSEKEEPING.search(name) else "readings"

    def of_object(self, topic: Topic, layout: ObjectLayout, tree: dict[str, Any], arrival: int) -> Stream:
        """The stream of the device or tag that a JSON object names."""
        dialect, key = layout.dialect, layout.device
        if dialect.identity:
            said = "/".join(filter(None, (label(key, tree.get(key)) for key in dialect.identity)))
            return self.of_sender(topic, dialect, said, arrival, tree, dialect.identity)
        if not key or not (said := label(key, tree[key])):
            return self.of_sender(topic, dialect, "", arrival, tree)
        if not topic.shared:
            self._watch_for_others(topic, key, said, layout.flagged)
        measured = layout.valued and key not in DEVICE_KEYS and key not in DEVICE_NAME_KEYS
        return self.of_sender(topic, dialect, said if topic.shared else "", arrival, tree, (key,), measured)

    def _watch_for_others(self, topic: Topic, key: str, said: str, flagged: bool) -> None:
        """Add the device id `said` to `topic`, which becomes shared once the ids show several devices."""
        heard = topic.devices
        topic.devices = (*heard[-_RECENT_IDS:], said)
        if key != VAGUE_KEY or is_tag_name(said):
            others = heard[-1] != said if heard else flagged and key == VAGUE_KEY
        else:
            others = said in heard and heard[-1] != said
        if not heard and others:  # named from the start, which version 0.1 did not do
            self._memory.set(f"first/{topic.name}", said)
        if others:
            self.share(topic, key, heard)
        elif len(heard) == _ESTABLISHED and set(heard) == {said}:
            self._memory.set(f"first/{topic.name}", said)

    def share(self, topic: Topic, key: str, heard: tuple[str, ...]) -> None:
        """Note that the field `key` tells several devices apart on a topic, on which these were `heard` so far.

        A device that has long had the topic to itself keeps its history: its old names become its former ones.
        """
        topic.shared = True
        self._memory.set(SHARED + topic.name, key)
        if len(set(heard)) == 1 and not topic.rule.name:
            earlier, topic.streams = topic.streams, {}
            self._count -= len(earlier)
            established = self._memory.get(f"first/{topic.name}") == heard[0]
            for name in [slot.series.name for stream in earlier.values() for slot in stream.slots.values() if slot]:
                self._batch.rename(name, f"{topic.name}/{heard[0]}{name.removeprefix(topic.name)}", established)
            if issued := max((stream.clock.issued for stream in earlier.values()), default=0):
                self._memory.set("issued", str(max(issued, int(self._memory.get("issued") or 0))))

    def of_sender(
        self,
        topic: Topic,
        dialect: Dialect,
        said: str,
        arrival: int,
        tree: dict[str, Any] | None = None,
        identity: tuple[str, ...] = (),
        measured: bool = False,
    ) -> Stream:
        """`said` is what the message calls its device or, if `measured`, its value."""
        template, key = topic.rule.name, said
        if template:
            name = PLACEHOLDER.sub(lambda found: _fill(found[1], topic.name, tree or {}), template)
            key = f"{name}/{said}" if said and not identity else name
        if (stream := topic.streams.get((dialect, key))) is None:
            base = re.sub(*dialect.rename, topic.name) if dialect.rename else topic.name
            own = f"{base}/{said}" if said else base
            device = re.sub(*dialect.device, base) if dialect.device else base
            origin = Origin(own, device if measured or not said else f"{device}/{said}", said * measured, "", identity)
            if template:
                fields = [one for one in PLACEHOLDER.findall(template) if one != "topic" and not one.isdecimal()]
                device = key if fields and not measured else origin.device
                origin = replace(origin, name=key, device=device, identity=(*identity, *fields))
            elif said and said == self._memory.get(f"first/{topic.name}"):
                origin = replace(origin, former_name=base)
            stream = self._new_stream(topic, dialect, key, origin, arrival)
        stream.heard = arrival
        return stream

    def below(
        self, topic: Topic, parent: Stream, path: str, labels: dict[str, str], former: Callable[[], str]
    ) -> Stream:
        """The stream of a list's entries that have times of their own. `former` gives their path in version 0.1."""
        key = "/".join([parent.name, path, *labels.values()])
        if (stream := topic.streams.get((parent.dialect, key))) is None:
            devices = [said for one, said in labels.items() if one in DEVICE_KEYS or one in DEVICE_NAME_KEYS]
            measured = [said for said in labels.values() if said not in devices]
            was = f"{parent.origin.former_name or parent.name}/{former()}"
            device = "/".join([parent.origin.device, *devices])
            origin = Origin(key, device, "".join(measured[:1]), "" if was == key else was)
            stream = self._new_stream(topic, parent.dialect, key, origin, parent.heard)
        stream.heard = parent.heard
        return stream

    def _new_stream(self, topic: Topic, dialect: Dialect, key: str, origin: Origin, arrival: int) -> Stream:
        name, memory = origin.name, self._memory
        if self._count >= self._most:
            raise Refusal("too_many_topics", f"max_topics is {self._settings.max_topics}")
        if len(name) > MAX_NAME:
            raise Refusal("long_name", f"the device's name has more than {MAX_NAME} characters")
        offset = int(text) if (text := memory.get(f"zone/{name}")) else None
        clock = DeviceClock(int(memory.get("issued") or 0), offset)
        stream = Stream(
            name=name, origin=origin, dialect=dialect, clock=clock, first_heard=arrival, echoes=dialect.echoes
        )
        if text := memory.get(f"run/{name}"):
            stamp, time, fast, changes, checksum = map(int, text.split())
            stream.run, stream.fast = Run(stamp, time, arrival, None, changes=changes, checksum=checksum), bool(fast)
        self.topics[topic.name] = topic
        topic.streams[dialect, key] = stream
        self._count += 1
        return stream

    def sweep(self, now: int) -> None:
        """Only between deliveries. What is forgotten is learned again from the next message, or from the memory."""
        settings = self._settings
        if max(self._count, len(self.topics)) > settings.max_topics or self._batch.size > settings.max_series:
            self._keep_established(now, 3 * settings.max_topics // 4, 3 * settings.max_series // 4)
        self._most = self._count + settings.max_topics

    def _keep_established(self, now: int, most_streams: int, most_series: int) -> None:
        def standing(stream: Stream) -> tuple[bool, int]:
            return stream.heard - stream.first_heard > MINUTE and now - stream.heard < DAY, stream.heard

        kept: set[Stream] = set()
        every = [stream for topic in self.topics.values() for stream in topic.streams.values()]
        for stream in sorted(every, key=standing, reverse=True)[:most_streams]:
            if (most_series := most_series - len(stream.slots)) < 0:
                break
            kept.add(stream)
        for topic in self.topics.values():
            topic.streams = {key: stream for key, stream in topic.streams.items() if stream in kept}
        self.topics = {name: topic for name, topic in self.topics.items() if topic.streams}
        self._count = len(kept)
        slots = [slot for stream in every if stream in kept for slot in stream.slots.values() if slot]
        before = {slot: slot.at for slot in slots}
        self._batch.keep_only(slots)
        moved = {at: slot.at for slot, at in before.items()}
        for stream in kept:
            stream.numbers.clear()
            if (run := stream.run) and run.last:
                run.last = array("i", [moved.get(at, -1) for at in run.last[0]]), *run.last[1:]
                run.series = {moved.get(at, -1) for at in run.series}


def _fill(placeholder: str, topic: str, tree: dict[str, Any]) -> str:
    if placeholder == "topic":
        return topic
    if placeholder.isdecimal():
        return "".join(topic.split("/")[int(placeholder) - 1 :][:1]) or "_"
    value = lookup(tree, placeholder)
    return str(value) if isinstance(value, str | int | float) and value != "" else "_"
