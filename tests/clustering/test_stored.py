"""Clustering what a daemon has stored, while its store is open for writing."""

import json
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE
from monitor.alerts.alert import Alert
from monitor.analysis.clustering.job import recluster
from monitor.analysis.common import features
from monitor.config import load_config
from monitor.store.writer import Store

START = 20_000 * DAY
STATIONS = [f"plant/{hall}/m{i}" for hall in ("north", "south") for i in range(8)]


def machines(first_day, days, swapped=()):
    """Northern machines run hot by day; southern ones idle."""
    random = np.random.default_rng(first_day)
    time = START + first_day * DAY + HOUR * np.arange(24 * days)
    series, columns = [], []
    for station in STATIONS:
        running = (np.abs(time % DAY / HOUR - 12) < 6) & (("north" in station) != (station in swapped))
        series += [Series(f"{station}/{name}", kind="gauge") for name in ("temperature", "power")]
        columns += [random.normal(20 + 30 * running, 1.5), random.normal(5 + 80 * running, 1)]
        series.append(Series(f"{station}/energy", kind="counter"))
        columns.append(np.cumsum(np.abs(columns[-1])) + 1e4 * first_day)
        series.append(Series(f"{station}/mode", kind="state", states=("idle", "run")))
        columns.append(running.astype(float))
    return Readings.from_rows(series, time, np.column_stack(columns).round(2))


@pytest.fixture
def site(tmp_path):
    config = tmp_path / "grangerd.toml"
    config.write_text('state_dir = "state"\n[[file]]\npath = "none.csv"\n[cluster]\nwindow = "7d"\n')
    with closing(Store(tmp_path / "state")) as store:
        store.append(machines(0, 7))
        yield config, store


def run(grangerd, config, *options):
    code, _, err = grangerd("cluster", "--config", config, *options)
    assert code == 0, err
    folder = config.parent / "state" / "clusters"
    return json.loads((folder / "clusters.json").read_text()), pl.read_csv(folder / "labels.csv")


def test_stations_keep_their_ids_and_one_that_changes_is_listed(site):
    config, store = site
    first = recluster(load_config(config)).as_json()
    assert (first["kind"], first["records"], first["moved"]) == ("stations", 16, [])
    ids = {tuple(one["members"]): one["id"] for one in first["clusters"]}
    north, south = ids[tuple(STATIONS[:8])], ids[tuple(STATIONS[8:])]

    store.append(machines(7, 7, swapped=STATIONS[:1]))
    second = recluster(load_config(config)).as_json()
    assert second["moved"] == [{"record": STATIONS[0], "from": north, "to": south}]
    assert json.loads((config.parent / "state/clusters/clusters.json").read_text())["moved"] == second["moved"]


def test_readings_give_operating_modes(grangerd, site):
    summary, labels = run(
        grangerd, site[0], "--records", "readings", "--ignore", "place", "--ignore", "energy per hour"
    )
    assert summary["records"] == 16 * 7 * 24
    assert labels["record"][0] == "plant/north/m0 2024-10-04T00:00:00Z"
    assert [one["profile"]["mode"] for one in summary["clusters"]] == ["idle", "run"]
    assert {"hour", "station"} <= {trait["column"] for trait in summary["clusters"][1]["traits"]}


@pytest.mark.parametrize("feature", ["aggregates", "fourier", "wavelet"])
def test_station_days(grangerd, site, feature):
    summary, labels = run(grangerd, site[0], "--records", "periods", "--features", feature, "--ignore", "place")
    assert summary["records"] == 16 * 7
    assert labels["cluster"].n_unique() == 1  # each day is like the other days of its own machine


def test_whole_series(grangerd, site):
    summary, labels = run(
        grangerd, site[0], "--records", "series", "--features", "seasonal", "--features", "aggregates"
    )
    cluster = dict(labels.select("record", "cluster").rows())
    assert summary["records"] == 64 and "seasonal share" in summary["attributes"]
    assert cluster["plant/north/m0/power"] == cluster["plant/north/m5/power"] != cluster["plant/south/m0/power"]


def test_metadata_adds_columns_and_a_hierarchy(grangerd, site, tmp_path):
    rows = [(name, f"line {i // 4}", "works" if i < 8 else "depot") for i, name in enumerate(STATIONS[:-1])]
    pl.DataFrame(rows, ["name", "line", "building"], orient="row").write_csv(tmp_path / "m.csv")
    summary, _ = run(grangerd, site[0], "--metadata", tmp_path / "m.csv")
    said = {trait["text"] for one in summary["clusters"] for trait in one["traits"] if trait["column"] == "line"}
    assert said == {"works (100%)", "depot (100%)"}
    assert any("no row for 1 of the stations" in note for note in summary["notes"])


def test_past_alerts(grangerd, site):
    config, store = site
    assert "no alerts" in grangerd("cluster", "--config", config, "--records", "alerts")[2]
    random, alerts = np.random.default_rng(0), []
    for i in range(80):
        name, kind, hour, minutes = (("power", "stuck", 3, 5), ("temperature", "dependency", 14, 200))[i % 2]
        fired = START + i % 7 * DAY + hour * HOUR + i * MINUTE
        resolved = fired + int(random.normal(minutes, 1) * MINUTE)
        alerts.append(Alert(f"{STATIONS[i % 3]}/{name}", kind, fired, fired, resolved, 2.0, 1.0, "", (), (), (), ""))
    store.save_engine(None, alerts)
    summary, _ = run(grangerd, config, "--records", "alerts")
    assert sorted((one["profile"]["kind"], one["size"]) for one in summary["clusters"]) == [
        ("dependency", 40),
        ("stuck", 40),
    ]


def test_features_on_known_signals():
    turns = np.arange(48)[None] / 24
    wave = 3 + 2 * np.cos(2 * np.pi * (turns - 0.25))
    assert np.ravel(features.harmonic(wave, turns)) == pytest.approx([2, 0.25])
    assert np.ravel(features.haar_details(np.array([[1.0, 1, -1, -1] * 2]), 3)) == pytest.approx([0, 1, 0])
    assert features.mean_direction(np.array([[350, 20, np.nan]])) == pytest.approx([5])
    assert features.increments(np.array([5.0, 7, 0, 1])) == pytest.approx([np.nan, 2, np.nan, 1], nan_ok=True)
