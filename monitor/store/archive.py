"""What the pages read from the state folder: marks, and any series over any stored period."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from connectors.core.series import Series
from monitor.alerts.alert import Mark
from monitor.engine.views import Trace
from monitor.store.marks.mark_files import read_marks
from monitor.store.plots.bands import Bands
from monitor.store.plots.thinning import longest_spacing, plottable, thinned
from monitor.store.plots.traces import between, join_traces, readings_trace, take_rows
from monitor.store.reader import StoreReader

READ_SECONDS = 8.0
_MOST_READS = 4


class Archive:
    def __init__(self, folder: Path, bands: Bands) -> None:
        self.folder, self._bands, self._reader = folder, bands, StoreReader(folder)

    def marks(self) -> list[Mark]:
        return read_marks(self.folder)

    def series(self) -> tuple[Series, ...]:
        return self._reader.series() if self._reader.exists() else ()

    def span(self) -> tuple[int, int] | None:
        return self._reader.span() if self._reader.exists() else None

    def maintain(self, store_size: int) -> None:
        """The bands go with the readings that they belong to, and take a quarter of the store's size at most."""
        if self._bands.due():
            self._bands.flush()
            self._bands.trim((self.span() or [0])[0], store_size // 4)

    def period(self, name: str, recent: Trace | None, start: int, end: int, points: int) -> tuple[Trace, bool]:
        """About `points` rows at most, and whether they are all that there is: a read ends after `READ_SECONDS`.

        Scored steps come from the bands and from `recent`. What was not scored comes from the stored readings.
        """
        width, deadline = 2 * (end - start) // points, time.monotonic() + READ_SECONDS
        parts, rows = [], []

        def gather(traces: Iterator[Trace]) -> bool:
            for trace in traces:
                rows.append(len(trace.time))
                parts.append(thinned(trace, width) if sum(rows) > points else trace)
                if time.monotonic() > deadline:
                    return False
            return True

        complete = gather(self._bands.read(name, start, end))
        was_thinned = sum(rows) > points
        parts += [between(recent, start, end)] if recent else []
        scored = join_traces(parts)
        complete = complete and gather(self._unscored(name, scored, start, end, width * was_thinned))
        whole = join_traces(parts)
        return plottable(whole, width if max(sum(rows), len(whole.time)) > points else 0), complete

    def _unscored(self, name: str, scored: Trace, start: int, end: int, width: int) -> Iterator[Trace]:
        """The stored readings in the gaps of `scored`. Reading them decodes every series, so only gaps are read."""
        if not (span := self.span()):
            return
        longest = longest_spacing(scored)
        start, end = max(start, span[0]), min(end, span[1])
        edges = np.concatenate([[start - longest], scored.time[np.isfinite(scored.observed)], [end + 1]])
        gaps = np.flatnonzero(np.diff(edges) > max(2 * longest, 2 * width) * (len(edges) > 2))
        if not len(gaps):
            return
        # A step is labelled by its start, so its readings lie after that.
        starts, ends = np.maximum(edges[gaps] + longest / 1.5, start).astype(np.int64), edges[gaps + 1].astype(np.int64)
        cuts = np.sort(np.argsort(ends[:-1] - starts[1:])[: _MOST_READS - 1]) + 1
        for near in np.split(np.arange(len(gaps)), cuts):
            for readings in self._reader.blocks(starts[near[0]], ends[near[-1]], [name]):
                inside = readings.time < ends[np.searchsorted(starts, readings.time, "right") - 1]
                yield take_rows(readings_trace(readings.time, readings.value), inside)
