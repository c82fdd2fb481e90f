"""A backtest that leaves its history and models in the daemon's store, so that the daemon watches from its start."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.source import Delivery
from connectors.core.times import now
from monitor.config import Config
from monitor.grid.cadence import cadences, common_step
from monitor.ingest.sink import Ingest
from monitor.outputs.display import counted
from monitor.store.reader import StoreReader
from monitor.store.writer import Store

_SOURCE = "backtest"
_BLOCK = 500_000


@contextmanager
def daemons_store(config: Config) -> Iterator[Store]:
    """Refuses while the daemon runs, and to a user whose files the daemon could not write afterwards."""
    folder = config.state_dir
    if folder.exists() and folder.stat().st_uid != os.geteuid():
        raise InputError(f"{folder} belongs to another user: run --warm as the daemon's user, with sudo -u")
    with Store(folder, config.store) as store:
        yield store


def take_in(store: Store, config: Config, readings: Readings, from_files: bool) -> tuple[Readings, list[str]]:
    """Store `readings` as a source would. Returns what to replay from their start on, and notes on refusals."""
    reader, start = StoreReader(store.folder), int(readings.time.min())
    if not from_files and (span := reader.span()):
        readings = readings.take((readings.time < span[0]) | (readings.time > span[1]))
    ingest, order = Ingest(store, config.ingest), np.argsort(readings.time, kind="stable")
    for first in range(0, len(order), _BLOCK):
        if not ingest.commit(Delivery(_SOURCE, readings.take(order[first : first + _BLOCK]))):
            raise InputError(ingest.problem)
        ingest.drain()
    store.compact()
    refused = Counter(ingest.counts(_SOURCE).rejected)
    del refused["duplicate"]
    stored = reader.read(start)
    # The latest steps may still fill up, so they are left to the daemon, which finds them in the store.
    settled = stored.time < now() - 2 * (config.step or common_step(cadences(stored)))
    return stored.take(settled), [f"not stored: {counted(refused)}"] if refused.total() else []


def leave_models(store: Store, saved: bytes) -> None:
    if not store.save_engine(saved):
        raise InputError(f"{store.folder}: the models could not be saved. {store.problem}")
