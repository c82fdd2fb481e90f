"""Real processes, real kills and a really full disk."""

import itertools
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from connectors.core.exceptions import InputError
from connectors.core.source import Delivery
from connectors.core.times import MINUTE
from monitor.ingest.sink import Ingest
from monitor.store.format.schema import connect_to_read
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from tests.store.disks import limited, small_disk
from tests.store.writer_process import batch
from tests.support.stores import NOW, Clock, alert, engine_state, readings, triples, walks

ROOT = Path(__file__).parents[2]


@contextmanager
def writer(folder, *words):
    command = [sys.executable, "-m", "tests.store.writer_process", folder, *words]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def check_recovery(folder, confirmed):
    """Every confirmed commit is there once, the cursor agrees, state and alerts are in step, no file is left."""
    with Store(folder) as store:
        commits = int(store.cursors("test").get("next", 0))
        assert not store.damage
    assert confirmed <= commits <= confirmed + 1
    reader = StoreReader(folder)
    assert triples(reader.read()) == sorted(one for number in range(commits) for one in batch(number))
    state = engine_state(reader)
    assert [one.fired for one in reader.alerts(limit=1)] == ([int(state)] if state else [])
    with sqlite3.connect(folder / "store.db") as sql:
        assert sql.execute("SELECT count(*) FROM segments").fetchone()[0] == len(list(folder.glob("segments/*")))
    assert len(list(folder.glob("engine/*"))) == bool(state)


def test_a_kill_at_every_step_of_commit_compaction_and_save(tmp_path):
    with writer(tmp_path, "each-step") as process:
        for step in itertools.count(1):
            print(step, file=process.stdin, flush=True)
            confirmed = 0
            while not (line := process.stdout.readline()).startswith("exit"):
                confirmed = int(line) + 1
            check_recovery(tmp_path / str(step), confirmed)
            if line.split() == ["exit", "0"]:
                break
            assert line.split() == ["exit", str(-signal.SIGKILL)]
    assert step > 30


def test_ten_kills_at_random_with_a_reader_alongside(tmp_path):
    rng = random.Random(0)
    for _ in range(10):
        with writer(tmp_path) as process:
            lines = [process.stdout.readline() for _ in range(rng.randrange(15, 40))]
            seen = triples(StoreReader(tmp_path).read(names=["live"]))
            assert [time for _, time, _ in seen] == list(range(NOW, NOW + len(seen)))
            assert len(seen) > 10 * int(lines[-1])
            process.kill()
            lines += process.stdout.readlines()
        check_recovery(tmp_path, int(lines[-1]) + 1)


def test_a_second_writer_is_refused_until_the_first_is_gone(tmp_path):
    with writer(tmp_path) as process:
        process.stdout.readline()
        with pytest.raises(InputError, match=rf"in use by another grangerd \(process {process.pid}\)"):
            Store(tmp_path)
        assert process.stdout.readline() and process.poll() is None
    Store(tmp_path).close()


def count_without_write_access(folder):
    """In another process: as `nobody` if this is root, whom permissions do not bind."""
    code = f"""
import os, pathlib
from monitor.store.reader import StoreReader
from monitor.store.format.rows import Rows
from monitor.store.format.segments import decode, encode
from tests.support.stores import walks
one = walks(1, 2)
decode(encode(Rows(one.index, one.time, one.value)))
import numpy.ma
if os.geteuid() == 0:
    os.setgid(65534), os.setuid(65534)
reader = StoreReader(pathlib.Path({str(folder)!r}))
print(len(reader.read()))
"""
    modes = {path: path.stat().st_mode for path in [folder, *folder.rglob("*")]}
    for path in modes:
        path.chmod(0o555 if path.is_dir() else 0o444)
    try:
        done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def test_a_user_who_can_only_read_can_read_while_running_stopped_or_killed():
    with tempfile.TemporaryDirectory() as name:  # pytest's folders are closed to other users
        folder = Path(name)
        with Store(folder) as store:
            store.append(walks(5, 10))
            store.compact()
            store.append(walks(5, 10, NOW + 10**6))
            assert count_without_write_access(folder) == 100
        assert count_without_write_access(folder) == 100
        with Store(folder) as store, closing(connect_to_read(folder)) as other:  # a reader is there as it stops
            other.execute("PRAGMA user_version")
            store.close()
        assert count_without_write_access(folder) == 100
        with writer(folder) as process:
            process.stdout.readline()
        assert count_without_write_access(folder) >= 111


@pytest.mark.parametrize("limit", ["disk", "file size"])
def test_a_full_disk_holds_sources_back_and_is_survived(tmp_path, limit, caplog):
    clock = Clock()

    def delivery(number):
        fresh = readings((f"new{number}", NOW, "on"), *((f"s{i}", NOW + number, 1.0) for i in range(1000)))
        return Delivery("test", fresh, {"junk": 1}, cursors={"next": str(number + 1)})

    with small_disk(tmp_path) as filled, Store(tmp_path / "state", monotonic=clock) as store:
        ingest, reader = Ingest(store, clock=lambda: NOW), StoreReader(store.folder)
        assert ingest.commit(delivery(0)) and store.save_engine(b"good")
        with (filled if limit == "disk" else limited)():
            stored = next(number for number in range(1, 1000) if not ingest.commit(delivery(number)))
            assert "cannot write to the store" in ingest.problem and not store.writable
            assert not store.save_engine(bytes(20 * 2**20), [alert()])
            assert ingest.cursors("test") == {"next": str(stored)}
            assert len(reader.read()) == len(ingest.drain()[0]) == ingest.counts("test").stored == 1001 * stored
            if (tmp_path / "filler").exists():
                assert reader.alerts() == [alert()]  # thanks to the reserve
                for _ in range(5):
                    clock.advance(MINUTE)
                    store.maintain(NOW)
                    assert not ingest.commit(delivery(stored))
                assert caplog.text.count("cannot write") == 1
        clock.advance(MINUTE)
        assert ingest.commit(delivery(stored)) and store.writable
        store.maintain(NOW)
        store.compact()
        assert triples(reader.read()) == sorted(one for n in range(stored + 1) for one in triples(delivery(n).readings))
        assert ingest.counts("test").rejected == {"junk": stored + 1}
        assert (engine_state(reader), reader.alerts()) == (b"good", [alert()])


def test_a_start_on_a_full_disk_and_a_compaction_that_runs_out_of_room(tmp_path):
    clock, data = Clock(), walks(100, 2000, decimals=12)
    with small_disk(tmp_path) as filled:
        with Store(tmp_path / "state") as store:
            store.append(data.take(slice(100)))
        with filled():
            Store(tmp_path / "state").close()
        with Store(tmp_path / "state", monotonic=clock) as store:
            assert store.append(data)
            with filled():
                store.compact()
                assert not store.writable and not list(store.folder.glob("segments/*"))
            clock.advance(MINUTE)
            store.maintain(NOW)
            assert store.writable
        assert len(StoreReader(store.folder).read()) == len(data)


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("harm", [lambda path: flip(path, 200), lambda path: os.truncate(path, 9), Path.unlink])
def test_a_damaged_segment_is_reported_and_set_aside(tmp_path, harm, caplog):
    clock, later = Clock(), walks(5, 100, NOW + 10**11)
    with Store(tmp_path, monotonic=clock) as store:
        for data in (walks(5, 100), later):
            store.append(data)
            store.compact()
        harm(path := min(tmp_path.glob("segments/*")))
        assert triples(StoreReader(tmp_path).read()) == triples(later)
        assert "500 readings from 2026-03-10" in caplog.text
        clock.advance(MINUTE)
        store.maintain(NOW)
        assert len(store.damage) == 1 and path.name in store.damage[0] and store.writable
        assert not path.exists() and len(list(tmp_path.glob(f"damaged/*/{path.name}"))) == (harm is not Path.unlink)
        caplog.clear()
        assert triples(StoreReader(tmp_path).read()) == triples(later) and not caplog.text


def test_a_damaged_commit_costs_no_other(tmp_path, caplog):
    with Store(tmp_path) as store:
        for i in range(3):
            store.append(readings(("a", NOW + i, 1.0)))
    flip(tmp_path / "store.db", (tmp_path / "store.db").read_bytes().index((NOW + 1).to_bytes(8, "little")))
    assert StoreReader(tmp_path).read().time.tolist() == [NOW, NOW + 2] and "1 damaged" in caplog.text
    with Store(tmp_path) as store:
        store.compact()
        assert len(store.damage) == 1
    assert StoreReader(tmp_path).read().time.tolist() == [NOW, NOW + 2]


def test_a_damaged_engine_state_is_set_aside_and_alerts_stay(tmp_path):
    with Store(tmp_path) as store:
        store.save_engine(b"models", [alert()])
    flip(next(tmp_path.glob("engine/*")), 0)
    assert engine_state(StoreReader(tmp_path)) is None
    with Store(tmp_path) as store:
        assert engine_state(store) is None and engine_state(store) is None
        assert len(store.damage) == 1 and "learned again" in store.damage[0]
    assert StoreReader(tmp_path).alerts() == [alert()] and len(list(tmp_path.glob("damaged/*/*"))) == 1


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    Store(tmp_path).close()
    with sqlite3.connect(tmp_path / "store.db") as sql:
        sql.execute("PRAGMA user_version = 99")
    (tmp_path / "segments" / "unknown").touch()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for attempt in (lambda: Store(tmp_path), StoreReader(tmp_path).read, lambda: Store(tmp_path)):
        with pytest.raises(InputError, match="format 99, from a newer grangerd"):
            attempt()
    assert all(path.read_bytes() == data for path, data in before.items() if path.name != "reserve")
