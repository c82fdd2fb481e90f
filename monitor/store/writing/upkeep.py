"""Compaction and retention.

The log is flushed into segments that are cut where older ones begin and end, so that late readings never tie distant
stretches of time together. Segments of one stretch are then merged, which is where duplicates go.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from monitor.store.atomic import move_to_damaged, write_atomically
from monitor.store.format.rows import Rows, read_log, span
from monitor.store.format.schema import SEGMENTS
from monitor.store.format.segments import Segment, decode, encode, overlapping
from monitor.store.writing.database import Database

SEGMENT_READINGS = 600_000
MAX_PIECES = 32


class Upkeep:
    """One thread at a time may use it. Commits go on meanwhile: files are read and written outside the lock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._folder = database.folder
        self._last_id: int = database.fact("last_segment")
        self._checked = 0
        self.segments = tuple(map(Segment._make, database.query("SELECT * FROM segments ORDER BY id")))
        listed = {segment.path(self._folder) for segment in self.segments}
        for path in set(self._folder.glob(f"{SEGMENTS}/*")) - listed:
            path.unlink()

    def flush(self) -> None:
        """Move the log's oldest entries, up to a few segments' worth, into segments."""
        sizes = self._database.query("SELECT id, count FROM log ORDER BY id")
        if not sizes:
            return
        before = np.cumsum([0] + [count for _, count in sizes[:-1]])
        newest = sizes[np.searchsorted(before, 3 * SEGMENT_READINGS) - 1][0]
        entries = "SELECT data, checksum FROM log WHERE id <= ? ORDER BY id"
        rows, broken = read_log(self._database.query(entries, newest))
        edges = [
            edge
            for group in overlapping(self.segments)
            for edge in (min(one.first for one in group), max(one.last for one in group) + 1)
        ]
        self._database.copy_series()
        self._replace((), _cut(self._tidy(rows), edges), self._database.running_time(), newest)
        if broken:
            self._database.report_damage(f"{broken} commits in the store's log were damaged, and are lost")
        self._database.shrink()

    def merges(self, longest: int, due_before: int) -> Iterator[list[Segment]]:
        """The segments worth merging now. Neighbours join while they cover no more than `longest` together."""
        for stretch in _stretches(self.segments, longest):
            oldest, *newer = stretch
            if not newer:
                continue
            # Waiting until the size doubles keeps the work of a long import linear.
            if sum(one.readings for one in newer) >= oldest.readings or newer[0].stored <= due_before:
                yield stretch
            elif len(newer) > MAX_PIECES:
                yield newer

    def merge(self, segments: Sequence[Segment]) -> None:
        if loaded := {one: data for one in segments if (data := self._load(one))}:
            rows = self._tidy(Rows.join([decode(data) for data in loaded.values()]))
            self._replace(list(loaded), [rows], max(one.stored for one in loaded))

    def expire(self, taken_before: int, stored_before: int, size: int) -> list[Segment]:
        """Delete what is old by both measures, then the earliest until `size` is met. Returns those lost to size."""
        old = {one for one in self.segments if one.last < taken_before and one.stored < stored_before}
        excess = sum(one.size for one in self.segments if one not in old) - size
        crowded: list[Segment] = []
        for group in overlapping(set(self.segments) - old)[:-1]:
            if excess > 0:
                crowded += group
                excess -= sum(one.size for one in group)
        if old or crowded:
            self._replace([*old, *crowded], (), 0)
        return crowded

    def check_next(self) -> None:
        """Verify one segment, each in its turn, so that damage is found before anyone needs the data."""
        if self.segments:
            segment = next((one for one in self.segments if one.id > self._checked), self.segments[0])
            self._checked = segment.id
            self._load(segment)

    def _tidy(self, rows: Rows) -> Rows:
        rows, overwritten = rows.tidy()
        if overwritten:
            self._database.report_overwritten(overwritten)
        return rows

    def _load(self, segment: Segment) -> bytes | None:
        if (data := segment.load(self._folder)) is None:
            place = move_to_damaged(self._folder, segment.path(self._folder))
            self._replace([segment], (), 0)
            kept = f"; the file is now in {place}" if place.exists() else ""
            self._database.report_damage(segment.loss(self._folder) + kept)
        return data

    def _replace(self, old: Sequence[Segment], parts: Iterable[Rows], stored: int, log_until: int = 0) -> None:
        """Write the files, list them in one transaction, and only then delete what they replace."""
        new: list[Segment] = []
        try:
            for rows in (piece for part in parts for piece in _limited(part)):
                self._last_id += 1
                data = encode(rows)
                new.append(Segment(self._last_id, *span(rows.time), len(rows), len(data), zlib.crc32(data), stored))
                write_atomically(new[-1].path(self._folder), data)
            with self._database.transaction() as sql:
                sql.executemany("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)", new)
                sql.executemany("DELETE FROM segments WHERE id = ?", [(one.id,) for one in old])
                sql.execute("DELETE FROM log WHERE id <= ?", (log_until,))
                sql.execute("UPDATE facts SET value = ? WHERE name = 'last_segment'", (self._last_id,))
        except Exception:
            self._delete(new)
            raise
        self.segments = (*sorted(set(self.segments).difference(old)), *new)
        self._delete(old)

    def _delete(self, segments: Iterable[Segment]) -> None:
        for segment in segments:
            segment.path(self._folder).unlink(missing_ok=True)


def _cut(rows: Rows, edges: Sequence[int]) -> Iterator[Rows]:
    """The rows between each pair of edges, where there are any, in the order they had."""
    if not len(rows):
        return
    first, last = span(rows.time)
    if not (edges := [edge for edge in edges if first < edge <= last]):
        yield rows
        return
    part = np.searchsorted(edges, rows.time, side="right")
    order = np.argsort(part.astype(np.min_scalar_type(len(edges))), kind="stable")
    for start, end in pairwise(np.unique(np.cumsum([0, *np.bincount(part)]))):
        yield rows.take(order[start:end])


def _limited(rows: Rows) -> Iterator[Rows]:
    """The rows cut by time into equal parts no larger than a segment."""
    parts = -(-len(rows) // SEGMENT_READINGS)
    ranks = np.arange(1, parts) * len(rows) // parts
    return _cut(rows, np.partition(rows.time, ranks)[ranks].tolist() if parts > 1 else [])


def _stretches(segments: Iterable[Segment], longest: int) -> list[list[Segment]]:
    """Groups of overlapping segments, with small neighbours put together."""
    stretches: list[list[Segment]] = []
    first = readings = 0
    for group in overlapping(segments):
        count = sum(one.readings for one in group)
        if not stretches or readings + count > SEGMENT_READINGS or max(one.last for one in group) - first > longest:
            stretches.append([])
            first, readings = min(one.first for one in group), 0
        stretches[-1] += group
        readings += count
    return [sorted(stretch) for stretch in stretches]
