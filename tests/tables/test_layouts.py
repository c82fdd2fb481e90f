import gzip
import json

import numpy as np
import polars as pl
import pytest

from connectors.core.exceptions import InputError
from connectors.tables.read import frame_readings, read_frame, read_readings
from tests.support.tables import by_series

ROWS = [f"2026-03-10 12:{at:02},{at}.5,{'idle' if at % 2 else 'busy'},{at % 3}" for at in range(30)]
HEADER = "time,level,mode,count"
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        '"' + CLEAN.rstrip().replace(",", '", "').replace("\n", '"\n"') + '"\n',
        "Tank report, March 2026\n\n" + CLEAN,
        "Tank report,,,\n,,,\n" + CLEAN + ",,,\n,,,\n",
        "# exported 2026-03-11\n# by: a, b, c, d\n" + CLEAN,
        "Details,Values,,\n" + CLEAN,
        "#" + CLEAN,
        CLEAN.replace("count\n", "count\n,m,,\n"),
        CLEAN + "Total,450,,30\n",
        CLEAN + "End of export\n",
        CLEAN + "2026-03-10 12:30,3",
        CLEAN.replace(ROWS[9], f"# restarted\n{HEADER}\n{ROWS[9]}"),
        CLEAN.replace(ROWS[9], "\0" * 100 + ROWS[9]),
        CLEAN.replace(ROWS[9], f'"2026-03-10 12:0\n{ROWS[9]}'),
        CLEAN.replace(ROWS[9], f"2026-03-10 12:09,92026-03-10 12:09,1,idle,0\n{ROWS[9]}"),
        CLEAN.replace(ROWS[9], "9" * 2**21 + f"\n{ROWS[9]}"),
        "\n".join([HEADER, *ROWS[::-1]]),
    ],
    ids=lambda text: str(len(text)),
)
def test_as_people_save_it(read, text):
    assert read(text.encode()).rows == read(CLEAN).rows


def test_a_changed_header_moves_the_values_with_it(read):
    table = read("ts,flow,level\n1773144000,1,2\nts,level,flow,new\n1773144060,3,4,5\nTime,other\n1773144120,6\n")
    assert table.values == {"flow": [1, 4], "level": [2, 3], "new": [5], "other": [6]}


def test_one_row_under_a_long_preamble(read):
    assert read("Ort:;Dorf\n" * 12 + "Datum;t;rh\n2026-03-10;1,5;2\n").values == {"t": [1.5], "rh": [2]}


def test_a_named_encoding_survives_stray_bytes(read):
    assert list(read("time,Łódź\n2026-03-10,1\n".encode("cp1250"), encoding="cp1250").series) == ["Łódź"]
    assert list(read("\ufefftime,°C\n2026-03-10,1\n".encode() + b"\xff\n", encoding="utf-8").series) == ["°C"]


def test_stations_in_a_row_above_the_header(read):
    table = read(",north,,south,\ntime,t,rh,t,rh\n2026-03-10,1,2,3,4\n")
    assert table.values == {"north/t": [1], "north/rh": [2], "south/t": [3], "south/rh": [4]}


def test_quoted_cells_with_line_ends_and_separators(read):
    table = read('time,"level,\nupper",note\n2026-03-10,1,"a, ""b""\nc"\n2026-03-11,2,2" pipe\n')
    assert table.values == {"level, upper": [1, 2], "note": ['a, "b" c', '2" pipe']}


def test_unquoted_decimal_commas_are_refused(read):
    with pytest.raises(InputError, match=r"line 2: .* does not have the header's 2 cells"):
        read("time,level\n" + "".join(f"2026-03-{day},1,5\n" for day in range(10, 20)))


def test_gzip_parquet_and_json(read, tmp_path):
    frame = pl.read_csv(CLEAN.encode())
    frame.with_columns(pl.col("time").str.to_datetime()).write_parquet(tmp_path / "p")
    for content in (
        gzip.compress(CLEAN.encode()),
        (tmp_path / "p").read_bytes(),
        frame.write_ndjson(),
        frame.write_json(),
    ):
        assert read(content).rows == read(CLEAN).rows


def test_json_lines_are_flattened_like_payloads(read):
    records = [{"ts": 1773144000, "air": {"t": "1.5", "ok": True}, "v": [1, None]}, {"ts": 1773144060, "v": [2, 3]}]
    table = read(
        "\n".join([json.dumps(records[0]), "{broken", "[1]", '{"a":' * 30 + "1" + "}" * 30, json.dumps(records[1])])
    )
    assert table.values == {"air/t": [1.5], "air/ok": [1], "v/0": [1, 2], "v/1": [3]}
    assert "line 2: skipped: a line that is not JSON" in table.notes
    assert "line 4: skipped: nested more than" in table.notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"time,t\n", "no rows"),
        (b'"TOA5","Hill"\n"TIMESTAMP","t"\n"TS","C"\n"","Avg"\n', "no rows"),
        (b"Quelle:;Amt\nAbfrage:;12.10.2026 12:51\n", "no rows"),
        (b"time,t\n2026-03-10,\n", "no readings"),
        (b"PK\x03\x04abc", "workbook"),
        (b"PAR1 and nothing more", "Parquet data is damaged"),
        (gzip.compress(CLEAN.encode())[:-20], "gzip data is damaged"),
        (bytes(range(256)) * 4, "not a text table"),
        (b"x" * 2**21, "line 1: a line longer than the limit"),
        (b"time" + b",a" * 30_000 + b"\n2026-03-10" + b",1" * 30_000 + b"\n", "limit of 20,000 columns"),
        (b"time" + b",a" * 9000 + b"\n2026-03-10" + b",1" * 9000 + b"\n" * 9000, "far more columns"),
        (b"".join(b'{"ts":1773144000,"k%d":1}\n' % at for at in range(9000)), "keys of its own"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(read, content, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read(content)


def test_decompression_stops_at_the_limit(read, monkeypatch):
    monkeypatch.setattr("connectors.tables.read.MAX_FILE_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read(gzip.compress(b"0" * 2**21))


def names_of(folder, files):
    for name, (day, value) in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"time,t\n2026-03-{day} 10:00,{value}\n2026-03-{day} 11:00,{value}\n")
    found = by_series(read_readings([folder / name for name in files])[0])
    return {name: len(rows) for name, rows in found.items()}


def test_files_with_the_same_headers(tmp_path):
    assert names_of(tmp_path, {"a.csv": (10, 1), "b.csv": (10, 1)}) == {"a/t": 2, "b/t": 2}
    assert names_of(tmp_path, {"old.csv": (10, 1), "new.csv": (11, 2)}) == {"t": 4}
    assert names_of(tmp_path, {"log.csv": (10, 1), "log (1).csv": (10, 1)}) == {"t": 4}
    assert names_of(tmp_path, {"n/log.csv": (10, 1), "s/log.csv": (10, 2)}) == {"n/t": 2, "s/t": 2}
    assert names_of(tmp_path, {"2021.csv": (10, 1), "2022.csv": (10, 2)}) == {"2021/t": 2, "2022/t": 2}
    daily = {f"{station}_2026-03-{day}.csv": (day, 1) for station in ("n", "s") for day in (10, 11)}
    assert names_of(tmp_path, daily) == {"n/t": 4, "s/t": 4}


def test_numbers_in_one_file_never_become_the_states_of_another(tmp_path):
    (tmp_path / "1.csv").write_text("time,level,mode\n2026-03-10,7,on\n")
    (tmp_path / "2.csv").write_text("time,level,mode\n2026-03-11,dry,eco\n2026-03-12,dry,off\n")
    found = by_series(read_readings([tmp_path])[0])
    values = {name: [value for _, value in rows] for name, rows in found.items()}
    assert values == {"level": [7], "level/text": ["dry", "dry"], "mode": ["on", "eco", "off"]}


def test_a_folder_whose_files_settle_each_others_dates(tmp_path):
    for day in (12, 13):
        (tmp_path / f"{day}.csv").write_text(f"time,t\n03/{day}/2026 10:00,1\n")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8")
    assert by_series(read_readings([tmp_path])[0]) == {"t": [(f"2026-03-{day}T10:00:00Z", 1) for day in (12, 13)]}


def frame_of(tmp_path, text):
    (tmp_path / "records.csv").write_text(text)
    return read_frame(tmp_path / "records.csv")[0]


def test_records_keep_their_rows_and_types(tmp_path):
    frame = frame_of(
        tmp_path,
        "Fleet;;;\n\nname;weight;doors;bought\na;1,5;2;14.03.2026\n\nb;NA;5more;\nnone;-999;?;15.03.2026\nTotal;9;;\n",
    )
    assert frame.drop("bought").rows() == [("a", 1.5, "2"), ("b", None, "5more"), ("none", None, None)]
    assert frame["bought"].dt.day().to_list() == [14, None, 15]


@pytest.mark.parametrize(
    ("text", "columns", "height"),
    [
        ("x\n1\n2\n", ["x"], 2),
        ("colour,shape\nred,round\nblue,flat\n", ["colour", "shape"], 2),
        ("a title\ncolour,shape\nred,round\nblue,flat\n", ["colour", "shape"], 2),
        ("colour\ndark red\nsky blue\n", ["colour"], 2),
        ("x,y\n1,2\n", ["x", "y"], 1),
        ("g,h,m\n1,2,3\n4,5,6\n", ["g", "h", "m"], 2),
        ("day,time\nSun,Dinner\nMon,Lunch\n", ["day", "time"], 2),
        ("x,kind\n,a\nNA,b\n1,c\n2,d\n", ["x", "kind"], 4),
        ("name,x\nann,1\nbob,oops\ncy,3\ndi,4\ned,5\n", ["name", "x"], 5),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["column 1", "column 2", "column 3"], 2),
        ("land,2019,2020\na,1.5,2\nb,3,7\n", ["land", "2019", "2020"], 2),
    ],
)
def test_headers_of_records(tmp_path, text, columns, height):
    frame = frame_of(tmp_path, text)
    assert (frame.columns, frame.height) == (columns, height)


def test_a_damaged_record_is_an_error_since_labels_follow_rows(tmp_path):
    with pytest.raises(InputError, match=r"line 3: '3,4,5' does not have the header's 2 cells"):
        frame_of(tmp_path, "x,y\n1,2\n3,4,5\n6,7\n8,9\n")


def test_frames_and_arrays():
    assert [one.name for one in frame_readings(np.array([[1, np.nan], [2, 3]])).series] == ["0", "1"]
    frame = pl.DataFrame({"ts": [1773144000], "t": pl.Series([21.3], dtype=pl.Float32), "on": [True]})
    assert by_series(frame_readings(frame)) == {
        "t": [("2026-03-10T12:00:00Z", 21.3)],
        "on": [("2026-03-10T12:00:00Z", 1)],
    }


def test_pandas_frames():
    import pandas as pd

    index = pd.date_range("2026-03-10 13:00", periods=2, freq="h", tz="Europe/Berlin")
    found = by_series(frame_readings(pd.DataFrame({"t": [1.5, None], "mode": [None, "eco"]}, index=index)))
    assert found == {"t": [("2026-03-10T12:00:00Z", 1.5)], "mode": [("2026-03-10T13:00:00Z", "eco")]}
