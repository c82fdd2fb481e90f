"""The clustering job, for the command, the daemon and the Python API."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from connectors.errors import InputError
from connectors.tables.cells import TableError
from connectors.tables.names import names_identity
from connectors.tables.read import read_frame
from connectors.tables.typed import typed_cells
from monitor.batch.cluster_files import OUTPUTS, read_hierarchies, read_previous, write_results
from monitor.batch.folders import check_folder
from monitor.clustering.analysis import analyse
from monitor.clustering.hierarchy import parse_hierarchies
from monitor.clustering.records import Records
from monitor.clustering.result import Clustering
from monitor.clustering.settings import ClusterSettings, with_options
from monitor.executors import make_executor

if TYPE_CHECKING:
    from monitor.config import Config


def cluster(
    table: Any,
    *,
    hierarchy: Mapping[str, object] | str | PathLike[str] | None = None,
    types: Mapping[str, str] | None = None,
    truth: str | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Clustering:
    """Cluster the rows of a polars or pandas frame, a dict of columns, a 2-D array or a file.

    `hierarchy` is a TOML file or the same as nested dicts. `types` maps a column to its type, spelled as for `--type`.
    `options` are the keys of `[cluster]` that concern a table, such as `method` and `ignore`.
    """
    settings = with_options(ClusterSettings(), options, types or {})
    if isinstance(hierarchy, str | PathLike):
        hierarchies = read_hierarchies(Path(hierarchy))
    else:
        hierarchies = parse_hierarchies(hierarchy or {})
    frame = read_frame(Path(table))[0] if isinstance(table, str | PathLike) else _frame(table)
    return analyse(Records(frame), settings, hierarchies, truth, run=executor.map if executor else map)


def _frame(table: Any) -> pl.DataFrame:
    try:
        frame = typed_cells(table).frame
    except TableError as error:
        raise InputError(error.cause) from None
    return pl.DataFrame([_as_in_a_file(column) for column in frame])


def _as_in_a_file(column: pl.Series) -> pl.Series:
    """Whole numbers stay numbers under any name, and what is not finite is blank."""
    if column.dtype == pl.String and names_identity(column.name):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column
    return column.set(~column.is_finite().fill_null(True), None) if column.dtype.is_float() else column


def cluster_into(
    folder: Path,
    records: Records,
    settings: ClusterSettings,
    truth: str | None = None,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
    inputs: Sequence[Path] = (),
) -> dict[str, Any]:
    """Replace the results in `folder`, keeping their cluster ids. Returns what clusters.json then holds."""
    hierarchies = read_hierarchies(settings.hierarchy) if settings.hierarchy else {}
    check_folder(folder, OUTPUTS, filter(None, [*inputs, settings.metadata]))
    with make_executor(scheduler) as executor:
        result = analyse(records, settings, hierarchies, truth, read_previous(folder, records), executor.map, progress)
    return write_results(folder, result, records)


def recluster(config: "Config") -> dict[str, Any]:
    """Cluster what the daemon has stored, into the folder that its pages and metrics show."""
    from monitor.batch.records_sources import stored_records

    records = stored_records(config, config.cluster)
    return cluster_into(config.state_dir / "clusters", records, config.cluster, scheduler=config.scheduler)
