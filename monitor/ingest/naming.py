"""The name under which a series is kept, if it is."""

import re
from collections.abc import Iterable

from connectors.core.source import GATEWAY
from monitor.engine.settings import matches
from monitor.ingest.settings import IngestSettings

MAX_TEXT = 500
"""Characters in a name, a unit or a text state."""
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


def writable(text: str) -> bool:
    return len(text) <= MAX_TEXT and not _UNWRITABLE.search(text)


class Naming:
    def __init__(self, settings: IngestSettings) -> None:
        self._settings = settings
        self._aliases = {old.rstrip("/"): new.rstrip("/") for old, new in settings.aliases.items()}
        self._patterns = {old: new for old, new in self._aliases.items() if "*" in old or "?" in old}
        self._targets = set(self._aliases.values())

    def alias(self, name: str) -> str:
        """The longest leading parts that an alias spells out are replaced; failing that, the shortest it matches."""
        heads = _heads(name) if self._aliases else []
        for head in reversed(heads):
            if head in self._aliases:
                return self._aliases[head] + name[len(head) :]
        for pattern, new in self._patterns.items():
            for head in heads:
                if matches(pattern, head):
                    return new + name[len(head) :]
        return name

    def prefix_alias(self, prefix: str) -> str:
        """The same for a device's or a gateway's prefix."""
        return self.alias(prefix.removesuffix(GATEWAY)) + GATEWAY * prefix.endswith(GATEWAY)

    def stored_alias(self, name: str) -> str:
        """The same for a name in the store, which may be the result of an alias already."""
        return name if self._targets and self._targets.intersection(_heads(name)) else self.alias(name)

    def selected(self, name: str) -> bool:
        include, exclude = self._settings.include, self._settings.exclude
        return (not include or _any(include, name)) and not _any(exclude, name)


def _heads(name: str) -> list[str]:
    return [name[: slash.start()] for slash in re.finditer("/", name)] + [name]


def _any(patterns: Iterable[str], name: str) -> bool:
    return any(matches(pattern, name) for pattern in patterns)
