"""When to send: soon for a lone change, and in few messages for a storm. Times are seconds on any steady clock."""

from dataclasses import dataclass, field
from math import inf

FIRST_RETRY = 5.0
GATHER_WAITS = 6
"""While changes keep coming, a message is held back for at most this many times `gather`."""
LONGEST_GAP = 300.0
BUSY = 1800.0
"""Each message within this time doubles the gap before the next."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pacing:
    gather: float = 0.0
    """How long a change waits for others to go with it."""
    longest_retry: float = 60.0
    resend: float | None = None
    """For a destination that forgets: how often it is sent every open alert again."""


@dataclass(slots=True)
class SendTimer:
    """Follows the changes and the attempts of one destination."""

    first_change: float = inf
    last_change: float = inf
    last_attempt: float = -inf
    retry: float = 0.0
    """The pause after the last attempt, if that failed."""
    sent: list[float] = field(default_factory=list)

    def changed(self, now: float) -> None:
        self.first_change, self.last_change = min(self.first_change, now), now

    def began(self, now: float) -> None:
        """An attempt takes all changes so far."""
        self.first_change = self.last_change = inf
        self.last_attempt = now

    def succeeded(self, now: float) -> None:
        self.retry = 0.0
        self.sent = [*(when for when in self.sent[-16:] if when > now - BUSY), now]

    def failed(self, now: float, pacing: Pacing) -> None:
        self.last_attempt, self.retry = now, min(2 * self.retry or FIRST_RETRY, pacing.longest_retry)

    def due(self, pacing: Pacing) -> float:
        if self.retry:
            return self.last_attempt + self.retry
        gathered = min(self.last_change + pacing.gather, self.first_change + GATHER_WAITS * pacing.gather)
        rested = self.sent[-1] + min(pacing.gather * 2 ** len(self.sent), LONGEST_GAP) if self.sent else -inf
        return min(max(gathered, rested), self.last_attempt + pacing.resend if pacing.resend else inf)
