"""Times for untimed messages that waited in the broker's queue, which MQTT delivers in order but without their age."""

from collections import deque
from statistics import median_low

from connectors.core.times import MINUTE, SECOND
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.tracking.streams import SendInterval, Stream

_REGULAR = 4
"""Like gaps in a row that make an interval."""
_PAUSE = 2 * SECOND
"""A queue is empty once nothing has come for this long, or once its time passes no faster than real time."""
_COARSEST = 5 * MINUTE
"""A longer interval says too little about when the messages in between were sent."""


class Backlog:
    """A device that sends at a steady interval has its queued messages counted on from its last one.

    They show how far the queue has got, and so time the other devices' messages among them.
    """

    def __init__(self, memory: ParserMemory) -> None:
        self.undated = 0
        """How many queued messages had to keep the time of their late arrival."""
        self.whole = False
        """Whether this delivery seems to hold all that is left of the queue. The transport sets it."""
        self._memory = memory
        self._heard = int(memory.get("heard") or 0)
        """The latest time given to any untimed message."""
        self._stopped = 0
        """What that was when the queue began to fill."""
        self._live: dict[Stream, list[int]] = {}
        self._queued: list[tuple[Stream, int]] = []
        self._until = 0
        """The queue is taken to be empty if nothing comes by then."""
        self._recent: deque[int] = deque(maxlen=3)
        """The latest times that were counted on. Their median is how far the queue has got."""
        self._dating = False
        """Whether the last delivery had messages that date the others."""
        self._checked = 0, 0
        """An arrival, and how far the queue had got then."""

    def expect(self, now: int, broker_started: int = 0) -> None:
        """What comes next has waited since the last message, or since the broker is known to have started."""
        self._stopped = self._heard and max(self._heard, broker_started)
        self._until, self._checked, self._dating = now + _PAUSE, (now, self._stopped), False
        self._recent.extend([self._stopped] * 3)

    def end(self) -> None:
        """What comes next is live, or follows messages that were dropped."""
        self._until = 0

    def draining(self, arrival: int) -> bool:
        return arrival <= self._until

    def saw(self, arrival: int) -> None:
        """Any message came."""
        if arrival <= self._until:
            self._until = arrival + _PAUSE

    def add(self, stream: Stream, record: int, arrival: int) -> None:
        """The record at this position in the delivery was timed on arrival."""
        if arrival <= self._until and self._stopped:
            self._queued.append((stream, record))
        else:
            self._live.setdefault(stream, []).append(record)

    def retime(self, times: list[int], now: int) -> dict[int, int]:
        """Better times for some of the delivery's records, whose `times` these are. The next delivery starts anew."""
        better = self._count_on(times) if self._queued else {}
        streams = {stream for stream, _ in self._queued}
        for stream, records in self._live.items():
            self._learn(self._interval(stream), times[records[-1]], len(records))
        latest = 0
        for stream in (*streams, *self._live):
            interval = self._interval(stream)
            latest = max(latest, interval.last)
            if interval.length or interval.stored:
                interval.stored = bool(interval.length)
                self._memory.set(f"interval/{stream.name}", f"{interval.length} {interval.last}")
        if latest:
            self._heard = min(max(self._heard, latest), max(latest, now))  # the host's clock may be set back
            self._memory.set("heard", str(self._heard))
        if self.draining(now) and (waited := now - self._checked[0]) > _PAUSE:
            if (reached := median_low(self._recent)) - self._checked[1] < 1.5 * waited:
                self.end()
            self._checked = now, reached
        self._live, self._queued = {}, []
        return better

    def _count_on(self, times: list[int]) -> dict[int, int]:
        better, earliest = {}, self._heard + 1
        dating = any(0 < self._interval(stream).length <= _COARSEST for stream, _ in self._queued)
        for stream, record in self._queued:
            interval, reached, time = self._interval(stream), median_low(self._recent), times[record]
            if interval.length:
                due = interval.last + interval.length  # unless it has missed a report, and so lags behind the others
                self.undated += due > time + interval.length // 2
                time = min(time, due if due > reached - interval.length // 2 else reached)
                self._recent.append(time)
            elif dating or self._dating:
                time = min(time, max(reached, interval.last + 1, earliest * (not interval.last)))
            else:
                self.undated += time - self._stopped > MINUTE
            better[record] = interval.last = interval.began = time
            interval.gaps = 0
        self._dating = dating
        return self._moved_up(better, times) if self.whole else better

    def _moved_up(self, better: dict[int, int], times: list[int]) -> dict[int, int]:
        """Move the times in `better`, in place, so that a whole queue ends now.

        If it is too short for the outage, the broker or the devices were away at first.
        """
        now = times[self._queued[-1][1]]
        intervals = [self._interval(stream) for stream, _ in self._queued]
        short = now - max((one.last + one.length for one in intervals if one.length), default=now)
        if short <= (now - self._stopped) // 10:
            return better
        for interval, (_, record) in zip(intervals, self._queued, strict=True):
            better[record] = interval.last = interval.began = min(better[record] + short, times[record])
        self._recent.extend([now] * 3)
        return better

    def _interval(self, stream: Stream) -> SendInterval:
        if stream.interval is None:
            length, last = map(int, (self._memory.get(f"interval/{stream.name}") or "0 0").split())
            stream.interval = SendInterval(length=length, last=last, began=last, stored=bool(length))
        return stream.interval

    @staticmethod
    def _learn(interval: SendInterval, time: int, count: int) -> None:
        """Update `interval`: `count` live messages have come since the last, and `time` is the latest one's."""
        gap = (time - interval.last) / count
        mean = (interval.last - interval.began) / interval.gaps if interval.gaps else gap
        if count > 1 or gap < 0.75 * interval.length:  # counting such messages would run ahead
            interval.length = 0
        if not interval.last or count > 1 or mean < SECOND or abs(gap - mean) > mean / 4:
            interval.began, interval.gaps = time, 0
        else:
            interval.gaps += 1
            if interval.gaps >= _REGULAR:
                interval.length = round((time - interval.began) / interval.gaps)
        interval.last = time
