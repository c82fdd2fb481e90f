"""Times for untimed messages that waited in the broker's queue, which MQTT delivers without their age."""

from connectors.core.times import SECOND
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.tracking.streams import SendInterval, Stream

_REGULAR = 4
"""Like gaps in a row that make an interval."""


class Backlog:
    """A device that sends at a steady interval gets its messages spread over its silence, if as many fit in.

    With any other number some were dropped, or it was away, and nothing tells when the rest were sent.
    """

    def __init__(self, memory: ParserMemory) -> None:
        self._memory = memory
        self._stopped = int(memory.get("heard") or 0)
        """When the previous run last heard anything; 0 while no device has a steady interval."""
        self._records: dict[Stream, list[int]] = {}

    def add(self, stream: Stream, record: int) -> None:
        """The record at this position in the delivery was timed on arrival."""
        self._records.setdefault(stream, []).append(record)

    def respace(self, times: list[int], now: int) -> dict[int, int]:
        """Better times for some of the delivery's records, whose `times` these are. The next delivery starts anew."""
        better: dict[int, int] = {}
        for stream, records in self._records.items():
            interval = stream.interval = stream.interval or SendInterval(
                int(self._memory.get(f"beat/{stream.name}") or 0)
            )
            first, last, count = times[records[0]], times[records[-1]], len(records)
            since = interval.last or self._stopped
            missed = (first - since) / interval.length if last - first < interval.length else 0
            if count == 1:
                self._learn(stream, interval, last)
            elif missed >= 2 and abs(missed - count) <= 1 + count / 50:
                gap = (first - since) / (count + 0.5)
                better |= {record: since + round(gap * number) for number, record in enumerate(records, 1)}
            if count > 1:
                interval.began, interval.gaps = last, 0
            interval.last = last
        if now and self._stopped:
            self._memory.set("heard", str(now))
        self._records = {}
        return better

    def _learn(self, stream: Stream, interval: SendInterval, time: int) -> None:
        mean = (interval.last - interval.began) / interval.gaps if interval.gaps else time - interval.last
        if not interval.last or mean < SECOND or abs(time - interval.last - mean) > mean / 4:
            interval.began, interval.gaps = time, 0
            return
        interval.gaps += 1
        if interval.gaps >= _REGULAR and interval.gaps.bit_count() == 1:  # ever more seldom, and more exact
            interval.length = round((time - interval.began) / interval.gaps)
            self._memory.set(f"beat/{stream.name}", str(interval.length))
            self._stopped = self._stopped or time
