"""Counting the messages that a broker dropped, of which MQTT tells a client nothing.

Mosquitto gives a message its packet id before it looks for room in the queue, so each one dropped leaves an id out.
"""

_IDS = 65_535
_IN_A_ROW = 50
"""So many ids in sequence show that a broker counts up. A full queue is longer, and comes before the first gap."""


class PacketIds:
    """Those of one connection. `spare` is how many ids a broker may spend on copies of a message that it holds back."""

    def __init__(self, spare: int = 0) -> None:
        self._spare = spare
        self._last = self._in_a_row = 0

    def skipped(self, number: int) -> int:
        """How many messages were dropped just before the one with this id."""
        gap, self._last = (number - self._last - 1) % _IDS, number
        if gap <= self._spare:
            self._in_a_row += 1
            return 0
        if number == 1 or self._in_a_row < _IN_A_ROW:  # other brokers take the lowest free id, or any
            self._in_a_row = 0
            return 0
        return gap
