"""Exports of web services and apps. The values are invented."""

import json

import pytest

from connectors.core.exceptions import InputError


def table(header, row, count=6):
    return header + "\n" + "".join(row(at) + "\n" for at in range(count))


@pytest.mark.parametrize("indent", [None, 2])
def test_thingspeak_feed(read, indent):
    feeds = [{"created_at": f"2026-03-10T1{at}:00:00Z", "entry_id": at, "field1": f"{at}.5"} for at in range(3)]
    got = read(json.dumps({"channel": {"created_at": "2020-01-01T00:00:00Z"}, "feeds": feeds}, indent=indent))
    assert got.values == {"field1": [0.5, 1.5, 2.5]} and got.times[0] == "2026-03-10T10:00:00Z"


def test_lists_beside_a_list_of_times(read):
    hourly = {"time": ["2026-03-10T00:00Z", "2026-03-10T01:00Z"], "t": [1.5, None], "rain": [0, 2]}
    got = read(json.dumps({"latitude": 52.5, "hourly_units": {"time": "iso8601"}, "hourly": hourly}))
    assert got.values == {"t": [1.5], "rain": [0, 2]}


def test_a_document_that_is_cut_short_is_refused(read):
    with pytest.raises(InputError, match="not valid JSON"):
        read('{\n "data": [\n {"time": "2026-03-10T00:00:00Z", "t": 1},\n')


@pytest.mark.parametrize(
    ("heading", "stamp", "time"),
    [
        ("Time(dd/mm/yyyy)", "03/04/2026 10:00", "2026-04-03T10:00:00Z"),
        ("Time(MM/DD/YYYY h:mm:ss A)", "03/04/2026 1:00:00 PM", "2026-03-04T13:00:00Z"),
        ("Date-Time (EST)", "03/04/2026 10:00:00", "2026-03-04T15:00:00Z"),
        ("Date-Time (EST/EDT)", "07/04/2026 10:00:00", "2026-07-04T14:00:00Z"),
        ("Time (GMT/BST)", "2026-07-04 10:00", "2026-07-04T09:00:00Z"),
        ("Time (Europe/Berlin)", "2026-07-04 10:00", "2026-07-04T08:00:00Z"),
        (
            "latitude,longitude,elevation,utc_offset_seconds\n5,3,8,19800\n\ntime",
            "2026-03-10T10:00",
            "2026-03-10T04:30:00Z",
        ),
    ],
)
def test_the_heading_settles_dates_and_zones(read, heading, stamp, time):
    assert read(f"{heading},t\n{stamp},1.5\n").times == [time]


def test_a_date_written_once_a_day(read):
    got = read(table("Date,Time,Flow", lambda at: f"{f'3/{14 + at // 3}/2026' * (at % 3 == 0)},{8 + at % 3}:00,{at}"))
    assert got.values == {"Flow": list(range(6))} and got.times[-1] == "2026-03-15T10:00:00Z"


def test_usgs_water_data_with_an_id_for_each_row(read):
    header = "id,monitoring_location_id,parameter_code,time,value,unit_of_measure"
    got = read(table(header, lambda at: f"u-{at},USGS-1,0006{at % 2},2026-03-10T1{at // 2}:00Z,{at},ft"))
    assert got.values["USGS-1/00060"] == [0, 2, 4] and got.series["USGS-1/00061"].unit == "ft"


@pytest.mark.parametrize(("name", "ids"), [("sensor_index", ["131", "77"]), ("mac_address", ["84:f3", "5c:cf"])])
def test_purpleair_sensors_that_never_share_a_time(read, name, ids):
    got = read(table(f"time_stamp,{name},pm", lambda at: f"{1773144000 + 61 * at},{ids[at % 2]},{at}"))
    assert got.values == {f"{ids[0]}/pm": [0, 2, 4], f"{ids[1]}/pm": [1, 3, 5]}


def test_influx_annotations_between_tables_are_no_bad_rows(read):
    part = "#group,false,false,false,false,true\n#datatype,string,long,dateTime:RFC3339,double,string\n"
    part += "#default,mean,,,,\n,result,table,_time,_value,_field\n,,0,2026-03-10T10:00:00Z,1.5,{}\n\n"
    got = read(part.format("t") + part.format("rh"))
    assert got.values == {"t": [1.5], "rh": [1.5]} and "skipped" not in got.notes


def test_fill_values(read):
    cells = ["-999.9", "-9999.9", "-99999", "9.96921e+36", "--.-", "-7999"]
    rows = table("TMSTAMP,RECNBR,t", lambda at: f"2026-03-10 1{at}:00,{at},{[*cells, 2][at]}", 7)
    assert read(rows).values == read('"TOACI1","Ridge","Min10"\n' + rows).values == {"t": [2]}


@pytest.mark.parametrize("before", [0, 400])
def test_thousands_commas_beside_decimal_commas(read, before):
    def meter(*cells):
        cells = ["1,500"] * before + list(cells)
        rows = table("ts;t;meter", lambda at: f"{1773144000 + at};5,{at % 10};{cells[at]}", len(cells))
        return read(rows).values["meter"][before:]

    assert meter("987", "1,234", "998", "1,002") == [987, 1234, 998, 1002]
    assert meter("1,234", "-999", "999", "2") == [1.234, 999, 2]
    assert meter("987", "1,234", "998", "1,5") == [987, 1.234, 998, 1.5]
    with pytest.raises(InputError, match="could have decimals or thousands"):
        meter("987", "1,234", "1,002")


@pytest.mark.parametrize("last", ["4,401", "ERR"])
def test_a_column_that_only_the_others_show_to_have_decimals_is_noted(read, last):
    rows = table("ts;t;meter", lambda at: f"{1773144000 + at};5,{at};{['4,436', last][at]}", 2)
    got = read(rows)
    assert got.values["meter"][0] == 4.436 and "'meter' has three decimals" in got.notes
    assert [values[0] for values in read(rows, decimal="point").values.values()] == [5, 4436]
