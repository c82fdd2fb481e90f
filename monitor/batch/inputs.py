"""Where a batch command's readings come from: files, or the daemon's store and its Prometheus sources."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from connectors.errors import InputError
from connectors.readings import Readings
from connectors.tables.read import read_readings
from connectors.tables.settings import TableSettings
from connectors.times import now, parse_duration
from monitor.engine.settings import EngineSettings

if TYPE_CHECKING:
    from monitor.config import Config


@dataclass(frozen=True, slots=True)
class Inputs:
    readings: Readings
    config: "Config | None"
    settings: EngineSettings
    notes: list[str]


def load(
    files: Sequence[Path] | None,
    config: Path | None = None,
    start: str | None = None,
    end: str | None = None,
    table: TableSettings | None = None,
) -> Inputs:
    """The readings of `files`, or else those stored under `config`, from `start` up to `end`. Never empty."""
    table = table or TableSettings()
    loaded = None
    if config:
        from monitor.config import load_config

        loaded = load_config(config)
    settings = loaded.engine if loaded else EngineSettings()
    if table.timezone:
        settings = settings.model_copy(update={"timezone": table.timezone})
    first = parse_moment(start, settings.timezone, "--from") if start else -(2**62)
    last = parse_moment(end, settings.timezone, "--to") if end else 2**62
    if files:
        readings, notes = read_readings(files, table)
        if start or end:
            readings = readings.take((readings.time >= first) & (readings.time < last))
    elif loaded:
        from monitor.store.reader import StoreReader

        readings, notes = StoreReader(loaded.state_dir).read(first, last), []
    else:
        raise InputError("name the files to read, or give --config to read what the daemon has stored")
    if not len(readings):
        raise InputError("there are no readings in that period")
    return Inputs(readings, loaded, settings, notes)


def parse_moment(text: str, timezone: str, option: str) -> int:
    """An ISO 8601 time (in `timezone` unless it names a zone), `now`, or a duration that counts back from now."""
    with suppress(ValueError):
        return now() if text == "now" else now() - parse_duration(text.removeprefix("-"))
    try:
        moment = datetime.fromisoformat(text)
        return round(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(timezone)).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise InputError(f"{option}: {text!r} is not a time such as 2026-03-10, 2026-03-10T12:00Z or 7d") from None
