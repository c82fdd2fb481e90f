"""Driving the engine: readings in, refits out and back, alert changes on to the alert log."""

import logging
import time
from threading import Event
from typing import TYPE_CHECKING

from connectors import times
from connectors.times import MINUTE, SECOND
from monitor.config import Config
from monitor.daemon import compiling
from monitor.daemon.alert_log import AlertLog
from monitor.daemon.holder import EngineHolder
from monitor.daemon.marking import MarkWatch
from monitor.daemon.refits import Refits
from monitor.daemon.saver import Saver
from monitor.daemon.sources import Feeds
from monitor.ingest.sink import Ingest
from monitor.store.bands import Bands
from monitor.store.reader import StoreReader
from monitor.store.writer import Store

if TYPE_CHECKING:
    from monitor.engine.engine import Engine

log = logging.getLogger(__name__)

AWAY = 20 * SECOND
"""A longer time between two rounds means that the host slept, or that its clock was set."""
FORGIVEN_SECONDS = 600.0


class Watcher:
    """`tick` runs in one thread, and everything slow happens there. The rest is safe from any."""

    def __init__(self, config: Config, store: Store, ingest: Ingest, feeds: Feeds, alert_log: AlertLog) -> None:
        self._config = self._wanted = config
        self._ingest, self._feeds, self._alert_log = ingest, feeds, alert_log
        self._reader, self._marks = StoreReader(store.folder), MarkWatch(store.folder)
        self._stopping = Event()
        self.holder, self.bands = EngineHolder(), Bands(store.folder)
        self.saver = Saver(self.holder, store)
        self.refits = Refits(config.scheduler, config.refit_timeout)
        self.ready = False
        self.failure = ""
        self.last_tick: int | None = None
        self._progress = time.monotonic()
        self._failures, self._failed_at = 0, 0.0
        self._online: dict[str, bool] = {}

    def configure(self, config: Config) -> None:
        """Takes effect in the next round."""
        self._wanted = config

    def stalled_seconds(self) -> float:
        return compiling.seconds_since(self._progress)

    def stop(self, seconds: float) -> None:
        self._stopping.set()
        self.saver.save(seconds)

    def tick(self) -> None:
        """Work until there is nothing left to do."""
        while not self._stopping.is_set():
            self._progress = time.monotonic()
            if self.failure and self._progress < self._failed_at + min(2**self._failures, 300):
                self._online |= self._ingest.drain()[1]  # so that sources go on; the store has the readings
                return
            try:
                if not self._round(self._current_engine()):
                    self.ready, self.failure = True, ""
                    return
            except Exception as error:
                if not self._stopping.is_set():
                    self._fail(error)

    def _current_engine(self) -> "Engine":
        old, new, engine = self._config, self._wanted, self.holder.engine
        self._config, self.refits.timeout = new, new.refit_timeout
        if engine is None:  # a second failure in a row may come from the saved state itself
            return self._rebuild(self._reader.engine_state() if self._failures < 2 else None)
        if new is not old and (new.engine, new.ingest, new.scheduler) != (old.engine, old.ingest, old.scheduler):
            with self.holder.changing():
                saved = engine.save()
            self._online |= self._ingest.drain()[1]  # the readings come from the store, under their new names
            return self._rebuild(saved)
        return engine

    def _rebuild(self, saved: bytes | None) -> "Engine":
        compiling.watch()
        from monitor.daemon.restore import restore

        self.holder.replace(None)
        self.refits.abandon()
        self.refits.scheduler = self._config.scheduler
        engine, history = restore(self._config, saved, self._alert_log.firing, self._reader, times.now())
        engine.set_marks(self._marks.current())
        for block in history:
            engine.add(block, None)
            self._progress = time.monotonic()
        self.last_tick = None
        self.holder.replace(engine)
        return engine

    def _round(self, engine: "Engine") -> bool:
        """Returns whether there is more to do."""
        ended = self.refits.collect()
        readings, online = self._ingest.drain()
        now, marks = times.now(), self._marks.current()
        self._online |= online
        if now < (self.last_tick or 0) - MINUTE:  # this engine would wait for the clock to come round again
            self._rebuild(None)
            return True
        with self.holder.changing():
            if now - (self.last_tick or 0) > AWAY:
                engine.resume(now)
            engine.set_marks(marks)
            engine.set_online(self._online)
            engine.set_source_down(bool(self._ingest.problem) or self._feeds.all_down())
            for refit, result in ended:
                engine.apply(refit, result)
            if len(readings):
                engine.add(readings, now)
            changes = engine.advance(now)
            requests, still_open = engine.requests(), engine.open_alerts
            live = [alert for alert in still_open if not engine.replaying(alert)]
        self.last_tick, self._online = now, {}
        self.refits.submit(requests)
        announced = self._alert_log.update(changes, still_open, live, now)
        self.saver.note(readings=bool(len(readings)), models=bool(ended), alerts=announced or bool(changes))
        if not engine.busy and len(self.refits):
            self.refits.wait(1)
        return engine.busy or bool(len(self.refits))

    def _fail(self, error: Exception) -> None:
        log.exception("the engine failed, and is built again from the store")
        recent = time.monotonic() - self._failed_at < FORGIVEN_SECONDS
        self._failures, self._failed_at = min(self._failures * recent + 1, 10), time.monotonic()
        self.failure = f"{type(error).__name__}: {error}"
        self.holder.replace(None)
