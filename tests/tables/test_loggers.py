"""Invented rows, in the formats that loggers, agencies and dashboards write."""

import pytest

NOON = "2026-03-10T12:00:00Z"
TOA5 = """
    "TOA5","Ridge","CR1000X","1001","OS7","CPU:met.CR1X","4242","Min10"
    "TIMESTAMP","RECORD","AirT_Avg","Rain_Tot"
    "TS","RN","Deg C","mm"
    "","","Avg","Tot"
    "2026-03-10 12:00:00",88,"NAN",0.2
"""


def test_campbell(read):
    assert read(TOA5).rows == {"Rain_Tot": [(NOON, 0.2)]}
    table = read(TOA5 + '    "2026-03-10 12:10:00",89,4.5,"INF"\n')
    assert table.values == {"Rain_Tot": [0.2], "AirT_Avg": [4.5]}
    assert table.series["AirT_Avg"].unit == "Deg C"
    assert "line 6: skipped: an infinite value" in table.notes


def test_campbell_title_as_wide_as_the_table_and_times_of_maxima(read):
    table = read("""
        "TOA5","Ridge","CR300","1001","OS7","CPU:met.CR3","4242","Day"
        "TIMESTAMP","RECORD","T_Max","T_TMx","BattV","WS(1)","WS(2)","Dir"
        "TS","RN","Deg C","","Volts","meters/second","meters/second","degrees"
        "","","Max","TMx","Min","WVc","WVc","WVc"
        "2026-03-10 00:00:00",1,9.5,"2026-03-09 14:10:00",12.1,1,2,30
        "2026-03-11 00:00:00",2,8.5,"2026-03-10 15:20:00",12.2,3,4,40
    """)
    assert list(table.series) == ["T_Max", "BattV", "WS(1)", "WS(2)", "Dir"]
    assert table.times == ["2026-03-10T00:00:00Z", "2026-03-11T00:00:00Z"]


def test_campbell_files_joined_end_to_end(read):
    second = TOA5.replace('"AirT_Avg","Rain_Tot"', '"Rain_Tot","AirT_Avg"').replace("12:00", "12:10")
    assert read(TOA5 + second).values == {"Rain_Tot": [0.2], "AirT_Avg": [0.2]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_hobo(read, encoding):
    text = (
        '"Plot Title: Brook"\r\n"#","Date Time, GMT-05:00","Temp, °F (LGR S/N: 1001, SEN S/N: 1001)",'
        '"Stopped (LGR S/N: 1001)"\r\n1,03/10/26 07:00:00 AM,38.4,\r\n'
    )
    table = read(text.encode(encoding), timezone="America/New_York")
    assert table.rows == {"Temp, °F (LGR S/N: 1001, SEN S/N: 1001)": [(NOON, 38.4)]}
    assert table.readings.series[0].unit == "°F"


def test_ndbc(read):
    table = read("""
        #YY  MM DD hh mm WDIR WSPD ATMP
        #yr  mo dy hr mn degT m/s  degC
        2026 03 10 12 10  355  6.0   MM
        2026 03 10 12 00    5  5.0  7.1
    """)
    assert table.values == {"WDIR": [5, 355], "WSPD": [5, 6], "ATMP": [7.1]}
    assert table.times == [NOON, "2026-03-10T12:10:00Z"]
    assert table.series["WSPD"].unit == "m/s"


def test_ndbc_archives_write_nines_for_missing(read):
    table = read("YYYY MM DD hh WD WSPD BAR\n2003 01 01 00 999 99.0 999.0\n2003 01 01 01 99 6.0 9999.0\n")
    assert table.values == {"WD": [99], "WSPD": [6], "BAR": [999]}


def test_usgs(read):
    table = read(
        "# Provisional data, subject to revision.\n#\n"
        * 100
        + "agency_cd\tsite_no\tdatetime\ttz_cd\t1_00060\t1_00060_cd\n5s\t15s\t20d\t6s\t14n\t10s\n"
        "USGS\t00000001\t2026-03-10 08:00\tEDT\t215\tP\nUSGS\t00000001\t2026-03-10 08:00\tEST\t216\tP\n"
        "USGS\t00000001\t2026-03-10 08:15\tEST\tIce\tP\n"
    )
    assert table.rows == {"00000001/1_00060": [(NOON, 215), ("2026-03-10T13:00:00Z", 216)]}
    assert table.series["00000001/1_00060"].unit == ""


@pytest.mark.parametrize("stamp", ["2026031012", "202603101200", "2026031012:00"])
def test_dwd(read, stamp):
    table = read(f"STATIONS_ID;MESS_DATUM;QN_9;TT_TU;RF_TU;eor\n       9001;{stamp};    3;  -999;  64.0;eor\n")
    assert table.rows == {"9001/RF_TU": [(NOON, 64)]}


def test_home_assistant(read):
    table = read("""
        entity_id,state,last_changed
        sensor.loft_temp,17.2,2026-03-10T12:00:00.000Z
        sensor.loft_temp,unavailable,2026-03-10T12:07:31.000Z
        binary_sensor.door,on,2026-03-10T12:01:00.000Z
        binary_sensor.door,off,2026-03-10T12:02:00.000Z
        climate.hall,heat,2026-03-10T12:03:00.000Z
        climate.hall,off,2026-03-10T12:04:00.000Z
        climate.hall,unknown,2026-03-10T12:05:00.000Z
    """)
    assert table.values == {"sensor.loft_temp": [17.2], "binary_sensor.door": [1, 0], "climate.hall": ["heat", "off"]}
    assert table.series["climate.hall"].states[:2] == ("off", "on")
    assert "skipped" not in table.notes


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_european_spreadsheet(read, encoding):
    table = read("Tag;Zeit;Tür °C\r\n04.02.2026;06:10;-3,5\r\n".encode(encoding), timezone="Europe/Berlin")
    assert table.rows == {"Tür °C": [("2026-02-04T05:10:00Z", -3.5)]}


def test_agency_export_with_a_zone_in_its_preamble(read):
    table = read("""
        Quelle:;"Ein Amt, irgendwo"
        Abfrage:;"12.10.2026 12:51"
        Zeitbezug:;MEZ
        Ostwert:;500000;Nordwert:;5000000

        "Abfluss [m³/s]"
        Datum;"Abfluss [m³/s]";Prüfstatus
        "2026-03-10 13:00";12,2;Rohdaten
        "2026-03-10 13:15";12;Rohdaten
    """)
    assert table.rows["Abfluss [m³/s]"][0] == (NOON, 12.2)
    assert table.series["Abfluss [m³/s]"].unit == "m³/s"


def test_grafana_with_formatted_values(read):
    table = read("""
        sep=,
        "Time","recv","load"
        2026-03-10 12:00:00,980 B/s,12%
        2026-03-10 12:01:00,1.5 kB/s,undefined
    """)
    assert table.values == {"recv": [980, 1500], "load": [12]}
    assert table.series["recv"].unit == "B/s"


def test_influx_annotated_csv(read):
    table = read("""
        #group,false,false,true,true,false,false,true,true,true
        #datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string
        #default,_result,,,,,,,,
        ,result,table,_start,_stop,_time,_value,_field,_measurement,host
        ,,0,2026-03-01T00:00:00Z,2026-03-20T00:00:00Z,2026-03-10T12:00:00Z,1.5,temp,air,pi
        ,,1,2026-03-01T00:00:00Z,2026-03-20T00:00:00Z,2026-03-10T12:00:00Z,60,rh,air,pi
    """)
    assert table.rows == {"pi/air/temp": [(NOON, 1.5)], "pi/air/rh": [(NOON, 60)]}


@pytest.mark.parametrize(
    ("text", "series"),
    [
        ("created_at,entry_id,field1\n2026-03-10 12:00:00 UTC,7,1.5\n2026-03-10 12:01:00 UTC,8,2\n", "field1"),
        ("station,valid,tmpf\nAAA,2026-03-10 12:00,1.5\nAAA,2026-03-10 13:00,M\nAAA,2026-03-10 14:00,2\n", "AAA/tmpf"),
        (
            "# An institute\n#\n# STN,YYYYMMDD,   HH,    T\n\n  260,20260310,   12,  1.5\n  260,20260310,   13,    2\n",
            "260/T",
        ),
        ("Year,DOY,Hour,T\n2026,69,1200,1.5\n2026,69,1230,2\n", "T"),
        ("TIMESTAMP_START,TIMESTAMP_END,TA\n202603101200,202603101230,1.5\n202603101230,202603101300,2\n", "TA"),
        ("time,level\nUTC,m\n2026-03-10T12:00:00Z,1.5\n2026-03-10T13:00:00Z,2\n", "level"),
        (
            "lat,lon,utc_offset_seconds\n52.5,13.4,0\n\ntime,t (°C)\n2026-03-10T12:00,1.5\n2026-03-10T13:00,2\n",
            "t (°C)",
        ),
        ("\t\tTemp\tOut\nDate\tTime\tOut\tHum\n10/03/26\t12:00 p\t1.5\t\n13/03/26\t1:00 a\t2\t\n", "Temp Out"),
        ("time  t\n2026-03-10 12:00:00  1.5\n2026-03-10 13:00:00  2\n", "t"),
        (",t\n2026-03-10 12:00:00+00:00,1.5\n2026-03-10 13:00:00+00:00,2\n", "t"),
        (",time,t\n0,2026-03-10 12:00:00,1.5\n1,2026-03-10 13:00:00,2\n", "t"),
        ("2026-03-10 12:00:00,1.5\n2026-03-10 13:00:00,2\n", "column 2"),
        ("1773144000,1.5\n1773144060,2\n", "column 2"),
        ("time,10,20\n1773144000,1.5,\n1773144060,2,\n", "10"),
        ("time_local,time_utc,t\n2026-03-10 13:00,2026-03-10 12:00,1.5\n2026-03-10 14:00,2026-03-10 13:00,2\n", "t"),
        ("| time | t |\n| --- | --- |\n| 2026-03-10 12:00 | 1.5 |\n| 2026-03-10 13:00 | 2 |\n", "t"),
        (
            "Serial,1234\nStart time,2026-03-01 08:00\nInterval,60\nTime,t\n2026-03-10 12:00,1.5\n2026-03-10 13:00,2\n",
            "t",
        ),
        ("name,time,host,t\nair,1773144000000000000,pi,1.5\nair,1773144060000000000,pi,2\n", "pi/t"),
        ("#,Date-Time (EDT),t\n1,03/10/2026 08:00:00,1.5\n2,03/13/2026 09:00:00,2\n", "t"),
        ("LocalDateTime,UTCOffset,t\n2026-03-10 05:00,-7.0,1.5\n2026-03-10 19:00,5.5,2\n", "t"),
        ('"date","t"\n"1","2026-03-10 12:00:00",1.5\n"2","2026-03-10 13:00:00",2\n', "t"),
        ("Datum;Uhrzeit;Wert;Einheit\n10.03.26;12:00;1,5;kWh\n10.03.26;24:00;2;kWh\n", "Wert"),
        ("Year,Month,Day,Time,t\n2026,3,10,12:00,1.5\n2026,3,10,13:00,2\n", "t"),
    ],
)
def test_other_habits(read, text, series):
    table = read(text)
    assert table.values == {series: [1.5, 2]}
    assert table.times[0] == NOON
