"""Where the records to cluster come from: a table, files of readings, or the daemon's store."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from connectors.errors import InputError
from connectors.readings import Readings
from connectors.tables.read import read_frame
from connectors.tables.settings import TableSettings
from connectors.times import DAY, HOUR, format_duration
from monitor.batch.inputs import load, parse_period
from monitor.batch.records import alert_records, table_records, usual_kind, with_metadata
from monitor.clustering.records import Records
from monitor.clustering.settings import ClusterSettings
from monitor.engine.settings import EngineSettings
from monitor.grid.table import to_table
from monitor.ingest.history import read_period
from monitor.store.reader import StoreReader

if TYPE_CHECKING:
    from monitor.config import Config

_WINDOW = 30 * DAY
_MOST_READINGS = 20_000_000


def file_records(
    files: Sequence[Path],
    config: Path | None,
    start: str | None,
    end: str | None,
    table: TableSettings,
    settings: ClusterSettings,
) -> tuple[Records, list[str]]:
    if settings.records == "alerts":
        raise InputError("alerts are read from the daemon's store: give --config and no files")
    inputs = load(files, config, start, end, table)
    return _described(_from_readings(inputs.readings, inputs.settings, settings), settings, []), inputs.notes


def stored_records(
    config: "Config", settings: ClusterSettings, start: str | None = None, end: str | None = None
) -> Records:
    """Read beside the running daemon, which is not held up."""
    store, notes = StoreReader(config.state_dir), []
    first, last = parse_period(start, end, config.timezone)
    if settings.records == "alerts":
        alerts = [one for one in store.alerts() if last is None or one.fired < last]
        if first is None and settings.window and alerts:
            first = alerts[0].fired - settings.window
        if not (alerts := [one for one in alerts if first is None or one.fired >= first]):
            raise InputError("no alerts are stored for that period")
        return _described(alert_records(alerts, config.timezone), settings, [])
    if first is None and (span := store.span()):
        newest = min(span[1], last or span[1])
        hourly = sum(map(len, store.blocks(newest - HOUR, newest + 1)))
        window = settings.window or min(_WINDOW, HOUR * _MOST_READINGS // max(hourly, 1))
        if (first := newest - window + 1) > span[0]:
            notes.append(f"read the last {format_duration(window)}; --from or [cluster] window chooses otherwise")
        first = max(first, span[0])
    readings = read_period(config.state_dir, config.prometheus, config.ingest, first, last)
    if not len(readings):
        raise InputError("there are no readings in that period" if start or end else "nothing is stored yet")
    return _described(_from_readings(readings, config.engine, settings), settings, notes)


def _from_readings(readings: Readings, engine: EngineSettings, settings: ClusterSettings) -> Records:
    table = to_table(readings, engine.step, engine.timezone)
    return replace(table_records(table, settings.records or usual_kind(table), settings), notes=table.notes)


def _described(records: Records, settings: ClusterSettings, notes: Sequence[str]) -> Records:
    records = replace(records, notes=(*records.notes, *notes))
    if settings.metadata is None:
        return records
    return with_metadata(records, read_frame(settings.metadata)[0], str(settings.metadata))
