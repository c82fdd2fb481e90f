"""Quality flags describe their column, and are no sensors."""

import pytest

from monitor.analysis.common.job_inputs import load
from tests.support.programs import grangerd
from tests.tables.test_values import column


def table(header, *rows):
    return column(*rows, name=header, separator=",")


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("temp_qc", 1, 4),
        ("QC_temp", 1, 9),
        ("Temp Flag", 0, 1),
        ("temp_flag", "", "FAIL"),
        ("temp_qartod_agg", 2, 4),
        ("temp_quality", 192, 24),
        ("temp_quality", 1, 0),
        ("tempValid", "true", "false"),
        ("temp_status", "Good", "Bad_CommFailure"),
    ],
)
def test_flags_mark_their_own_column(read, name, good, bad):
    found = read(table(f"temp,rh,{name}", f"1,5,{good}", f"2,6,{bad}", f"3,7,{good}"))
    assert (found.values, found.bad) == ({"temp": [1, 2, 3], "rh": [5, 6, 7]}, {"temp": [2]})


def test_flags_of_a_column_that_has_its_unit_in_its_name(read):
    assert read(table("temp_qc,rh,temp °C", "1,5,1", "4,6,2")).bad == {"temp °C": [2]}


def test_flags_without_a_name_of_their_own(read):
    assert read(table("tag,value,quality", "a,1,192", "a,0,0", "b,2,192")).bad == {"a": [0]}
    assert read(table("a,flag,b,flag", "1,,2,invalid")).bad == {"b": [2]}
    assert read(table("a,b,data quality", "1,2,good", "3,4,bad")).bad == {"a": [3], "b": [4]}
    assert read('{"ts":1773144000,"v":1,"q":true}\n{"ts":1773144060,"v":2,"q":false}\n').bad == {"v": [2]}
    # A number beside several columns may be about any of them, as a GPS receiver's is.
    assert read(table("t,latitude,quality", "1,60,1", "2,60,1", "3,60,0")).bad == {}


def test_a_flag_of_unknown_meaning_is_noted(read):
    text = table("temp,temp_cor,temp_qual", "1,1,", "9,2,7", "3,3,")
    found = read(text)
    assert (list(found.series), found.bad) == (["temp", "temp_cor"], {})
    assert "the flags '7' in 'temp_qual' count as good; some may mean bad; give --bad-flag" in found.notes
    assert read(text, bad_flag=7).bad == {"temp": [9]}


def test_flags_named_by_hand(read):
    found = read(table("a,b,mark", "1,2,x", "3,4,"), flag_column="mark=a", bad_flag="X")
    assert (list(found.series), found.bad) == (["a", "b"], {"a": [1]})


def test_measurements_with_such_names_stay_series(read):
    header = "Q,Cd,air,air_quality,link_quality,rain_flag,pump,pump_status"
    found = read(table(header, "1,2,20,41,4,0,1,run", "4,9,21,4,9,1,1,fault"))
    assert (list(found.series), found.bad) == (header.split(","), {})


def test_a_bad_value_is_exported_as_bad_and_never_judged(tmp_path):
    (file := tmp_path / "log.csv").write_text(table("t,t_qc", "1,1", "85,4"))
    written = grangerd("export", file).stdout
    assert written == "time,series,value,quality\n2026-03-10T00:00:00Z,t,1.0,\n2026-03-10T00:01:00Z,t,85.0,bad\n"
    assert load([file]).readings.value.tolist() == [1]
    file.write_text(written)
    assert load([file], with_bad=True).readings.bad.tolist() == [False, True]
