# ruff: noqa: PTH104, PTH110, PTH208
import gzip
import os
import random
import shutil
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from connectors.files.settings import FileSettings
from connectors.files.source import FileSource

HEADER = "ts,flow\n"


def rows(start, end):
    return "".join(f"{1773144000 + 60 * at},{at}\n" for at in range(start, end))


def append(path, content):
    with path.open("ab") as file:
        file.write(content if isinstance(content, bytes) else content.encode())


def flow(count):
    return {"flow": list(range(count))}


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.csv").write_text(HEADER + rows(0, 40))
    return tmp_path / "log.csv"


def test_resuming_after_half_a_row(follow, log):
    following = follow(log)
    assert following.poll() == flow(40)
    append(log, rows(40, 44)[:-2])
    following.restart()
    assert following.poll() == following.poll(after=3000) == flow(43)
    append(log, "3\n")
    assert following.poll() == flow(44)
    assert not following.rejected


@pytest.mark.parametrize(
    "text",
    [
        '"TOA5","Hill","CR300","1","OS","p","2","T"\r\n"TIMESTAMP","RECORD","Tür"\r\n"TS","RN","°C"\r\n"","","Avg"\r\n'
        + "".join(f'"2026-03-10 12:0{at}:00",{at},{at}.5\r\n' for at in range(4)),
        "Datum;Zeit;Tür\n" + "".join(f"04.02.2026;06:1{at};{at},5\n" for at in range(4)),
        "".join(f'{{"ts":177314400{at},"Tür":{at}.5}}\n' for at in range(4)),
        "entity_id,state,last_changed\n" + "".join(f"Tür,{at}.5,2026-03-10T12:0{at}:00Z\n" for at in range(4)),
    ],
    ids=["campbell", "european", "json", "long"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_file_written_a_few_bytes_at_a_time(follow, tmp_path, text, encoding):
    following, data = follow(tmp_path / "log"), text.encode(encoding)
    for at in range(0, len(data), 5):
        append(tmp_path / "log", data[at : at + 5])
        found = following.poll()
        if at % 35 == 0:
            following.restart()
    assert found == {"Tür": [0.5, 1.5, 2.5, 3.5]}
    assert not following.rejected and not following.problems


@pytest.mark.parametrize("pattern", ["log.csv", "*.csv", "log.csv*", "."])
@pytest.mark.parametrize("rotated", ["log.csv.1", "log-2026-03-10.csv", "earlier.txt", "archive/log.csv"])
@pytest.mark.parametrize("stopped", [False, True])
def test_rotation_by_rename(follow, log, pattern, rotated, stopped):
    following, old = follow(log.parent / pattern), log.parent / rotated
    following.poll()
    append(log, rows(40, 45))
    old.parent.mkdir(exist_ok=True)
    log.rename(old)
    log.write_text(HEADER + rows(46, 50))
    if stopped:
        following.restart()
    following.poll()
    append(old, rows(45, 46))  # the logger had not yet let go
    assert following.poll() == flow(50)
    assert following.follower.events == {"rotation": 1}


def test_several_compressed_rotations_while_stopped(follow, log):
    following = follow(log)
    following.poll()
    (log.parent / "log.csv.3.gz").write_bytes(gzip.compress((HEADER + rows(0, 45)).encode()))
    (log.parent / "log.csv.2.gz").write_bytes(gzip.compress((HEADER + rows(45, 50)).encode()))
    (log.parent / "log.csv.1").write_text(HEADER + rows(50, 55))
    (log.parent / "log_2.csv").write_text(HEADER + rows(90, 95))  # another logger's
    log.unlink()
    log.write_text(HEADER + rows(55, 60))
    following.restart()
    assert following.poll() == flow(60)
    following.poll(after=4000)
    assert [key for key in following.stored if key.startswith("file:")] == [f"file:{log}"]


@pytest.mark.parametrize("header", [HEADER, ""])
def test_copytruncate_and_regrowth_past_the_old_offset(follow, log, header):
    following = follow(log)
    following.poll()
    append(log, rows(40, 45))
    shutil.copy(log, f"{log}.1")
    log.write_text(header + rows(45, 200))
    assert following.poll() == flow(200)


@pytest.mark.parametrize(
    ("pattern", "copy"), [("log.csv", "old/log.csv.{}"), ("log*", "log.csv.{}"), ("*.csv", "log.{}.csv")]
)
def test_copies_made_while_the_daemon_was_away_are_read_wherever_they_are(follow, tmp_path, pattern, copy):
    (tmp_path / "old").mkdir()
    (log := tmp_path / "log.csv").write_text(HEADER + rows(0, 30))
    following = follow(tmp_path / pattern)
    following.poll()
    append(log, rows(30, 40))
    following.poll()
    for number, start in ((2, 40), (1, 45)):
        append(log, rows(start, start + 5))
        shutil.copy(log, tmp_path / copy.format(number))
        log.write_text("")
    append(log, rows(50, 55))
    following.restart()
    assert {name: sorted(values) for name, values in following.poll().items()} == flow(55)
    assert following.follower.events["truncation"] == 1


@pytest.mark.parametrize("rewrite", [False, True])
def test_values_follow_their_names_when_the_header_changes(follow, tmp_path, rewrite):
    log = tmp_path / "log.csv"
    log.write_text("ts,flow,level\n1773144000,1,2\n")
    following = follow(log)
    following.poll()
    if rewrite:
        log.write_text("")
    append(log, "ts,level,flow\n")
    following.poll()
    following.restart()
    append(log, "1773144060,4,3\n")
    assert following.poll() == {"flow": [1, 3], "level": [2, 4]}


def test_a_file_rewritten_newest_first_gives_only_what_is_new(follow, tmp_path):
    log, head = tmp_path / "buoy.txt", "#YY  MM DD hh mm WSPD ATMP\n#yr  mo dy hr mn m/s  degC\n"
    log.write_text(head + "2026 03 10 12 10 2.0 MM\n2026 03 10 12 00 1.0 7.0\n")
    following = follow(log)
    following.poll()
    log.write_text(head + "2026 03 10 12 20 3.0 9.0\n2026 03 10 12 10 2.0 8.0\n")
    assert following.poll() == {"WSPD": [1, 2, 3], "ATMP": [7, 8, 9]}


def test_an_endless_line_is_counted_once_and_passed(follow, log):
    following = follow(log)
    for _ in range(3):
        append(log, b"x" * 2_500_000)
        following.poll()
        following.restart()
    append(log, "\n" + rows(40, 45))
    assert following.poll() == flow(45)
    assert following.rejected == {"line_too_long": 1}


def test_damage_is_counted_once_and_holds_nothing_up(follow, log):
    following = follow(log)
    following.poll()
    for at, damage in enumerate(
        ["garbage\n", "1773144000,1,2,3\n", "1773154000,oops\n", "noise\n" * 9000, "\0" * 50], 40
    ):
        append(log, damage)
        following.poll()
        append(log, rows(at, at + 1))
        assert following.poll() == flow(at + 1)
    assert following.rejected.total() == 9003


def test_a_backlog_of_many_pieces(follow, log):
    append(log, rows(40, 300_000))
    following = follow(log)
    following.follower.poll()
    assert sorted(value for part in following.parts for value in part.value.tolist()) == list(range(300_000))


def test_a_drop_folder(follow, tmp_path):
    following = follow(tmp_path)
    packed = gzip.compress((HEADER + rows(5, 10)).rstrip().encode())
    (tmp_path / "export_001.csv").write_text(HEADER + rows(0, 7))
    (tmp_path / "export_002.csv.gz").write_bytes(packed[:30])
    (tmp_path / "export_009.csv.part").write_text(HEADER + rows(50, 60))
    os.mkfifo(tmp_path / "pipe.csv")
    assert following.poll() == flow(7)
    (tmp_path / "export_001.csv").unlink()
    (tmp_path / "export_002.csv.gz").write_bytes(packed)
    pl.read_csv((HEADER + rows(10, 15)).encode()).write_parquet(tmp_path / "export_003.parquet")
    (tmp_path / "export_004.csv").write_text(HEADER + rows(15, 20).rstrip())
    assert following.poll() == flow(19)
    assert following.poll(after=61) == following.poll(after=61) == flow(20)
    assert not following.rejected


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16"])
def test_a_json_document_in_a_given_encoding(follow, tmp_path, encoding):
    (tmp_path / "drop.json").write_bytes('[{"ts": 1773144000, "Łódź": 1.5}]'.encode(encoding))
    assert follow(tmp_path, encoding=encoding).poll() == {"Łódź": [1.5]}


def test_stations_with_the_same_headers_stay_apart(follow, tmp_path):
    following = follow(tmp_path / "*.csv")
    (tmp_path / "north_2026-03-10.csv").write_text(HEADER + rows(0, 2))
    (tmp_path / "south_2026-03-10.csv").write_text(HEADER)
    (tmp_path / "roof.csv").write_text("ts,sun\n" + rows(0, 1))
    following.poll()
    following.restart()
    (tmp_path / "north_2026-03-11.csv").write_text(HEADER + rows(2, 3))
    append(tmp_path / "south_2026-03-10.csv", rows(0, 1))
    (tmp_path / "shed.csv").write_text("ts,sun\n" + rows(5, 6))
    assert following.poll() == {"north/flow": [0, 1, 2], "south/flow": [0], "sun": [0], "shed/sun": [5]}


def test_stations_in_folders_and_in_other_tables(follow, tmp_path):
    logs = [tmp_path / name / "log.csv" for name in ("north", "south")]
    for log in logs:
        log.parent.mkdir()
        log.write_text(HEADER + rows(0, 1))
    assert set(follow(tmp_path / "*/log.csv").poll()) == {"north/flow", "south/flow"}
    assert set(follow(logs[0], [FileSettings(path=log) for log in logs]).poll()) == {"north/log/flow"}
    assert set(follow(logs[0], prefix="hill/{station}").poll()) == {"hill/log/flow"}


def test_ambiguous_dates_wait_until_they_are_settled(follow, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("time,flow\n03/04/26 22:00,0\n03/04/26 23:00,1\n")
    following = follow(log)
    assert following.poll() == {}
    assert 'set date_order = "dmy" or date_order = "mdy"' in following.problems
    assert "date_order" in FileSource(following.settings).probe().detail
    append(log, "04/04/26 00:00,2\n")
    assert following.poll() == flow(3)
    log.write_text("time,flow\n05/04/26 00:00,3\n")
    following.restart()
    following.poll()
    assert following.rows["flow"][-1] == ("2026-04-05T00:00:00Z", 3)


@pytest.mark.parametrize("backlog", [1, 150_000])
def test_local_times_wait_for_their_zone(follow, tmp_path, backlog):
    log, moment = tmp_path / "log.csv", datetime.now(UTC).replace(microsecond=0)
    log.write_text("time,flow\n" + "2026-01-01 00:00:00,\n" * backlog + f"{moment + timedelta(hours=2):%F %T},7\n")
    following = follow(log)
    assert following.poll() == {}
    assert "ahead; set timezone" in following.problems and not following.stored
    following = follow(log, timezone="Etc/GMT-2")
    following.poll()
    assert following.rows == {"flow": [(f"{moment:%FT%T}Z", 7)]}


@pytest.mark.parametrize("minutes", [20, 60])
def test_the_repeated_hour_row_by_row(follow, tmp_path, minutes):
    log = tmp_path / "log.csv"
    log.write_text("time,flow\n")
    following = follow(log, timezone="Europe/Berlin")
    moments = [datetime(2025, 10, 25, 23, tzinfo=UTC) + timedelta(minutes=n) for n in range(0, 240, minutes)]
    for at, moment in enumerate(moments):
        append(log, f"{moment.astimezone(ZoneInfo('Europe/Berlin')):%F %T},{at}\n")
        following.restart()
        following.poll()
    assert following.rows["flow"] == [(f"{moment:%FT%T}Z", at) for at, moment in enumerate(moments)]


def test_many_files_keep_no_descriptors_and_are_left_as_they_were(follow, tmp_path):
    files = [tmp_path / f"s{at}.csv" for at in range(300)]
    for file in files:
        file.write_text(HEADER + rows(0, 2))
    follow(files[0]).poll()
    before = [(file.stat().st_ctime_ns, file.read_bytes()) for file in files], len(os.listdir("/dev/fd"))
    following = follow(tmp_path)
    assert len(following.poll()) == 300
    assert ([(file.stat().st_ctime_ns, file.read_bytes()) for file in files], len(os.listdir("/dev/fd"))) == before
    assert sorted(tmp_path.iterdir()) == sorted(files)


@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_writes_rotations_and_restarts_loses_nothing(follow, log, seed):
    chance, following, count = random.Random(seed), follow(log), 40
    following.poll()
    for _ in range(40):
        step = chance.choice(["write", "write", "half", "rename", "copy", "restart", "poll", "poll"])
        if step in ("write", "half"):
            text = rows(count, count := count + chance.randint(1, 3))
            cut = chance.randrange(len(text))
            append(log, text[:cut])
            if step == "half":
                following.poll()
            append(log, text[cut:])
        elif step in ("rename", "copy"):
            for number in range(40, 0, -1):
                if os.path.exists(f"{log}.{number}"):
                    os.rename(f"{log}.{number}", f"{log}.{number + 1}")
            (os.rename if step == "rename" else shutil.copy)(log, f"{log}.1")
            log.write_text(HEADER)
        elif step == "restart":
            following.restart()
        else:
            following.poll()
    assert following.poll() == flow(count)


def test_a_name_that_is_not_utf8(follow, tmp_path, log):
    (tmp_path / os.fsdecode(b"t\xfcr.csv")).write_text(HEADER + rows(0, 1))
    following = follow(tmp_path)
    following.poll()
    following.restart()
    assert following.poll() == {"log/flow": list(range(40)), "t?r/flow": [0]}


def test_health(tmp_path, log):
    def probe(path):
        return FileSource(FileSettings(path=path)).probe()

    (tmp_path / "drop").mkdir()
    assert probe(log).up and probe(tmp_path / "drop").up
    assert "no such file" in probe(tmp_path / "*.dat").detail
    assert "folder is missing" in probe(tmp_path / "nowhere/*.csv").detail
