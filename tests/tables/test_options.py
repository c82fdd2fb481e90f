"""The options that describe a file by hand: each works whatever the file looks like, and none is ignored."""

import random
from datetime import datetime, timedelta

import pytest
from pydantic import ValidationError

from connectors.core.exceptions import InputError
from connectors.tables.read import read_frame
from connectors.tables.settings import TableSettings
from tests.support.programs import grangerd

FORMATS = ["%Y %j %H%M", "%d%m%y %H%M%S", "%H:%M %m/%d/%Y", "%y%m%d%H%M", "%b %d %Y %I %M %p", "%Y_%m_%d %Hh%M"]
JUNK = ["time,a,b", "2020-01-01 00:00,1,2", "", "# note", "Serial: 12", "1 2 3 4 5", '"open', "Date;Time;x"]


@pytest.mark.parametrize("seed", range(40))
def test_any_delimited_file_can_be_described(read, seed):
    chance = random.Random(seed)
    separator, form = chance.choice(",;\t| ~"), chance.choice(FORMATS)
    moments = [datetime(2026, 1, 2) + timedelta(minutes=97 * at) for at in range(chance.choice([1, 3, 60]))]
    parts = [f"part{at}" for at in range(len(form.split()))]
    rows = [separator.join(["x", str(at + 0.5), *f"{moment:{form}}".split(), "7"]) for at, moment in enumerate(moments)]
    above, below = (chance.choices(JUNK, k=chance.randrange(most)) for most in (30, 3))
    names = ["kind", "level", *parts, "volts"]
    given = {"header": len(above) + 1} if seed % 2 else {"header": "none", "columns": names}
    table = read(
        "\n".join([*above, separator.join(names), *below, *rows, ""]).encode(),
        separator=separator,
        data_from=len(above) + len(below) + 2,
        time_column=parts,
        time_format=form,
        **given,
    )
    assert list(table.series) == ["kind", "level", "volts"]
    assert table.rows["level"] == [(f"{moment:%FT%T}Z", at + 0.5) for at, moment in enumerate(moments)]


@pytest.mark.parametrize(
    ("cells", "form", "last"),
    [
        (["2026,40,5", "2026,40,2400"], "%Y %j %H%M", "2026-02-09T23:00:00Z"),
        (["0", "1.5"], "seconds since 2026-02-14 10:00", "2026-02-14T09:00:01.500Z"),
        (["3853000000"], "seconds since 1904-01-01T00:00Z", "2026-02-03T21:46:40Z"),
        (["23:59:00", "00:01:00"], "%T since 2026-02-14", "2026-02-14T23:01:00Z"),
        (["Dec 31 23:00", "Jan  1 02:00"], "%b %d %H:%M since 2025-01-01", "2026-01-01T01:00:00Z"),
        (["14|02|26 10.00.00.25 -0500"], "%d|%m|%y %H.%M.%S.%f %z", "2026-02-14T15:00:00.250Z"),
    ],
)
def test_time_formats(read, cells, form, last):
    table = read("".join(f"{cell},7\n" for cell in cells), time_format=form, timezone="Europe/Berlin", separator=",")
    assert (table.times[-1], len(table.series)) == (last, 1)


def test_every_time_column_is_used_or_else_refused(read):
    text = "Year,DOY,clock,t\n2026,40,1,1\n2026,40,959,2\n"
    assert read(text, time_column=["Year", "DOY", 3]).times == ["2026-02-09T00:01:00Z", "2026-02-09T09:59:00Z"]
    with pytest.raises(InputError, match="line 2: '2026-03-10 x' is not a time; give --time-format"):
        read("day,shift,t\n2026-03-10,x,1\n", time_column=["day", "shift"])
    with pytest.raises(InputError, match="is not a time like '%d/%m/%Y'"):
        read("day,t\n2026-03-10,1\n", time_format="%d/%m/%Y")


def test_names_for_the_columns(read):
    text = "time,a,b,c\n2026-03-10,1,2,3\ntime,a,b,c\n2026-03-11,4,5,6\n"
    assert read(text, columns=",level,-,").values == {"level": [1, 4], "c": [3, 6]}
    for names in ("when,level", "a,b,c,d,e"):
        with pytest.raises(InputError, match="columns are named, but the rows have 4 cells"):
            read(text, columns=names)


def test_the_header_is_where_it_is_said_to_be(read):
    text = "time,a,b\nstamp,10,20\n,m,s\n2026-03-10,1,2\n"
    assert {name: one.unit for name, one in read(text, header=2).series.items()} == {"10": "m", "20": "s"}
    assert list(read(text, header="1-2").series) == ["a 10", "b 20"]
    assert list(read(text, header="none").series) == ["column 2", "column 3"]


def test_records_obey_them_too(tmp_path):
    (path := tmp_path / "records.csv").write_text("red,140226\nblue,150226\n")
    settings = TableSettings(header="none", columns="colour,day", time_column="day", time_format="%d%m%y", bad_flag=4)
    frame, notes = read_frame(path, settings)
    assert (frame["colour"].to_list(), frame["day"].dt.day().to_list()) == (["red", "blue"], [14, 15])
    assert "'bad_flag' is for readings" in notes[-1]


@pytest.mark.parametrize(
    ("content", "settings"), [('{"ts":1773144000,"a":1}\n', {"header": 1}), ("ts,a\n1773144000,1\n", {"sheet": "Data"})]
)
def test_an_option_that_cannot_apply_is_refused(read, content, settings):
    with pytest.raises(InputError, match=f"the option '{next(iter(settings))}' does not apply"):
        read(content, **settings)


@pytest.mark.parametrize(
    "settings",
    [{"header": "4-3"}, {"data_from": 0}, {"separator": "ab"}, {"compass": "NNSW"}]
    + [{"time_format": form} for form in ("%H:%M", "%Y %Q", "%Y-%M-%d %H:%M", "yyyy", "days since then")],
)
def test_a_wrong_option_is_refused(settings):
    with pytest.raises(ValidationError):
        TableSettings(**settings)


def test_on_the_command_line_and_in_each_file_table(tmp_path):
    (tmp_path / "a.dat").write_text("101,2026,40,959,3.5\n")
    (tmp_path / "b.dat").write_text("title\nts:rh\n1773144000:60\n")
    done = grangerd("export", tmp_path / "a.dat", "--columns=-,y,d,hm,t", "--time-format", "%Y %j %H%M")
    assert done.stdout == "time,series,value\n2026-02-09T09:59:00Z,t,3.5\n"
    (config := tmp_path / "grangerd.toml").write_text(
        '[[file]]\npath = "a.dat"\ncolumns = ["-", "y", "d", "hm", "t"]\ntime_format = "%Y %j %H%M"\n'
        '[[file]]\npath = "b.dat"\nseparator = ":"\nheader = 2\n'
    )
    assert grangerd("export", tmp_path, "--config", config).stdout == done.stdout + "2026-03-10T12:00:00Z,rh,60.0\n"
    assert (
        "--data-from says how to read files, but none is"
        in grangerd("export", "--config", config, "--data-from=2").stderr
    )
