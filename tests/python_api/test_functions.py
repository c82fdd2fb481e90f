"""What the Python functions take and give."""

import pickle
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import monitor
from connectors.core.times import MINUTE, duration_text, parse_duration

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


def test_clusters_of_rows_keep_the_index_and_name_members_by_it():
    values = np.random.default_rng(0).normal(np.arange(60) % 2 * 20, 1)
    values[5] = 900
    series = pd.Series(values, [f"m{i}" for i in range(60)], name="load")
    found = monitor.cluster(series)
    assert found.to_frame().index.equals(series.index)
    assert list(found.to_frame()["cluster"]) == list(found.labels)
    assert found.to_frame("clusters")["members"][0][:2] == ["m0", "m2"]
    assert found.to_frame("outliers").loc[0, ["record", "value"]].tolist() == ["m5", 900]
    assert found.as_json()["noise_members"] == ["m5"]


def test_every_row_of_readings_gets_the_cluster_of_its_record():
    wide = rooms("Europe/Berlin").head(1000).add_suffix("/temperature")
    wide.loc[wide.index.day_of_week >= 5, "attic/temperature"] += 50
    wide["attic/heater"] = (wide.index.hour < 6) * 1.0
    modes = monitor.cluster(wide[["attic/heater"]], records="readings").to_frame()
    assert modes.index.equals(wide.index) and list(modes["cluster"]) == list(wide["attic/heater"])

    days = monitor.cluster(wide, records="periods", period=timedelta(days=1), clusters=2)
    assert list(days.to_frame()) == ["kitchen", "office", "attic", "porch", "<hall>"]
    assert list(days.to_frame()["attic"].groupby(wide.index.date).nunique()) == [1] * 7
    assert days.to_frame("records").index[0] == wide.index[0]

    long = in_polars(wide.iloc[:, :5]).unpivot(index="when", variable_name="sensor")
    stations = monitor.cluster(long, records="stations", metadata={"room": ["attic", "porch"], "floor": [2, 0]})
    apart = stations.to_frame()["cluster"] == stations.labels[stations.names.index_of("attic")]
    assert apart.equals(long["sensor"] == "attic/temperature")
    assert len(stations.to_frame("tree")) == 4 and "floor" in stations.to_frame("records")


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
        ("cluster", {"every": "1d"}, "every is not an option of cluster"),
        ("cluster", {"period": "12h"}, "period needs records periods"),
        ("cluster", {"step": "1h"}, "for readings: set records"),
        ("cluster", {"bins": 3}, "bins needs discretise"),
        ("cluster", {"missing": -99}, "missing is for files and readings"),
        ("cluster", {"records": "alerts"}, "the daemon's store"),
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


def test_a_backtest_takes_visits_as_a_frame():
    frame = rooms("Europe/Berlin")
    visits = pd.DataFrame({"time": frame.index[[-150, -150]], "series": ["kitchen", "cellar"]})
    assert isinstance(monitor.backtest(frame).to_frame("alerts")["updated"].dtype, pd.DatetimeTZDtype)
    result = monitor.backtest(frame, visits=visits)
    assert not result.alerts and "'cellar'" in result.notes[-1]
