import pytest

from connectors.core.exceptions import InputError


def column(*cells, name="t", separator=";"):
    return f"time{separator}{name}\n" + "".join(
        f"2026-03-10 {at // 60:02}:{at % 60:02}{separator}{cell}\n" for at, cell in enumerate(cells)
    )


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " 2 ", "+3e1", ".5"], [1.5, 2, 30, 0.5]),
        (["1,5", "1.234,5", "1.234", "-0,125"], [1.5, 1234.5, 1234, -0.125]),
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1 234,5", "1\u202f234", "1'234"], [1234.5, 1234, 1234]),
        (["−3.5", "(2.5)", "4.5-", "１２"], [-3.5, -2.5, -4.5, 12]),
        (["21.5 °C", "22°C", "23"], [21.5, 22, 23]),
        (["1", "", "NA", "n/a", "NaN", "null", "None", "-", "#N/A", "0"], [1, 0]),
        (["true", "FALSE", "On", "off"], [1, 0, 1, 0]),
        (["NNE", "calm", "W", "ne"], [22.5, 270, 45]),
        (["Idle", "heating", "idle ", "3"], ["Idle", "heating", "Idle", "3"]),
    ],
)
def test_cells(read, cells, values):
    table = read(column(*cells))
    assert table.values == {"t": values}
    assert "skipped" not in table.notes


def test_one_bad_cell_costs_only_itself(read):
    table = read(column(*range(500), "ERR", "about 7", 1, separator=","))
    assert table.values == {"t": [*range(500), 1]}
    assert "line 502: skipped: 'ERR' in 't' is not a number (and 1 more like it)" in table.notes


def test_a_sensor_that_mostly_fails_is_still_numeric(read):
    assert read(column(*["ERR"] * 50, 1.5)).values == {"t": [1.5]}


def test_missing_codes(read):
    assert read(column(1, "-200,0", "kaputt", "2,5"), missing=[-200, "Kaputt"]).values == {"t": [1, 2.5]}


@pytest.mark.parametrize("cells", [["1,234", "2,500"], ["1.013", "987"]])
def test_an_ambiguous_number_is_never_guessed(read, cells):
    with pytest.raises(InputError, match=r"line 2: '1.\d+' in column 't' .* --decimal comma or --decimal point"):
        read(column(*cells))
    first = {read(column(*cells), decimal=mark).values["t"][0] for mark in ("comma", "point")}
    assert max(first) == pytest.approx(1000 * min(first))


def test_another_column_can_prove_the_decimal_mark(read):
    assert read("time;a;b\n2026-03-10;1,234;0,5\n").values == {"a": [1.234], "b": [0.5]}


def test_late_thousands_in_a_file_with_decimal_commas(read):
    assert read(column(*["1,5"] * 1000, "1.234")).values["t"][-2:] == [1.5, 1234]


def test_a_lone_compass_letter_is_a_direction_only_by_name(read):
    assert read(column("N", "N")).values == {"t": ["N", "N"]}
    assert read(column("N", "N", name="wind")).series["wind"].kind == "angle"


def test_free_text_is_set_aside(read):
    rows = "".join(f"{1773144000 + at},{at % 7},note number {at}\n" for at in range(100))
    table = read("ts,t,remark\n" + rows)
    assert list(table.series) == ["t"]
    assert "remark (free text" in table.notes


@pytest.mark.parametrize(
    ("header", "rows", "names"),
    [
        ("station,t,rh", ["a,1,2", "b,3,4"], {"a/t", "a/rh", "b/t", "b/rh"}),
        ("series,value", ["a,1", "b,3"], {"a", "b"}),
        ("variable,site,value,unit", ["t,a,1,K", "t,b,3,K"], {"a/t", "b/t"}),
        ("station_id,station_name,t", ["007,Hill,1", "008,Dale,2"], {"007/t", "008/t"}),
        ("tank,level,pump", ["red,1.5,on", "blue,2.5,on"], {"red/level", "red/pump", "blue/level", "blue/pump"}),
        ("mote,t", ["1,1.5", "2,2.5"], {"1/t", "2/t"}),
        ("what,value", ["t,1"], {"t"}),
        ("sensor,mode", ["1.5,eco"], {"sensor", "mode"}),
        ("value,note", ["1.5,cleaned"], {"value", "note"}),
        ("t,sensor,a/key,b/name", ["1.5,on,x,y"], {"t", "sensor", "a/key", "b/name"}),
        ("NO,t,t", ["5,1,2"], {"NO", "t", "t (2)"}),
    ],
)
def test_identities(read, header, rows, names):
    text = f"time,{header}\n" + "".join(f"2026-03-10 12:0{at},{row}\n" for at in range(5) for row in rows)
    table = read(text)
    assert set(table.series) == names
    assert all(len(rows) == 5 for rows in table.rows.values())


@pytest.mark.parametrize("end", ["", "# a line that needs mending\n"])
@pytest.mark.parametrize(
    ("header", "stations", "settings"),
    [
        ("station", ["NA", "ZA"], {}),
        ("mote", ["01", "02"], {}),
        ("sim", ["89490200001234567891", "89490200001234567892"], {}),
        ("mote", ["1.1", "1.10"], {"id_column": "MOTE"}),
    ],
)
def test_stations_are_named_as_written(read, header, stations, settings, end):
    rows = "".join(f"2026-03-10 12:0{at},{one},{at or 'NA'}\n" for at in range(5) for one in stations)
    table = read(f"time,{header},t\n{rows}{end}", **settings)
    assert table.values == {f"{one}/t": [1, 2, 3, 4] for one in stations}


@pytest.mark.parametrize("end", ["", "# a line that needs mending\n"])
def test_headers_that_mean_something_to_polars(read, end):
    table = read(f"x^2,time,^a$,*\n1,2026-03-10 12:00,eco,3\n{end}")
    assert table.values == {"x^2": [1], "^a$ (column 3)": ["eco"], "*": [3]}


def test_rows_that_share_a_time_are_reported(read):
    table = read("time,t\n" + "".join(f"2026-03-10 12:0{at // 3},{at}.5\n" for at in range(9)))
    assert "6 rows repeat the time of an earlier one" in table.notes
