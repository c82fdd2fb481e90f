"""The one parser: messages in, deliveries out."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from connectors.core.source import Delivery
from connectors.core.words import MISSING_WORDS, SWITCH_WORDS
from connectors.payloads.conventions import hints
from connectors.payloads.conventions.dialects import (
    LOG_LEVELS,
    SHORT_TIME_KEY,
    SPARKPLUG,
    TELLING_KEYS,
    layout,
)
from connectors.payloads.conventions.online_status import Availability
from connectors.payloads.decoding import syntaxes
from connectors.payloads.decoding.items import (
    about,
    has_short_time,
    is_log,
    label,
    labels_of,
    stamp_of,
    time_keys,
    unlabelled,
)
from connectors.payloads.decoding.leaves import Leaf, Walk, bears_on_others
from connectors.payloads.decoding.syntaxes import DeviceRecord
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.settings import PayloadSettings
from connectors.payloads.sparkplug.host import Host
from connectors.payloads.timing.backlog import Backlog
from connectors.payloads.timing.timer import Timer
from connectors.payloads.tracking.batch import Batch
from connectors.payloads.tracking.fields import Fields
from connectors.payloads.tracking.streams import Stream, Streams, Topic
from connectors.payloads.values import COMPASS, Refusal, flatten, lookup, quantity

_BARE_WORDS = {*MISSING_WORDS, *SWITCH_WORDS, "open", "opened", "close", "closed"}
_NO_KEYS: frozenset[str] = frozenset()
_NO_NUMBERS: dict[str, int] = {}
_LOG_TOPICS = ("/log", "/logs", "/logging", "/debug")


class Parser:
    """`remembered` is what earlier deliveries gave as their cursors."""

    def __init__(self, settings: PayloadSettings, remembered: Mapping[str, str] = {}) -> None:
        self.skipped: Counter[str] = Counter()
        """Messages that were understood and hold no reading, by what they were."""
        self._settings = settings
        self._memory = memory = ParserMemory(remembered, 2 * (settings.max_series + settings.max_topics))
        self._batch = Batch(settings.max_series)
        self._hints = hints.Hints(settings.max_series)
        self._availability = Availability(settings, memory)
        self._streams = Streams(settings, self._batch, memory, self._availability)
        self._fields = Fields(self._batch, self._hints, memory)
        self.backlog = Backlog(memory)
        self.timer = Timer(memory)
        self.sparkplug = Host(settings, memory)
        # The message in hand.
        self._arrival = 0
        self._retained = False

    def feed(self, name: str, payload: bytes, arrival: int, retained: bool = False) -> None:
        """Read one message. Whatever is wrong with it is counted, never raised."""
        self._arrival, self._retained = arrival, retained
        try:
            topic = self._streams.topic(name)
            if topic.role == "housekeeping" and not topic.status_topic:
                self.skipped["housekeeping"] += 1
            elif len(payload) > self._settings.max_payload:
                raise Refusal("too_large", f"max_payload is {self._settings.max_payload} bytes")
            elif topic.role == "sparkplug":
                self._sparkplug(name, payload)
            else:
                self._message(topic, payload)
        except Refusal as refusal:
            self._batch.discard()
            self._refuse(refusal, name, payload)

    def refuse(self, reason: str, sample: str) -> None:
        """Count a message that the transport did not, or could not, have read."""
        self._batch.discard()
        self._batch.reject(reason, sample)

    def take(self, source: str, cursors: Mapping[str, str | None] = {}) -> Delivery:
        """All that was fed since the last call, with the transport's own `cursors`."""
        if changed := self._hints.changed:
            topics, wild = self._streams.topics, any("+" in one or "#" in one for one in changed)
            for name in topics if wild else changed & topics.keys():
                if not changed.isdisjoint(self._hints.filters_for(name)):
                    self._fields.describe_again(topics[name])
            changed.clear()
        for record, time in self.backlog.retime(self._batch.times, self._arrival).items():
            self._batch.times[record] = time
        readings, rejected, samples = self._batch.take()
        self._streams.sweep(self._arrival)
        online, self._availability.online = self._availability.online, {}
        return Delivery(source, readings, rejected, samples, {**self._memory.take(), **cursors}, online)

    def _refuse(self, refusal: Refusal, where: str, what: bytes | float | str | None) -> None:
        sample = ""
        if refusal.reason not in self._batch.samples:
            shown = what[:60].decode(errors="replace") if isinstance(what, bytes) else what
            sample = f"{where[:100]}: {refusal.detail or (shown[:60] if isinstance(shown, str) else 'a number')}"
        self._batch.reject(refusal.reason, sample)

    def _message(self, topic: Topic, payload: bytes) -> None:
        content, availability = syntaxes.decode(payload), self._availability
        arrival = None if self._retained else self._arrival
        if topic.status_topic and availability.hear(topic.name, topic.status_topic, content, arrival):
            self.skipped["availability"] += 1
        elif topic.role != "readings":
            self._describe(topic, content)
        elif not content or content == "null":
            raise Refusal("empty", "the message holds nothing")
        elif topic.gateway and availability.is_cached(topic.name, topic.gateway, payload, arrival):
            raise Refusal("cached", "its gateway repeated it at a restart")
        elif isinstance(content, dict):
            self._object(topic, content)
        elif isinstance(content, str):
            self._text(topic, content)
        elif syntaxes.is_senml(content):
            self._records(topic, syntaxes.senml(content), "")
        elif all(isinstance(item, dict) for item in content):
            self._objects(topic, content)
        else:
            self._records(topic, [DeviceRecord(dict(flatten(content)))], "")

    def _describe(self, topic: Topic, content: object) -> None:
        self.skipped["housekeeping" if topic.role == "housekeeping" else "discovery"] += 1
        for entity in hints.discovered(content) if topic.role == "discovery" else hints.described(topic.name, content):
            self._hints.add(entity)
            self._availability.declare(entity)

    def _sparkplug(self, name: str, payload: bytes) -> None:
        news = self.sparkplug.read(name, payload, self._arrival, self._retained)
        self._availability.online |= news.online
        for refusal in news.refusals:
            self._refuse(refusal, name, None)
        if not news.records:
            self.skipped["availability" if news.online else "housekeeping"] += not news.refusals
        elif not (topic := self._streams.topic(news.sender)).rule.skip:
            for record in news.records:
                stream = self._streams.of_sender(topic, SPARKPLUG, record.device, self._arrival, measured=True)
                self._store(topic, stream, record)

    def _text(self, topic: Topic, text: str) -> None:
        word, dialect = text.strip('"'), layout(topic.dialects, _NO_KEYS).dialect
        if "=" in text and " " in text:
            self._records(topic, syntaxes.influx(text), text)
        elif (found := quantity(word)) or word.lower() in _BARE_WORDS or self._expects_words(topic, word):
            record = DeviceRecord({"": found[0] if found and not found[1] else word})
            self._store(topic, self._streams.of_sender(topic, dialect, "", self._arrival), record)
        elif dialect.skips(topic.name, "") or topic.name.endswith(_LOG_TOPICS):
            self.skipped["housekeeping"] += 1
        else:
            raise Refusal("unreadable")

    def _expects_words(self, topic: Topic, text: str) -> bool:
        if topic.rule.text is not None:
            return topic.rule.text
        points = text.lower() in COMPASS and topic.dialects[-1].meaning(topic.name)[1] == "angle"
        return points or self._hints.find(topic.name, "") is not None

    def _records(self, topic: Topic, records: Iterable[DeviceRecord | None], text: str) -> None:
        records = list(records)
        for record in records:
            if record is None:
                self._refuse(Refusal("unreadable"), topic.name, text)
            else:
                record.listed = len(records) > 1
                self._store(
                    topic, self._streams.of_sender(topic, topic.dialects[-1], record.device, self._arrival), record
                )

    def _objects(self, topic: Topic, trees: list[dict[str, Any]]) -> None:
        """A list that names several devices shows at once that the topic is shared."""
        key = None if topic.shared else layout(topic.dialects, TELLING_KEYS.intersection(trees[0])).device
        if key and key in labels_of(trees[0]) and len({label(key, tree.get(key)) for tree in trees} - {""}) > 1:
            self._streams.share(topic, key, topic.devices)
        for tree in trees:
            self._object(topic, tree, len(trees) > 1)

    def _object(self, topic: Topic, tree: dict[str, Any], listed: bool = False) -> None:
        if "level" in tree and ("message" in tree or "msg" in tree) and str(tree["level"]).lower() in LOG_LEVELS:
            self.skipped["housekeeping"] += 1
            return
        form = layout(topic.dialects, TELLING_KEYS.intersection(tree))
        body = lookup(tree, form.dialect.body) if form.dialect.body else tree
        if not isinstance(body, dict):
            raise Refusal("not_decoded", f"this {form.dialect.name} message has no {form.dialect.body}")
        stream = self._streams.of_object(topic, form, tree, self._arrival)
        times = (topic.rule.time,) if topic.rule.time else form.times
        if SHORT_TIME_KEY in tree and body is tree and has_short_time(tree):
            times, body = times if topic.rule.time else (SHORT_TIME_KEY, *times), _without_short_time(tree)
        logs = {key: one for key, one in body.items() if is_log(one)} if list in map(type, body.values()) else {}
        record = DeviceRecord(body | dict.fromkeys(logs) if logs else body, stamp_of(tree, times) if times else None)
        record.listed = listed
        self._store(topic, stream, record, bool(logs))
        for key, entries in logs.items():
            for at, entry in enumerate(entries):
                self._entry(topic, stream, key, at, entry)

    def _entry(self, topic: Topic, parent: Stream, key: str, at: int, entry: dict[str, Any]) -> None:
        """An object with a time of its own, at a position in the list under `key`."""
        labels, times = labels_of(entry), time_keys(entry)
        fields = unlabelled(entry, labels)

        def former_path() -> str:
            return "/".join([key, *(about(entry).values() or [str(at)] * (not time_keys(entry)))])

        if has_short_time(entry):
            times = [SHORT_TIME_KEY, *times]
            del fields[SHORT_TIME_KEY]
        stream = self._streams.below(topic, parent, key, labels, former_path)
        self._store(topic, stream, DeviceRecord(fields, stamp_of(entry, times), listed=True))

    def _store(self, topic: Topic, stream: Stream, record: DeviceRecord, beside_logs: bool = False) -> None:
        """Add one record to the batch. A refusal of its time costs the rest of its message nothing."""
        batch, arrival = self._batch, self._arrival
        try:
            time = self.timer.retained(topic, stream, record, arrival) if self._retained else None
        except Refusal as refusal:
            self._refuse(refusal, topic.name, "")
            return
        self._add(topic, stream, record)
        if time is None:
            readings = None if record.stamp is None else batch.unsealed()
            if beside_logs and not batch.unsealed()[0]:
                return
            try:
                time = self.timer.live(topic, stream, record, readings, arrival) - round(record.delay * 1000)
            except Refusal as refusal:
                batch.discard()
                self._refuse(refusal, topic.name, "")
                return
            untimed = readings is None or (stream.skew_reported and time == stream.clock.issued)
            if untimed and not (record.delay or record.listed):
                self.backlog.add(stream, len(batch.times), arrival)
        if stream.echoes:
            batch.drop_echoes(topic.name, arrival)
        batch.seal(time)

    def _add(self, topic: Topic, stream: Stream, record: DeviceRecord) -> None:
        numbers, slots = _NO_NUMBERS if record.units or record.bad else stream.numbers, stream.slots
        add_value, add_index = self._batch.value.append, self._batch.index.append
        rest, plain = {}, True
        for key, value in record.fields.items():
            kind = type(value)
            if (kind is float or (kind is int and -(2**63) < value < 2**63)) and key in numbers:  # the fast path
                add_value(value)
                add_index(numbers[key])
            elif kind is dict or kind is list:
                rest[key], plain = value, False
            elif slots.get(key, True):
                rest[key] = value
        if not rest:
            return
        if any(map(bears_on_others, rest)):
            self._batch.discard()
            rest, plain = record.fields, False
        for leaf in (
            map(Leaf, rest, rest.values()) if plain else Walk(rest, topic.name, stream.name, self._memory).leaves
        ):
            if record.bad or record.units:
                leaf = Leaf(leaf.path, leaf.value, record.units.get(leaf.path, ""), leaf.bad or record.bad)
            try:
                self._fields.add(topic, stream, leaf)
            except Refusal as refusal:
                self._refuse(refusal, f"{stream.name}/{leaf.path}" if leaf.path else stream.name, leaf.value)
            except OverflowError:
                self._refuse(Refusal("not_finite"), stream.name, leaf.value)


def _without_short_time(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key != SHORT_TIME_KEY}
