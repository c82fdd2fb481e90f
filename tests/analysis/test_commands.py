"""`clean` and `health` as commands and as Python functions."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import monitor
from connectors.core.times import HOUR
from monitor.simulate import station_network

ROWS = 900


@pytest.fixture(scope="module")
def frame():
    readings = station_network(ROWS, step=HOUR, stations=3)
    index = pd.to_datetime(np.unique(readings.time), unit="ms").rename("time")
    table = pd.DataFrame(readings.value.reshape(ROWS, -1).copy(), index, [one.name for one in readings.series])
    table.iloc[700:, 0] += 4
    table.iloc[100:103] = np.nan
    return table.round(2)


def run(folder, *words):
    return subprocess.run(
        [sys.executable, "-m", "monitor", *words], cwd=folder, capture_output=True, text=True, check=False
    )


def test_clean_writes_a_row_for_each_reading_and_missed_step(frame, tmp_path):
    frame.assign(**{"=mode": np.where(np.arange(ROWS) % 24 < 12, "@day", "night")}).to_csv(tmp_path / "in.csv")
    rows = pd.read_csv(io.StringIO(run(tmp_path, "clean", "in.csv").stdout), low_memory=False)
    assert list(rows) == ["time", "series", "value", "flag", "reason", "estimate", "low", "high"]
    assert len(rows) == ROWS * 16 and rows.time.is_monotonic_increasing and rows.time[0].endswith("Z")
    assert (rows.flag == 9).sum() == 45 and rows.estimate.notna().all()
    assert (rows.estimate == rows.value)[rows.flag == 1].all()
    assert set(rows.estimate[rows.series == "'=mode"]) == {"'@day", "night"}
    assert set(rows.reason[rows.series == frame.columns[0]].iloc[700:]) == {"offset"}


def test_clean_writes_wide_parquet(frame, tmp_path):
    frame.to_csv(tmp_path / "in.csv")
    assert run(tmp_path, "clean", "in.csv", "--wide", "--out", "out.parquet").returncode == 0
    table = pl.read_parquet(tmp_path / "out.parquet")
    assert table.columns == ["time", *frame] and table.height == ROWS and not any(table.null_count().row(0))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("clean", "--out", "in.csv"), "overwrite"),
        (("clean", "--out", "absent/out.csv"), "cannot write"),
        (("health", "--visits", "visits.csv"), "line 3"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(tmp_path, words, cause):
    (tmp_path / "in.csv").write_text(text := "time,a\n2026-01-01,1\n2026-01-02,2\n")
    (tmp_path / "visits.csv").write_text("time,series,kind\n2026-01-01,a,moved\n2026-01-02,a,kicked\n")
    done = run(tmp_path, *words, "in.csv")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and cause in done.stderr
    assert (tmp_path / "in.csv").read_text() == text


def test_health_ranks_and_reports(frame, tmp_path):
    frame.rename(columns={frame.columns[0]: "<b>x/temperature"}).to_csv(tmp_path / "in.csv")
    rows = json.loads(run(tmp_path, "health", "in.csv", "--format", "json", "--out", "out").stdout)
    assert ",".join(rows[0]) == "series,availability,flagged,in_alert,offset,offset_low,offset_high,since,advice"
    assert rows[0]["series"] == "<b>x/temperature" and rows[0]["offset_low"] < 4 < rows[0]["offset_high"]
    assert rows[0]["in_alert"] > 0.1 and rows[0]["flagged"] == pytest.approx(200 / 897, abs=0.01)
    assert pd.read_csv(tmp_path / "out/health.csv").series.tolist() == [row["series"] for row in rows]
    page = (tmp_path / "out/report.html").read_text()
    assert rows[0]["advice"] in page and "<b>x" not in page


def test_the_functions_answer_in_the_callers_shape(frame):
    result = monitor.clean(frame)
    estimates, flags = result.to_frame(), result.to_frame("flags")
    assert estimates.index.equals(frame.index) and list(estimates) == list(frame) and estimates.notna().all().all()
    assert (flags.iloc[100:103] == 9).all().all() and estimates[flags == 1].equals(frame[flags == 1])
    assert result.to_frame("faults")["size"].tolist() == pytest.approx([4], abs=0.3) and "200 suspect" in repr(result)
    long = frame.reset_index().melt("time", var_name="series").dropna().sample(frac=1, random_state=0)
    rows = monitor.clean(long).to_frame()
    assert rows.index.equals(long.index) and rows["value"].equals(long["value"]) and (rows["flag"] == 3).sum() == 200


def test_the_functions_take_visits_as_a_frame(frame):
    visits = pd.DataFrame({"time": [frame.index[700]] * 2, "series": [frame.columns[0], "misspelt"], "kind": "moved"})
    result = monitor.health(frame, visits=visits, every="month")
    assert set(result.to_frame("series")["advice"]) == {"no visit needed"} and "misspelt" in result.notes[-1]
    assert result.to_frame().columns[0] == "month"
    with pytest.raises(ValueError, match=r"visits: .*kicked"):
        monitor.clean(frame, visits=visits.assign(kind="kicked"))
