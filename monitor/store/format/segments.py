"""Segments: Parquet files of tidy rows that never change once written.

Each column holds differences from the row before. A series whose values all have at most six decimals is held as
whole numbers of its last decimal, any other as the bits of its floats. Either way values come back exactly.
A fifth column, where there is one, plainly marks the readings that their source called bad.
"""

import errno
import io
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import iso
from monitor import checksums
from monitor.store.format.rows import Rows
from monitor.store.format.schema import SEGMENTS

_MAX_DECIMALS = 6
_SINGLE, _DOUBLE = -1, -2
"""In place of a number of decimals: the bits of a 32-bit or a 64-bit float."""


class Segment(NamedTuple):
    """A row of the `segments` table. Where two hold the same series and time, the higher id stands."""

    id: int
    first: int
    last: int
    readings: int
    size: int
    checksum: int
    stored: int

    def path(self, folder: Path) -> Path:
        return folder / SEGMENTS / f"{self.id:010}.parquet"

    def load(self, folder: Path) -> bytes | None:
        """The file's content, or None if it is gone or not what was written."""
        with _unless_lost():
            data = self.path(folder).read_bytes()
            if checksums.of_parts([data]) == self.checksum:
                return data
        return None

    def loss(self, folder: Path) -> str:
        span = f"from {iso(self.first)} to {iso(self.last)}"
        return f"{self.path(folder)} is damaged or missing: {self.readings:,} readings {span} are left out"


def open_checked(path: Path, checksum: int) -> io.BufferedIOBase | None:
    """None if the file is missing or damaged."""
    with _unless_lost(), ExitStack() as closing:
        if checksums.of_rest(file := closing.enter_context(path.open("rb"))) == checksum:
            closing.pop_all()
            return file
    return None


@contextmanager
def _unless_lost() -> Iterator[None]:
    """Leave the block quietly if a file is gone, or the disk cannot read it."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EIO):
            raise


def overlapping(segments: Iterable[Segment]) -> list[list[Segment]]:
    """The segments in groups whose stretches of time are apart, earliest first, each group in the order written."""
    groups: list[list[Segment]] = []
    last = 0
    for segment in sorted(segments, key=lambda segment: segment.first):
        if not groups or segment.first > last:
            groups.append([])
            last = segment.last
        groups[-1].append(segment)
        last = max(last, segment.last)
    return [sorted(group) for group in groups]


def encode(rows: Rows) -> bytes:
    import polars as pl

    decimals = _decimals(rows)
    with np.errstate(over="ignore", invalid="ignore"):
        whole = np.rint(rows.value * _scale(decimals)).astype(np.int64)
    single, double = decimals == _SINGLE, decimals == _DOUBLE
    whole[single] = rows.value[single].astype(np.float32).view(np.int32)
    whole[double] = rows.value[double].view(np.int64)
    columns: dict[str, np.ndarray] = {"series": rows.id, "time": rows.time, "decimals": decimals, "value": whole}
    frame = pl.DataFrame({name: np.diff(column, prepend=column.dtype.type(0)) for name, column in columns.items()})
    if rows.bad is not None and rows.bad.any():
        frame = frame.with_columns(bad=pl.Series(rows.bad))
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="zstd", statistics=False, row_group_size=len(rows))
    return buffer.getvalue()


def decode(data: bytes) -> Rows:
    import polars as pl

    columns = [column.to_numpy() for column in pl.read_parquet(io.BytesIO(data))]
    series, time, decimals, whole = (np.cumsum(column, dtype=column.dtype) for column in columns[:4])
    value = _scale(decimals)
    np.divide(whole, value, out=value)
    single, double = decimals == _SINGLE, decimals == _DOUBLE
    value[single] = whole[single].astype(np.int32).view(np.float32)
    value[double] = whole[double].view(np.float64)
    return Rows(series, time, value, *columns[4:])


def _scale(decimals: NDArray[np.int8]) -> NDArray[np.float64]:
    return np.array([10**power for power in range(_MAX_DECIMALS + 1)], np.float64)[np.maximum(decimals, 0)]


def _decimals(rows: Rows) -> NDArray[np.int8]:
    """For each row, the most compact form that holds every value of its series."""
    starts, value = rows.starts(), rows.value
    lengths = np.diff(starts, append=len(rows))
    form = np.full(len(starts), _DOUBLE, np.int8)
    with np.errstate(over="ignore"):
        for decimals in (*range(_MAX_DECIMALS + 1), _SINGLE):
            if decimals == _SINGLE:
                exact = value.astype(np.float32) == value
            else:
                whole = np.rint(value * 10**decimals)
                exact = (whole / 10**decimals == value) & (np.abs(whole) < 2**53)
            form[(form == _DOUBLE) & np.logical_and.reduceat(exact, starts)] = decimals
            if (form != _DOUBLE).all():
                break
    return np.repeat(form, lengths)
