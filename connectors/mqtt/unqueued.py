"""Estimating the QoS 0 messages that a broker did not keep while the daemon was away. They have no ids to count."""

AT_MOST_ONCE = "qos0"
"""The cursor that says when the last such message came, and their mean gap."""

_ENOUGH = 5


class Unqueued:
    """Compares how many come from the broker's queue with how many usually come in such a time."""

    def __init__(self, cursor: str) -> None:
        self.count = 0
        """Of those that came since the connection began, or since `lost`. The caller adds to it."""
        self._last, self._gap = map(float, (cursor or "0 0").split())
        self._since = 0
        """From when `count` holds only live ones; 0 until the queue is empty."""
        self._noted = 0

    def reconnected(self) -> None:
        self.count = self._since = self._noted = 0

    def lost(self, now: int) -> int:
        """Call once the queue is empty. Only the first call on a connection can give more than 0."""
        if self._since:
            return 0
        usual = (now - self._last) / self._gap if self._gap else 0
        missing, self.count, self._since = round(usual) - self.count, 0, now
        return missing if missing >= max(_ENOUGH, usual / 2) else 0

    def cursor(self, now: int) -> str | None:
        """None unless it has changed."""
        if not self._since or self.count == self._noted:
            return None
        self._last, self._noted = now, self.count
        if self.count >= _ENOUGH and now - self._since > self._gap:
            self._gap = (now - self._since) / self.count
        return f"{now} {self._gap:.3f}"
