"""Turning readings and alerts into records: device readings, station-periods, stations, whole series, past alerts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from connectors.core.exceptions import InputError
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE, iso
from connectors.tables.write import iso_column
from monitor.alerts.alert import Alert
from monitor.analysis.clustering.columns.attributes import MAX_COLUMNS, texts
from monitor.analysis.clustering.columns.hierarchy import fold, nested_columns, parse_hierarchies
from monitor.analysis.clustering.records.record_set import Movement, Records, Spans, wall_time
from monitor.analysis.clustering.records.series_features import OFF_PATTERN, Stretches, series_features
from monitor.analysis.clustering.records.station_series import (
    MOST_COMPARED,
    are_alike,
    are_comparable,
    station_movements,
    stations_of,
)
from monitor.config.clustering import ClusterSettings, ColumnSettings, RecordKind
from monitor.grid.axis import local_clock
from monitor.grid.table import Table

_MAX_CELLS = 100_000_000
_LEVELS = ("mean", "deviation")
_WEEK = parse_hierarchies({"weekday": {"Mon to Fri": ["Mon", "Tue", "Wed", "Thu", "Fri"], "weekend": ["Sat", "Sun"]}})
_TIMES = {"hour": ColumnSettings(type="cyclical", period=24), "weekday": ColumnSettings(type="nominal")}
_WEEKDAYS = pl.Series(["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"])  # the epoch began on a Thursday


def usual_kind(table: Table) -> RecordKind:
    return "stations" if are_comparable(stations_of(table.series)) else "series"


def table_records(table: Table, kind: RecordKind, settings: ClusterSettings, timezone: str) -> Records:
    stretches = Stretches.of(table, kind, settings.period)
    placed = _placed(table, kind, settings)
    owned: dict[str, dict[str, pl.Series]] = defaultdict(dict)
    types: dict[str, ColumnSettings] = {}
    switches, owners = set(), {}
    for j, series in enumerate(placed):
        owner, prefix = (series.name, "") if kind == "series" else (series.device, series.quantity)
        owners[series.name] = owner
        for feature, column, period in series_features(table, j, stretches, settings.features):
            owned[owner][name := f"{prefix} {feature}".strip()] = column
            if period:
                types[name] = ColumnSettings(type="cyclical", period=period)
            if column.dtype == pl.String and kind != "series":
                switches.add(name)
        if kind == "series":
            facts = {"measure": series.quantity, "unit": series.unit or None, "kind": series.kind}
            owned[owner] |= {name: pl.Series([fact], dtype=pl.String) for name, fact in facts.items()}
    if len(owned) * len(stretches.start) * len({name for columns in owned.values() for name in columns}) > _MAX_CELLS:
        raise InputError(f"these {kind} would make more than {_MAX_CELLS:,} values: choose a shorter stretch of time")
    frame = pl.concat([pl.DataFrame(columns) for columns in owned.values()], how="diagonal_relaxed")
    kept = np.flatnonzero(np.any([column.is_not_null().to_numpy() for column in frame], axis=0))
    frame, (who, when) = frame[kept], np.divmod(kept, len(stretches.start))
    names = pl.Series(list(owned)).gather(who)
    stations = [one.device for one in placed] if kind == "series" else list(owned)
    known = {
        "station": pl.Series(stations).gather(who),
        "place": pl.Series([station.rpartition("/")[0] for station in stations]).gather(who),
    }
    spans = None
    movements: tuple[Movement, ...] = ()
    if kind in ("readings", "periods"):
        length = settings.period if kind == "periods" else table.step
        spans = Spans(stretches.start[when], stretches.end[when], stretches.clock[when], length, timezone)
        names = (names + " " + iso_column(spans.start)).str.strip_chars_start()
        known |= _times(spans.clock)
    if kind == "stations" and settings.features == ("aggregates",) and len(names) <= MOST_COMPARED:
        ignored = set(map(fold, settings.ignore))
        heeded = {one.quantity for one in placed if not {fold(f"{one.quantity} {end}") for end in _LEVELS} <= ignored}
        movements = station_movements(table, placed, names.to_list(), heeded)
    added = {name: column for name, column in known.items() if name not in frame.columns and column.n_unique() > 1}
    # A measure that one station gives in degrees and another in words is text.
    types = {name: one for name, one in types.items() if frame[name].dtype.is_numeric()}
    types |= {name: one for name, one in _TIMES.items() if name in added}
    patterns = [name for name in frame.columns if kind == "periods" and name.endswith(OFF_PATTERN)]
    return Records(
        frame.with_columns(**added),
        kind,
        names=names,
        context=tuple(name for name in added if name != "place"),
        checked=tuple(patterns),
        switches=tuple(sorted(switches)),
        measured=tuple(frame.columns),
        columns=types,
        hierarchies=_WEEK if "weekday" in added else {},
        stations=known["station"],
        owners=owners,
        spans=spans,
        movements=movements,
        extent=f"{wall_time(table.clock[0])} to {wall_time(table.clock[-1])} ({timezone})",
        notes=table.notes,
    )


def _placed(table: Table, kind: RecordKind, settings: ClusterSettings) -> list[Series]:
    """The series, each with the station whose record holds it as its `device`, and its column there as `quantity`."""
    placed = stations_of(table.series)
    if kind == "stations" and not any(one.device for one in placed):
        return [replace(one, device=one.name, quantity=one.unit or "value") for one in placed]
    plant = kind == "readings" and not are_alike(placed) and len(placed) <= MAX_COLUMNS
    if (settings.per == "network" and kind in ("readings", "periods")) or (plant and not settings.per):
        return [replace(one, device="", quantity=one.name) for one in placed]
    return placed


def alert_records(alerts: Sequence[Alert], timezone: str) -> Records:
    alerts = sorted(alerts, key=lambda one: (one.fired, one.series, one.kind))
    placed = {one.name: one for one in stations_of([Series(name) for name in sorted({one.series for one in alerts})])}
    frame = pl.DataFrame(
        {
            "station": [placed[one.series].device for one in alerts],
            "measure": [placed[one.series].quantity for one in alerts],
            "kind": [one.kind for one in alerts],
            "side": pl.Series([_side(one) for one in alerts], dtype=pl.String),
            "minutes open": pl.Series(
                [one.resolved and (one.resolved - one.fired) / MINUTE for one in alerts], dtype=pl.Float64
            ),
            "minutes to fire": [(one.fired - one.since) / MINUTE for one in alerts],
            "witnesses": [float(len(one.witnesses)) for one in alerts],
        }
    ).with_columns(**_times(local_clock(np.array([one.fired for one in alerts], np.int64), timezone)))
    names = pl.Series([f"{one.series} {one.kind} {iso(one.fired)}" for one in alerts])
    return Records(frame, "alerts", names=names, columns=_TIMES, stations=frame["station"])


def _side(alert: Alert) -> str | None:
    if alert.observed is None or alert.expected is None:
        return None
    return "above expected" if alert.observed > alert.expected else "below expected"


def _times(clock: np.ndarray) -> dict[str, pl.Series]:
    return {"hour": pl.Series(clock % DAY / HOUR), "weekday": _WEEKDAYS.gather(clock // DAY % 7)}


def with_metadata(records: Records, metadata: pl.DataFrame, origin: str) -> Records:
    """Add the columns of a table whose first names each station, by its path or the last part of it."""
    keys = texts(metadata[metadata.columns[0]]).str.strip_chars()
    if len(twice := keys.filter(keys.is_duplicated() & keys.is_not_null())):
        raise InputError(f"{origin}: station {twice[0]!r} has two rows")
    row_of = {fold(key): row for row, key in enumerate(keys) if key is not None}
    assert records.stations is not None
    stations = records.stations.unique().sort()
    rows = {one: row_of.get(fold(one), row_of.get(fold(one.rpartition("/")[2]))) for one in stations}
    unlisted = [station for station, row in rows.items() if row is None]
    if len(unlisted) == len(rows):
        raise InputError(f"{origin}: its first column names none of the stations, such as {unlisted[0]!r}")
    hierarchies, absorbed = nested_columns(metadata[:, 1:])
    added = [name for name in metadata.columns[1:] if name not in absorbed and name not in records.frame.columns]
    at = records.stations.replace_strict(rows, return_dtype=pl.Int64)
    note = f"{origin} has no row for {len(unlisted)} of the stations, such as {', '.join(unlisted[:3])}"
    return replace(
        records,
        frame=records.frame.with_columns(metadata[name].gather(at) for name in added),
        hierarchies={**records.hierarchies, **{name: tree for name, tree in hierarchies.items() if name in added}},
        notes=(*records.notes, note) if unlisted else records.notes,
    )
