from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from connectors.core.exceptions import InputError

BERLIN = "Europe/Berlin"


def column(*stamps):
    return "time;t\n" + "".join(f"{stamp};{at}\n" for at, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-03-14T15:09:00Z", "2026-03-14 15:09", "2026-03-14t15:09:00.000z", "2026-03-14 16:09:00+01:00",
        "2026-03-14T20:39:00+0530", "2026-03-14 10:09:00-05", "2026-03-14 15:09:00,000", "2026/3/14 15:09",
        "2026.03.14 15:09:00", "14.03.2026 15:09", "14.3.26 15.09.00", "14/03/2026 15:09", "14-03-2026 15:09:00",
        "3/14/2026 3:09 PM", "03/14/26 03:09:00 p.m.", "14 Mar 2026 15:09", "14-MAR-26 15:09", "14. März 2026 15:09",
        "March 14, 2026 3:09 PM", "Mar 14th, 2026 at 3:09pm", "Sat, 14 Mar 2026 15:09:00 GMT",
        "Sat Mar 14 16:09:00 CET 2026", "Sat Mar 14 2026 16:09:00 GMT+0100 (Central European Standard Time)",
        "20260314T150900Z", "20260314150900", "202603141509", "2026-03-14_15-09-00", "2026年3月14日 15:09",
        "14/Mar/2026:15:09:00 +0000", "2026-03-14 15:09:00 +0000 UTC", "1773500940", "1773500940.0", "1773500940000",
        "1773500940000000", "1773500940000000000", "46095.63125", "46095,63125", "'2026-03-14 15:09'",
    ],
)  # fmt: skip
def test_spellings(read, stamp):
    assert read(column(stamp)).times == ["2026-03-14T15:09:00Z"]


def test_mixed_spellings_units_and_the_end_of_the_day(read):
    assert read(column("2026-03-14 23:59:59.25", "2026-03-14 24:00", "2026-03-16")).times == [
        "2026-03-14T23:59:59.250Z",
        "2026-03-15T00:00:00Z",
        "2026-03-16T00:00:00Z",
    ]
    assert read(column(1773144000, 1773144060000)).times == ["2026-03-10T12:00:00Z", "2026-03-10T12:01:00Z"]
    assert read(column("3/14/26 12:05 AM", "3/14/26 12:05 PM")).times == [
        "2026-03-14T00:05:00Z",
        "2026-03-14T12:05:00Z",
    ]


@pytest.mark.parametrize(
    "stamps", [["03/04/26 10:00", "03/04/26 11:00"], ["01/02/2026", "01/03/2026", "01/04/2026"], ["03-04-2026 1:00 PM"]]
)
def test_an_ambiguous_date_is_never_guessed(read, stamps):
    with pytest.raises(InputError, match=r"table.csv, line 2: '0.*day first or month first.*--date-order dmy or"):
        read(column(*stamps))
    assert read(column(*stamps), date_order="dmy").times != read(column(*stamps), date_order="mdy").times


@pytest.mark.parametrize("shape", ["%d/%m/%y %H:%M", "%m/%d/%y %I:%M %p", "%y-%m-%d %H:%M"])
def test_rows_that_run_through_midnight_prove_the_order(read, shape):
    hours = [datetime(2026, 3, 4) + timedelta(hours=n) for n in range(60)]
    assert read(column(*(f"{hour:{shape}}" for hour in hours))).times == [f"{hour:%FT%T}Z" for hour in hours]


def test_one_late_date_proves_the_order(read):
    assert read(column(*(f"3/{day}/2026" for day in range(1, 14)))).times[1] == "2026-03-02T00:00:00Z"


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("order", ["oldest first", "newest first", "sorted by stamp"])
def test_the_repeated_autumn_hour(read, minutes, order):
    moments = [datetime(2025, 10, 25, 22, tzinfo=UTC) + timedelta(minutes=n) for n in range(0, 360, minutes)]
    rows = [
        f"{moment.astimezone(ZoneInfo(BERLIN)):%F %T},{station},{at}\n"
        for at, moment in enumerate(moments)
        for station in "ab"
    ]
    rows = {"oldest first": rows, "newest first": rows[::-1]}.get(order) or sorted(rows, key=lambda row: row[:19])
    table = read("time,station,t\n" + "".join(rows), timezone=BERLIN)
    expected = [(f"{moment:%FT%T}Z", at) for at, moment in enumerate(moments)]
    assert table.rows == {"a/t": expected, "b/t": expected}


def test_the_missing_spring_hour(read):
    assert read(column("2026-03-29 01:30", "2026-03-29 02:00", "2026-03-29 03:30"), timezone=BERLIN).times == [
        "2026-03-29T00:30:00Z",
        "2026-03-29T01:00:00Z",
        "2026-03-29T01:30:00Z",
    ]
    spring = "2026-03-29 01:30", "2026-03-29 02:30", "2026-03-29 03:30"
    with pytest.raises(InputError, match=r"line 3: .* keeps standard time all year; give --timezone Etc/GMT-1"):
        read(column(*spring), timezone=BERLIN)
    assert read(column(*spring), timezone="Etc/GMT-1").values == {"t": [0, 1, 2]}
    # The repeated autumn hour shows that this logger does change its clock.
    table = read(column(*spring, "2026-10-25 02:30", "2026-10-25 02:30"), timezone=BERLIN)
    assert table.values == {"t": [0, 2, 3, 4]}
    assert "line 3: skipped: a time that does not exist in Europe/Berlin" in table.notes
    assert read(column(*spring).replace("02:30;1", "02:30;"), timezone=BERLIN).values == {"t": [0, 2]}


def test_the_zone_applies_only_to_stamps_without_one(read):
    assert read(column("2026-03-10 12:00Z", "2026-03-10 14:00"), timezone=BERLIN).times == [
        "2026-03-10T12:00:00Z",
        "2026-03-10T13:00:00Z",
    ]
    assert read(column(1773144000), timezone=BERLIN).times == ["2026-03-10T12:00:00Z"]
    assert read(column("2026-03-10 20:00 CST"), timezone="Asia/Shanghai").times == ["2026-03-10T12:00:00Z"]
    with pytest.raises(InputError, match="'IST' is not known; give --timezone"):
        read(column("2026-03-10 12:00 IST"))


def test_rows_from_a_wrong_clock_do_not_stretch_the_table(read):
    table = read(column("2026-03-10 12:00", "2091-01-01 00:00", "1970-01-01 00:03", "2026-03-10 12:01"))
    assert table.values == {"t": [0, 3]}
    assert "2 readings from a clock that was wrong" in table.notes
    assert len(read(column(*(f"{year}-01-01" for year in range(1970, 2060)))).times) == 90


@pytest.mark.parametrize("text", ["Date;Time;t\n14.03.26;12.10.05;1\n", "Time;Date;t\n12.10.05;14/03/2026;1\n"])
def test_a_dotted_time_is_no_date(read, text):
    assert read(text).times == ["2026-03-14T12:10:05Z"]


@pytest.mark.parametrize(
    ("header", "row", "footer"),
    [
        ("year;month;day;hour;t", "2026;3;14;{};1", "Total;;;276;24"),
        ("Date;Time;t", "14/03/2026;{}.00.00;1", "Total;;24"),
    ],
)
def test_a_footer_does_not_change_how_times_are_read(read, header, row, footer):
    table = read("\n".join([header, *map(row.format, range(24)), footer, ""]))
    assert table.times == [f"2026-03-14T{hour:02}:00:00Z" for hour in range(24)]


def test_choosing_the_time_column(read):
    text = "sent,sampled,t\n2026-03-10 12:05,2026-03-10 12:00,1\n"
    assert read(text, time_column="Sampled").rows == {"t": [("2026-03-10T12:00:00Z", 1)]}
    with pytest.raises(InputError, match="no column 'taken', only 'sent', 'sampled', 't'"):
        read(text, time_column="taken")
    with pytest.raises(InputError, match=r"no dates or times in the columns 'a', 'b'; give --time-column"):
        read("a,b\n1,2\n3,4\n")
