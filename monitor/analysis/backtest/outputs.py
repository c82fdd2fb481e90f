"""The files that a backtest leaves."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from connectors.tables.write import iso_column, write_csv
from monitor.alerts.alert import Mark
from monitor.analysis.common.folders import check_folder, writing_to
from monitor.analysis.common.job_inputs import title_of
from monitor.engine.settings import EngineSettings
from monitor.engine.views import Backtest
from monitor.outputs.web.backtest_report import backtest_report

OUTPUTS = ("scores.csv", "series-scores.csv", "alerts.jsonl", "report.html")


def prepare_folder(folder: Path, inputs: Sequence[Path]) -> None:
    check_folder(folder, OUTPUTS, inputs)


def write_outputs(
    result: Backtest,
    folder: Path,
    inputs: Sequence[Path],
    settings: EngineSettings,
    notes: Sequence[str],
    marks: Sequence[Mark] = (),
) -> None:
    """The files of an earlier run stay until all the new ones are whole."""
    time = iso_column(result.time)
    scores = pl.DataFrame({"time": time, "score": result.score.round(6), "alarm": result.alarm.astype(np.int8)})
    alerts = "".join(json.dumps(alert.as_json()) + "\n" for alert in result.alerts)
    series_scores = pl.from_numpy(result.series_scores.round(4), score_columns(result), orient="row")
    title = title_of(inputs) or "the readings"
    report = backtest_report(result, title, settings.alerts.budget, notes, zone=settings.timezone, marks=marks)
    with writing_to(folder), TemporaryDirectory(prefix=".backtest-", dir=folder) as scratch:
        write_csv(scores, Path(scratch, "scores.csv"))
        write_csv(series_scores.insert_column(0, time), Path(scratch, "series-scores.csv"))
        Path(scratch, "alerts.jsonl").write_text(alerts, "utf-8")
        Path(scratch, "report.html").write_text(report, "utf-8", "replace")
        for name in OUTPUTS:
            Path(scratch, name).replace(folder / name)


def score_columns(result: Backtest) -> list[str]:
    """The series' names as columns beside `time`. A series of that name gets underscores."""
    names, own = [one.name for one in result.snapshot.series], "time"
    while own in names:
        own += "_"
    return [own if name == "time" else name for name in names]
