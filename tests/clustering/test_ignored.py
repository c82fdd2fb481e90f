"""Jobs that learn from the store leave out the periods that are marked to be ignored."""

import io
import json
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import monitor
from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, MINUTE
from monitor.alerts.alert import Mark
from monitor.store.marks.mark_files import add_mark
from monitor.store.writer import Store

TIME = 20_000 * DAY + MINUTE * np.arange(600)
MAINTENANCE = Mark("ignore", "mast/*", int(TIME[200]), int(TIME[400]))


@pytest.fixture
def config(tmp_path):
    """Three unrelated series, but that on the workbench `mast/b` follows `mast/a`, and both read high."""
    values = np.random.default_rng(0).normal(size=(600, 3))
    values[200:400, 0] = 30 + 3 * values[200:400, 0]
    values[200:400, 1] += values[199:399, 0]
    with closing(Store(tmp_path / "state")) as store:
        store.append(Readings.from_rows([Series(name) for name in ("mast/a", "mast/b", "hut/c")], TIME, values))
    (tmp_path / "grangerd.toml").write_text('state_dir = "state"\n[[file]]\npath = "none.csv"\n')
    return tmp_path / "grangerd.toml"


def test_nothing_is_learned_from_maintenance(grangerd, config):
    def learned():
        _, similar, _ = grangerd("similar", "mast/a", "--config", config, "--format", "json")
        _, graph, _ = grangerd("graph", "--config", config, "--format", "dot")
        modes = monitor.cluster(config=config, records="readings")
        return {
            "similar": json.loads(similar)["matches"][0]["scores"]["correlation"] > 0.5,
            "graph": '"mast/a" -> "mast/b"' in graph,
            "learn_graph": any(edge.source != edge.target for edge in monitor.learn_graph(config=config).edges),
            "cluster": len(modes.clusters) > 1,
        }

    assert set(learned().values()) == {True}
    add_mark(config.parent / "state", MAINTENANCE)
    assert set(learned().values()) == {False}
    assert "skipped: 400 readings" in grangerd("similar", "mast/a", "--config", config)[2]
    assert pl.read_csv(io.StringIO(grangerd("export", "--config", config)[1])).height == 1800


def test_a_store_that_is_ignored_throughout_is_refused(grangerd, config):
    add_mark(config.parent / "state", Mark("ignore", "*", int(TIME[0])))
    code, _, err = grangerd("graph", "--config", config)
    assert code == 2 and "marked to be ignored" in err
