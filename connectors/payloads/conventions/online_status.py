"""What devices and gateways say about being online, and what a gateway replays from its cache when it comes back."""

import re
from dataclasses import dataclass
from itertools import accumulate
from zlib import crc32

from connectors.core.source import GATEWAY
from connectors.core.times import SECOND
from connectors.payloads.conventions.dialects import DEVICE_KEYS, TIME_KEYS, ZIGBEE2MQTT
from connectors.payloads.conventions.hints import Entity
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.settings import PayloadSettings

Words = dict[str, bool | None]
"""Whether something is online, or None if it has gone to sleep."""

_WORDS: Words = {"online": True, "offline": False, "deepsleep": None}
_TRUTH: Words = {"true": True, "false": False, "1": True, "0": False}
_HOMIE = {"ready": True, "alert": True, "sleeping": None, "init": False, "lost": False, "disconnected": False}
_Z_WAVE: Words = {"alive": True, "awake": True, "asleep": True, "dead": False, "unknown": False}
_LEVELS = "(?i:availability|available|lwt|status|state|connection)"
_TOPICS: tuple[tuple[str, Words, bool], ...] = (
    # The topic, with the prefix that it speaks for; its further words; whether it is a gateway's.
    (r"(.+)/_CLIENTS/ZWAVE_GATEWAY-[^/]*/status", _TRUTH, True),
    (r"((?:.+/)?zwave[^/]*)/driver/status", _TRUTH, True),
    (rf"(.+)/(?:bridge|gateway)/{_LEVELS}", {}, True),
    (r"((?:.+/)?zwave[^/]*(?:/[^/]+){1,2})/status", _TRUTH, False),
    (r"(.+)/\$state", _HOMIE, False),
    (r"(.+)/(?i:online)", _TRUTH, False),
    (rf"(.+)/{_LEVELS}", {}, False),
)
_NO_READINGS = {*TIME_KEYS, *DEVICE_KEYS, "state", "status", "id"}
_REPLAY_WITHIN = 90 * SECOND
_REPLAYS = 2
"""Zigbee2MQTT sends its cache when it starts, and again 30 seconds after it hears that Home Assistant is online."""
_NOT_CACHED = re.compile(rb'"(?:linkquality|elapsed)": ?\w+')


@dataclass(slots=True)
class StatusTopic:
    """A topic that tells whether something is online."""

    prefixes: set[str]
    """Of the series that it speaks for."""
    words: Words
    gateway: str | None = None
    """The base topic of the devices that may be replayed when it comes online; empty for any."""


class Availability:
    def __init__(self, settings: PayloadSettings, memory: ParserMemory) -> None:
        self.online: dict[str, bool | None] = {}
        self.version = 0
        """Grows when `status_topic` or `gateway_of` may answer differently."""
        self._memory = memory
        self._most = settings.max_topics
        self._home_assistant = {f"{settings.discovery_prefix}/status", "homeassistant/status", "hass/status"}
        self._declared: dict[str, StatusTopic] = {}
        self._restarts: dict[str, int] = {}
        self._replayed: dict[str, int] = {}
        """How often each topic has repeated itself since the last restart."""

    def status_topic(self, topic: str) -> StatusTopic | None:
        if topic in self._home_assistant:  # it only reads the devices, so its state is not theirs
            return StatusTopic(set(), _WORDS, "")
        return self._declared.get(topic) or _by_convention(topic)

    def declare(self, entity: Entity) -> None:
        """Home Assistant's discovery can name any topic and words for an entity."""
        if not entity.availability or entity.availability[0] in self._home_assistant:
            return
        topic, yes, no = entity.availability
        status_topic = self.status_topic(topic) or StatusTopic(set(), {})
        heads = accumulate(entity.topic.split("/"), "{}/{}".format)
        covered = any(head + ending in status_topic.prefixes for head in heads for ending in ("", GATEWAY))
        known = status_topic.words.get(yes) is True and status_topic.words.get(no) is False
        if not (covered and known) and max(len(self._declared), len(status_topic.prefixes)) < self._most:
            if not covered:
                status_topic.prefixes.add(entity.topic)
            status_topic.words = status_topic.words if known else _WORDS | {yes: True, no: False}
            self._declared[topic] = status_topic
            self.version += 1

    def hear(self, topic: str, status_topic: StatusTopic, content: object, arrival: int | None) -> bool:
        """Whether the message holds such a word and nothing else. `arrival` is None for a retained one."""
        word, words, alone = content, status_topic.words, True
        if isinstance(content, dict):
            word = content.get("state", content.get("status", content.get("value")))
            alone = content.keys() - _NO_READINGS <= (
                {"value"} if isinstance(content.get("value"), bool | str) else set()
            )
            if isinstance(content.get("value"), bool) and str(word).lower() in _Z_WAVE:
                words = _Z_WAVE
        if not isinstance(word, str | bool) or (said := str(word).strip('"').lower()) not in words:
            return False
        online = words[said]
        if len(self.online) < self._most:
            self.online |= dict.fromkeys(status_topic.prefixes, online)
        if status_topic.gateway and not self._memory.get(f"gateway/{status_topic.gateway}"):
            self._memory.set(
                f"gateway/{status_topic.gateway}", "zigbee2mqtt" if topic.endswith("/bridge/state") else "any"
            )
            self.version += 1
        if status_topic.gateway is not None and online and arrival is not None:
            if len(self._restarts) >= self._most:
                self._restarts.clear()
            self._restarts[status_topic.gateway], self._replayed = arrival, {}
        return alone

    def gateway_of(self, topic: str) -> tuple[str, bool]:
        """The base topic of the gateway that a topic comes through, or nothing; and whether that is Zigbee2MQTT."""
        if found := re.search(ZIGBEE2MQTT, topic):
            return topic[: found.end() - 1], True
        while topic := topic.rpartition("/")[0]:
            if kind := self._memory.get(f"gateway/{topic}"):
                return topic, kind == "zigbee2mqtt"
        return "", False

    def is_cached(self, topic: str, gateway: str, payload: bytes, arrival: int | None) -> bool:
        """Whether a gateway that has just come online only repeats what it said before. Pass each of its messages.

        `arrival` is None for a retained one.
        """
        checksum = str(crc32(_NOT_CACHED.sub(b"", payload).translate(None, b", ")))
        same = self._memory.get(f"payload/{topic}") == checksum
        self._memory.set(f"payload/{topic}", checksum)
        restart = max(self._restarts.get(gateway, 0), self._restarts.get("", 0))
        if arrival is None or arrival - restart > _REPLAY_WITHIN:
            return False
        if len(self._replayed) >= self._most:
            self._replayed.clear()
        self._replayed[topic] = self._replayed.get(topic, 0) + 1 if same else _REPLAYS + 1
        return self._replayed[topic] <= _REPLAYS


def _by_convention(topic: str) -> StatusTopic | None:
    for pattern, words, gateway in _TOPICS:
        if found := re.fullmatch(pattern, topic):
            return StatusTopic({found[1] + GATEWAY * gateway}, _WORDS | words, found[1] if gateway else None)
    return None
