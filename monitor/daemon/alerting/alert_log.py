"""The record of which alerts are firing. A change goes to the store first, then to the notifier and the log."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

from connectors.core import times
from connectors.core.times import MINUTE, iso
from monitor.alerts.alert import Alert
from monitor.daemon.alerting.notifier import Notifier
from monitor.outputs.notify.notice import DROPPED, Key
from monitor.store.reader import StoreReader
from monitor.store.writer import Store

log = logging.getLogger(__name__)

STORE_WORDING_EVERY = 15 * MINUTE
"""An open alert's figures and sentence change at every step. They are stored this often, and at a stop."""
JUST_NOW = MINUTE
"""An alert that is over when it is first seen still pages if it ended this recently. Older ones are history."""


class AlertLog:
    def __init__(self, store: Store, notifier: Notifier) -> None:
        self._store, self._reader = store, StoreReader(store.folder)
        self.notifier = notifier
        self.firing: tuple[Alert, ...] = tuple(reversed(self._reader.alerts(firing=True)))
        self._latest_ended = max((one.fired for one in self._reader.alerts(firing=False, limit=1)), default=0)
        """When the latest of the ended alerts fired."""
        self._reworded: set[Key] = set()
        self._started = self._wording_stored = times.now()
        self._lock = Lock()
        notifier.update(self.firing)

    def update(self, changes: Sequence[Alert], still_open: Sequence[Alert], live: Sequence[Alert], now: int) -> bool:
        """Bring the record up to date with the engine, and say whether more than wording changed.

        Only `live` alerts start to fire. One that began and ended within history is kept, and pages nobody.
        """
        firing, is_open = {one.key: one for one in self.firing}, {one.key for one in still_open}
        ended = {one.key: one for one in changes if one.resolved is not None and one.key not in is_open}
        for key in firing.keys() - is_open - ended.keys():  # unknown to the engine, as when its series is excluded
            ended[key] = replace(firing[key], resolved=max(now, firing[key].fired), ended_by=DROPPED)
        fired = [one for one in live if one.key not in firing]
        news = [one for one in (*ended.values(), *fired) if one.key in firing or not self._over(one)]
        self._latest_ended = max([self._latest_ended, *(one.fired for one in ended.values())])
        reworded = [one for one in still_open if firing.get(one.key, one) != one]
        to_store = news + [one for one in reworded if one.remaining != firing[one.key].remaining]
        if news or reworded:
            with self._lock:
                if to_store:
                    self._store.save_engine(None, to_store)
                current = firing | {one.key: one for one in (*reworded, *news)}
                self.firing = tuple(one for one in current.values() if one.resolved is None)
                self._reworded.update(one.key for one in reworded)
            told = {one.key: one for one in news if one.key in firing or not self._in_history(one, now)}
            self.notifier.update([*reworded, *told.values()])
            for alert in news:
                _log(alert, in_history=alert.key not in told)
        if abs(now - self._wording_stored) >= STORE_WORDING_EVERY:
            self._wording_stored = now
            self.store_wording()
        return bool(to_store)

    def store_wording(self) -> None:
        with self._lock:
            if alerts := [one for one in self.firing if one.key in self._reworded]:
                self._store.save_engine(None, alerts)
            self._reworded.clear()

    def _in_history(self, alert: Alert, now: int) -> bool:
        return alert.resolved is not None and (alert.fired < self._started or alert.resolved < now - JUST_NOW)

    def _over(self, alert: Alert) -> bool:
        """After a crash, the engine goes once more through what happened since it was saved."""
        if alert.fired > self._latest_ended:
            return False
        return any(one.key == alert.key for one in self._reader.alerts(alert.series, firing=False, limit=20))


def _log(alert: Alert, *, in_history: bool) -> None:
    change = "in history" if in_history else "firing" if alert.resolved is None else "resolved"
    span = f"fired={iso(alert.fired)}" + ("" if alert.resolved is None else f" resolved={iso(alert.resolved)}")
    span += f" ended_by={alert.ended_by}" * bool(alert.ended_by)
    level = logging.WARNING if change == "firing" else logging.INFO
    log.log(level, "alert %s: series=%r kind=%s %s: %s", change, alert.series, alert.kind, span, alert.summary)
