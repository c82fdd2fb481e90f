"""Readings as the store holds them: by lasting series id instead of name."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_RECORD = np.dtype([("id", "<i4"), ("time", "<i8"), ("value", "<f8")])


@dataclass(frozen=True, slots=True)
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
        if len(self) < 2:
            return self
        narrow = self.id.astype(np.min_scalar_type(self.id.max()))  # numpy sorts 16 bits by radix
        rows = self.take(np.lexsort((self.time, narrow)))
        repeated = (rows.id[1:] == rows.id[:-1]) & (rows.time[1:] == rows.time[:-1])
        return rows.take(np.append(~repeated, True)) if repeated.any() else rows

    def starts(self) -> NDArray[np.intp]:
        """Where each series begins, in tidy rows."""
        return np.flatnonzero(np.concatenate([[True], self.id[1:] != self.id[:-1]]))

    def pack(self) -> bytes:
        """The form in the log."""
        records = np.empty(len(self), _RECORD)
        records["id"], records["time"], records["value"] = self.id, self.time, self.value
        return records.tobytes()

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        return Rows(
            np.concatenate([part.id for part in parts]),
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.value for part in parts]),
        )


def unpack(entries: Iterable[tuple[bytes, int]]) -> tuple[Rows, int]:
    """The rows of log entries, each given with its checksum, and the number of entries that failed it."""
    whole, broken = bytearray(), 0
    for data, checksum in entries:
        if zlib.crc32(data) == checksum:
            whole += data
        else:
            broken += 1
    records = np.frombuffer(whole, _RECORD)
    return Rows(records["id"].copy(), records["time"].copy(), records["value"].copy()), broken
