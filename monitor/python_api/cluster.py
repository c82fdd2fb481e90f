"""`monitor.cluster`"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from connectors.core.exceptions import InputError
from connectors.tables.column_names import names_identity
from connectors.tables.formats.typed import typed_cells
from connectors.tables.read import read_frame
from monitor.analysis.clustering.columns.hierarchy import parse_hierarchies
from monitor.analysis.clustering.job import cluster_records
from monitor.analysis.clustering.records.record_set import Records
from monitor.analysis.clustering.result import Cluster, Clustering, Join, Outlier
from monitor.analysis.clustering.result_files import read_hierarchies
from monitor.analysis.common.job_inputs import as_configured, title_of
from monitor.config.clustering import ClusterSettings, refuse_unused, with_options
from monitor.executors import make_executor
from monitor.python_api.data import Given, paths_in, read_data, refuse_table_options, table_errors
from monitor.python_api.frames import Caller, accept, datetimes, rows_of
from monitor.python_api.keywords import GRID, READING, Options, read_options, refuse_others
from monitor.python_api.results import Result, fields_of

# `columns` is the key of [cluster] here, and not the table reader's option.
_OWN = frozenset(ClusterSettings.model_fields) - {"every"}


@dataclass(frozen=True, repr=False, kw_only=True)
class ClusterResult(Result, Clustering):
    _records: Records = field(compare=False)
    _caller: Caller = field(compare=False)
    _rows: pl.DataFrame | None = field(compare=False)
    """The labels of the caller's rows, if a frame was given."""

    def _frames(self) -> Mapping[str, Callable[[], Any]]:
        frame = self._caller.frame
        return {
            "rows": lambda: frame(self._labelled()) if self._rows is None else self._caller.by_row(self._rows),
            "records": lambda: frame(self._labelled()),
            "clusters": lambda: frame(rows_of(Cluster, self.clusters)),
            "outliers": lambda: frame(self._outliers()),
            "tree": lambda: frame(rows_of(Join, self.tree)),
        }

    def _summary(self) -> tuple[str, Sequence[pl.DataFrame]]:
        clusters = rows_of(Cluster, self.clusters)
        shown = ["id", "size", *["members"] * (self.kind in ("stations", "series")), "description"]
        odd = rows_of(Outlier, self.outliers).select("cluster", "reason", outlier="title")
        clusters = clusters.with_columns(pl.col("members").list.join(", "))
        noise = f"; noise: {self.noise:,}, such as {self.noise_members[0]}" if self.noise else ""
        return self.headline + noise, [clusters[shown], odd["outlier", "cluster", "reason"]]

    def _keys(self) -> pl.DataFrame:
        """What names each record."""
        records = self._records
        if records.spans and records.stations is not None:
            return pl.DataFrame([datetimes("time", records.spans.start), records.stations.alias("station")])
        names = pl.int_range(1, len(self.labels) + 1, eager=True) if self.names is None else self.names
        return names.alias("row" if self.names is None else "record").to_frame()

    def _labelled(self) -> pl.DataFrame:
        keys = self._keys().with_columns(cluster=self.labels, bits=self.bits)
        return keys.hstack([column for column in self._records.frame if column.name not in keys.columns])

    def _outliers(self) -> pl.DataFrame:
        odd = rows_of(Outlier, self.outliers)
        return self._keys()[odd["row"]].hstack(odd["cluster", "column", "value", "usual", "reason"])


def cluster(
    table: Any = None,
    *,
    config: Any = None,
    hierarchy: Mapping[str, object] | str | PathLike[str] | None = None,
    types: Mapping[str, str] | None = None,
    metadata: Any = None,
    truth: str | None = None,
    out: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> ClusterResult:
    """Group the rows of a table or, with `records`, the stations, periods, readings or series in its readings.

    `table` is a pandas or polars frame or series, a dict of columns, a 2-D array or paths. Without it, what the daemon
    of `config` has stored is read. `hierarchy` is a TOML file or the same as nested dicts. `types` maps a column to
    its type, spelled as for `--type`. With `out`, the command's files are written to that folder. `settings` are the
    command's other options, such as `records="periods"`, `period="12h"` and `ignore`. Bad input raises a ValueError.

    `metadata` may be a frame, and `executor` any `concurrent.futures` executor. The result has `labels`, `clusters` and
    `outliers`.
    """
    refuse_others("cluster", settings, _OWN | READING | GRID)
    options = read_options("cluster", config, {k: v for k, v in settings.items() if k not in _OWN}, READING | GRID)
    own = {name: value for name, value in settings.items() if name in _OWN and value is not None}
    stored = table is None and options.config
    chosen = with_options(options.config.cluster if stored and options.config else ClusterSettings(), own, types or {})
    refuse_unused(chosen, [*own, *["metadata"] * (metadata is not None)], stored=bool(stored))
    if not (stored or chosen.records) and (settings.get("step") or settings.get("series")):
        raise InputError("step and series are for readings: set records")
    if executor and scheduler:
        raise InputError("give an executor or a scheduler, not both")
    if isinstance(hierarchy := hierarchy or chosen.hierarchy or {}, str | PathLike):
        hierarchies = read_hierarchies(Path(hierarchy))
    else:
        hierarchies = parse_hierarchies(hierarchy)
    if isinstance(metadata, str | PathLike):
        chosen, metadata = chosen.model_copy(update={"metadata": Path(metadata)}), None

    records, caller, given = _records(table, options, chosen)
    if metadata is not None:
        from monitor.analysis.clustering.records.making import with_metadata

        records = with_metadata(records, _typed(accept(metadata)[0]), "metadata")
    scheduler = scheduler or (options.config.scheduler if options.config and not executor else None)
    with make_executor(scheduler) if scheduler else nullcontext(executor) as pool:
        folder = Path(out) if out else None
        found = cluster_records(records, chosen, hierarchies, truth, pool.map if pool else map, folder, paths_in(table))
    rows = None
    if given and given.rows is not None:
        rows = _labels_by_row(given, records, found.labels)
    elif table is not None and not paths_in(table):
        rows = pl.DataFrame({"cluster": found.labels, "bits": found.bits})
    return ClusterResult(**fields_of(found), _records=records, _caller=caller, _rows=rows)


def _records(table: Any, options: Options, settings: ClusterSettings) -> tuple[Records, Caller, Given | None]:
    files = paths_in(table)
    source = title_of(files) or "a data frame"
    if table is None and options.config:
        from monitor.analysis.clustering.records.loading import stored_records

        refuse_table_options(options, "says how to read a table, but none is given", allowed=("timezone",))
        records = stored_records(options.config, settings, options.start, options.end, options.engine)
        return records, Caller(zone=options.engine.timezone), None
    if settings.records or table is None:
        from monitor.analysis.clustering.records.loading import given_records

        given = read_data(table, options)
        return given_records(given.inputs, settings, source), given.caller, given
    if len(files) > 1 or options.start or options.end:
        raise InputError("several files, start and end are for readings: set records")
    if files:
        frame, _ = read_frame(files[0], as_configured(options.table, options.config)(files[0]))
        return Records(frame, source=source), Caller(), None
    refuse_table_options(options, "is for files and readings, not for a frame of records")
    frame, caller = accept(table, keep_index=True)
    records = Records(_typed(frame), source=source)
    if (index := caller.index) is not None and index.dtype.kind not in "iu" and index.is_unique:
        records = replace(records, names=pl.Series([str(one) for one in index], dtype=pl.String))
    return records, caller, None


def _typed(table: Any) -> pl.DataFrame:
    with table_errors():
        return pl.DataFrame([_as_in_a_file(column) for column in typed_cells(table).frame])


def _as_in_a_file(column: pl.Series) -> pl.Series:
    """Whole numbers stay numbers under any name, and what is not finite is blank."""
    if column.dtype == pl.String and names_identity(column.name):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column
    return column.set(~column.is_finite().fill_null(True), None) if column.dtype.is_float() else column


def _labels_by_row(given: Given, records: Records, labels: np.ndarray) -> pl.DataFrame:
    """The cluster of the record that each row went into. Where rows hold several stations, each has a column."""
    readings, spans = given.inputs.readings, records.spans
    owners = pl.Series([records.owners.get(one.name) for one in readings.series], dtype=pl.String)
    cells = pl.DataFrame({"row": given.rows, "owner": owners.gather(readings.index), "time": readings.time})
    cells = cells.drop_nulls().unique(["row", "owner"], maintain_order=True)
    if spans:
        known = pl.DataFrame({"owner": records.stations, "time": spans.start, "end": spans.end, "cluster": labels})
        cells = cells.sort("time").join_asof(known.sort("time"), on="time", by="owner", check_sortedness=False)
        cells = cells.filter(pl.col("time") < pl.col("end"))
    else:
        cells = cells.join(pl.DataFrame({"owner": records.names, "cluster": labels}), on="owner")

    def spread(some: pl.DataFrame) -> np.ndarray:
        column = np.full(given.height, -1)
        column[some["row"]] = some["cluster"]
        return column

    if cells["row"].is_unique().all():
        return pl.DataFrame({"cluster": spread(cells)})
    parts = cells.partition_by("owner", as_dict=True)
    return pl.DataFrame(
        {owner or "cluster": spread(parts[owner,]) for owner in dict.fromkeys(owners) if (owner,) in parts}
    )
