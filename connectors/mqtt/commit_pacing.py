"""When to read and to commit: seldom, yet without ever leaving the broker waiting on a timer.

A broker stops sending at a number of unacknowledged messages that it does not announce, often 20. That window shows
as input that stops at the same count twice running; from then on, reaching the count is reason to commit at once.
"""

INTERVAL = 0.5
"""Seconds that a message may wait for its commit."""
PAUSE = 0.02
"""Seconds without input that suggest a full window. Also the rest between reads, so that each read brings many."""

_USUAL_WINDOW = 10
_TRUSTED_FOR = 1.0
_MOST = 5000
_BIG_READ = 500
_SHORTEST_REST = 0.001


class Pacer:
    """Times are seconds on a monotonic clock."""

    def __init__(self) -> None:
        self._opened: float | None = None
        self._messages = 0
        self._unacknowledged = 0
        self._grew = 0.0
        self._previous = 0
        self._window = 0
        self._trusted_until = 0.0
        self._filling = 0.0
        """A little less than the next window is likely to need to fill."""
        self._rested = False

    def add(self, now: float, messages: int, unacknowledged: int) -> None:
        if self._opened is None:
            self._opened = now
        self._messages += messages
        if unacknowledged:
            self._unacknowledged += unacknowledged
            self._grew = now

    def rest(self, now: float, read: int) -> float:
        """Seconds to leave the connection alone after reading so many messages. A read costs as much as several."""
        if self._opened is None or not 0 < read < _BIG_READ:
            return 0
        rest = min(PAUSE, self.wait(now))
        if self._throttled(now):
            rest = min(rest, self._opened + self._filling - now)
        self._rested = rest >= _SHORTEST_REST
        return rest if self._rested else 0

    def wait(self, now: float) -> float:
        """Seconds until a commit is due, if nothing more comes."""
        if self._opened is None:
            return INTERVAL
        if self._messages >= _MOST or (self._throttled(now) and self._unacknowledged == self._window):
            return 0
        due = self._opened + INTERVAL
        if self._unacknowledged >= _USUAL_WINDOW:
            due = min(due, self._grew + PAUSE)
        return max(due - now, 0)

    def close(self, now: float) -> None:
        """The batch is being committed."""
        count = self._unacknowledged
        quiet = PAUSE if count >= _USUAL_WINDOW else INTERVAL / 2
        if count and count == self._previous and now >= self._grew + quiet:
            self._window, self._trusted_until = count, now + _TRUSTED_FOR
        if self._opened is not None:
            # A window that was full after a rest may have been full for long, with a backlog behind it.
            self._filling = (self._grew - self._opened) * (0.5 if self._rested else 0.9)
        self._rested = False
        self._opened, self._messages, self._unacknowledged, self._previous = None, 0, 0, count

    def _throttled(self, now: float) -> bool:
        return now < self._trusted_until
