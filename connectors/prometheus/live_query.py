"""One query, followed live: what is new, and a second look at what may have been incomplete."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from connectors.core.readings import Readings
from connectors.core.times import HOUR, MINUTE
from connectors.prometheus.query import Page, Query
from connectors.prometheus.settings import PrometheusSettings

LOOK_AGAIN_EVERY = MINUTE
_LATE_STEPS = 30
_LATE_WITHIN = 2 * MINUTE, HOUR
"""Samples are awaited for so many steps, within these bounds."""


class StoreBusyError(Exception):
    """The store cannot take a page now. The server keeps it, so it is simply asked for again."""


class LiveQuery:
    """`commit` stores a page with the position to resume from, and returns whether it could."""

    def __init__(
        self, query: Query, settings: PrometheusSettings, cursor: int | None, commit: Callable[[Page, int], bool]
    ) -> None:
        self.query = query
        self.heard = cursor is not None
        """Whether the query has ever matched anything."""
        self.partial = ""
        """Why an answer was partial, until a whole one has replaced it."""
        self.events: Counter[str] = Counter()
        self._settings, self._commit = settings, commit
        self._position = cursor
        self._partial_from: int | None = None
        """The start of the first partial answer."""
        self._late: int | None = None
        """How far the present search for late samples has got."""
        self._looked_again = 0
        self._newest: dict[str, int] = {}
        """For each series, the time of its last reading so far."""
        self._gaps: dict[str, tuple[int, int]] = {}
        """For each series that has come back after longer than samples are awaited, its readings around the gap."""
        self._gaps_due = 0
        self._awaited = max(min(_LATE_STEPS * settings.step, _LATE_WITHIN[1]), _LATE_WITHIN[0], settings.step)

    def advance(self, present: int) -> bool:
        """Fetch a few pages. Returns whether there is more to fetch at once. Raises HttpError or StoreBusyError."""
        step = self._settings.step
        backfill, start = max(self._settings.backfill, 2 * step), self._position
        if start is None or start > present + step + HOUR:  # the first run, or a clock that was wrong
            start, self._newest, self._late = present - backfill, {}, None
        self._position = start
        more = self._refetch_partial(start) | self._look_again(min(present - backfill, start), start, present)
        if self._late is not None:
            return more
        page = self.query.page(start, max(start, present))
        if page.partial:
            self._note_partial(page, start)
        if page.end > start:
            self._deliver(page, page.end)
        self._position = page.end
        return self._fill_gaps(present) or more or page.end < present

    def _refetch_partial(self, position: int) -> bool:
        """Ask again from the first partial answer on."""
        if self._partial_from is None:
            return False
        page = self.query.page(self._partial_from, position)
        if page.partial:
            self._note_partial(page, self._partial_from)
            return False
        self._store(page, page.end)
        self._partial_from, self.partial = (page.end, self.partial) if page.end < position else (None, "")
        return self._partial_from is not None

    def _look_again(self, earliest: int, position: int, present: int) -> bool:
        """Samples that reach the server by remote write may land after their step was asked for."""
        step = self._settings.step
        if self._late is None:
            catching_up = present - position > step + MINUTE
            if catching_up or abs(present - self._looked_again) < LOOK_AGAIN_EVERY:
                return False
            self._late, self._looked_again = max(position - self._awaited, earliest), present
            self._newest = {name: time for name, time in self._newest.items() if time >= earliest}
        start, self._late = self._late, None  # a failure ends the search
        page = self.query.page(start, position)
        newest = np.array([self._newest.get(one.name, -1) for one in page.readings.series], np.int64)
        late = page.readings.take(page.readings.time > newest[page.readings.index])
        if len(late):
            self._deliver(replace(page, readings=late, clashes=0), position)
        self._late = page.end if page.end < position else None
        return self._late is not None

    def _fill_gaps(self, present: int) -> bool:
        """A sender that was cut off delivers what it kept, oldest first. So all is there once its series is back."""
        if not self._gaps or present < self._gaps_due:
            return False
        # The wait comes first, so that a query that fails, or series that are always sparse, cost little.
        self._gaps_due = present + self._awaited
        starts, ends = zip(*self._gaps.values(), strict=True)
        page = self.query.page(min(starts) + 1, max(ends))
        if page.partial:
            return False
        readings = page.readings
        after, before = np.array([self._gaps.get(one.name, (0, 0)) for one in readings.series]).reshape(-1, 2).T
        missed = readings.take((readings.time > after[readings.index]) & (readings.time < before[readings.index]))
        if len(missed):
            self._deliver(replace(page, readings=missed, clashes=0), self._position or 0)
        self._gaps = {name: (max(a, page.end - 1), b) for name, (a, b) in self._gaps.items() if b > page.end}
        self._gaps_due = present if self._gaps else self._gaps_due
        return bool(self._gaps)

    def _note_partial(self, page: Page, start: int) -> None:
        self.events["partial_answer"] += 1
        self._partial_from, self.partial = start if self._partial_from is None else self._partial_from, page.partial

    def _deliver(self, page: Page, position: int) -> None:
        """The samples in a partial answer are sound, but not what an expression makes of them."""
        sound = not page.partial or self.query.is_selector
        self._store(page if sound else replace(page, readings=Readings.empty()), self._partial_from or position)

    def _store(self, page: Page, cursor: int) -> None:
        readings = page.readings
        self.heard |= bool(len(readings) or page.clashes)
        if self.heard and not self._commit(page, cursor):
            raise StoreBusyError
        oldest, newest = np.full(len(readings.series), page.end), np.full(len(readings.series), -1)
        np.minimum.at(oldest, readings.index, readings.time)
        np.maximum.at(newest, readings.index, readings.time)
        for one, first, last in zip(readings.series, oldest.tolist(), newest.tolist(), strict=True):
            if last > (known := self._newest.get(one.name, -1)):
                self._newest[one.name] = last
                if self._looked_again and 0 < known < first - self._awaited:
                    self._gaps[one.name] = self._gaps.get(one.name, (known,))[0], first
