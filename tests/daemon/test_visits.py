"""Recording visits: one at a time, and from a table."""

from datetime import datetime

import pytest

from connectors.core.exceptions import InputError
from connectors.tables.settings import TableSettings
from monitor.alerts.alert import Mark
from monitor.analysis.common.visits import read_visits, unmatched_note
from monitor.simulate import station_network
from monitor.store.marks.mark_files import read_marks
from monitor.store.writer import Store
from tests.daemon.rig import FILE, Site

HEADER = "time,series,kind,offset,note\n"
GOOD = "2026-03-20 08:00,ridge/wind,calibrated,0.4,new cups\n"


def at(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (path := tmp_path / "visits.csv").write_text(text)
        visits = read_visits(path, TableSettings(**settings))
        return [(one.start, one.match, one.visit_kind, one.offset, one.note) for one in visits]

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + GOOD,
        "Time;Series;Kind;Offset;Note\r\n20.03.2026 08:00;ridge/wind;Calibration;0,4;new cups\r\n;;;;\r\n",
        "Field log\n\nnote,offset,series,date,time\nnew cups,+0.4,ridge/wind,2026-03-20,08:00\n",
        '{"time": "2026-03-20T09:00+01:00", "series": "ridge/wind", "offset": 0.4, "note": "new cups"}\n',
    ],
)
def test_a_table_as_people_save_it(read, text):
    assert read(text) == [(at("2026-03-20T08:00Z"), "ridge/wind", "calibrated", 0.4, "new cups")]


def test_time_and_series_are_enough_and_follow_the_zone(read):
    assert read("time,series\n2026-07-02,b\n2026-03-20,a\n", timezone="Europe/Berlin") == [
        (at("2026-03-19T23:00Z"), "a", "calibrated", None, ""),
        (at("2026-07-01T22:00Z"), "b", "calibrated", None, ""),
    ]


def test_names_and_notes_stay_as_written(read):
    rows = read(HEADER + "2026-03-20 08:00,007,moved,,2026-01-01\n2026-03-21 08:00,1.50,moved,-0,2026-01-02\n")
    assert [(row[1], row[4]) for row in rows] == [("007", "2026-01-01"), ("1.50", "2026-01-02")]


def test_a_log_without_rows_has_no_visits(read):
    assert read(HEADER) == []
    with pytest.raises(InputError, match="no rows"):
        read("")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("soon,ridge/wind,moved,,", "'soon' is not a time"),
        (",ridge/wind,moved,,", "the row has no time"),
        ("2026-02-30 08:00,ridge/wind,moved,,", "is not a time"),
        ("2096-03-21 08:00,ridge/wind,moved,,", "in the future"),
        ("2026-03-21 08:00,,moved,,", "names no series"),
        ("2026-03-21 08:00,ridge/wind,painted,,", "'painted' is not one of calibrated"),
        ("2026-03-21 08:00,ridge/wind,moved,3 cm,", "'3 cm' is not a plain number"),
        ("2026-03-21 08:00,ridge/wind,calibrated,0,4,new cups", ""),
        ("2026-03-21 08:00,ridge/wind,moved,," + "x" * 3000, "longer than the limit"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, row, cause):
    with pytest.raises(InputError, match=f"visits.csv, line 4: .*{cause}"):
        read(HEADER + GOOD + GOOD + row + "\n" + GOOD)


def test_a_table_without_series_is_told_its_columns(read):
    with pytest.raises(InputError, match="line 1: a visits table needs the columns time and series"):
        read("time,probe\n2026-03-20,a\n")


def test_visits_to_unknown_series_are_pointed_out():
    visits = [Mark("visit", match, 0) for match in ("a/x", "a/*", "b/x")]
    assert unmatched_note(visits[:2], ["a/x"]) == []
    assert unmatched_note(visits, ["a/x"])[0].endswith("'b/x'")


def test_a_visit_is_recorded_before_any_daemon_has_run(tmp_path):
    site = Site(tmp_path, FILE, top='timezone = "Europe/Berlin"')
    done = site.command("visit", "weir/ph", "--at", "2026-03-20T09:00", "--kind", "cleaned", "--offset", "-0.5")
    assert "could not be checked" in done.stdout
    assert site.command("accept", "weir/ph", "--at", "2026-03-21").returncode == 0
    visit, accept = read_marks(tmp_path / "state")
    assert (visit.start, visit.visit_kind, visit.offset) == (at("2026-03-20T08:00Z"), "cleaned", -0.5)
    assert accept.start == at("2026-03-20T23:00Z") < accept.made and accept.author
    Store(tmp_path / "state").close()
    assert read_marks(tmp_path / "state") == [visit, accept]


def test_an_import_is_whole_or_nothing_and_can_be_repeated(tmp_path):
    with Store(tmp_path / "state") as store:
        store.append(station_network(3))
    site, table = Site(tmp_path, FILE), tmp_path / "visits.csv"

    def load(*rows):
        table.write_text(HEADER + "".join(rows))
        return site.command("visit", "--import", table)

    refused = load(GOOD, GOOD.replace("wind", "wnid"))
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "line 3: no series matches 'ridge/wnid'; did you mean 'ridge/wind'" in refused.stderr
    assert read_marks(tmp_path / "state") == []

    other = GOOD.replace("ridge", "harbour")
    assert load(GOOD, other).stdout == "2 visits: 2 new, 0 changed, 0 known.\n"
    assert load(GOOD.replace("0.4", "0.5"), other).stdout == "2 visits: 0 new, 1 changed, 1 known.\n"
    assert site.command("visit", "harbour/wind", "--undo").returncode == 0
    assert [(one.match, one.offset) for one in read_marks(tmp_path / "state")] == [("ridge/wind", 0.5)]
