"""The daemon's parts, and how they start, change and stop together."""

import logging
from collections.abc import Callable
from importlib.metadata import version

from connectors.core import times
from connectors.core.exceptions import InputError
from connectors.core.times import SECOND, format_duration
from monitor import allocator
from monitor.config import Config
from monitor.config.destinations import destinations
from monitor.daemon.alerting.alert_log import AlertLog
from monitor.daemon.alerting.notifier import Notifier
from monitor.daemon.feeds import Feeds
from monitor.daemon.host import systemd
from monitor.daemon.host.clock import HostClock
from monitor.daemon.recluster import Reclusterer
from monitor.daemon.reporter import StatusReporter
from monitor.daemon.schedule import Schedule
from monitor.daemon.scoring.engine_loop import EngineLoop
from monitor.ingest.sink import Ingest
from monitor.outputs.display import printable
from monitor.outputs.web.serving.server import WebServer
from monitor.outputs.web.settings import WebSettings
from monitor.store.writer import Store

log = logging.getLogger(__name__)

STOP_SECONDS = 10.0
"""The longest wait for each part. Together they stay well within systemd's 90 s."""
STALL_SECONDS = 600.0
HEALTH_EVERY = 10 * SECOND


class Daemon:
    """Its methods belong to the main thread. Nothing here waits for the engine, which loads in its own."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._store = Store(config.state_dir, config.store)
        try:
            self._ingest = Ingest(self._store, config.ingest)
            self._feeds = Feeds(self._ingest, self._store.instance_id)
            self._first_feeds = self._feeds.plan(config)
            self._first_destinations = destinations(config)
            self._notifier = Notifier(config.state_dir)
            self._alert_log = AlertLog(self._store, self._notifier)
            self._engine_loop = EngineLoop(config, self._store, self._ingest, self._feeds, self._alert_log)
            self._clusters = Reclusterer(config.state_dir)
            self.view = StatusReporter(
                self._store, self._ingest, self._feeds, self._engine_loop, self._alert_log, self._clusters
            )
            self.view.timezone = config.timezone
            self.web = WebServer(config.web, self.view)
        except InputError:
            self._store.close()
            raise
        self._clock, self._schedule = HostClock(), Schedule()
        self._problems: tuple[str, ...] = ()
        self._running = False

    @property
    def url(self) -> str:
        """With the port that was really bound."""
        return f"{self.config.web.local_url.rpartition(':')[0]}:{self.web.port}"

    def start(self) -> None:
        self.web.start()
        self._running = True
        log.info("grangerd %s serves %s and keeps its state in %s", version("grangerd"), self.url, self._store.folder)
        self._notifier.switch_to(self._first_destinations)
        self._feeds.switch_to(self._first_feeds, STOP_SECONDS)
        self.view.publishers.switch_to(self.config.mqtt, STOP_SECONDS)
        self._schedule.every("engine", SECOND, self._engine_loop.tick, first=0)
        self._schedule.every("save", 10 * SECOND, self._engine_loop.save_if_due)
        self._schedule.every("store", 10 * SECOND, self._tidy)
        self._schedule.every("health", HEALTH_EVERY, self._report_health)
        self._schedule_clustering()
        self._schedule.start()

    def check_clock(self) -> None:
        if jump := self._clock.jump():
            direction = "forward" if jump > 0 else "back"
            log.warning("this machine's clock jumped %s by %s", direction, format_duration(abs(jump)))
            self._schedule.clock_jumped()

    def stuck(self, commit_seconds: float) -> bool:
        """Whether only a restart can help. A source that is down, a full disk and a slow refit do not count."""
        return self._feeds.stuck_seconds() > commit_seconds or self._engine_loop.stalled_seconds() > STALL_SECONDS

    def reload(self, read: Callable[[], Config]) -> None:
        """All that can fail comes first, so that bad settings change nothing. Unchanged parts are not disturbed."""
        old = self.config
        try:
            new = read()
            if new.state_dir != old.state_dir:
                raise InputError("state_dir changes only with a restart")
            feeds = self._feeds.plan(new)
            new_destinations = destinations(new)
            if new.web != old.web or new.web.cert_file or new.web.has_password:  # their files may be new
                self._replace_web(new.web)
        except Exception as error:
            log.error("the old settings stay: %s", error, exc_info=not isinstance(error, InputError))
            self.view.config_ok = False
            return
        self.config, self.view.config_ok, self.view.timezone = new, True, new.timezone
        self._store.configure(new.store)
        if new.ingest != old.ingest:
            self._ingest.configure(new.ingest)
        self._engine_loop.configure(new)
        self._feeds.switch_to(feeds, STOP_SECONDS)
        self._notifier.switch_to(new_destinations)
        self.view.publishers.switch_to(new.mqtt, STOP_SECONDS)
        if new.cluster.every != old.cluster.every:
            self._schedule_clustering()
        log.info("the settings were reloaded")

    def stop(self) -> None:
        self._schedule.stop()
        self._clusters.stop()
        self.view.publishers.switch_to([], STOP_SECONDS)
        self._feeds.switch_to([], STOP_SECONDS)
        self._engine_loop.stop(STOP_SECONDS)
        self._alert_log.store_wording()
        self._notifier.stop(STOP_SECONDS)
        self.web.stop()
        self._engine_loop.bands.close()
        self._store.close()
        if self._running:
            log.info("stopped")

    def _replace_web(self, settings: WebSettings) -> None:
        web = WebServer(settings, self.view)
        self.web.stop()
        try:
            web.start()
        except InputError:
            self.web.start()
            raise
        self.web = web

    def _schedule_clustering(self) -> None:
        if every := self.config.cluster.every:
            self._schedule.every(
                "cluster", every, lambda: self._clusters.run(self.config), first=self._clusters.first_wait(every)
            )
        else:
            self._schedule.cancel("cluster")

    def _tidy(self) -> None:
        self._store.maintain(times.now())
        self.view.archive.maintain(self._store.size_limit())
        allocator.give_back()

    def _report_health(self) -> None:
        problems = self.view.problems()
        if problems and problems != self._problems:
            log.warning("not healthy: %s", "; ".join(problems))
        elif self._problems and not problems:
            log.info("healthy again")
        self._problems = problems
        unexplained = self.view.problems_without_alert()
        self._notifier.report_problems(unexplained or problems, explained=not unexplained)
        systemd.tell(f"STATUS={printable('; '.join(problems)) or f'{len(self._alert_log.firing)} alerts firing'}")
