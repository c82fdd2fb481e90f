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

from connectors.series import Series

_RECORD = np.dtype([("id", "<i4"), ("time", "<i8"), ("value", "<f8")])


@dataclass(slots=True)
class Rows:
    id: NDArray[np.int32]
    time: NDArray[np.int64]
    value: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.id)

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Rows":
        return Rows(self.id[which], self.time[which], self.value[which])

    def between(self, start: int, end: int) -> "Rows":
        inside = (self.time >= start) & (self.time < end)
        return self if inside.all() else self.take(inside)

    def tidy(self) -> "Rows":
        """Sorted by series and time. Of readings that share both, the last one stands."""
        return self.take(self._standing())

    def distinct(self) -> "Rows":
        """The rows that `tidy` keeps, in their own order."""
        standing = self._standing()
        return self if len(standing) == len(self.id) else self.take(np.sort(standing))

    def _standing(self) -> NDArray[np.intp]:
        if len(self.id) < 2:
            return np.arange(len(self.id))
        narrow = self.id.astype(np.uint16) if self.id[self.id.argmax()] < 2**16 else self.id  # sorted by radix
        order = np.lexsort((self.time, narrow))
        ids, time = narrow.take(order), self.time.take(order)
        repeated = (ids[1:] == ids[:-1]) & (time[1:] == time[:-1])
        return order[np.append(~repeated, True)] if np.count_nonzero(repeated) else order

    def starts(self) -> NDArray[np.intp]:
        """Where each series begins, in tidy rows."""
        return np.flatnonzero(np.concatenate([[True], self.id[1:] != self.id[:-1]]))

    def pack(self) -> bytes:
        """The form in the log."""
        records = np.empty(len(self), _RECORD)
        records["id"], records["time"], records["value"] = self.id, self.time, self.value
        return records.tobytes()

    @staticmethod
    def unpack(data: bytes | bytearray) -> "Rows":
        records = np.frombuffer(data, _RECORD)
        return Rows(records["id"].copy(), records["time"].copy(), records["value"].copy())

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        return Rows(
            np.concatenate([part.id for part in parts]),
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.value for part in parts]),
        )


class Commit(NamedTuple):
    """What one transaction added to the log."""

    readings: int
    data: bytes
    """The rows, packed."""
    series: dict[int, Series]
    """By id, as the store now describes them."""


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
