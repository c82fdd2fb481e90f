"""What each source stored and had refused, and the few log lines that tell of it."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

from connectors.core.times import DAY, MINUTE

log = logging.getLogger(__name__)

_EXPECTED = {"duplicate", "excluded", "retained", "cached"}
"""Counted, but nothing to warn of."""
_ADVICE = {
    "clock_ahead": "Check the device's clock, this machine's clock and the source's timezone",
    "clock_unset": "The device's clock is not set",
    "dropped_by_broker": "Its queue for this client was full, and those messages are lost. Raise max_queued_messages",
    "overwritten": "A series has one value for each time, and the later one stands. Check the device's clock",
    "series_cap": "Known series go on. Exclude the others, or raise max_series in [ingest]",
    "too_many_states": "It looks like free text: exclude it in [ingest]",
}


class Refusals:
    """Those of one delivery, with an example for each reason."""

    def __init__(self, counts: Mapping[str, int], samples: Mapping[str, str]) -> None:
        self.counts, self.samples = dict(counts), dict(samples)

    def add(self, reason: str, count: int, sample: str = "") -> None:
        if count:
            self.counts[reason] = self.counts.get(reason, 0) + count
            self.samples.setdefault(reason, sample)


class Counts(NamedTuple):
    """Since the daemon started."""

    stored: int
    rejected: Mapping[str, int]
    last_reading: int | None
    """When the source last delivered one that was stored."""


class SourceTally:
    """One thread at a time adds; any may read."""

    def __init__(self) -> None:
        self._counts: dict[str, Counts] = {}
        self._quiet: dict[tuple[str, str], tuple[int, int]] = {}

    def of(self, source: str) -> Counts:
        return self._counts.get(source) or Counts(0, {}, None)

    def add(self, source: str, stored: int, refusals: Refusals, now: int, running_time: int) -> None:
        total, rejected, last_reading = self.of(source)
        for reason, count in refusals.counts.items():
            if count:
                rejected = {**rejected, reason: rejected.get(reason, 0) + count}
                if reason not in _EXPECTED:
                    self._warn(source, reason, rejected[reason], refusals.samples.get(reason, ""), running_time)
        self._counts[source] = Counts(total + stored, rejected, now if stored else last_reading)

    def _warn(self, source: str, reason: str, count: int, sample: str, running_time: int) -> None:
        """A reason is logged at once, then after pauses that grow from a minute to a day."""
        until, pause = self._quiet.get((source, reason), (0, MINUTE))
        if running_time >= until:
            self._quiet[source, reason] = running_time + pause, min(4 * pause, DAY)
            example = f", such as {sample[:200]!r}" if sample else ""
            advice = f". {_ADVICE[reason]}" if reason in _ADVICE else ""
            log.warning("%s: %d refused so far as %s%s%s", source, count, reason, example, advice)
