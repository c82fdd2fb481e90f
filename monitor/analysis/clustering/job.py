"""The clustering job, for the command, the daemon and the Python API."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.analysis.clustering.analysis import analyse
from monitor.analysis.clustering.columns.hierarchy import Hierarchy
from monitor.analysis.clustering.mdl.clicot import Mapper
from monitor.analysis.clustering.records.record_set import Records
from monitor.analysis.clustering.result import Clustering
from monitor.analysis.clustering.result_files import OUTPUTS, read_hierarchies, read_previous, write_results
from monitor.analysis.common.folders import check_folder
from monitor.config.clustering import ClusterSettings
from monitor.executors import make_executor

if TYPE_CHECKING:
    from monitor.config import Config


def cluster_records(
    records: Records,
    settings: ClusterSettings,
    hierarchies: Mapping[str, Hierarchy],
    truth: str | None,
    run: Mapper,
    folder: Path | None,
    inputs: Sequence[Path],
    progress: Callable[[float], None] = lambda fraction: None,
) -> Clustering:
    """With a `folder`, the results in it are replaced, and their cluster ids kept."""
    if folder is None:
        return analyse(records, settings, hierarchies, truth, None, run, progress)
    check_folder(folder, OUTPUTS, filter(None, [*inputs, settings.metadata]))
    result = analyse(records, settings, hierarchies, truth, read_previous(folder, records), run, progress)
    write_results(folder, result, records)
    return result


def cluster_into(
    folder: Path,
    records: Records,
    settings: ClusterSettings,
    truth: str | None = None,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
    inputs: Sequence[Path] = (),
) -> Clustering:
    hierarchies = read_hierarchies(settings.hierarchy) if settings.hierarchy else {}
    with make_executor(scheduler) as executor:
        return cluster_records(records, settings, hierarchies, truth, executor.map, folder, inputs, progress)


def recluster(config: "Config") -> Clustering:
    """Cluster what the daemon has stored, into the folder that its pages and metrics show."""
    from monitor.analysis.clustering.records.loading import stored_records

    records = stored_records(config, config.cluster)
    return cluster_into(config.state_dir / "clusters", records, config.cluster, scheduler=config.scheduler)
