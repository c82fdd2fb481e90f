"""The sink that sources commit to, and from which the engine takes what was stored."""

import threading
import time
from collections.abc import Callable, Mapping

from connectors.core import times
from connectors.core.readings import Readings
from connectors.core.source import Delivery
from monitor.ingest.gate import Gate
from monitor.ingest.handover import Handover
from monitor.ingest.naming import Naming, writable
from monitor.ingest.settings import IngestSettings
from monitor.ingest.tally import Counts, Refusals, SourceTally
from monitor.store.writer import Store

_CLOCK_IS_SET = 1_577_836_800_000
"""2020. A host that believes it is earlier would refuse every true reading as coming from the future."""


class Ingest:
    """Safe to use from any thread. `clock` gives the time in epoch milliseconds."""

    def __init__(
        self, store: Store, settings: IngestSettings | None = None, clock: Callable[[], int] = times.now
    ) -> None:
        self._store, self._clock = store, clock
        self._lock = threading.Lock()
        self._tally, self._handover = SourceTally(), Handover()
        self._gate: Gate | None = None
        self.configure(settings or IngestSettings())

    def configure(self, settings: IngestSettings) -> None:
        """Apply new settings. Counts and undrained readings stay."""
        with self._lock:
            self._settings, self._gate = settings, None
            self._store.show_as(Naming(settings).stored_alias)

    @property
    def problem(self) -> str:
        """Why no reading can be stored, or nothing."""
        if self._clock() < _CLOCK_IS_SET:
            return "this machine's clock is not set: sources are held back until it is"
        return self._store.problem

    @property
    def backlog(self) -> int:
        """Readings that are stored and not yet drained."""
        return self._handover.waiting

    def counts(self, source: str) -> Counts:
        return self._tally.of(source)

    def cursors(self, source: str) -> Mapping[str, str]:
        return self._store.cursors(source)

    def commit(self, delivery: Delivery) -> bool:
        """False, within about a second, while the disk is full or the engine is too far behind."""
        now, store = self._clock(), self._store
        if now < _CLOCK_IS_SET or self._clock_may_be_behind(delivery.readings, now):
            return False
        if len(delivery.readings) and not self._handover.wait_for_room():
            return False
        with self._lock:
            if store.problem and not store.has_room():  # a failed append costs a new gate
                return False
            running_time, refusals = store.running_time(), Refusals(delivery.rejected, delivery.samples)
            gate, self._gate = self._gate or Gate(store, self._settings), None
            readings = gate.screen(delivery.readings, now, running_time, refusals)
            stored = store.append(readings, delivery.source, delivery.cursors, gate.cap.changes, gate.renames)
            if stored is None:
                return False
            gate.cap.changes.clear()
            gate.renames.clear()
            self._gate = gate  # only now does all that it remembers match the store
            refusals.add("duplicate", stored.repeats)
            if lost := stored.overwritten:
                refusals.add("overwritten", lost.readings, lost.example(stored.series[lost.id].name))
            self._tally.add(delivery.source, stored.readings, refusals, now, running_time)
            if stored.readings:
                self._handover.put(stored)
            for device, up in delivery.online.items():
                if writable(device):
                    self._handover.set_online(gate.naming.prefix_alias(device), up)
            return True

    def drain(self) -> tuple[Readings, Mapping[str, bool | None]]:
        """What was committed since the last call, and the devices that have since said whether they are online."""
        return self._handover.take()

    def _clock_may_be_behind(self, readings: Readings, now: int) -> bool:
        """A host without a battery clock boots at the time it stopped. Until it can have been set, refuse nothing."""
        if time.monotonic() > times.BOOTING_SECONDS:
            return False
        ahead = readings.time - now
        return bool(((ahead > self._settings.max_ahead) & (ahead < 365 * times.DAY)).any())
