"""An operator's three questions, on simulated networks with known answers."""

import numpy as np
import polars as pl
import pytest

import monitor
from tests.clustering.networks import offices, pumps, rooms, timed
from tests.clustering.tables import nmi

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(3)
DAY = pl.int_range(pl.len()) // 24


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("differ", ["level", "rhythm", "weather"])
def test_a_dozen_rooms_are_grouped_by_their_levels_or_by_how_they_move(differ, seed):
    frame, group = rooms(differ, seed)
    found = monitor.cluster(frame, records="stations")
    assert nmi(group, found.labels) == pytest.approx(1)
    assert all(
        one.description.startswith("temperature mean" if differ == "level" else "changes together")
        for one in found.clusters
    )
    assert len(found.tree) == 11 and group[found.tree[0].left] == group[found.tree[0].right]


@pytest.mark.parametrize("seed", SEEDS)
def test_rooms_that_are_alike_are_one_group(seed):
    found = monitor.cluster(rooms("nothing", seed)[0], records="stations")
    assert (len(found.clusters), found.outliers) == (1, [])


@pytest.mark.parametrize("name", ["room{}_{}", "sensor.room{}_{}", "home/sensor/room{}_{}/state", "room{}/{}/state"])
def test_the_style_of_the_names_does_not_matter(name):
    frame, group = rooms("rhythm", 0, name=name)
    found = monitor.cluster(frame, records="stations")
    assert nmi(group, found.labels) == pytest.approx(1) and found.names[0] == "room0"


def test_an_outdoor_sensor_a_dead_one_and_a_meter_each_stand_alone(grangerd, tmp_path):
    frame = rooms("nothing", 0)[0].with_columns(
        (3 * pl.col("room0/temperature") - 55).alias("outside/temperature"),
        pl.lit(20.0).alias("room11/temperature"),
        pl.col("room1/humidity").alias("meter/power"),
    )
    frame.write_csv(tmp_path / "house.csv")
    _, out, _ = grangerd("cluster", tmp_path / "house.csv", "--records", "stations", "--out", tmp_path)
    sizes = pl.read_csv(tmp_path / "labels.csv").filter(pl.len().over("cluster") == 1)
    assert set(sizes["record"]) == {"outside", "room11", "meter"}
    assert "4 clusters among 14 stations" in out and "measures power" in out and "Who is nearest whom" in out
    assert len(monitor.cluster(frame, records="stations", clusters=6).clusters) == 6


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("weekends", [False, True])
def test_a_day_is_odd_beside_its_own_stations_days(weekends, seed):
    frame = offices(seed, weekends=weekends).with_columns(
        pl.col("room0/temperature") + 4 * (DAY == 8),  # which is as warm as room1 always is
        pl.when(DAY == 30).then(pl.col("room2/co2").shift(12)).otherwise("room2/co2").alias("room2/co2"),
        pl.when((DAY != 15) | (pl.col("time").dt.hour() < 7)).then("room3/co2").alias("room3/co2"),  # a gap is not odd
    )
    found = monitor.cluster(frame, records="periods")
    odd = {one.title: one for one in found.outliers if not one.title.startswith("roof")}
    assert {title: one.column for title, one in odd.items()} == {
        "room0 2026-03-10": "temperature mean",
        "room2 2026-04-01": "co2 off pattern",
    }
    assert odd["room0 2026-03-10"].value - odd["room0 2026-03-10"].usual == pytest.approx(4, abs=0.7)
    assert len(found.outliers) <= 3
    days = found.to_frame("records").filter(pl.col("station") != "roof")
    assert nmi((days["time"].dt.weekday() > 5) & weekends, days["cluster"]) > 0.9
    assert not weekends or "weekday weekend" in found.clusters[1].description


def test_the_day_on_which_summer_time_starts_is_not_odd():
    local = pl.col("time").dt.replace_time_zone("Europe/Berlin", non_existent="null")
    frame = offices(0).select(local, pl.selectors.starts_with("room")).drop_nulls()
    found = monitor.cluster(frame, records="periods")
    assert len(found.labels) == 4 * 56 and not found.outliers


@pytest.mark.parametrize("seed", SEEDS)
def test_modes_say_which_pumps_run(seed):
    frame, mode = pumps(seed)
    found = monitor.cluster(frame, records="readings")
    assert nmi(mode, found.labels) == pytest.approx(1) and not found.outliers
    assert {
        frozenset(one.description.replace("/running", "").replace(" (100%)", "").split("; ")[:2])
        for one in found.clusters
    } == {
        frozenset({"first off", "second off"}),
        frozenset({"first on", "second off"}),
        frozenset({"first on", "second on"}),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_modes_are_found_without_switches_and_a_drift_makes_none(seed):
    frame, mode = pumps(seed, switches=False)
    assert nmi(mode, monitor.cluster(frame, records="readings").labels) == pytest.approx(1)
    assert len(monitor.cluster(frame["time", "tank/level", "hall/temperature"], records="readings").clusters) == 1


def test_modes_stay_few_unless_more_are_asked_for():
    on = np.repeat(np.random.default_rng(0).random((6, 300)) < 0.5, 5, axis=1) * 1.0
    frame = timed({f"pump{i}": one for i, one in enumerate(on)})
    assert len(monitor.cluster(frame, records="readings").clusters) == 8
    assert len(monitor.cluster(frame, records="readings", clusters=12).clusters) == 12


def test_like_machines_share_their_modes_unless_the_network_is_asked_for():
    random = np.random.default_rng(0)
    on = np.repeat(random.random((3, 100)) < 0.5, 6, axis=1)
    frame = timed({f"m{i}/power": random.normal(5 + 50 * one, 1) for i, one in enumerate(on)})
    assert nmi(on.ravel(), monitor.cluster(frame, records="readings").labels) == pytest.approx(1)
    assert nmi([4, 2, 1] @ on, monitor.cluster(frame, records="readings", per="network").labels) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["stations", "periods", "readings", "series"])
@pytest.mark.parametrize("steps", [2, 30, 200])
def test_short_blank_and_constant_readings_give_a_result(kind, steps, tmp_path):
    frame = rooms("level", 0, count=3)[0].head(steps)
    frame = frame.with_columns(
        pl.lit(1.0).alias("room0/temperature"), pl.when(DAY == 1).then("room1/humidity").name.keep()
    )
    found = monitor.cluster(frame, records=kind, out=tmp_path)
    assert len(found.to_frame()) == steps and np.isfinite(found.bits).all()
