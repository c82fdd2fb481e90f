"""The past as the daemon would have taken it in: what it has stored, and before that what Prometheus holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from connectors.core.readings import Readings
from connectors.core.times import now
from connectors.prometheus.backfill import read_history
from connectors.prometheus.settings import PrometheusSettings
from monitor.ingest.naming import Naming
from monitor.ingest.settings import IngestSettings
from monitor.store.reader import StoreReader


def read_period(
    folder: Path, servers: Sequence[PrometheusSettings], settings: IngestSettings, start: int | None, end: int | None
) -> Readings:
    """Servers are asked for what lies outside the stored span; with no `start`, only if nothing is stored."""
    reader = StoreReader(folder)
    span = reader.span() if reader.exists() or not servers else None
    parts = [reader.read(start, end)] if span else []
    for server in servers:
        if span is None:
            periods = [((end or now()) - server.backfill if start is None else start, end)]
        else:
            periods = [] if start is None else [(start, min(span[0], end or span[0]))]
            # A running daemon's store ends at most about a step before the present.
            if start is not None and span[1] + 2 * server.step + server.delay < (end or now()):
                periods.append((max(start, span[1] + 1), end))
        for first, last in periods:
            if last is None or first < last:
                parts.append(_named(read_history(server, first, last), Naming(settings)))
    return Readings.join(parts)


def _named(readings: Readings, naming: Naming) -> Readings:
    renamed = [replace(one, name=naming.alias(one.name)) for one in readings.series]
    kept = {one.name: one for one in renamed if naming.selected(one.name)}
    position = {name: i for i, name in enumerate(kept)}
    index = np.array([position.get(one.name, -1) for one in renamed], np.int32)[readings.index]
    return replace(readings, series=tuple(kept.values()), index=index).take(index >= 0)
