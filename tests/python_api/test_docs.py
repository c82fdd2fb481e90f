"""The examples of docs/python.md run, and do what the page says."""

import re
from pathlib import Path

import polars as pl

from tests.clustering.networks import rooms

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_examples_run(tmp_path, monkeypatch):
    frame = rooms("rhythm", 0, count=6, groups=2, days=28)[0]
    broken = pl.int_range(pl.len()) // 24 == 26
    frame.with_columns(pl.col("room0/temperature") + 25 * broken).write_csv(tmp_path / "rooms.csv")
    monkeypatch.chdir(tmp_path)
    made = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(example, made)
    assert "room0/temperature" in set(made["alerts"]["series"]) and len(made["alarmed"])
    assert {"source", "target", "delay"} <= set(made["edges"])
    assert len(made["rooms"]) == 6
    assert (made["odd_days"].index[0].day, made["odd_days"]["station"].iloc[0]) == (28, "room0")
    assert made["graph"].series[0].readings == 21 * 12
