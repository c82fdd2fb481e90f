"""What the daemon shows of itself, its health above all."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from connectors.core import times
from connectors.core.times import SECOND, format_duration
from monitor.alerts.alert import Alert
from monitor.daemon.alerting.alert_log import AlertLog
from monitor.daemon.alerting.publishers import Publishers
from monitor.daemon.feeds import Feeds
from monitor.daemon.recluster import Reclusterer
from monitor.daemon.scoring.engine_loop import EngineLoop
from monitor.engine.views import Snapshot, Trace
from monitor.ingest.sink import Ingest
from monitor.outputs.clock_skew import is_skewed
from monitor.outputs.notify.alertmanager import Alertmanager
from monitor.outputs.notify.publish.topic_payloads import Results
from monitor.outputs.view import DaemonStatus, SourceStatus
from monitor.store.archive import Archive
from monitor.store.reader import StoreReader
from monitor.store.writer import Store

STUCK_SECONDS = 120.0
FIRST_READING_SECONDS = 300.0
FAILED_REFITS = 3


def scoring_problems(snapshot: Snapshot) -> Iterator[str]:
    """Their words stay the same while they last, so that they are logged and sent once."""
    if snapshot.lag > snapshot.lag_bound:
        yield f"scoring is more than {format_duration(snapshot.lag_bound)} behind the readings"
    if snapshot.unwatched:
        first = min(snapshot.unwatched)
        late = any(one.name == first and is_skewed(one) for one in snapshot.series)
        cause = "whose times are too far behind" if late else "which has no model"
        yield f"some series are not being watched, such as {first}, {cause}"


class StatusReporter:
    """The web layer's `DaemonView`."""

    def __init__(
        self,
        store: Store,
        ingest: Ingest,
        feeds: Feeds,
        engine_loop: EngineLoop,
        alert_log: AlertLog,
        clusters: Reclusterer,
    ) -> None:
        self._store, self._ingest, self._feeds = store, ingest, feeds
        self._engine_loop, self._alert_log, self._clusters = engine_loop, alert_log, clusters
        self._reader = StoreReader(store.folder)
        self._started, self._began = times.now(), time.monotonic()
        self._state_dir = str(store.folder.resolve())
        self._shown: tuple[Snapshot | None, tuple[Alert, ...], Snapshot] = None, (), Snapshot()
        self.config_ok, self.timezone = True, "UTC"
        self.archive = Archive(store.folder, engine_loop.bands)
        self.publishers = Publishers(store.instance_id, self._results)

    def status(self) -> DaemonStatus:
        sources = []
        for feed in self._feeds.running:
            counts = self._ingest.counts(feed.name)
            sources.append(SourceStatus(feed.name, feed.health(), counts.stored, counts.rejected, counts.last_reading))
        senders = self._alert_log.notifier.senders
        return DaemonStatus(
            started=self._started,
            ready=self._engine_loop.ready,
            problems=self.problems(),
            sources=tuple(sources),
            store_bytes=self._store.size(),
            store_writable=self._store.writable,
            last_tick=self._engine_loop.last_tick,
            last_refit=self._engine_loop.refits.last,
            refit_seconds=self._engine_loop.refits.seconds,
            config_ok=self.config_ok,
            backlog=self._ingest.backlog,
            store_damage=self._store.damage,
            state_dir=self._state_dir,
            store_overwritten=self._store.overwritten,
            timezone=self.timezone,
            notifiers={one.destination.name: not one.trouble for one in senders},
            pushes={
                one.destination.name: (one.succeeded, one.failed)
                for one in senders
                if isinstance(one.destination, Alertmanager)
            },
        )

    def snapshot(self) -> Snapshot:
        """With the alerts of the alert log: they outlast a restart, and include none from replayed history."""
        source, firing, shown = self._shown
        if source is not (latest := self._engine_loop.shared.snapshot()) or firing is not self._alert_log.firing:
            firing = self._alert_log.firing
            self._shown = latest, firing, (shown := replace(latest, alerts=firing))
        return shown

    def trace(self, series: str) -> Trace | None:
        return self._engine_loop.shared.trace(series)

    def past_alerts(self, series: str | None, limit: int) -> Sequence[Alert]:
        return self._reader.alerts(covering=series, firing=False, limit=limit)

    def clusters(self) -> Mapping[str, Any] | None:
        return self._clusters.latest()

    def problems(self) -> tuple[str, ...]:
        return (*self._failures(), *self._input_problems())

    def problems_without_alert(self) -> tuple[str, ...]:
        """A dead broker is one alert: the one on its silent series, where there is one."""
        if any(alert.kind == "silent" and alert.members for alert in self._alert_log.firing):
            return tuple(self._failures())
        return self.problems()

    def _results(self) -> Results | None:
        engine_loop = self._engine_loop
        current = engine_loop.ready and not engine_loop.failure and engine_loop.stalled_seconds() <= STUCK_SECONDS
        return Results(self.snapshot(), self.problems(), self.timezone) if current else None

    def _failures(self) -> Iterator[str]:
        if problem := self._ingest.problem:
            yield problem
        if self._feeds.stuck_seconds() > STUCK_SECONDS:
            yield "a write to the store has not come back"
        if failure := self._engine_loop.failure:
            yield f"the engine failed: {failure}"
        elif self._engine_loop.stalled_seconds() > STUCK_SECONDS:
            yield "the engine has stalled"
        if self._engine_loop.refits.failures_in_a_row >= FAILED_REFITS:
            yield f"refits keep failing: {self._engine_loop.refits.trouble}"
        if self._engine_loop.ready and self._engine_loop.shared.troubled:
            yield from scoring_problems(self._engine_loop.shared.snapshot())
        yield from self._alert_log.notifier.problems()

    def _input_problems(self) -> Iterator[str]:
        feeds = self._feeds.running
        unpublished = {one.settings.label: one.trouble for one in self.publishers.running}
        for feed in feeds:
            if not (health := feed.health()).up:
                yield f"{feed.name} is down: {health.detail}"
            elif trouble := unpublished.get(feed.name):
                yield f"cannot publish to {feed.name}: {trouble}"
        heard = max((self._ingest.counts(feed.name).last_reading or 0 for feed in feeds), default=0)
        if not self._engine_loop.ready or abs(times.now() - heard) < 15 * SECOND:
            return
        if series := self.snapshot().series:
            if all(one.state == "silent" for one in series):
                yield "every series is silent"
        elif not heard and time.monotonic() - self._began > FIRST_READING_SECONDS:
            yield "no reading has arrived: check the topics, the paths and the counts of refusals"
