"""Where a batch command's readings come from: files, or the daemon's store and its Prometheus sources."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.times import now, parse_duration, parse_iso
from connectors.tables.settings import TableSettings
from monitor.engine.settings import EngineSettings, matches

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
    config: "Path | Config | None" = None,
    start: str | None = None,
    end: str | None = None,
    table: TableSettings | None = None,
    *,
    untimed: bool = False,
    with_bad: bool = False,
    skip_ignored: bool = False,
) -> Inputs:
    """The readings of `files`, or else those stored under `config`, from `start` up to `end`. Never empty.

    With `untimed`, a table without times is taken as a row per step. Readings that their source marked as bad are
    left out, unless `with_bad`. `skip_ignored` leaves out the stored readings of periods that are marked to be ignored.
    """
    table = table or TableSettings()
    if isinstance(config, Path):
        from monitor.config import load_config

        config = load_config(config)
    loaded = config
    settings = loaded.engine if loaded else EngineSettings()
    if table.timezone:
        settings = settings.model_copy(update={"timezone": table.timezone})
    first, last = parse_period(start, end, settings.timezone)
    if files:
        from connectors.tables.read import read_readings

        readings, notes = read_readings(files, as_configured(table, loaded), untimed=untimed)
        if first is not None:
            readings = readings.take(readings.time >= first)
        if last is not None:
            readings = readings.take(readings.time < last)
    elif loaded:
        from monitor.ingest.past_readings import read_period

        readings, notes = read_period(loaded.state_dir, loaded.prometheus, loaded.ingest, first, last), []
        if skip_ignored:
            readings, notes = without_ignored(readings, loaded.state_dir)
    else:
        raise InputError("name the files to read, or give --config to read what the daemon has stored")
    if readings.bad is not None and readings.bad.any() and not with_bad:
        notes.append(f"skipped: {readings.bad.sum():,} readings that their source marked as bad")
        if readings.bad.all():
            raise InputError("the source marked every reading as bad")
        readings = readings.good()
    if not len(readings):
        raise InputError("there are no readings in that period" if start or end else "nothing is stored yet")
    return Inputs(readings, loaded, settings, notes)


def without_ignored(readings: Readings, state_dir: Path) -> tuple[Readings, list[str]]:
    """The readings outside the periods that the daemon's marks say to ignore, and a note on the others."""
    from monitor.store.marks.mark_files import read_marks

    ignored = np.zeros(len(readings), bool)
    for mark in read_marks(state_dir):
        if mark.action == "ignore":
            named = np.array([matches(mark.match, one.name) for one in readings.series], bool)
            during = np.flatnonzero((readings.time >= mark.start) & (readings.time < (mark.end or 2**62)))
            ignored[during] |= named[readings.index[during]]
    if not ignored.any():
        return readings, []
    if ignored.all():
        raise InputError("all these readings are marked to be ignored; `grangerd ignore --list` shows the periods")
    return readings.take(~ignored), [f"skipped: {ignored.sum():,} readings in periods that are marked to be ignored"]


def as_configured(table: TableSettings, config: "Config | None") -> Callable[[Path], TableSettings]:
    """Each file's settings. Options win over the `[[file]]` table that follows it, and that over the config's zone."""
    from connectors.tables.paths import table_files

    if config is None:
        return lambda file: table

    def over(given: dict[str, object]) -> TableSettings:
        zone = config.model_dump(include={"timezone"}, exclude_unset=True)
        return TableSettings(**zone | given | table.model_dump(exclude_defaults=True))

    followed: dict[Path, TableSettings] = {}
    for source in reversed(config.file):
        settings = over(source.model_dump(include=set(TableSettings.model_fields), exclude_defaults=True))
        followed |= dict.fromkeys(map(Path.resolve, table_files(source.path)), settings)
    return lambda file: followed.get(file.resolve()) or over({})


def parse_period(
    start: str | None, end: str | None, timezone: str, options: tuple[str, str] = ("--from", "--to")
) -> tuple[int | None, int | None]:
    """`options` are what messages call the start and the end."""
    first = parse_moment(start, timezone, options[0]) if start else None
    last = parse_moment(end, timezone, options[1]) if end else None
    if first is not None and last is not None and first >= last:
        raise InputError(f"{options[0]} {start} is not before {options[1]} {end}")
    return first, last


def parse_moment(text: str, timezone: str, option: str) -> int:
    """An ISO 8601 time (in `timezone` unless it names a zone), `now`, or a duration that counts back from now."""
    with suppress(ValueError):
        return now() if text == "now" else now() - parse_duration(text.removeprefix("-"))
    try:
        return parse_iso(text, timezone)
    except ValueError:
        raise InputError(f"{option}: {text!r} is not a time such as 2026-03-10, 2026-03-10T12:00Z or 7d") from None


def title_of(files: Sequence[Path]) -> str:
    """What a report calls its input. Empty if there are no files."""
    if len(files) > 2:
        return f"{files[0].name} and {len(files) - 1} other files"
    return " and ".join(file.name for file in files)
