"""What each source stored and had refused, and the few log lines that tell of it."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from connectors.times import DAY, MINUTE

log = logging.getLogger(__name__)

_EXPECTED = {"duplicate", "excluded", "retained"}
"""Counted, but nothing to warn of."""
_ADVICE = {
    "clock_ahead": "Check the device's clock, this machine's clock and the source's timezone",
    "clock_unset": "The device's clock is not set",
    "series_cap": "Known series go on. Exclude the others, or raise max_series in [ingest]",
    "too_many_states": "It looks like free text: exclude it in [ingest]",
}


class Refusals:
    """Those of one delivery, with an example for each reason."""

    def __init__(self, counts: Mapping[str, int], samples: Mapping[str, str]) -> None:
        self.counts, self.samples = +Counter(counts), dict(samples)

    def add(self, reason: str, count: int, sample: str = "") -> None:
        if count:
            self.counts[reason] += count
            self.samples.setdefault(reason, sample)


@dataclass(frozen=True, slots=True)
class Counts:
    """Since the daemon started."""

    stored: int = 0
    rejected: Mapping[str, int] = field(default_factory=dict)
    last_reading: int | None = None
    """When the source last delivered one that was stored."""


class Tally:
    """One thread at a time adds; any may read `counts`."""

    def __init__(self) -> None:
        self.counts: dict[str, Counts] = {}
        self._quiet: dict[tuple[str, str], tuple[int, int]] = {}

    def add(self, source: str, stored: int, refusals: Refusals, now: int, running_time: int) -> None:
        """A reason is logged at once, then after pauses that grow from a minute to a day."""
        old = self.counts.get(source, Counts())
        rejected = dict(Counter(old.rejected) + refusals.counts) if refusals.counts else old.rejected
        self.counts[source] = Counts(old.stored + stored, rejected, now if stored else old.last_reading)
        for reason in refusals.counts.keys() - _EXPECTED:
            until, pause = self._quiet.get((source, reason), (0, MINUTE))
            if running_time >= until:
                self._quiet[source, reason] = running_time + pause, min(4 * pause, DAY)
                sample = f", such as {refusals.samples[reason][:200]!r}" if refusals.samples.get(reason) else ""
                advice = f". {_ADVICE[reason]}" if reason in _ADVICE else ""
                log.warning("%s: %d refused so far as %s%s%s", source, rejected[reason], reason, sample, advice)
