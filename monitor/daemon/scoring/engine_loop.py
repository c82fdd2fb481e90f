"""Driving the engine: readings in, refits out and back, alert changes on to the alert log."""

import gc
import logging
import time
from collections.abc import Iterator
from io import BufferedIOBase
from threading import Event
from typing import TYPE_CHECKING

from connectors.core import times
from connectors.core.readings import Readings
from connectors.core.times import MINUTE, SECOND
from monitor import allocator
from monitor.alerts.alert import Alert
from monitor.config import Config
from monitor.daemon.alerting.alert_log import AlertLog
from monitor.daemon.feeds import Feeds
from monitor.daemon.scoring import compiling
from monitor.daemon.scoring.mark_watch import MarkWatch
from monitor.daemon.scoring.refits import Refits
from monitor.daemon.scoring.saver import Saver
from monitor.daemon.scoring.shared_engine import SharedEngine
from monitor.ingest.sink import Ingest
from monitor.store.plots.bands import Bands
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from monitor.tuning import WAITS

if TYPE_CHECKING:
    from monitor.engine.engine import Engine

log = logging.getLogger(__name__)

AWAY = 20 * SECOND
"""A longer time between two rounds means that the host slept, or that its clock was set."""
FAILURE_MEMORY_SECONDS = 600.0
CATCH_UP_ROWS, CATCH_UP_READINGS = 50, 500_000
"""How much history is scored at a time. Fewer rows would cost more for each."""
_NEVER = 2**61


class EngineLoop:
    """`tick` runs in one thread, and everything slow happens there. The rest is safe from any."""

    def __init__(self, config: Config, store: Store, ingest: Ingest, feeds: Feeds, alert_log: AlertLog) -> None:
        self._config = self._wanted = config
        self._store, self._ingest, self._feeds, self._alert_log = store, ingest, feeds, alert_log
        self._reader, self._marks = StoreReader(store.folder), MarkWatch(store.folder)
        self._stopping = Event()
        self.shared, self.bands = SharedEngine(), Bands(store.folder)
        self._saver = Saver(self.shared, store)
        self.refits = Refits(config.scheduler, config.refit_timeout)
        self.ready = self._behind = False
        self.failure = ""
        self.last_tick: int | None = None
        self._progress = time.monotonic()
        self._failures, self._failed_at = 0, 0.0
        self._online: dict[str, bool | None] = {}
        self._stored: Iterator[Readings] | None = None
        """The stored readings that a rebuilt engine has yet to go through. It has had them up to `_stored_until`."""
        self._stored_until = 0
        self._live_from = span[1] + 1 if (span := self._reader.span()) else 0
        """The first engine gets all later readings from `ingest`. In the store, some sources' may still be missing."""
        self._arrived: list[tuple[Readings, int]] = []
        """With the time of their arrival, so that their wait for the engine is not taken for a sensor's lag."""

    def configure(self, config: Config) -> None:
        """Takes effect in the next round."""
        self._wanted = config

    def stalled_seconds(self) -> float:
        return compiling.seconds_since(self._progress)

    def save_if_due(self) -> None:
        """Not while it catches up: a save would then keep all the arrays that the engine replaces meanwhile."""
        if not self._behind:
            self._saver.save_if_due()

    def stop(self, seconds: float) -> None:
        self._stopping.set()
        self._saver.save(seconds)

    def tick(self) -> None:
        """Work until there is nothing left to do."""
        while not self._stopping.is_set():
            self._progress = time.monotonic()
            if self.failure and self._progress < self._failed_at + min(2**self._failures, 300):
                self._online |= self._ingest.drain()[1]  # so that sources go on; the store has the readings
                return
            try:
                self._behind = self._round(self._current_engine())
                if not self._behind:
                    self.ready, self.failure = True, ""
                    return
            except Exception as error:
                if not self._stopping.is_set():
                    self._fail(error)

    def _current_engine(self) -> "Engine":
        old, new, engine = self._config, self._wanted, self.shared.engine
        self._config, self.refits.timeout = new, new.refit_timeout
        if engine is None:  # a second failure in a row may come from the saved state itself
            until, self._live_from = self._live_from, _NEVER
            with self._store.engine_state() as file:
                return self._rebuild(file if self._failures < 2 else None, until)
        if new is not old and (new.engine, new.ingest, new.scheduler) != (old.engine, old.ingest, old.scheduler):
            with self.shared.changing():
                saved = engine.save()
            del engine
            self._online |= self._ingest.drain()[1]  # the readings come from the store, under their new names
            return self._rebuild(saved)
        return engine

    def _rebuild(self, saved: bytes | BufferedIOBase | None, until: int = _NEVER) -> "Engine":
        compiling.watch()
        from monitor.daemon.scoring import compiler_process
        from monitor.daemon.scoring.restore import restore

        compiler_process.skip_blas()
        compiler_process.take_over()
        self.shared.replace(None)
        self.refits.abandon()
        gc.collect()  # the old engine refers to itself, and there may be no room for two
        self.refits.scheduler = self._config.scheduler
        engine, self._stored = restore(self._config, saved, self._alert_log.firing, self._reader, times.now(), until)
        engine.record, self.last_tick, self._stored_until, self._arrived = self.bands.record, None, 0, []
        self.shared.replace(engine)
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
        self._arrived += [(readings, now)] if len(readings) else []
        with self.shared.changing():
            engine.set_marks(marks)
            for refit, result in ended:
                engine.apply(refit, result)
            catching_up = self._catch_up(engine, now)
            if catching_up:  # a late logger may not yet have delivered the last hours
                changes = engine.advance(None, self._stored_until, late_from=now - WAITS[1])
            else:
                changes = self._advance(engine, now)
            requests, still_open = engine.requests(), engine.open_alerts
            live = [alert for alert in still_open if not catching_up and not engine.replaying(alert)]
        self.refits.submit(requests)
        alerts_changed = self._alert_log.update(changes, still_open, live, now)
        self._saver.note(readings=bool(len(readings)), models=bool(ended), alerts=alerts_changed or bool(changes))
        if not engine.busy and len(self.refits):
            self.refits.wait(1)
        return catching_up or engine.busy or bool(len(self.refits))

    def _catch_up(self, engine: "Engine", now: int) -> bool:
        """Hand over the next stored readings once the last are dealt with, so that few are in memory at a time."""
        if self._stored and not engine.busy and not len(self.refits):
            allocator.give_back()  # a segment's large arrays do not fit in the gaps that scoring leaves
            handed = 0
            for block in self._stored:
                # As history, one reading from a clock that runs ahead would make all other series silent.
                engine.add(block.take(block.time <= now), None)
                self._arrived.append((block.take(block.time > now), now))
                self._stored_until = min(int(block.time[-1]), now)
                handed += len(block)
                if handed >= min(CATCH_UP_ROWS * len(engine.roster), CATCH_UP_READINGS):
                    break
            if not handed:
                self._stored = None
        return self._stored is not None

    def _advance(self, engine: "Engine", now: int) -> list[Alert]:
        engine.set_online(self._online)
        engine.set_source_down(bool(self._ingest.problem) or self._feeds.all_down())
        for readings, arrival in self._arrived:
            engine.add(readings, arrival)
        if now - (self.last_tick or 0) > AWAY:
            engine.resume(now)
        self.last_tick, self._online, self._arrived = now, {}, []
        return engine.advance(now)

    def _fail(self, error: Exception) -> None:
        log.exception("the engine failed, and is built again from the store")
        recent = time.monotonic() - self._failed_at < FAILURE_MEMORY_SECONDS
        self._failures, self._failed_at = min(self._failures * recent + 1, 10), time.monotonic()
        self.failure = f"{type(error).__name__}: {error}"
        self.shared.replace(None)
