"""Saving the engine now and then. Whatever a crash loses of it is worked out again from the stored readings."""

import time
from math import inf

from monitor.daemon.scoring.shared_engine import SharedEngine
from monitor.store.writer import Store

# The least time between saves, in seconds, by what has changed.
AFTER_ALERTS, AFTER_MODELS, AFTER_READINGS = 60.0, 900.0, 3600.0
TIME_SHARE = 0.005


class Saver:
    def __init__(self, shared: SharedEngine, store: Store) -> None:
        self._shared, self._store = shared, store
        self._pause = inf
        self._saved = time.monotonic()
        self._took = 0.0
        self._has_models = False

    def note(self, *, readings: bool, models: bool, alerts: bool) -> None:
        if models and not self._has_models:
            self._has_models, self._pause = True, 0
        elif alerts or models or readings:
            self._pause = min(self._pause, AFTER_ALERTS if alerts else AFTER_MODELS if models else AFTER_READINGS)

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved >= max(self._pause, self._took / TIME_SHARE):
            self.save(5)

    def save(self, seconds: float) -> None:
        """Gives up if the engine is not free within `seconds` seconds."""
        with self._shared.looking(seconds) as engine:
            if not engine:
                return
            began, state, self._pause = time.monotonic(), engine.save_in_parts(), inf
        if not self._store.save_engine(state):
            self._pause = AFTER_ALERTS
        self._saved = time.monotonic()
        self._took = self._saved - began
