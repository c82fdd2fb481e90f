"""Two stations never share a series, in whatever order their files and columns come."""

import tomllib
from pathlib import Path
from threading import Event

import pytest

from connectors.files.buffer import DeliveryBuffer
from connectors.files.follower import Follower
from connectors.tables.settings import TableSettings
from monitor.analysis.discover.starting_config import for_files


def write(path, minute, **columns):
    path.write_text(f"time,{','.join(columns)}\n2026-03-10T12:{minute:02}:00Z,{','.join(map(str, columns.values()))}\n")


def test_a_later_station_gets_a_prefix_and_the_first_keeps_its_names(tmp_path, follow):
    following = follow(tmp_path / "*.csv")
    write(tmp_path / "north_2026.csv", 0, temp=1)
    following.poll()
    write(tmp_path / "south_2026.csv", 0, temp=2)
    assert following.poll() == {"temp": [1], "south/temp": [2]}


def test_a_column_that_comes_later_does_not_join_another_stations_series(tmp_path, follow):
    following = follow(tmp_path / "*.csv")
    write(tmp_path / "north_2026-03-10.csv", 0, temp=1)
    write(tmp_path / "south_2026-03-10.csv", 0, rain=2)
    following.poll()
    for day in (11, 12):
        write(tmp_path / f"south_2026-03-{day}.csv", day, rain=3, temp=4, wind=5)
        following.poll()
        following.restart()
    write(tmp_path / "north_2026-03-13.csv", 13, temp=6, wind=7)
    expected = {"temp": [1, 6], "rain": [2, 3, 3], "south/temp": [4, 4], "wind": [5, 5], "north/wind": [7]}
    assert following.poll() == expected


def test_a_name_stays_taken_when_the_file_of_another_table_is_gone(tmp_path, follow):
    north, south = follow(tmp_path / "n*.csv"), follow(tmp_path / "s*.csv")
    write(tmp_path / "north.csv", 0, temp=1)
    assert north.poll() == {"temp": [1]}
    (tmp_path / "north.csv").unlink()
    buffer = DeliveryBuffer("f", south, Event())
    south.follower = Follower(south.settings, [north.settings], {}, buffer, stored_elsewhere=lambda: [north.stored])
    write(tmp_path / "south.csv", 0, temp=2)
    assert south.poll() == {"south/temp": [2]}


@pytest.mark.parametrize(
    ("given", "followed"),
    [
        ("log_a.csv log_b.csv visits.csv", "*.csv"),
        ("log_a.csv log_b.csv", "log_*.csv"),
        ("log_a.csv visits.csv", "log_a.csv visits.csv"),
        ("one.dat", "one.dat"),
    ],
)
def test_discover_follows_the_pattern_that_the_shell_expanded(tmp_path, given, followed):
    for name in ("log_a.csv", "log_b.csv", "visits.csv", "one.dat"):
        (tmp_path / name).touch()
    config = tomllib.loads(for_files([tmp_path / name for name in given.split()], TableSettings()))
    assert [Path(table["path"]).name for table in config["file"]] == followed.split()
