"""Damage costs only what is damaged, and nothing is acknowledged into a file that is gone."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from connectors.core.source import Delivery
from connectors.core.times import MINUTE
from monitor.alerts.alert import Mark
from monitor.ingest.sink import Ingest
from monitor.store.marks.mark_files import add_mark, read_marks
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from tests.support.programs import grangerd
from tests.support.stores import NOW, Clock, alert, engine_state, readings, triples, walks

OLDER = triples(walks(5, 100))
COMMITS = [triples(walks(5, 10, NOW + 10**7 * (1 + i))) for i in range(30)]
RECENT = sorted(one for commit in COMMITS for one in commit)
ALERTS = [alert(fired=NOW - i) for i in range(40)]
MARK = Mark("ignore", "a", NOW)
PAGE = 4096


def fill(store):
    store.append(readings(*OLDER))
    store.compact()
    for commit in COMMITS:
        store.append(readings(*commit), "f", {"at": "7"})
    store.save_engine(b"models", ALERTS)
    add_mark(store.folder, MARK)
    return store.instance_id


@pytest.fixture
def filled(tmp_path):
    with Store(tmp_path / "state") as store:
        return store.folder, fill(store)


def overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


def page_of(folder, name):
    with closing(sqlite3.connect(folder / "store.db")) as sql:
        return PAGE * (sql.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (name,)).fetchone()[0] - 1)


@pytest.mark.parametrize(
    ("part", "at"),
    [("alerts_by_time", 0), ("sqlite_autoindex_series_1", PAGE - 3), ("series", 0), (None, 3), (None, 100), (None, 47)],
)
def test_a_damaged_index_header_or_list_of_series_costs_nothing(filled, part, at):
    folder, instance = filled
    overwrite(folder / "store.db", at + (page_of(folder, part) if part else 0), b"\x7e")
    with Store(folder) as store:
        assert "2,000 readings and 40 alerts were kept" in store.damage[0]
        assert (store.instance_id, store.cursors("f")) == (instance, {"at": "7"})
    reader = StoreReader(folder)
    assert triples(reader.read()) == sorted(OLDER + RECENT)
    assert (reader.alerts(), engine_state(reader), read_marks(folder)) == (ALERTS, b"models", [MARK])
    assert len(list(folder.glob("damaged/*/store.db"))) == 1
    with Store(folder) as store:
        assert not store.damage


@pytest.mark.parametrize(
    "harm",
    [lambda path: path.write_text("junk" * 999), lambda path: os.truncate(path, 0), Path.unlink],
)
def test_without_the_database_the_segments_and_the_broker_session_are_kept(filled, harm):
    folder, instance = filled
    harm(folder / "store.db")
    with Store(folder) as store:
        assert store.damage and store.instance_id == instance
        assert store.append(readings(("new", NOW, 1.0)))
        store.compact()
    assert triples(StoreReader(folder).read()) == sorted([*OLDER, ("new", NOW, 1.0)])


def test_readings_whose_names_are_lost_are_never_given_to_another_series(filled):
    folder, _ = filled
    (folder / "store.db").unlink()
    (folder / "series.json").unlink()
    with Store(folder) as store:
        store.append(readings(("new", NOW, 1.0)))
    reader = StoreReader(folder)
    assert (len(reader.read(names=["new"])), len(reader.read(names=["unnamed/1"]))) == (1, 100)


def test_a_salvage_says_how_many_commits_it_could_not_keep(filled):
    path = filled[0] / "store.db"
    overwrite(path, path.read_bytes().index(COMMITS[9][3][1].to_bytes(8, "little")), b"junk")
    overwrite(path, page_of(filled[0], "alerts_by_time"), b"\x7e")
    with Store(filled[0]) as store:
        assert "1,950 readings and 40 alerts were kept; 1 recent commits were damaged" in store.damage[0]


def test_a_text_state_whose_name_is_lost_stays_readable(tmp_path):
    with Store(tmp_path) as store:
        store.append(readings(("mode", NOW, "idle")))
        store.compact()
        store.append(readings(("mode", NOW + 1, "heat")))
    overwrite(tmp_path / "store.db", page_of(tmp_path, "series"), b"\x7e")
    Store(tmp_path).close()
    assert triples(StoreReader(tmp_path).read()) == [("mode", NOW, "idle"), ("mode", NOW + 1, "unnamed 1")]


def test_any_one_ruined_page_costs_at_most_what_it_leads_to(filled, tmp_path):
    folder, instance = filled
    rng, whole = random.Random(0), 0
    pages = (folder / "store.db").stat().st_size // PAGE
    for page in range(pages):
        copy = shutil.copytree(folder, tmp_path / str(page))
        overwrite(copy / "store.db", page * PAGE, b"\xee" + rng.randbytes(PAGE - 1))
        with Store(copy) as store:
            assert store.instance_id == instance and store.append(readings(("new", NOW, 1.0)))
        found = set(triples(StoreReader(copy).read())) - {("new", NOW, 1.0)}
        assert set(OLDER) <= found <= set(OLDER + RECENT)
        assert len(found) >= len(OLDER + RECENT) - 4 * 50 or page * PAGE == page_of(folder, "log")
        whole += len(found) == len(OLDER + RECENT)
    assert whole > pages / 2


@pytest.mark.parametrize("gone", ["folder", "contents", "store.db", "store.db-wal"])
def test_nothing_is_acknowledged_into_a_deleted_file(tmp_path, gone):
    clock, folder = Clock(), tmp_path / "state"
    with Store(folder, monotonic=clock) as store:
        instance, ingest = fill(store), Ingest(store, clock=lambda: NOW)
        if gone.startswith("store"):
            (folder / gone).unlink()
        else:
            shutil.rmtree(folder)
            if gone == "contents":
                folder.mkdir()
        delivery = Delivery("f", readings(("new", NOW, 1.0)))
        assert not ingest.commit(delivery) and "cannot write" in ingest.problem
        clock.advance(MINUTE)
        assert ingest.commit(delivery) and not ingest.problem and "deleted" in store.damage[0]
        assert triples(ingest.drain()[0]) == [("new", NOW, 1.0)]
        expected = sorted([*(OLDER if gone.startswith("store") else []), *RECENT, ("new", NOW, 1.0)])
        crashed = shutil.copytree(folder, tmp_path / "crashed")
        store.compact()
        assert triples(StoreReader(folder).read()) == expected
    with Store(crashed) as store:
        assert store.instance_id == instance and not store.damage
    assert (triples(StoreReader(crashed).read()), StoreReader(crashed).alerts()) == (expected, ALERTS)


def test_an_idle_store_notices_too_and_leaves_another_store_in_its_place_alone(tmp_path):
    clock, folder = Clock(), tmp_path / "state"
    with Store(folder, monotonic=clock) as store:
        folder.rename(tmp_path / "moved")
        with Store(folder) as other:
            instance = fill(other)
        for _ in range(2):
            store.maintain(NOW)
            clock.advance(MINUTE)
        assert "Restart the daemon" in store.problem and store.append(walks(1, 1)) is None
    with Store(folder) as store:
        assert store.instance_id == instance and not store.damage
    assert triples(StoreReader(folder).read()) == sorted(OLDER + RECENT)


def test_a_command_that_leaves_readings_out_writes_the_rest_and_fails(filled, tmp_path):
    folder, _ = filled
    (config := tmp_path / "grangerd.toml").write_text('state_dir = "state"\n[[file]]\npath = "*.csv"\n')
    overwrite(next(folder.glob("segments/*")), 50, b"junk")
    done = grangerd("export", "--config", config)
    assert (done.returncode, done.stdout.count("\n")) == (1, 1 + len(RECENT))
    assert "500 readings" in done.stderr
