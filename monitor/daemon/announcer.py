"""Which alerts the world has been told of, and telling it: the store first, then the log and Alertmanager."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

from connectors import times
from connectors.times import MINUTE, iso
from monitor.alerts.alert import Alert
from monitor.daemon.pager import Pager
from monitor.store.reader import StoreReader
from monitor.store.writer import Store

log = logging.getLogger(__name__)

RECENT = 15 * MINUTE
"""An alert that resolved this recently may not have reached Alertmanager before a restart."""


class Announcer:
    def __init__(self, store: Store, pager: Pager) -> None:
        self._store, self._reader = store, StoreReader(store.folder)
        self.firing: tuple[Alert, ...] = tuple(reversed(self._reader.alerts(firing=True)))
        self.pager = pager
        self._lock = Lock()

    def page_with(self, pager: Pager) -> None:
        """Start `pager` on the present state."""
        with self._lock:
            since = times.now() - RECENT
            pager.page(one for one in self._reader.alerts(firing=False, limit=1000) if (one.resolved or 0) > since)
            pager.page(self.firing)
            pager.take_over(self.pager)
            pager.start()
            self.pager = pager

    def update(self, changes: Sequence[Alert], still_open: Sequence[Alert], live: Sequence[Alert], now: int) -> bool:
        """Bring the world up to date with the engine, and say whether anything changed.

        Only `live` alerts start to fire. One that began and ended within history is kept, and pages nobody.
        """
        firing, is_open = {one.key: one for one in self.firing}, {one.key for one in still_open}
        ended = {one.key: one for one in changes if one.resolved is not None and one.key not in is_open}
        for key in firing.keys() - is_open - ended.keys():  # unknown to the engine, as when its series is excluded
            ended[key] = replace(firing[key], resolved=max(now, firing[key].fired))
        reworded = [one for one in still_open if firing.get(one.key, one) != one]
        news = [
            one
            for one in (*ended.values(), *reworded, *(one for one in live if one.key not in firing))
            if one.key in firing or not self._over(one)
        ]
        if not news:
            return False
        self._store.save_engine(None, news)
        with self._lock:
            now_firing = firing | {one.key: one for one in news}
            self.firing = tuple(one for one in now_firing.values() if one.resolved is None)
            self.pager.page(one for one in news if one.resolved is None or one.key in firing)
        for alert in news:
            if alert.resolved is not None:
                _log(logging.INFO, "resolved" if alert.key in firing else "in history", alert)
            elif alert.key not in firing:
                _log(logging.WARNING, "firing", alert)
        return True

    def _over(self, alert: Alert) -> bool:
        """After a crash, the engine goes once more through what happened since it was saved."""
        return any(one.key == alert.key for one in self._reader.alerts(alert.series, firing=False, limit=20))


def _log(level: int, change: str, alert: Alert) -> None:
    span = f"fired={iso(alert.fired)}" + ("" if alert.resolved is None else f" resolved={iso(alert.resolved)}")
    log.log(level, "alert %s: series=%r kind=%s %s: %s", change, alert.series, alert.kind, span, alert.summary)
