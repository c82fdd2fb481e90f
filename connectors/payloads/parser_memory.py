"""What the parser has learned and needs after a restart. It is stored as cursors, in the readings' transaction."""

from collections import OrderedDict
from collections.abc import Mapping


class ParserMemory:
    """Holds at most `size` entries; the one that has gone unused for longest makes room."""

    def __init__(self, cursors: Mapping[str, str], size: int) -> None:
        self._entries = OrderedDict(cursors)
        self._size = size
        self._changes: dict[str, str | None] = {}

    def get(self, key: str) -> str:
        """Empty if there is none."""
        if value := self._entries.get(key, ""):
            self._entries.move_to_end(key)
        return value

    def set(self, key: str, value: str) -> None:
        if self.get(key) != value:
            self._entries[key] = self._changes[key] = value
            if len(self._entries) > self._size:
                self._changes[self._entries.popitem(last=False)[0]] = None

    def take(self) -> dict[str, str | None]:
        """The changes since the last call."""
        changes, self._changes = self._changes, {}
        return changes
