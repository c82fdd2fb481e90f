"""Gathers the pieces of many files into few commits."""

from collections import Counter
from threading import Event

from connectors.core.readings import Readings
from connectors.core.source import Delivery, Sink

_READINGS = 250_000
_FILES = 200


class Stopped(Exception):
    """The source was told to stop. What was not committed is read again at the next start."""


class DeliveryBuffer:
    def __init__(self, source: str, sink: Sink, stop: Event) -> None:
        self._source, self._sink, self._stop = source, sink, stop
        self._clear()

    def _clear(self) -> None:
        self.cursors: dict[str, str | None] = {}
        self._parts: list[Readings] = []
        self._rejected: Counter[str] = Counter()
        self._samples: dict[str, str] = {}

    def refuse(self, reason: str, count: int, sample: str) -> None:
        self._rejected[reason] += count
        self._samples.setdefault(reason, sample)

    def add(self, readings: Readings, key: str, cursor: str) -> None:
        """`cursor` is the position after `readings`. If they take several commits, it goes with the last."""
        while len(readings) > 3 * _READINGS:
            self._parts.append(readings.take(slice(_READINGS)))
            self.flush()
            readings = readings.take(slice(_READINGS, None))
        self.cursors[key] = cursor
        if len(readings):
            self._parts.append(readings)
        if len(self._parts) >= _FILES or sum(map(len, self._parts)) >= _READINGS or self._stop.is_set():
            self.flush()
        if self._stop.is_set():
            raise Stopped

    def flush(self) -> None:
        if self._parts or self.cursors or self._rejected:
            delivery = Delivery(self._source, Readings.join(self._parts), self._rejected, self._samples, self.cursors)
            while not self._sink.commit(delivery):
                if self._stop.wait(0.2):
                    raise Stopped
            self._clear()
