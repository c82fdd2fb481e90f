"""Readings as the store holds them: by lasting series id instead of name.

Most commits hold a handful of readings, so what counts is numpy's cost per call. That is several times lower for
`take`, `put`, `argmin` and `count_nonzero` than for indexing, `min` and `any`.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from connectors.core.times import iso

_RECORD = np.dtype([("id", "<i4"), ("time", "<i8"), ("value", "<f8")])
"""A reading in the log. One that its source marked as bad has its id negated."""


class Overwritten(NamedTuple):
    """How many readings gave way to a later, different value for the same series and time, and one of them."""

    readings: int
    id: int
    time: int
    old: float
    new: float

    def example(self, name: str) -> str:
        return f"{name} at {iso(self.time)}, from {self.old:.12g} to {self.new:.12g}"


@dataclass(slots=True)
class Rows:
    id: NDArray[np.int32]
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    bad: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.id)

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Rows":
        return Rows(self.id[which], self.time[which], self.value[which], None if self.bad is None else self.bad[which])

    def between(self, start: int, end: int) -> "Rows":
        inside = (self.time >= start) & (self.time < end)
        return self if inside.all() else self.take(inside)

    def marks(self) -> NDArray[np.bool_]:
        """`bad`, spelled out even if none is."""
        return np.zeros(len(self), bool) if self.bad is None else self.bad

    def tidy(self) -> "tuple[Rows, Overwritten | None]":
        """Sorted by series and time. Of readings that share both, the last one stands."""
        same, later = self.id[1:] == self.id[:-1], self.time[1:] > self.time[:-1]
        if np.where(same, later, self.id[1:] > self.id[:-1]).all():  # as a segment's are
            return self, None
        standing, overwritten = self._standing()
        return self.take(standing), overwritten

    def distinct(self) -> "tuple[Rows, Overwritten | None]":
        """The rows that `tidy` keeps, in their own order."""
        standing, overwritten = self._standing()
        return self if len(standing) == len(self.id) else self.take(np.sort(standing)), overwritten

    def _standing(self) -> tuple[NDArray[np.intp], Overwritten | None]:
        if len(self.id) < 2:
            return np.arange(len(self.id)), None
        narrow = self.id.astype(np.uint16) if self.id[self.id.argmax()] < 2**16 else self.id  # sorted by radix
        order = np.lexsort((self.time, narrow))
        ids, time = narrow.take(order), self.time.take(order)
        repeated = (ids[1:] == ids[:-1]) & (time[1:] == time[:-1])
        if not np.count_nonzero(repeated):
            return order, None
        earlier, later = order[:-1][repeated], order[1:][repeated]
        return order[np.append(~repeated, True)], self.take(later).replacing(self.value[earlier])

    def replacing(self, old: NDArray[np.float64]) -> Overwritten | None:
        """What is overwritten if each of these rows takes the place of a value in `old`."""
        if not len(changed := np.flatnonzero(self.value != old)):
            return None
        at = changed[0]
        return Overwritten(len(changed), self.id.item(at), self.time.item(at), old.item(at), self.value.item(at))

    def starts(self) -> NDArray[np.intp]:
        """Where each series begins, in tidy rows."""
        return np.flatnonzero(np.concatenate([[True], self.id[1:] != self.id[:-1]]))

    def pack(self) -> bytes:
        """The form in the log."""
        records = np.empty(len(self), _RECORD)
        records["id"], records["time"], records["value"] = self.id, self.time, self.value
        if self.bad is not None:
            records["id"][self.bad] *= -1
        return records.tobytes()

    @staticmethod
    def unpack(data: bytes | bytearray) -> "Rows":
        records = np.frombuffer(data, _RECORD)
        bad = records["id"] < 0
        time, value = records["time"].copy(), records["value"].copy()
        return Rows(np.abs(records["id"]), time, value, bad if np.count_nonzero(bad) else None)

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(full := [part for part in parts if len(part)]) == 1:
            return full[0]
        return Rows(
            np.concatenate([part.id for part in parts]),
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.value for part in parts]),
            np.concatenate([part.marks() for part in parts]) if any(part.bad is not None for part in parts) else None,
        )


class Commit(NamedTuple):
    """What one transaction added to the log."""

    readings: int
    data: bytes
    """The rows, packed."""
    series: dict[int, Series]
    """By id, as the store now describes them."""
    overwritten: Overwritten | None
    """Those that it is known to replace: others of its own, and their series' latest."""
    repeats: int
    """How many were left out because they are stored already."""


def span(time: NDArray[np.int64]) -> tuple[int, int]:
    """The earliest and the latest of some times."""
    return time.item(time.argmin()), time.item(time.argmax())


def read_log(entries: Iterable[tuple[bytes, int]]) -> tuple[Rows, int]:
    """The rows of log entries, each given with its checksum, and the number of entries that failed it."""
    whole, broken = bytearray(), 0
    for data, checksum in entries:
        if zlib.crc32(data) == checksum:
            whole += data
        else:
            broken += 1
    return Rows.unpack(whole), broken
