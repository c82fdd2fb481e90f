"""Following a Prometheus server."""

import logging
from collections import Counter
from threading import Event

from connectors import times
from connectors.http import HttpClient, HttpError
from connectors.prometheus.query import Query, queries, server_time
from connectors.prometheus.settings import PrometheusSettings
from connectors.source import Delivery, Health, Sink

log = logging.getLogger(__name__)

_RETRY = 5 * times.SECOND


class PrometheusSource:
    """Each query has its own cursor, so one that is new or failing holds up no other."""

    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings = settings
        self._client = HttpClient(settings.url, settings)
        self.name = settings.label
        self._queries = queries(self._client, settings)
        self._positions: dict[str, int] = {}
        self._heard: set[str] = set()
        self._events: Counter[str] = Counter()
        self._health = Health(False, "not asked yet")

    def run(self, sink: Sink, stop: Event) -> None:
        self._positions = {key: int(at) for key, at in sink.cursors(self.name).items()}
        self._heard = set(self._positions)
        while not stop.is_set():
            try:
                pause, problems = self._round(sink, stop)
            except HttpError as error:
                self._events["failed_query"] += 1
                pause, problems = _RETRY, [str(error)]
            except Exception as error:
                pause, problems = _RETRY, [f"{self._client.name}: unexpected {error!r:.200}"]
            detail = "; ".join(problems)
            if detail != self._health.detail:
                log.log(logging.WARNING if detail else logging.INFO, "%s", detail or f"{self.name}: reading")
            self._health = Health(not detail, detail, dict(self._events))
            stop.wait(min(pause, self._settings.step) / times.SECOND)

    def health(self) -> Health:
        return self._health

    def probe(self) -> Health:
        """The detail follows the source's name, so it repeats the URL only if that name is another."""
        try:
            problems = [self._nothing(query) for query in self._queries if not query.matches()]
        except HttpError as error:
            problems = [str(error)]
        return Health(not problems, "; ".join(problem.removeprefix(f"{self.name}: ") for problem in problems))

    def _round(self, sink: Sink, stop: Event) -> tuple[int, list[str]]:
        """Fetch a page of each query. Returns how long to wait before the next round, and what is wrong."""
        step = self._settings.step
        # Steps that the server has yet to reach would come back empty, and be skipped for good.
        present = min(server_time(self._client), times.now()) - self._settings.delay
        pause, problems = step - present % step + 1, []
        for query in self._queries:
            if stop.is_set():
                break
            try:
                if not self._follow(query, sink, present):
                    pause = min(pause, times.SECOND)
                elif self._positions[query.key] < present:
                    pause = 0
                elif query.key not in self._heard:
                    problems.append(self._nothing(query))
            except HttpError as error:
                self._events["failed_query"] += 1
                pause = min(pause, _RETRY)
                problems.append(str(error))
        return pause, problems

    def _follow(self, query: Query, sink: Sink, present: int) -> bool:
        """False if the sink cannot take the page now. The server keeps it, so it is simply asked for again."""
        key, earliest = query.key, present - max(self._settings.backfill, 2 * self._settings.step)
        start = self._positions.get(key, earliest)
        latest = present + self._settings.step + times.HOUR
        if not earliest <= start <= latest:  # a long pause, or a clock that was wrong
            self._events["gap"] += start < earliest
            start = earliest
        page = query.page(start, max(start, present))
        if len(page.readings) or page.clashes:
            self._heard.add(key)
        if key in self._heard and page.end > start:
            rejected, samples = {"name_clash": page.clashes}, {"name_clash": page.clash}
            if not sink.commit(Delivery(self.name, page.readings, rejected, samples, {key: str(page.end)})):
                return False
        self._positions[key] = page.end
        return True

    def _nothing(self, query: Query) -> str:
        return f"{self._client.name}: the query {query.expression!r} matches no series"
