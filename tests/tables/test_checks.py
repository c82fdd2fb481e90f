"""The reader checks its own guesses: it reads a file right, or refuses it, or says what is doubtful."""

import random

import pytest

from connectors.core.exceptions import InputError
from connectors.tables.read import read_readings
from tests.support.tables import by_series
from tests.tables.test_values import column

ROWS = "".join(f"2026/02/14 10:{at}0:00  10.{at}  9.3  0.09\n" for at in range(4))


@pytest.mark.parametrize(
    "preamble",
    [
        "MADE BY : Office 1.0\n[Channel 1]\n  Name =PRESSURE\n[Data]\n4\n",
        "Data file for a logger.\nSerial 7\n[Data]\n",
        "DATE : 20/02/2026\nTIME : 08:15:00\n",
        "## Series 0 Temp(C) red 2\n",
        "# site one on the hill\n# made by the office\n# rows follow 4\n",
    ],
)
def test_a_preamble_gives_no_names(read, preamble):
    table = read(preamble + ROWS)
    assert list(table.series) == ["column 3", "column 4", "column 5"]
    assert "no line above the rows names their columns; give --columns" in table.notes


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("separator", [" ", "\t"])
def test_a_header_of_two_lines(read, seed, separator):
    names = ["Temp Out", "Hi Temp", "Low Temp", "Out Hum", "Bar", "In Temp", "Wind Speed", "Hi Speed"]
    random.Random(seed).shuffle(names)
    upper, _, lower = zip(*(name.rpartition(" ") for name in ["Date", "Time", *names]), strict=True)
    rows = [upper, lower, *(["14/02/26", f"0:{at}0", *range(8)] for at in range(3))]
    cell = "{:>9}" if separator == " " else "{}"
    table = read("".join(separator.join(map(cell.format, row)) + "\n" for row in rows).encode())
    assert table.values == {name: [at] * 3 for at, name in enumerate(names)}


def test_names_with_spaces_where_spaces_separate(read):
    assert read("Date  Time   Air Temp   Rel Hum\n2026-02-14 10:00 4.2 91\n2026-02-14 10:10 4.2 91\n").values == {
        "Air Temp": [4.2] * 2,
        "Rel Hum": [91] * 2,
    }


def test_rows_that_are_all_a_cell_short(read):
    with pytest.raises(InputError, match=r"line 1: the header has 4 cells, but every row has only 3.*--columns"):
        read("note,rh,time,t\n40,2026-02-01 00:00,21\n41,2026-02-01 01:00,21\n")
    table = read("time,rh,t,note\n2026-02-01 00:00,40,21\n")
    assert table.values == {"rh": [40], "t": [21]}
    assert "every row has only 3, and is taken to lack 'note'" in table.notes


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("Year,DOY,MST,t\n2026,40,0,1\n2026,40,1,1\n2026,40,959,1\n", ["07:00", "07:01", "16:59"]),
        ("DATE (MM/DD/YYYY),PST,t\n02/09/2026,00:00,1\n", ["08:00"]),
        ("Date,Time CET,t\n2026-02-09,10:00,1\n", ["09:00"]),
        ("Date,Time,t\n2026-02-09 00:00:00,10:00:00,1\n", ["10:00"]),
        ("Date Time t\n2026-02-09 12:10 AM 1\n2026-02-09 1:00 PM 1\n", ["00:10", "13:00"]),
    ],
)
def test_the_time_of_day_under_any_name(read, text, times):
    table = read(text)
    assert (list(table.series), table.times) == (["t"], [f"2026-02-09T{time}:00Z" for time in times])


def test_times_that_do_not_advance(read):
    text = "Datum;Std;t\n" + "".join(f"{day}.02.2026;{hour};1,5\n" for day in (14, 15, 16) for hour in range(24))
    with pytest.raises(InputError, match="many rows share each date, and 'Std' may be their time of day"):
        read(text)
    assert len(read(text, time_column=["Datum", "Std"]).times) == 72
    without_pm = read("time,t\n" + "".join(f"2026-02-14 {hour % 12 + 1}:00,{hour}\n" for hour in range(20)))
    assert "line 14: 2026-02-14T01:00:00Z is out of order" in without_pm.notes


@pytest.mark.parametrize("step", ["10:00:0{}", "10:0{}"])
@pytest.mark.parametrize("order", [1, -1])
def test_rows_that_come_faster_than_their_stamps_are_all_kept(read, step, order):
    rows = [f"2026-02-14 {step.format(at // 10)},{one},{at // 3}\n" for at in range(50) for one in "ab"]
    table = read("time,station,t\n" + "".join(rows[::order]))
    assert table.values == {f"{one}/t": [at // 3 for at in range(50)] for one in "ab"}
    assert len(table.times) == 50


def test_a_doubled_or_corrected_row_keeps_its_time(read):
    rows = [f"2026-02-14 1{at}:00,{at}\n" for at in range(6)]
    assert len(read("time,t\n" + "".join(row * 2 for row in rows)).times) == 6
    assert len(read("time,t\n" + "".join(rows) + "2026-02-14 15:00,7\n").times) == 6


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["880", "1.05 K", "2 Mil", "0"], [880, 1050, 2e6, 0], ""),
        (["293.1 K", "294", "295 K"], [293.1, 294, 295], "K"),
        (["5.2 K", "6 K"], [5.2, 6], "K"),
        (["900 W", "1.2 kW"], [900, 1200], "W"),
        (["950 ms", "1.05 s", "2 min"], [950, 1050, 120_000], "ms"),
        (["1000 KiB", "1.5 MiB"], [1000, 1536], "KiB"),
        (["20 °C", "68 °F", "32 °F"], [20, 20, 0], "°C"),
    ],
)
def test_a_series_keeps_one_unit(read, cells, values, unit):
    table = read(column(*cells, separator=","))
    assert (table.values, table.series["t"].unit) == ({"t": values}, unit)


def test_a_column_of_units_that_changes(read):
    cells = ["m,12.1,kWh", "m,12300,Wh", "m,12.4,", "m,3,kW", "r,1,mm", "r,1,in"]
    table = read(column(*cells, name="sensor,value,unit", separator=","))
    assert table.values == {"m": [12.1, 12.3, 12.4], "m (kW)": [3], "r": [1, 25.4]}
    assert "'m' changes from kWh to kW, which goes to 'm (kW)'" in table.notes


def test_a_unit_that_changes_under_a_later_header_or_in_a_later_file(read, tmp_path):
    first, second = "time,p\nUTC,kPa\n2026-03-10,101.3\n", "time,p\nUTC,hPa\n2026-03-11,1014\n"
    assert read(first + second).values == {"p": [101.3, 101.4]}
    files = {
        "1.csv": first,
        "2.csv": second,
        "3.csv": "time,n\n2026-03-10,950\n",
        "4.csv": "time,n\n2026-03-11,1.05 K\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = by_series(read_readings([tmp_path / name for name in files])[0])
    assert [value for rows in found.values() for _, value in rows] == [101.3, 101.4, 950, 1050]


@pytest.mark.parametrize("points", ["NE SE SW W", "NO SO SW W", "NE SE SO O", "NO ZO ZW W", "NØ SØ SV V"])
def test_compass_points_in_their_own_language(read, points):
    assert read(column(*points.split())).values == {"t": [45, 135, 225, 270]}


def test_points_that_could_be_east_or_west(read):
    with pytest.raises(InputError, match="'NO' in 't' could point east or west; give --compass NOSW or --compass NESO"):
        read(column("NO", "SO", "O"))
    assert read(column("NO", "SO", "O"), compass="neso").values == {"t": [315, 225, 270]}
    assert read(column("NO", "SO", "O", name="Windrichtung")).values == {"Windrichtung": [45, 135, 90]}


def test_fields_packed_in_a_cell_are_no_decimals(read):
    text = column('"+0042,1"', '"+9999,9"', separator=",")
    with pytest.raises(InputError, match=r"'\+0042,1' in column 't' could have a decimal or two fields"):
        read(text)
    assert read(text, decimal="point").values == {"t": ["+0042,1", "+9999,9"]}
    assert read(column("+0042,1")).values == {"t": [42.1]}


@pytest.mark.parametrize(
    ("code", "times"), [(-99.99, 1), (999.9, 1), (6999, 1), (65535, 1), (-127, 1), (3.4028e38, 1), (-200, 3)]
)
def test_a_code_far_from_its_column_is_kept_and_noted(read, code, times):
    cells = [10.5, *[code] * times, 12, 19]
    table = read(column(*cells))
    assert table.values == {"t": cells}
    assert f"line 3: {code} is far from the other values of 't'" in table.notes and f"--missing {code}" in table.notes
    assert read(column(*cells), missing=code).values == {"t": [10.5, 12, 19]}


@pytest.mark.parametrize("cells", [[60, 80, 99, 99, 99], [0, 0, 0, 50, 51], [0, 1, 0, 1, 1], [1, 2, 3, 500]])
def test_ordinary_extremes_are_not(read, cells):
    assert "code" not in read(column(*cells)).notes


def test_a_direction_stays_one_beside_its_code(read):
    table = read(column(200, 990, 10, 350, name="DD"))
    assert (table.series["DD"].kind, table.bad) == ("angle", {"DD": [990]})


def test_a_missing_code_is_a_reading_among_its_like_and_counted_elsewhere(read):
    assert read(column(-998, -999, -1000)).values == {"t": [-998, -999, -1000]}
    assert read(column(-998, -999, -1000), missing=-999).values == {"t": [-998, -1000]}
    assert read(column(-998, *[-999] * 20, -1000)).values == {"t": [-998, -1000]}
    table = read(column(20, -999, "-9999.0", 21))
    assert table.values == {"t": [20, 21]}
    assert "line 3: skipped: -999 in 't', a code for a missing value (and 1 more like it)" in table.notes


@pytest.mark.parametrize(
    ("header", "row", "name", "device", "quantity"),
    [
        ("station,t", "hill,1", "hill/t", "hill", "t"),
        ("site,variable,value", "hill,t,1", "hill/t", "hill", "t"),
        ("room,sensor,value", "hall,co2,1", "hall/co2", "hall", "co2"),
        ("sensor,metric,value", "s1,co2,1", "s1/co2", "s1", "co2"),
        ("sensor,value", "hall_co2,1", "hall_co2", "", ""),
        ("entity_id,state", "sensor.loft_temperature,1", "sensor.loft_temperature", "loft", "temperature"),
        ("t", "1", "t", "", ""),
    ],
)
def test_device_and_quantity_where_the_table_tells(read, header, row, name, device, quantity):
    series = read(column(row, name=header, separator=",")).series[name]
    assert (series.device, series.quantity) == (device, quantity)
