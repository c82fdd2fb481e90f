"""Times for untimed messages that waited in the broker's queue, which MQTT delivers without their age."""

from connectors.core.times import SECOND
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.streams import Beat, Stream

_REGULAR = 4
"""Like gaps in a row that make a beat."""


class Backlog:
    """A device with a steady beat whose messages are as many as its silence had beats gets them spread over it.

    With any other number some were dropped, or it was away, and nothing tells when the rest were sent.
    """

    def __init__(self, memory: ParserMemory) -> None:
        self._memory = memory
        self._stopped = int(memory.get("heard") or 0)
        """When the previous run last heard anything; 0 while no device has a beat."""
        self._records: dict[Stream, list[int]] = {}

    def add(self, stream: Stream, record: int) -> None:
        """The record at this position in the delivery was timed on arrival."""
        self._records.setdefault(stream, []).append(record)

    def respace(self, times: list[int], now: int) -> dict[int, int]:
        """Better times for some of the delivery's records, whose `times` these are. The next delivery starts anew."""
        better: dict[int, int] = {}
        for stream, records in self._records.items():
            beat = stream.beat = stream.beat or Beat(int(self._memory.get(f"beat/{stream.name}") or 0))
            first, last, count = times[records[0]], times[records[-1]], len(records)
            since = beat.last or self._stopped
            missed = (first - since) / beat.length if last - first < beat.length else 0
            if count == 1:
                self._learn(stream, beat, last)
            elif missed >= 2 and abs(missed - count) <= 1 + count / 50:
                gap = (first - since) / (count + 0.5)
                better |= {record: since + round(gap * number) for number, record in enumerate(records, 1)}
            if count > 1:
                beat.began, beat.gaps = last, 0
            beat.last = last
        if now and self._stopped:
            self._memory.set("heard", str(now))
        self._records = {}
        return better

    def _learn(self, stream: Stream, beat: Beat, time: int) -> None:
        mean = (beat.last - beat.began) / beat.gaps if beat.gaps else time - beat.last
        if not beat.last or mean < SECOND or abs(time - beat.last - mean) > mean / 4:
            beat.began, beat.gaps = time, 0
            return
        beat.gaps += 1
        if beat.gaps >= _REGULAR and beat.gaps.bit_count() == 1:  # ever more seldom, and more exact
            beat.length = round((time - beat.began) / beat.gaps)
            self._memory.set(f"beat/{stream.name}", str(beat.length))
            self._stopped = self._stopped or time
