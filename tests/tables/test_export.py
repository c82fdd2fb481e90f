import io
import subprocess

import numpy as np
import polars as pl

from connectors.tables.write import write_csv
from tests.support.programs import GRANGERD, grangerd


def test_export_is_in_time_order_safe_in_a_spreadsheet_and_says_what_it_inferred(tmp_path):
    file = tmp_path / "log.csv"
    file.write_text("Zeit;=T;mode\n04.02.2026 06:11:00,5;-200;@eco\n04.02.2026 06:10;-3,5;\n05.02.2026;1;\n")
    done = grangerd("export", file, "--timezone", "Europe/Berlin", "--missing=-200", "--to", "2026-02-05")
    assert done.stdout == "time,series,value\n2026-02-04T05:10:00Z,'=T,-3.5\n2026-02-04T05:11:00.500Z,mode,'@eco\n"
    assert "semicolons" in done.stderr and "dates day first" in done.stderr


def test_what_is_exported_reads_back_the_same_through_a_pipe(tmp_path):
    (tmp_path / "log.csv").write_text("time,station,t,mode\n2026-03-10,a,1.5,eco\n2026-03-10,b,2,idle\n")
    first = grangerd("export", tmp_path / "log.csv").stdout
    assert "a/mode,eco" in first
    assert grangerd("export", "/dev/stdin", input=first).stdout == first


def test_a_file_is_read_as_the_config_that_follows_it_says(tmp_path):
    (tmp_path / "log.csv").write_text("time,a,b\n03/04/26 12:00,1,-200\n")
    config = tmp_path / "grangerd.toml"
    config.write_text('timezone = "Asia/Tokyo"\n[[file]]\npath = "*.csv"\nmissing = -200\ndate_order = "dmy"\n')
    done = grangerd("export", tmp_path / "log.csv", "--config", config, "--date-order", "mdy")
    assert done.stdout == "time,series,value\n2026-03-04T03:00:00Z,a,1.0\n"


def test_of_two_values_for_one_time_the_last_is_exported(tmp_path):
    rows = zip((0, 10, 10, 20, 30, 40), (1, 2, 9, 3, 4, 5), strict=True)
    (tmp_path / "log.csv").write_text("time,T\n" + "".join(f"2026-01-01 00:{at:02},{value}\n" for at, value in rows))
    done = grangerd("export", tmp_path / "log.csv")
    assert "the last one counts" in done.stderr
    assert [line[-3:] for line in done.stdout.splitlines()[1:]] == ["1.0", "9.0", "3.0", "4.0", "5.0"]


def test_bad_input_is_one_message(tmp_path):
    file = tmp_path / "log.csv"
    file.write_text(text := "time,t\n2026-03-10,1\n")
    for words, cause in [
        ([tmp_path / "none.csv"], "no such file"),
        ([file, "--timezone", "Mars"], "--timezone: 'Mars' is not a time zone"),
        ([file, "--from", "soon"], "--from: 'soon' is not a time"),
        ([file, "--out", file], "would overwrite this input"),
    ]:
        done = grangerd("export", *words)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr and "Traceback" not in done.stderr
    assert file.read_text() == text


def test_a_reader_that_leaves_early_is_no_error(tmp_path):
    (tmp_path / "log.csv").write_text("ts,t\n" + "".join(f"{1773144000 + at},1\n" for at in range(50_000)))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*GRANGERD, "export", tmp_path / "log.csv"], **pipes) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_written_cells_and_headers_stay_text():
    target = io.BytesIO()
    write_csv(pl.DataFrame({"+a": ["=1+1", "-2.5", " @x"], "b": [np.nan, -1.0, None]}), target)
    assert target.getvalue() == b"'+a,b\n'=1+1,\n-2.5,-1.0\n' @x,\n"
