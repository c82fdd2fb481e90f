"""The files of a clustering: the hierarchy that goes in, the results that come out, and those of the run before."""

import io
import json
import tomllib
from pathlib import Path

import polars as pl

from connectors.core.exceptions import InputError
from connectors.core.times import iso, now
from connectors.tables.write import as_text, write_csv
from monitor.analysis.clustering.columns.hierarchy import Hierarchy, parse_hierarchies
from monitor.analysis.clustering.descriptions.stable_ids import Previous
from monitor.analysis.clustering.records.record_set import Records
from monitor.analysis.clustering.report.page import cluster_report
from monitor.analysis.clustering.result import Clustering
from monitor.analysis.common.folders import writing_to
from monitor.store.atomic import write_atomically

MAX_HIERARCHY_BYTES = 10_000_000
OUTPUTS = ("report.html", "labels.csv", "clusters.json")


def read_hierarchies(path: Path) -> dict[str, Hierarchy]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_HIERARCHY_BYTES + 1)
        if len(content) > MAX_HIERARCHY_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_HIERARCHY_BYTES:,} bytes")
        if not (trees := tomllib.loads(content.decode("utf-8-sig"))):
            raise InputError(f"{path}: there is no hierarchy in it")
        return parse_hierarchies(trees, str(path))
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: TOML must be saved as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def read_previous(folder: Path, records: Records) -> Previous | None:
    """The run before, unless there is none, it is damaged, or it clustered something else."""
    try:
        before = json.loads((folder / "clusters.json").read_bytes())
        columns = {*before["attributes"], *before["set_aside"]}
        if before["kind"] != records.kind or 2 * len(columns & set(records.frame.columns)) <= len(columns):
            return None
        labels = pl.read_csv(folder / "labels.csv", infer_schema=False)
        members = None
        if "record" in labels.columns:
            bare = labels["record"].str.strip_prefix("'")
            names = bare.zip_with(as_text(bare) == labels["record"], labels["record"])
            members = pl.DataFrame({"record": names, "from": labels["cluster"].cast(pl.Int64)})
        profiles = {int(one["id"]): dict(one["profile"]) for one in before["clusters"]}
        return Previous(profiles, int(before["next_id"]), members)
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError):
        return None


def write_results(folder: Path, result: Clustering, records: Records) -> None:
    """Each file is replaced whole; clusters.json, which others watch, comes last."""
    time = now()
    summary = {"time": iso(time), "source": records.source} | result.as_json()
    first = pl.int_range(1, len(result.labels) + 1, eager=True) if result.names is None else result.names
    labels = {
        "row" if result.names is None else "record": first,
        "cluster": result.labels,
        "bits": result.bits.round(1),
    }
    write_csv(pl.DataFrame(labels), table := io.BytesIO())
    report = cluster_report(result, records, time).encode()
    text = json.dumps(summary, indent=1, ensure_ascii=False) + "\n"
    with writing_to(folder):
        for name, content in zip(OUTPUTS, (report, table.getvalue(), text.encode()), strict=True):
            write_atomically(folder / name, content)
