"""Building the engine from what is stored. Importing this loads numba."""

import logging
from collections.abc import Callable, Iterator, Sequence
from io import BufferedIOBase

from connectors.core.readings import Readings
from connectors.core.times import HOUR, MINUTE
from monitor.alerts.alert import Alert
from monitor.config import Config
from monitor.engine.engine import Engine
from monitor.ingest.naming import Naming
from monitor.store.reader import StoreReader
from monitor.tuning import WAITS

log = logging.getLogger(__name__)

FRESH_READINGS = 50_000_000
"""An engine without saved models learns from the whole store, or from about this much of it, which takes minutes."""


def restore(
    config: Config,
    saved: bytes | BufferedIOBase | None,
    firing: Sequence[Alert],
    reader: StoreReader,
    now: int,
    until: int,
) -> tuple[Engine, Iterator[Readings]]:
    """The engine with its windows filled, and the stored readings before `until` that it lacks, in time order."""
    naming = Naming(config.ingest)

    def wanted(name: str) -> bool:
        return naming.selected(name) and naming.stored_alias(name) == name

    firing = [one for one in firing if one.fired < now + MINUTE and all(map(wanted, one.covered))]
    try:
        engine = Engine(config.engine, saved, firing, config.store.retention)
        if saved:
            _check(engine, wanted, now)
    except ValueError as error:
        log.warning("the models are learned again from the store, since the saved ones are of no use: %s", error)
        engine = Engine(config.engine, None, firing, config.store.retention)
    engine.silence.may_be_late_from = now - WAITS[-1]
    names = [one.name for one in reader.series() if wanted(one.name)]
    end = min(until, now + config.ingest.max_ahead)  # a clock that was once wrong may have left readings beyond
    reached = engine.reached or _fresh_start(reader, names, end, config.store.retention)
    for start, some in engine.windows().items():
        for block in reader.blocks(start, reached, some):
            engine.add(block, None)
    return engine, reader.blocks(reached, end, names)


def _check(engine: Engine, wanted: Callable[[str], bool], now: int) -> None:
    snapshot = engine.snapshot()
    if not all(wanted(one.name) for one in snapshot.series):  # it would wait for them, and call them silent
        raise ValueError("[ingest] now leaves out or renames some of their series")
    if (snapshot.scored_until or 0) > now + MINUTE:
        raise ValueError("they are ahead of this machine's clock")


def _fresh_start(reader: StoreReader, names: Sequence[str], end: int, lookback: int) -> int:
    first, last = reader.span() or (end, end)
    last = min(last, end)
    earliest = max(first, last - lookback)
    start, found, stride = last, 0, HOUR
    while start > earliest and found < FRESH_READINGS / 2:
        found += sum(map(len, reader.blocks(start - stride, start, names)))
        start -= stride
        stride = last - start
    return max(start, earliest)
