"""What the Python functions take and give."""

import pickle
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import monitor
from connectors.times import MINUTE, duration_text, parse_duration

STEPS = 1500


def rooms(zone=None):
    """Five thermometers that share the weather. The hall's comes a step late, and the kitchen's jumps near the end."""
    random = np.random.default_rng(0)
    time = pd.date_range("2026-03-20", periods=STEPS, freq="10min", tz=zone, name="when")
    weather = 20 + np.cumsum(random.normal(0, 0.1, STEPS + 1))
    names = ["kitchen", "office", "attic", "porch"]
    frame = pd.DataFrame(weather[1:, None] + random.normal(0, 0.05, (STEPS, 4)), time, names)
    frame["<hall>"] = weather[:-1] + random.normal(0, 0.05, STEPS)
    frame.iloc[-150:, 0] += 5
    return frame


def in_polars(frame):
    time = pl.Series("when", frame.index.to_numpy("datetime64[ms]"))
    if frame.index.tz:
        time = time.dt.replace_time_zone("UTC").dt.convert_time_zone(str(frame.index.tz))
    return pl.DataFrame({"when": time, **{name: frame[name].to_numpy() for name in frame}})


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_pandas_frame_gets_its_own_index_and_datetimes_back(zone):
    frame = rooms(zone).iloc[::-1]
    result = monitor.backtest(frame, train="5 days")
    rows, alerts = result.to_frame(), result.to_frame("alerts")
    assert rows.index.equals(frame.index)
    assert rows["alarm"].iloc[0] and not rows["alarm"].iloc[200:].any()
    assert list(alerts["series"]) == ["kitchen"]
    assert frame.index[149] <= alerts["fired"][0] <= frame.index[0] and pd.isna(alerts["resolved"][0])
    assert result.taught_until - result.time[0] == 5 * 144 * 10 * MINUTE
    scores = result.to_frame("series_scores")
    assert (scores.index == frame.index[::-1]).all() and list(scores) == list(frame)
    assert result.to_frame("traces").query("series == 'porch'")["observed"].iloc[-1] == pytest.approx(
        frame["porch"].iloc[0]
    )
    assert list(result.to_frame("series")["name"]) == list(frame)
    assert "1 alert in 1,500 steps of 5 series" in repr(result)
    assert pickle.loads(pickle.dumps(result)).to_frame().equals(rows)


def test_a_long_polars_frame_gets_a_row_for_each_of_its_own():
    frame = in_polars(rooms("Europe/Berlin")).unpivot(index="when", variable_name="sensor")
    frame[7, "value"] = None
    rows = monitor.backtest(frame.lazy(), step=timedelta(minutes=20)).to_frame()
    assert rows["when"].equals(frame["when"])
    assert rows["score"][7] is None
    assert rows["alarm"][STEPS - 1] and rows["alarm"][-1]


def test_series_paths_and_other_indexes(tmp_path):
    frame = rooms().head(40)
    assert monitor.backtest(frame["porch"]).to_frame().index.equals(frame.index)
    assert len(monitor.backtest(pl.Series(frame["porch"].to_numpy())).to_frame()) == 40
    expected = monitor.backtest(frame).time
    for other in (
        frame.to_period("10min"),
        frame.set_axis(frame.index.astype(str)),
        frame.stack(),
        frame.reset_index(),
    ):
        result = monitor.backtest(other)
        assert np.array_equal(result.time, expected) and len(result.snapshot.series) == 5
        assert result.to_frame().index.equals(other.index)
    frame.to_csv(tmp_path / "rooms.csv")
    result = monitor.backtest(tmp_path / "rooms.csv", start=datetime(2026, 3, 20, 1), end="2026-03-20T02:00")
    assert result.to_frame()["time"].dt.hour().to_list() == [1] * 6
    assert result.to_frame("alerts").schema["fired"] == pl.Datetime("ms", "UTC")


def test_a_config_is_a_file_or_a_dict_and_keywords_win(tmp_path):
    (file := tmp_path / "grangerd.toml").write_text(
        'step = "20m"\nstate_dir = "."\n[model]\nlags = 2\nmethod = "granger"'
    )
    for config in (file, {"step": "20min", "model": {"lags": 2, "method": "granger"}}):
        graph = monitor.learn_graph(rooms(), config=config, lags=3)
        assert (graph.method, graph.lags, graph.series[0].readings) == ("granger", 3, STEPS // 2)
    assert np.diff(monitor.backtest(rooms().head(9), config=file).time)[0] == 20 * MINUTE
    ranged = monitor.learn_graph(rooms(), series=[{"match": "kitchen", "range": (-10, rooms()["office"].max() + 1)}])
    assert ranged.series[0].readings < STEPS


@pytest.mark.parametrize("convert", [lambda frame: frame, in_polars])
def test_a_graph_as_frames_and_in_a_notebook(convert):
    frame = convert(rooms().head(1000))
    graph = monitor.learn_graph(frame)
    edges = graph.to_frame()
    assert type(edges) is type(frame) is type(graph.to_frame("associations"))
    assert (edges["target"][0], edges["delay"][0]) == ("<hall>", timedelta(minutes=10))
    assert len(graph.to_frame("series")) == 5
    assert "&lt;hall&gt;" in graph._repr_html_() and "<hall>" not in graph._repr_html_()
    assert graph == monitor.learn_graph(frame, threads=2)
    with pytest.raises(ValueError, match="only 'edges'"):
        graph.to_frame("nodes")


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        ("backtest", {"budgit": 1}, "budgit is not an option of backtest; did you mean budget"),
        ("backtest", {"train": "soon"}, "train: 'soon' is not a duration"),
        ("backtest", {"encoding": "cp1250"}, "encoding is for files"),
        ("backtest", {"separator": ";"}, "separator"),
        ("backtest", {"time_column": "clock"}, "no column"),
        ("backtest", {"start": "2030-01-01"}, "no readings in that period"),
        ("backtest", {"config": {"stepp": "1m"}}, "config: stepp"),
        ("learn_graph", {"budget": 1}, "budget is not an option of learn_graph"),
        ("learn_graph", {"fdr": 0.1}, "fdr needs method='granger'"),
    ],
)
def test_a_keyword_that_cannot_be_honoured_is_refused(function, keywords, message):
    with pytest.raises(ValueError, match=message):
        getattr(monitor, function)(rooms().head(30), **keywords)


def test_durations_as_people_write_them():
    given = ["90min", "1.5 hours", "1h 30 mins", "1H30min", timedelta(minutes=90), np.timedelta64(90, "m")]
    assert {parse_duration(duration_text(one)) for one in [*given, pd.Timedelta("90min")]} == {90 * MINUTE}
    for doubtful in ("1M", "3 months", "5"):
        with pytest.raises(ValueError, match="not a duration"):
            parse_duration(doubtful)
