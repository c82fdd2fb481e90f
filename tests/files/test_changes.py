"""Followed files that are edited, that look alike, or that come to be read otherwise."""

import json
from datetime import datetime

import pytest

from connectors.core.readings import Readings
from connectors.files.follower import CHECKED_BYTES_A_SECOND
from connectors.tables.read import read_readings
from tests.files.test_following import HEADER, append, rows
from tests.support.tables import by_series, workbook


def shifted(start, end, by, seconds=0):
    return "".join(f"{1773144000 + 60 * at + seconds},{at + by}\n" for at in range(start, end))


def test_a_value_that_changes_and_changes_back(follow, tmp_path):
    log, following = tmp_path / "log.csv", follow(tmp_path)
    for value in (20.5, 99.9, 20.5):
        log.write_text(f"ts,t\n1773144000,1\n1773144060,{value}\n")
        following.poll()
    assert following.poll() == {"t": [1, 20.5, 99.9, 20.5]}


def test_a_flag_that_is_set_afterwards(follow, tmp_path):
    log, following = tmp_path / "log.csv", follow(tmp_path)
    for flag in (1, 4):
        log.write_text(f"ts,t,t_qc\n1773144000,1,1\n1773144060,2,{flag}\n")
        following.poll()
    assert (following.parts[-1].value.tolist(), following.parts[-1].bad.tolist()) == ([2], [True])


@pytest.mark.parametrize("appended", ["", rows(20_000, 20_001)])
@pytest.mark.parametrize("stopped", [False, True])
def test_an_edit_in_the_middle_of_a_large_file(follow, tmp_path, appended, stopped):
    log, following = tmp_path / "log.csv", follow(tmp_path)
    log.write_text(HEADER + rows(0, 20_000))
    following.poll()
    with log.open("r+") as file:
        file.write((HEADER + rows(0, 20_000)).replace(",12345\n", ",54321\n") + appended)
    if stopped:
        following.restart()
    following.poll()
    assert following.kept["flow"][12_344:12_347] == [12_344, 54_321, 12_346]
    assert len(following.kept["flow"]) == 20_000 + bool(appended)


def test_the_search_for_edits_keeps_to_its_rate_and_outlasts_a_restart(follow, tmp_path, monkeypatch):
    monkeypatch.setattr("connectors.files.follower.CHECKED_BYTES_A_SECOND", CHECKED_BYTES_A_SECOND / 1000)
    log, following = tmp_path / "log.csv", follow(tmp_path)
    for count in (20_000, 20_001):
        log.write_text(HEADER + rows(0, count))
        following.poll()
    log.write_text(log.read_text().replace(",12345\n", ",54321\n"))
    assert 54_321 not in following.poll()["flow"]
    following.restart()
    assert 54_321 in following.poll()["flow"]


@pytest.mark.parametrize("at_once", [1, 7, 50])
def test_ten_readings_a_second_in_whole_seconds(follow, tmp_path, at_once):
    log, following = tmp_path / "log.csv", follow(tmp_path / "log.csv")
    log.write_text(HEADER)
    for at in range(50):
        if at in (21, 35):
            log.rename(tmp_path / f"log.csv.{at}")
            log.write_text(HEADER)
        append(log, f"{1773144000 + at // 10},{at // 3}\n")
        if at % at_once == 0 or at in (20, 34):
            following.restart()
            following.poll()
    following.poll()
    assert following.kept == {"flow": [at // 3 for at in range(50)]}


@pytest.mark.parametrize("names", [("room_2021", "room_2022"), ("room_2025", "room_2026"), ("data_001", "data_002")])
@pytest.mark.parametrize("seconds", [0, 7])
def test_numbered_files_with_the_same_times_are_stations_as_in_export(follow, tmp_path, names, seconds):
    for at, name in enumerate(names):
        (tmp_path / f"{name}.csv").write_text(HEADER + shifted(0, 9, 100 * at, seconds * at))
    following = follow(tmp_path)
    assert set(following.poll()) == {f"{name}/flow" for name in names}
    assert following.rows == by_series(read_readings([tmp_path])[0])
    series = Readings.join(following.parts).series
    assert {(one.device, one.quantity) for one in series} == {(name, "flow") for name in names}


def test_a_second_logger_that_starts_later_and_agrees_at_first(follow, tmp_path):
    first, second, following = tmp_path / "data_002.csv", tmp_path / "data_001.csv", follow(tmp_path)
    first.write_text(HEADER + rows(0, 9))
    following.poll()
    second.write_text(HEADER)
    for at in range(9, 20):
        append(first, rows(at, at + 1))
        append(second, shifted(at, at + 1, 100 * (at > 9)))
        following.poll()
    assert following.kept == {"flow": list(range(20)), "data_001/flow": [9, *range(110, 120)]}


@pytest.mark.parametrize("form", ["{}_{}.csv", "{}{}.csv", "{1}/{0}.csv"])
def test_a_station_does_not_keep_the_year(follow, tmp_path, form):
    for station in ("north", "south"):
        for year in (1999, 2012):
            (file := tmp_path / form.format(station, year)).parent.mkdir(exist_ok=True)
            file.write_text(f"time,t\n{year}-03-10,{len(station) + year}\n")
    following = follow(tmp_path / "**/*.csv")
    assert following.poll() == {"north/t": [2004, 2017], "south/t": [2004, 2017]}
    assert following.rows == by_series(read_readings([tmp_path / "**/*.csv"])[0])


def test_a_new_file_goes_on_with_what_its_station_has_shown(follow, tmp_path):
    following = follow(tmp_path)
    (tmp_path / "log_2026-03-31.csv").write_text("time,p\n31/03/26 10:00,900 W\n")
    following.poll()
    following.restart()
    (tmp_path / "log_2026-04-01.csv").write_text("time,p\n01/04/26 10:00,1.2 kW\n")
    following.poll()
    assert following.rows == {"p": [("2026-03-31T10:00:00Z", 900), ("2026-04-01T10:00:00Z", 1200)]}


def test_a_workbook_that_is_saved_again(follow, tmp_path):
    book, following = tmp_path / "lab.xlsx", follow(tmp_path)
    for values in ([], [1, 2], [1, 5, 3]):
        content = workbook(Data=[["time", "ph"], *([datetime(2026, 3, 4, at), one] for at, one in enumerate(values))])
        book.write_bytes(content[:500])
        following.poll()
        book.write_bytes(content)
        following.poll()
    assert following.poll() == {"ph": [1, 2, 5, 3]}
    assert not following.problems and not following.rejected


def test_settings_hold_from_the_first_byte_and_after_a_truncation(follow, tmp_path):
    log = tmp_path / "log.dat"
    following = follow(log, header=2, data_from=4, columns="-,,,,level", time_format="%Y %j %H%M")
    for line in ["1,2", "id,y,d,hm,x", "junk,,,,", "101,2026,40,5,1.5", "101,2026,40,10,2.5"]:
        append(log, line + "\n")
        following.poll()
    log.write_text("101,2026,40,15,3.5\n")
    assert following.poll() == {"level": [1.5, 2.5, 3.5]}
    assert following.rows["level"][-1][0] == "2026-02-09T00:15:00Z"
    assert not following.problems and not following.rejected


def test_a_new_setting_applies_to_a_file_that_was_begun(follow, tmp_path):
    (tmp_path / "log.csv").write_text(HEADER + rows(0, 3))
    before, after = follow(tmp_path), follow(tmp_path, columns="ts,level")
    before.poll()
    after.stored = before.stored
    after.restart()
    assert after.poll() == {"level": [0, 1, 2]}


def as_released(following, change):
    """Put the positions in the form that 0.1.0 stored, and start again."""
    later = {"numbered", "checksum", "checked", "encoding", "settings", "former", "ties", "shared"}
    for key, text in following.stored.items():
        if key.startswith("file:"):
            cursor = {name: one for name, one in json.loads(text).items() if name not in later}
            cursor["layout"] = {
                k: v for k, v in cursor["layout"].items() if k not in ("written", "stations", "left_out")
            }
            text = json.dumps(cursor)
        following.stored = {k: v for k, v in following.stored.items() if k != key} | {change(key): change(text)}
    following.parts.clear()
    following.restart()


def test_an_upgrade_repeats_nothing_and_a_station_keeps_its_stored_name(follow, tmp_path):
    (tmp_path / "north2026.csv").write_text(HEADER + rows(0, 3))
    following = follow(tmp_path, prefix="{station}")
    following.poll()
    as_released(following, lambda text: text.replace('/north"', '/north2026"'))
    assert following.poll() == {}
    (tmp_path / "north2027.csv").write_text(HEADER + rows(3, 4))
    assert following.poll() == {"north2026/flow": [3]}


def test_a_header_that_is_now_read_right_tells_the_store_the_old_names(follow, tmp_path):
    (tmp_path / "log.txt").write_text(
        "             Hi   Low   Out\nDate       Temp  Temp   Hum\n2026-03-10    2     1     9\n"
    )
    following = follow(tmp_path, prefix="roof")
    following.poll()
    as_released(
        following,
        lambda text: text.replace("Hi Temp", "Temp").replace("Low Temp", "Temp (2)").replace("Out Hum", "Hum"),
    )
    following.poll()
    former = {one.name: one.former_name for one in Readings.join(following.parts).series}
    assert former == {"roof/Hi Temp": "roof/Temp", "roof/Low Temp": "roof/Temp (2)", "roof/Out Hum": "roof/Hum"}


def test_the_first_minutes_of_a_day_are_not_taken_for_hours(follow, tmp_path):
    following = follow(tmp_path)
    for day, clocks in ((40, [0, 10, 20, 30, 40]), (41, [0, 10])):
        append(log := tmp_path / f"day_{day}.csv", "Year,DOY,MST,t\n")
        for clock in clocks:
            append(log, f"2026,{day},{clock},1\n")
            following.poll()
    assert [time[8:16] for time, _ in following.rows["t"]] == [f"09T07:{at}0" for at in range(5)] + [
        "10T07:00",
        "10T07:10",
    ]


def test_a_long_run_of_opc_zeros_stays_bad(follow, tmp_path):
    log, following = tmp_path / "log.csv", follow(tmp_path)
    log.write_text("ts,t,t_quality\n1773143000,1,192\n")
    for start in (0, 5000):
        append(log, rows(start, start + 5000).replace("\n", ",0\n"))
        following.poll()
    assert len(Readings.join(following.parts).good()) == 1
