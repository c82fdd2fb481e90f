"""A listening Sparkplug host: it follows births, deaths and sequence numbers, and asks for a birth that it missed."""

import json
from dataclasses import dataclass, field
from typing import Any

from connectors.core.source import GATEWAY
from connectors.core.times import HOUR, SECOND
from connectors.payloads.decoding.syntaxes import MAX_VALUES, DeviceRecord
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.settings import PayloadSettings
from connectors.payloads.sparkplug import metrics, protobuf
from connectors.payloads.sparkplug.metrics import Declared
from connectors.payloads.sparkplug.topics import CERTIFICATES, ROOT
from connectors.payloads.values import Refusal

_LEVELS = {"NBIRTH": 4, "NDATA": 4, "NDEATH": 4, "DBIRTH": 5, "DDATA": 5, "DDEATH": 5}
_FIRST_PAUSE, _LAST_PAUSE = 5 * SECOND, HOUR
"""Between requests to one node. Every host gets the births, so the pause doubles while requests do not help."""
_RECENT_SESSIONS = 8


@dataclass(slots=True)
class News:
    """What one message says."""

    sender: str = ""
    """The topic without its type: the prefix of its series."""
    records: list[DeviceRecord] = field(default_factory=list)
    online: dict[str, bool] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)


@dataclass(slots=True)
class Birth:
    """What a node or a device has declared."""

    aliases: dict[int, str] = field(default_factory=dict)
    declared: dict[str, Declared] = field(default_factory=dict)


@dataclass(slots=True)
class EdgeNode:
    name: str
    births: dict[str, Birth] = field(default_factory=dict)
    """By sender: the node's own and its devices'."""
    online: set[str] = field(default_factory=set)
    session: int | None = None
    """The `bdSeq` of its birth, if that was heard in this run."""
    next_number: int | None = None
    asked: int = 0
    pause: int = 0


class Host:
    def __init__(self, settings: PayloadSettings, memory: ParserMemory) -> None:
        self.requests: list[tuple[str, bytes]] = []
        """Rebirth requests to publish; the caller empties it."""
        self.gaps = 0
        """How often a node's messages were missed."""
        self._settings, self._memory = settings, memory
        self._nodes: dict[str, EdgeNode] = {}
        self._births = 0

    def read(self, topic: str, data: bytes, arrival: int, retained: bool) -> News:
        """Raises Refusal."""
        levels = topic.removeprefix(CERTIFICATES).split("/")
        if len(levels) < 4 or _LEVELS.get(kind := levels[2]) != len(levels):  # commands, and the states of hosts
            return News()
        payload = protobuf.decode(data, self._settings.max_payload)
        if len(payload.metrics) > MAX_VALUES:
            raise Refusal("too_large", f"more than {MAX_VALUES} values")
        node, news = self._node("/".join([*levels[:2], levels[3]])), News("/".join([*levels[:2], *levels[3:]]))
        live = not retained and not topic.startswith(CERTIFICATES)
        if live:
            self._follow(node, kind, payload, news, arrival)
        if kind.endswith("BIRTH"):
            self._learn_birth(node, news.sender, payload)
        if not kind.endswith("DEATH") and not topic.startswith(CERTIFICATES):
            self._read_metrics(node, payload, news)
        if live and any(refusal.reason == "no_birth" for refusal in news.refusals):
            self._ask_for_rebirth(node, arrival)
        return news

    def _node(self, name: str) -> EdgeNode:
        if max(len(self._nodes), self._births) > self._settings.max_topics:  # births come back from the memory
            self._nodes, self._births = {}, 0
        return self._nodes.get(name) or self._nodes.setdefault(name, EdgeNode(name))

    def _follow(self, node: EdgeNode, kind: str, payload: Any, news: News, arrival: int) -> None:
        """Note in `node` and `news` who is online, and count the messages that were missed."""
        if kind == "NDEATH":
            session = _session(payload)
            # The broker may notice the end of an old connection only after the new one's birth.
            if None in (session, node.session) or not 0 < (node.session - session) % 256 <= _RECENT_SESSIONS:
                news.online = dict.fromkeys((node.name, node.name + GATEWAY), False)
                node.online, node.next_number = set(), None
            return
        if kind == "NBIRTH":
            node.session, node.births, node.online = _session(payload), {}, set()
            self._memory.set(f"born/{node.name}", str(int(self._memory.get(f"born/{node.name}") or 0) + 1))
        elif node.next_number is None or (payload.HasField("seq") and payload.seq != node.next_number):
            self.gaps += node.next_number is not None
            self._ask_for_rebirth(node, arrival)
        node.next_number = (payload.seq + 1) % 256
        # A node is a gateway, and also a device whose word vouches for metrics that are sent only when they change.
        news.online = dict.fromkeys({node.name, node.name + GATEWAY, news.sender} - node.online, True)
        node.online.update(news.online)
        if kind == "DDEATH":
            news.online[news.sender] = False
            node.online.discard(news.sender)

    def _learn_birth(self, node: EdgeNode, sender: str, payload: Any) -> None:
        birth = Birth()
        for metric in payload.metrics:
            name = metrics.text(metric.name)
            if metric.HasField("alias"):
                birth.aliases[metric.alias] = name
            birth.declared |= {path: metrics.declared(member) for path, member in metrics.members(name, metric)}
        self._keep_birth(node, sender, birth)

    def _keep_birth(self, node: EdgeNode, sender: str, birth: Birth) -> None:
        self._births += sender not in node.births
        node.births[sender] = birth
        saved = [self._memory.get(f"born/{node.name}"), list(birth.aliases.items()), birth.declared]
        self._memory.set(f"birth/{sender}", json.dumps(saved, separators=(",", ":")))

    def _birth(self, node: EdgeNode, sender: str) -> Birth:
        """As heard, or as remembered from an earlier run unless the node was born again since."""
        if sender not in node.births:
            born, aliases, declared = json.loads(self._memory.get(f"birth/{sender}") or "[null,[],{}]")
            birth = Birth(dict(aliases), {name: Declared(*one) for name, one in declared.items()})
            node.births[sender] = birth if born == self._memory.get(f"born/{node.name}") else Birth()
            self._births += 1
        return node.births[sender]

    def _read_metrics(self, node: EdgeNode, payload: Any, news: News) -> None:
        """Add the payload's records and refusals to `news`."""
        birth = self._birth(node, news.sender)
        if birth.aliases and any(not one.name and one.alias not in birth.aliases for one in payload.metrics):
            # A birth was missed, and the aliases that are known may mean other metrics now.
            self._keep_birth(node, news.sender, birth := Birth({}, birth.declared))
        for metric in payload.metrics:
            if not (name := metrics.text(metric.name) or birth.aliases.get(metric.alias)):
                advice = "asking for it" if self._settings.publish else "set publish to ask for it, or restart the node"
                news.refusals.append(
                    Refusal("no_birth", f"a metric has only an alias, and its birth was missed; {advice}")
                )
                continue
            for path, member in metrics.members(name, metric):
                try:
                    born = birth.declared.get(path, Declared())
                    if record := metrics.record(path, member, born, metric, payload.timestamp):
                        news.records.append(record)
                except Refusal as refusal:
                    news.refusals.append(refusal)

    def _ask_for_rebirth(self, node: EdgeNode, now: int) -> None:
        if not self._settings.publish or 0 <= now - node.asked < node.pause:
            return
        node.pause = _FIRST_PAUSE if now - node.asked > 2 * _LAST_PAUSE else min(2 * node.pause, _LAST_PAUSE)
        node.asked = now
        request = protobuf.payload_class()(timestamp=now)
        request.metrics.add(name=b"Node Control/Rebirth", timestamp=now, datatype=metrics.BOOLEAN, boolean_value=True)
        _, group, name = node.name.split("/")
        self.requests.append((f"{ROOT}/{group}/NCMD/{name}", request.SerializeToString()))


def _session(payload: Any) -> Any:
    """The `bdSeq` that ties a death to its birth, or None."""
    return next((one.long_value or one.int_value for one in payload.metrics if one.name == b"bdSeq"), None)
