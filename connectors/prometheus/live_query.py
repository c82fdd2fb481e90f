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

    def advance(self, present: int) -> bool:
        """Fetch a few pages. Returns whether there is more to fetch at once. Raises HttpError or Held."""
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
        return more or page.end < present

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
            span = max(min(_LATE_STEPS * step, _LATE_WITHIN[1]), _LATE_WITHIN[0], step)
            self._late, self._looked_again = max(position - span, earliest), present
            self._newest = {name: time for name, time in self._newest.items() if time >= self._late}
        start, self._late = self._late, None  # a failure ends the search
        page = self.query.page(start, position)
        newest = np.array([self._newest.get(one.name, -1) for one in page.readings.series], np.int64)
        late = page.readings.take(page.readings.time > newest[page.readings.index])
        if len(late):
            self._deliver(replace(page, readings=late, clashes=0), position)
        self._late = page.end if page.end < position else None
        return self._late is not None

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
        newest = np.full(len(readings.series), -1)
        np.maximum.at(newest, readings.index, readings.time)
        for one, time in zip(readings.series, newest.tolist(), strict=True):
            if time > self._newest.get(one.name, -1):
                self._newest[one.name] = time
