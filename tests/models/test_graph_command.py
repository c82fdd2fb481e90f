"""`grangerd graph` and `monitor.learn_graph`."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import monitor
from benchmarks.planted_graphs import planted
from connectors.core.exceptions import InputError
from connectors.core.times import iso
from monitor.analysis.graph.outputs import as_dot, as_table
from monitor.models.graph import Edge, Graph, Node
from tests.models.networks import later, pairs


@pytest.fixture(scope="module")
def plant():
    rng = np.random.default_rng(0)
    on = rng.random(600) < 0.5
    time = [iso(1_773_100_800_000 + 300_000 * t) for t in range(600)]
    flow = rng.gamma(9, 1 + later(on, 2)).round(2)
    return pl.DataFrame({"time": time, "pump": np.where(on, "heating", "idle"), "flow": flow, "setpoint": 19})


@pytest.fixture
def graph(plant, tmp_path):
    def run(*words, table=plant):
        table.write_csv(tmp_path / "plant.csv")
        command = [sys.executable, "-m", "monitor", "graph", "plant.csv", *words]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    return run


def test_table(graph):
    lines = [line.split() for line in graph().stdout.splitlines()]
    assert ["pump", "flow", "2", "(10m)"] in [line[:4] for line in lines]
    assert ["setpoint", "600", "set", "aside:", "constant", "at", "19"] in lines


def test_json_of_a_table_without_times(graph, plant):
    answer = json.loads(graph("--format", "json", "--family", "fl*=gaussian", table=plant.drop("time")).stdout)
    assert [(one["name"], one["family"]) for one in answer["series"][:2]] == [
        ("pump", "multinomial"),
        ("flow", "gaussian"),
    ]
    assert [(edge["source"], edge["target"], edge["lag"]) for edge in answer["edges"]] == [("pump", "flow", 2)]
    assert answer["step_seconds"] is None


def test_settings_come_from_the_config(graph, tmp_path):
    settings = '[model]\nmethod = "hggm"\n[[file]]\npath = "*.csv"\n'
    settings += '[[series]]\nmatch = "flow"\nfamily = "gaussian"\nrange = [0, 20]\n'
    (tmp_path / "grangerd.toml").write_text(settings)
    answer = json.loads(graph("--config", "grangerd.toml", "--format", "json").stdout)
    assert (answer["method"], answer["series"][1]["family"]) == ("hggm", "gaussian")
    assert answer["series"][1]["readings"] < 550


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--family", "flow"], "SERIES=FAMILY"),
        (["--penalty", "ridge"], "--method hggm"),
        (["--step", "1d"], "at least 20 steps"),
    ],
)
def test_bad_options_get_one_message(graph, words, cause):
    done = graph(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr.splitlines()[-1]


def test_names_stay_text():
    name = 'a"; x -> y [\\N &lt;\n\x1b[2J'
    graph = Graph(
        (Node(name, "gamma", "gauge", 50), Node("b", "gamma", "gauge", 50)), (Edge(name, "b", 1, 0.5),), (), "itgh", 1
    )
    assert '  "a\\"; x -> y [\\\\N &amp;lt;\\\\n\\\\x1b[2J" -> "b" [label="1m"' in as_dot(graph, 60_000)
    assert "\x1b" not in as_table(graph, None)


def test_frames(plant):
    timed = plant.with_columns(pl.col("time").str.to_datetime(time_zone="UTC"))
    for frame in (plant, timed, plant.drop("time").to_dict(as_series=False)):
        assert pairs(monitor.learn_graph(frame).edges) == {("pump", "flow")}


def test_an_array_with_a_cycle_and_no_times_is_left_unchanged():
    network = planted(12, 2000, 1, sunrise=3, gaps=0.05, glitches=0.002)
    values = network.values.copy()
    graph = monitor.learn_graph(values)
    assert network.f1((f"s{a}", f"s{b}") for a, b in pairs(graph.edges)) >= 0.93
    assert np.array_equal(values, network.values, equal_nan=True)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((100, 3), {"method": "magic"}, "method"),
        ((100, 3), {"lags": 0}, "lags"),
        ((100, 3), {"lags": 50}, "150 steps"),
        ((100, 3), {"families": {"9": "gamma"}}, "no series"),
        ((100, 3), {"families": {"0": "cauchy"}}, "cauchy"),
        ((3, 100), {}, "20 steps"),
        ((100,), {}, "2-D"),
        ((30, 6000), {}, "5,000 series"),
        ((400, 3000), {"lags": 100}, "too many"),
    ],
)
def test_bad_input_is_named(shape, options, cause):
    with pytest.raises(InputError, match=cause):
        monitor.learn_graph(np.zeros(shape), **options)
