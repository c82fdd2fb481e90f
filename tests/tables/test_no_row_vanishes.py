"""A row of data is read, or else a note or an error tells of it."""

import pytest

from connectors.tables.read import read_frame

ERRORS = ["#DIV/0!", "#VALUE!", "#NAME?", "#REF!", "#N/A", "#NV", "#WERT!", "#####"]


def frame_of(tmp_path, header, rows):
    (path := tmp_path / "records.csv").write_text("\n".join([header, *rows, ""]))
    frame, notes = read_frame(path)
    return frame, "\n".join(notes)


@pytest.mark.parametrize("place", [0, 1, 7, 19])
@pytest.mark.parametrize("error", ERRORS)
def test_a_spreadsheets_error_in_the_first_cell_is_a_blank(tmp_path, error, place):
    rows = [f"{error if at == place else at * 1.5},{at}.25,{'red' if at % 2 else 'cyan'}" for at in range(20)]
    frame, _ = frame_of(tmp_path, "x,y,color", rows)
    assert frame["y"].to_list() == [at + 0.25 for at in range(20)]
    assert frame["x"].to_list() == [None if at == place else at * 1.5 for at in range(20)]


@pytest.mark.parametrize("first", ["#red", "# 5", "#", "//share/a", "#day one", "#time", "## x"])
@pytest.mark.parametrize("other", ["plain", None])
def test_a_full_row_that_starts_like_a_comment_is_a_row(tmp_path, first, other):
    tags = [first if at % 4 == 0 else other or first for at in range(9)]
    frame, _ = frame_of(tmp_path, "tag,x,y", [f"{tag},{at}.5,{at * at}" for at, tag in enumerate(tags)])
    assert frame["x"].to_list() == [at + 0.5 for at in range(9)]


@pytest.mark.parametrize("header", ["name,x", "x,name"])
def test_a_comment_among_the_rows_is_left_out_and_told_of(tmp_path, header):
    rows = [header.replace("name", "abc"[at % 3]).replace("x", f"{at}.5") for at in range(6)]
    frame, notes = frame_of(tmp_path, header, [*rows[:3], "# new batch, second shift", *rows[3:]])
    assert frame["x"].to_list() == [at + 0.5 for at in range(6)]
    assert "comments among the rows are left out, such as '# new batch" in notes


@pytest.mark.parametrize("time", ["#REF!", "", "2026-03-1"])
def test_a_first_row_without_its_time_is_not_taken_for_units(read, time):
    table = read(f"time,a,b\n{time}x,7.5,8\n".replace("!x", "!").replace("\nx", "\n") + "2026-03-10 10:00,1.5,2\n" * 4)
    assert "line 2: skipped" in table.notes
    assert table.series["a"].unit == ""


def test_errors_in_the_first_rows_cost_only_their_cells(read):
    table = read(
        "flow,time,level\n" + "".join(f"{one},2026-03-10 1{at}:00,{at}\n" for at, one in enumerate([*ERRORS, 2.5]))
    )
    assert table.values == {"flow": [2.5], "level": list(range(9))}
