"""The one parser: messages in, deliveries out."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from connectors.payloads import formats, home_assistant
from connectors.payloads.batch import Batch, Slot
from connectors.payloads.clock import TOLERANCE, is_date, read_stamp
from connectors.payloads.dialects import (
    ONLINE_WORDS,
    ONLINE_WORDS_BY_LEVEL,
    TELLING_KEYS,
    TIME_KEYS,
    UNIT_KEYS,
    layout,
)
from connectors.payloads.items import about, is_log, item_fields, nested_fields
from connectors.payloads.settings import SPARKPLUG_REFUSAL, SPARKPLUG_ROOT, PayloadSettings
from connectors.payloads.streams import MAX_NAME, Stream, Streams, Topic
from connectors.payloads.values import COMPASS, MISSING_WORDS, SWITCH_WORDS, Refusal, flatten, lookup, quantity
from connectors.source import Delivery
from connectors.times import MINUTE, format_duration

MAX_FIELDS = 2000
"""Different fields of one device on one topic."""

_BARE_WORDS = {*MISSING_WORDS, *SWITCH_WORDS, "open", "opened", "close", "closed"}
_NO_KEYS: frozenset[str] = frozenset()
_DEGREES = {"C": "°C", "F": "°F"}


class Parser:
    """`remembered` is what earlier deliveries gave as their cursors."""

    def __init__(self, settings: PayloadSettings, remembered: Mapping[str, str] = {}) -> None:
        self.notes: list[str] = []
        """A sentence for each device whose clock is off; the caller empties it."""
        self.skipped: Counter[str] = Counter()
        """Messages that were understood and hold no reading, by what they were."""
        self._settings = settings
        self._batch = Batch(settings.max_series)
        self._streams = Streams(settings, self._batch, remembered)
        self._hints: dict[tuple[str, str], home_assistant.Hint] = {}
        self._online: dict[str, bool] = {}
        self._issued = int(remembered.get("issued", 0))
        # The message in hand.
        self._arrival = 0
        self._retained = False
        self._mark = 0

    def feed(self, name: str, payload: bytes, arrival: int, retained: bool = False) -> None:
        """Read one message. Whatever is wrong with it is counted, never raised."""
        self._arrival, self._retained, self._mark = arrival, retained, hash(payload)
        try:
            if name.startswith(SPARKPLUG_ROOT):
                raise Refusal("sparkplug", SPARKPLUG_REFUSAL)
            topic = self._streams.topics.get(name) or self._streams.topic(name)
            if topic.skip:
                self.skipped["housekeeping"] += 1
            elif len(payload) > self._settings.max_payload:
                raise Refusal("too_large", f"max_payload is {self._settings.max_payload} bytes")
            else:
                self._message(topic, formats.decode(payload))
        except Refusal as refusal:
            self._batch.discard()
            self._refuse(refusal, name, payload)

    def refuse(self, reason: str, sample: str) -> None:
        """Count a message that the transport did not, or could not, have read."""
        self._batch.discard()
        self._batch.reject(reason, sample)

    def take(self, source: str, cursors: Mapping[str, str | None] = {}) -> Delivery:
        """All that was fed since the last call, with the transport's own `cursors`."""
        readings, rejected, samples = self._batch.take()
        self._streams.sweep(self._arrival)
        delivery = Delivery(source, readings, rejected, samples, {**self._streams.to_remember, **cursors}, self._online)
        self._streams.to_remember, self._online = {}, {}
        return delivery

    def _refuse(self, refusal: Refusal, where: str, what: bytes | float | str) -> None:
        sample = ""
        if refusal.reason not in self._batch.samples:
            shown = what[:60].decode(errors="replace") if isinstance(what, bytes) else what
            sample = f"{where[:100]}: {refusal.detail or (shown[:60] if isinstance(shown, str) else 'a number')}"
        self._batch.reject(refusal.reason, sample)

    def _message(self, topic: Topic, content: dict[str, Any] | list[Any] | str) -> None:
        if topic.discovery:
            self._learn(content)
        elif topic.availability and self._availability(topic.availability[1], topic.availability[2], content):
            self.skipped["availability"] += 1
        elif not content or content == "null":
            raise Refusal("empty", "the message holds nothing")
        elif isinstance(content, dict):
            self._object(topic, content)
        elif isinstance(content, str):
            self._text(topic, content)
        elif formats.is_senml(content):
            self._records(topic, formats.senml(content), "")
        elif all(isinstance(item, dict) for item in content):
            self._objects(topic, content)
        else:
            self._records(topic, [formats.Record(dict(flatten(content)))], "")

    def _learn(self, config: object) -> None:
        self.skipped["discovery"] += 1
        for name, key, hint in home_assistant.hints(config) if isinstance(config, dict) else ():
            if self._hints.get((name, key)) == hint or len(name) + len(key) > MAX_NAME:
                continue
            if len(self._hints) >= self._settings.max_series:
                raise Refusal("too_many_series", f"max_series is {self._settings.max_series}")
            self._hints[name, key] = hint
            for stream in topic.streams.values() if (topic := self._streams.topics.get(name)) else ():
                if slot := stream.slots.get(key):
                    self._batch.slot(slot.series.name, hint.unit, hint.kind)

    def _availability(self, prefix: str, level: str, content: object) -> bool:
        if isinstance(content, dict) and len(content) == 1:
            content = content.get("state", content.get("status"))
        word = content.strip('"').lower() if isinstance(content, str) else ""
        online = ONLINE_WORDS.get(word, ONLINE_WORDS_BY_LEVEL.get(level, {}).get(word))
        if online is not None and len(self._online) < self._settings.max_topics:
            self._online[prefix] = online
        return online is not None

    def _text(self, topic: Topic, text: str) -> None:
        if "=" in text and " " in text:
            self._records(topic, formats.influx(text), text)
        else:
            text = text.strip('"')
            dialect = layout(topic.dialects, _NO_KEYS).dialect
            if quantity(text) or text.lower() in _BARE_WORDS or self._expects_words(topic, text):
                stream = self._streams.of_device(topic, dialect, "", {}, self._arrival)
                self._store(topic, stream, {"": text}, None, {})
            elif dialect.skips(topic.name, ""):
                self.skipped["housekeeping"] += 1
            else:
                raise Refusal("unreadable")

    def _expects_words(self, topic: Topic, text: str) -> bool:
        if topic.rule.text is not None:
            return topic.rule.text
        points = text.lower() in COMPASS and topic.dialects[-1].meaning(topic.name)[1] == "angle"
        return points or (topic.name, "") in self._hints

    def _records(self, topic: Topic, records: Iterable[formats.Record | None], text: str) -> None:
        for record in records:
            if record is None:
                self._refuse(Refusal("unreadable"), topic.name, text)
            else:
                stream = self._streams.of_device(topic, topic.dialects[-1], record.device, {}, self._arrival)
                self._store(topic, stream, record.fields, record.stamp, record.units, round(record.delay * 1000))

    def _objects(self, topic: Topic, trees: list[dict[str, Any]]) -> None:
        """A list that names several devices shows at once that the topic is shared."""
        key = None if topic.shared else layout(topic.dialects, TELLING_KEYS.intersection(trees[0])).device
        if key and len({about(tree).get(key) for tree in trees} - {None}) > 1:
            self._streams.share(topic, key)
        for tree in trees:
            self._object(topic, tree)

    def _object(self, topic: Topic, tree: dict[str, Any]) -> None:
        form = layout(topic.dialects, TELLING_KEYS.intersection(tree))
        body = lookup(tree, form.dialect.body) if form.dialect.body else tree
        if not isinstance(body, dict):
            raise Refusal("not_decoded", f"this {form.dialect.name} message has no {form.dialect.body}")
        stream = self._streams.of_object(topic, form, tree, self._arrival)
        units = _stated_units(form.units, body) if form.units else {}
        stamp = _stamp(tree, (topic.rule.time,) if topic.rule.time else form.times)
        for key, logged in self._store(topic, stream, body, stamp, units):
            for item in logged:
                stamp = _stamp(item, [one for one in TIME_KEYS if one in item])
                self._store(topic, stream, dict(item_fields(item, key)), stamp, units)

    def _store(
        self, topic: Topic, stream: Stream, fields: dict[str, Any], stamp: Any, units: dict[str, str], delay: int = 0
    ) -> list[tuple[str, list[dict[str, Any]]]]:
        """Add one record to the batch. Returns the lists in it whose objects have times of their own."""
        self._mark += 1
        numbers, add_value, add_index = stream.numbers, self._batch.value.append, self._batch.index.append
        logs = []
        try:
            time = self._time(topic, stream, stamp) - delay
        except Refusal as refusal:  # of this record alone
            self._refuse(refusal, topic.name, "")
            return [(key, value) for key, value in fields.items() if is_log(value)]
        for key, value in fields.items():
            kind = type(value)
            if (kind is float or (kind is int and -(2**63) < value < 2**63)) and key in numbers:
                add_value(value)
                add_index(numbers[key])
            elif kind is not dict and kind is not list:
                self._field(topic, stream, key, value, units)
            elif is_log(value):
                logs.append((key, value))
            else:
                for path, leaf in nested_fields(value, key):
                    self._field(topic, stream, path, leaf, units)
        if stream.dialect.echoes:
            self._batch.drop_echoes(topic.name, self._arrival)
        self._batch.seal(time)
        return logs

    def _field(self, topic: Topic, stream: Stream, key: str, value: float | str | None, units: dict[str, str]) -> None:
        if value is None:
            return
        try:
            if slot := stream.slots[key] if key in stream.slots else self._slot(topic, stream, key, units):
                self._batch.add(slot, value)
                if slot.numeric:
                    stream.numbers[key] = slot.at
        except Refusal as refusal:
            self._refuse(refusal, f"{stream.name}/{key}" if key else stream.name, value)
        except OverflowError:
            self._refuse(Refusal("not_finite"), stream.name, value)

    def _slot(self, topic: Topic, stream: Stream, key: str, units: dict[str, str]) -> Slot | None:
        name = f"{stream.name}/{key}" if key else stream.name
        if len(name) > MAX_NAME:
            raise Refusal("long_name", f"a name has more than {MAX_NAME} characters")
        if len(stream.slots) >= MAX_FIELDS:
            raise Refusal("too_many_fields", f"more than {MAX_FIELDS} different fields")
        slot = None
        if not (key in stream.identity or key == topic.rule.time or stream.dialect.skips(name, key)):
            unit, kind = stream.dialect.meaning(name)
            unit = units.get(key) or unit
            if hint := self._hints.get((topic.name, key)):
                unit, kind = hint.unit or unit, hint.kind or kind
            slot = self._batch.slot(name, unit, kind)
        stream.slots[key] = slot
        return slot

    def _time(self, topic: Topic, stream: Stream, raw: Any) -> int:
        arrival, clock = self._arrival, stream.clock
        read = None if raw is None or topic.rule.time == "arrival" else read_stamp(raw, topic.zone, arrival)
        if self._retained:
            if read is None or not read[1]:
                raise Refusal("retained", "a retained message without a full time may be of any age")
            return read[0]
        if read is None:
            time = clock.on_arrival(arrival)
        else:
            stamp, zoned = read
            if stream.last == (stamp, self._mark) and is_date(stamp):
                raise Refusal("duplicate", "the same message again")
            stream.last = stamp, self._mark
            time = clock.zoned(stamp, arrival, stream.dialect.prompt) if zoned else clock.zoneless(stamp, arrival)
            if time == stamp:
                return time
            self._note_clock(stream, zoned)
        if clock.issued > arrival and clock.issued > self._issued:  # or a quick restart would give these times again
            self._issued = clock.issued
            self._streams.to_remember["issued"] = str(clock.issued)
        return time

    def _note_clock(self, stream: Stream, zoned: bool) -> None:
        clock = stream.clock
        if clock.offset != stream.offset_saved:
            stream.offset_saved = clock.offset
            self._streams.remember(f"zone/{stream.name}", str(clock.offset))
        if abs(clock.skew) > TOLERANCE and not stream.skew_reported:
            stream.skew_reported = True
            skew = format_duration(round(abs(clock.skew) / MINUTE) * MINUTE)
            self.notes.append(
                f"the clock of {stream.name!r} is {skew} {'ahead' if clock.skew > 0 else 'behind'}, so its readings "
                f"are timed on arrival{'' if zoned else '; if it shows local time, set timezone'}"
            )


def _stamp(tree: dict[str, Any], paths: Sequence[str]) -> Any:
    """Of several time fields, the first that holds a date: another may be an uptime or a time of day."""
    first = None
    for path in paths:
        raw = tree[path] if path in tree else lookup(tree, path)
        if len(paths) == 1 or ((read := read_stamp(raw, None, 0)) and is_date(read[0])):
            return raw
        first = raw if first is None else first
    return first


def _stated_units(keys: tuple[str, ...], body: dict[str, Any]) -> dict[str, str]:
    """The units that sibling fields, such as Tasmota's `TempUnit`, give to the fields of `body`."""
    stated = [(UNIT_KEYS[key], _DEGREES.get(unit, unit)) for key in keys if isinstance(unit := body.get(key), str)]
    return {path: unit for path, _ in flatten(body) for pattern, unit in stated if re.search(pattern, path)}
