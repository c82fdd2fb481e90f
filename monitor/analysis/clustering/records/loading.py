"""Where the records to cluster come from: a table, files of readings, or the daemon's store."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.times import DAY, HOUR, format_duration
from connectors.tables.read import read_frame
from monitor.analysis.clustering.records.making import alert_records, table_records, usual_kind, with_metadata
from monitor.analysis.clustering.records.record_set import Records
from monitor.analysis.common.job_inputs import Inputs, parse_period, without_ignored
from monitor.analysis.common.series_settings import configured
from monitor.config.clustering import ClusterSettings
from monitor.engine.settings import EngineSettings
from monitor.grid.table import to_table
from monitor.ingest.past_readings import read_period
from monitor.store.reader import StoreReader

if TYPE_CHECKING:
    from monitor.config import Config

_WINDOW = 30 * DAY
_MOST_READINGS = 20_000_000


def given_records(inputs: Inputs, settings: ClusterSettings, source: str) -> Records:
    if settings.records == "alerts":
        raise InputError("alerts are read from the daemon's store: give --config and no files")
    readings = inputs.readings
    if settings.window:
        readings = readings.take(readings.time > readings.time.max() - settings.window)
    return _described(_from_readings(readings, inputs.settings, settings), settings, source, [])


def stored_records(
    config: "Config",
    settings: ClusterSettings,
    start: str | None = None,
    end: str | None = None,
    engine: EngineSettings | None = None,
) -> Records:
    """Read beside the running daemon, which is not held up."""
    store, notes = StoreReader(config.state_dir), []
    engine, source = engine or config.engine, f"the store in {config.state_dir}"
    first, last = parse_period(start, end, engine.timezone)
    if settings.records == "alerts":
        alerts = [one for one in store.alerts() if last is None or one.fired < last]
        if first is None and settings.window and alerts:
            first = alerts[0].fired - settings.window
        if not (alerts := [one for one in alerts if first is None or one.fired >= first]):
            raise InputError("no alerts are stored for that period")
        return _described(alert_records(alerts, engine.timezone), settings, source, [])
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
    readings, skipped = without_ignored(readings, config.state_dir)
    return _described(_from_readings(readings, engine, settings), settings, source, [*notes, *skipped])


def _from_readings(readings: Readings, engine: EngineSettings, settings: ClusterSettings) -> Records:
    table = to_table(configured(readings, engine), engine.step, engine.timezone)
    return table_records(table, settings.records or usual_kind(table), settings, engine.timezone)


def _described(records: Records, settings: ClusterSettings, source: str, notes: Sequence[str]) -> Records:
    records = replace(records, source=source, notes=(*records.notes, *notes))
    if settings.metadata is None:
        return records
    return with_metadata(records, read_frame(settings.metadata)[0], str(settings.metadata))
