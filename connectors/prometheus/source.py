"""Following a Prometheus server."""

import logging
from collections import Counter
from collections.abc import Sequence
from threading import Event

from connectors.core import times
from connectors.core.http import HttpClient, HttpError
from connectors.core.source import Delivery, Sink, SourceHealth
from connectors.prometheus.live_query import LiveQuery, StoreBusyError
from connectors.prometheus.query import Page, Query, present_on, queries
from connectors.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

_RETRY = 5 * times.SECOND
_TRIAL_STEPS = 10


class PrometheusSource:
    """Each query has its own cursor, so one that is new or failing holds up no other."""

    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings = settings
        self._client = HttpClient(settings.url, settings)
        self.name = settings.label
        self._queries = queries(self._client, settings)
        self._events: Counter[str] = Counter()
        self._health = SourceHealth(False, "not asked yet")

    def run(self, sink: Sink, stop: Event) -> None:
        live = [self._live(query, sink) for query in self._queries]
        while not stop.is_set():
            try:
                pause, problems = self._round(live, stop)
            except HttpError as error:
                self._events["failed_query"] += 1
                pause, problems = _RETRY, [str(error)]
            except Exception as error:
                pause, problems = _RETRY, [f"{self._client.name}: unexpected {error!r:.200}"]
            detail = "; ".join(problems)
            if detail != self._health.detail:
                log.log(logging.WARNING if detail else logging.INFO, "%s", detail or f"{self.name}: reading")
            events = sum((one.events for one in live), self._events)
            self._health = SourceHealth(not detail, detail, dict(events))
            stop.wait(min(pause, self._settings.step) / times.SECOND)

    def health(self) -> SourceHealth:
        return self._health

    def probe(self) -> SourceHealth:
        """Makes the calls that `run` makes. The detail follows the source's name, so it does not repeat that."""
        try:
            present = present_on(self._client, self._settings)
            problems = [problem for query in self._queries if (problem := self._try(query, present))]
        except HttpError as error:
            problems = [str(error)]
        return SourceHealth(not problems, "; ".join(problem.removeprefix(f"{self.name}: ") for problem in problems))

    def _try(self, query: Query, present: int) -> str:
        try:
            page = query.page(present - _TRIAL_STEPS * self._settings.step, present)
            if page.partial or page.clashes:
                return page.partial or f"{self._client.name}: {page.clash}"
            found = len(page.readings) or query.matches()  # a series may be too young to have a step
            return "" if found else self._nothing(query)
        except HttpError as error:
            return str(error)

    def _live(self, query: Query, sink: Sink) -> LiveQuery:
        def commit(page: Page, cursor: int) -> bool:
            rejected, samples = {"name_clash": page.clashes}, {"name_clash": page.clash}
            return sink.commit(Delivery(self.name, page.readings, rejected, samples, {query.key: str(cursor)}))

        cursor = sink.cursors(self.name).get(query.key)
        return LiveQuery(query, self._settings, int(cursor) if cursor else None, commit)

    def _round(self, live: list[LiveQuery], stop: Event) -> tuple[int, list[str]]:
        """Advance each query. Returns how long to wait before the next round, and what is wrong."""
        step, present = self._settings.step, present_on(self._client, self._settings)
        pause, problems = step - present % step + 1, []
        for one in live:
            if stop.is_set():
                break
            try:
                if one.advance(present):
                    pause = 0
                elif not one.heard and not one.partial:
                    problems.append(self._nothing(one.query))
            except StoreBusyError:
                pause = min(pause, times.SECOND)
            except HttpError as error:
                self._events["failed_query"] += 1
                pause = min(pause, _RETRY)
                problems.append(str(error))
            if one.partial:
                pause = min(pause, _RETRY)
                problems.append(one.partial)
        return pause, problems

    def _nothing(self, query: Query) -> str:
        return f"{self._client.name}: the query {query.expression!r} matches no series"


def make_source(
    settings: PrometheusSettings, siblings: Sequence[PrometheusSettings], instance_id: str
) -> PrometheusSource:
    return PrometheusSource(settings)
