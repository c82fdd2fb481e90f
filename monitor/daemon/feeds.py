"""The sources, each in its own thread."""

import logging
import time
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from threading import Event, Thread

from connectors.core.settings import SourceSettings
from connectors.core.source import Delivery, Sink, Source, SourceHealth
from monitor.config.schema import Config

log = logging.getLogger(__name__)

RESTART_SECONDS = 5.0


def make_source(settings: SourceSettings, config: Config, instance_id: str) -> Source:
    return resolve_name(settings.factory)(settings, config.siblings_of(settings), instance_id)


class Feed:
    """Runs one source, and stands between it and the sink to see whether its commits come back."""

    def __init__(self, settings: SourceSettings, source: Source, sink: Sink) -> None:
        self.settings, self.name = settings, source.name
        self._source, self._sink = source, sink
        self._committing: float | None = None
        self._crash = ""
        self.stop = Event()
        self.thread = Thread(target=self._run, name="source", daemon=True)

    def health(self) -> SourceHealth:
        health = self._source.health()
        return SourceHealth(False, self._crash, health.events) if self._crash else health

    def stuck_seconds(self) -> float:
        """For how long the commit now under way has lasted."""
        since = self._committing
        return 0.0 if since is None else time.monotonic() - since

    def cursors(self, source: str) -> Mapping[str, str]:
        return self._sink.cursors(source)

    def commit(self, delivery: Delivery) -> bool:
        self._committing = time.monotonic()
        try:
            stored = self._sink.commit(delivery)
        finally:
            self._committing = None
        if stored:
            self._crash = ""
        return stored

    def _run(self) -> None:
        while not self.stop.is_set():
            try:
                self._source.run(self, self.stop)
            except BaseException as error:  # a panic in a native library is no Exception
                if not self._crash:
                    log.exception("%s failed, and is started again", self.name)
                self._crash = f"it failed with {type(error).__name__}"
            self.stop.wait(RESTART_SECONDS)


class Feeds:
    """The feeds that are running. One thread changes them; any may look."""

    def __init__(self, sink: Sink, instance_id: str) -> None:
        self.running: tuple[Feed, ...] = ()
        self._sink, self._instance_id = sink, instance_id

    def plan(self, config: Config) -> list[Feed]:
        """A feed for each source: the running one if it is up and unchanged, else a new one. Raises InputError."""

        def may_stay(feed: Feed) -> bool:
            before = tuple(one.settings for one in self.running if type(one.settings) is type(feed.settings))
            disturbed = feed.settings.uses_siblings and before != config.siblings_of(feed.settings)
            return feed.health().up and not disturbed

        sound = list(filter(may_stay, self.running))
        return [
            next((feed for feed in sound if feed.settings == settings), None)
            or Feed(settings, make_source(settings, config, self._instance_id), self._sink)
            for settings in config.sources
        ]

    def switch_to(self, feeds: Sequence[Feed], seconds: float) -> None:
        """The old ones first commit and acknowledge what they hold: a new one may take over the same session."""
        leaving, deadline = [feed for feed in self.running if feed not in feeds], time.monotonic() + seconds
        for feed in leaving:
            feed.stop.set()
        for feed in leaving:
            feed.thread.join(max(0, deadline - time.monotonic()))
            if feed.thread.is_alive():
                log.warning("%s did not stop in time; what it has not stored, it has not acknowledged", feed.name)
        for feed in feeds:
            if feed not in self.running:
                feed.thread.start()
        self.running = tuple(feeds)

    def all_down(self) -> bool:
        return not any(feed.health().up for feed in self.running)

    def stuck_seconds(self) -> float:
        return max((feed.stuck_seconds() for feed in self.running), default=0.0)
