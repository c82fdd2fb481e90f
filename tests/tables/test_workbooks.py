"""Workbooks are read like any table."""

import io
import zipfile
from datetime import date, datetime, time

import pytest
import xlsxwriter

from connectors.core.exceptions import InputError
from connectors.tables.read import read_frame
from tests.support.tables import workbook


def sheet(day, *values):
    return [["time", "t"], *([datetime(2026, 3, day, hour), value] for hour, value in enumerate(values))]


def test_a_sheet_gives_what_its_csv_gives(read):
    rows = [["Brook, upper"], [], ["Date", "Time", "level\n(m)", "tiny", "pump", "typed"]]
    rows += [[date(2026, 3, 4), time(at), 1.234 + at, 1.23456789e-12, bool(at), f"{at},5"] for at in range(2)]
    text = "Date;Time;level (m);tiny;pump;typed\n"
    text += "".join(f"2026-03-04;0{at}:00;{at + 1}.2340;1.23456789e-12;{bool(at)};{at},5\n" for at in range(2))
    assert read(workbook(Data=rows)).rows == read(text).rows
    assert read(workbook(Data=rows), decimal="comma").values["level (m)"] == [1.234, 2.234]
    assert list(read(workbook(Data=rows), header=3, columns=",,a,-,-,-").series) == ["a"]


def test_times_lose_the_spreadsheets_rounding_errors(read):
    rows = [["time", "t"], [datetime(2026, 3, 4, 9, 59, 59, 998_000), 1], [datetime(2026, 3, 4, 10, 0, 0, 500_000), 2]]
    assert read(workbook(Data=rows)).times == ["2026-03-04T10:00:00.500Z", "2026-03-04T10:00:00Z"]


def test_hobo(read):
    data = [["#", "Date-Time (EST)", "Temperature (°C)"], [1, datetime(2026, 3, 4, 7), 4.5]]
    details = [["Devices"], ["", "Product", "MX2201"], ["", "Configure Date", "2026/03/03 10:00:00 EST"]]
    table = read(workbook(Data=data, Details=details))
    assert table.rows == {"Temperature (°C)": [("2026-03-04T12:00:00Z", 4.5)]}
    assert "not read: # (row numbers), sheet 'Details'" in table.notes


def test_sheets_are_joined_like_files(read):
    assert read(workbook(Notes=[["by the lab"]], Mon=sheet(9, 1, 2), Tue=sheet(10, 3))).values == {"t": [1, 2, 3]}
    stations = workbook(north=sheet(9, 1, 2), south=sheet(9, 3, 4))
    assert read(stations).values == {"north/t": [1, 2], "south/t": [3, 4]}
    assert read(stations, sheet="South").values == read(stations, sheet=2).values == {"t": [3, 4]}
    with pytest.raises(InputError, match="there is no sheet 'east', only 'north', 'south'"):
        read(stations, sheet="east")


def test_records(tmp_path):
    (path := tmp_path / "cars.xlsx").write_bytes(workbook(About=[["x"]], Cars=[["name", "kg"], ["a", 1.5], ["b", 2]]))
    assert read_frame(path)[0].rows() == [("a", 1.5), ("b", 2)]


@pytest.mark.parametrize(
    "rows", ["<row><c r='zzzz4'><v>1</v></c></row>", '<row r="1048576">' + "<c><v>1</v></c>" * 99 + "</row>"], ids=len
)
def test_a_far_cell_is_refused_however_it_is_written(read, rows):
    target = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(Data=sheet(9, 1)))) as sound, zipfile.ZipFile(target, "w") as far:
        for name in sound.namelist():
            far.writestr(name, sound.read(name).replace(b"</sheetData>", f"{rows}</sheetData>".encode()))
    with pytest.raises(InputError, match="spans more than the limit"):
        read(target.getvalue())


def test_what_is_no_sound_workbook_is_refused(read):
    far, archive = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(far, {"in_memory": True}) as book:
        (cells := book.add_worksheet()).write("A1", 1)
        cells.write("XFD1048576", 1)
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("log.csv", "time,t\n")
    for content, cause in [
        (far.getvalue(), "spans more than the limit"),
        (archive.getvalue(), "a zip archive and no .xlsx workbook"),
        (workbook(Data=sheet(9, 1))[:-100], "damaged or incomplete"),
        (workbook(Data=[]), "no rows"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(content)
