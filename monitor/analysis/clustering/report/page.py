"""Putting the page together."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from connectors.core.times import DAY, iso
from monitor.analysis.clustering.descriptions.agreement import TITLES
from monitor.analysis.clustering.records.record_set import Records
from monitor.analysis.clustering.report.cluster_timeline import timeline
from monitor.analysis.clustering.report.column_plots import column_plots
from monitor.analysis.clustering.report.tree import drawn_tree
from monitor.analysis.clustering.result import Clustering


def cluster_report(result: Clustering, records: Records, time: int) -> str:
    spans = records.spans
    return _template().render(
        result=result,
        records=records,
        made=iso(time)[:16].replace("T", " "),
        titles=TITLES,
        members=_members(result, records),
        timeline=spans and timeline(result, spans, records.stations),
        daily=spans and records.kind == "periods" and spans.length == DAY,
        tree=drawn_tree(result),
        **column_plots(result, records),
    )


def _members(result: Clustering, records: Records) -> dict[str, Any]:
    """What the script lists: runs of records in one cluster, which for readings are far fewer than the records."""
    spans, labels = records.spans, result.labels
    breaks = np.diff(labels) != 0
    if spans:
        assert records.stations is not None
        station = records.stations.rank("dense").to_numpy() - 1
        breaks |= (np.diff(station) != 0) | (np.diff(spans.clock) != spans.length)
    first = np.flatnonzero(np.r_[True, breaks])
    members = {
        "cluster": labels[first].tolist(),
        "count": np.diff(first, append=len(labels)).tolist(),
        "odd": {one.row: one.reason for one in result.outliers},
    }
    if not spans or records.stations is None:
        return members | {"names": None if result.names is None else result.names.to_list()}
    return members | {
        "stations": records.stations.unique().sort().to_list(),
        "station": station[first].tolist(),
        "clock": spans.clock[first].tolist(),
        "length": spans.length,
        "oddest": int(station[result.outliers[0].row if result.outliers else 0]),
    }


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style, script = ((files(__package__) / name).read_text("utf-8") for name in ("report.css", "report.js"))
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    environment.globals.update(style=Markup(style), script=Markup(script), script_hash=script_hash)
    return environment.get_template("report.html")
