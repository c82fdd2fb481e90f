import os
import sqlite3
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import HOUR
from monitor.alerts.alert import Mark
from monitor.store import reader as reading
from monitor.store.format.rows import Rows
from monitor.store.format.segments import decode, encode
from monitor.store.marks.mark_files import add_mark, read_marks, remove_mark
from monitor.store.reader import StoreReader
from monitor.store.settings import StoreSettings
from monitor.store.writer import Store
from monitor.store.writing import upkeep
from tests.support.stores import NOW, Clock, alert, engine_state, readings, triples, walks

VALUES = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False),
    st.floats(allow_nan=False, allow_infinity=False, width=32),
    st.builds(round, st.floats(-1e9, 1e9), st.integers(0, 7)),
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 9) | st.just(2**16 + 1), st.integers(-(2**61), 2**61), VALUES), min_size=1, max_size=20
    )
)
def test_a_segment_gives_back_exactly_what_went_in(given_rows):
    ids, times, values = zip(*given_rows, strict=True)
    rows, _ = Rows(np.array(ids, np.int32), np.array(times, np.int64), np.array(values)).tidy()
    back = decode(encode(rows))
    expected = {(i, time): value for i, time, value in given_rows}
    assert list(zip(zip(back.id, back.time, strict=True), back.value, strict=True)) == sorted(expected.items())


@pytest.mark.parametrize("seed", range(6))
def test_any_history_of_writes_reads_like_a_dictionary(tmp_path, monkeypatch, seed):
    """Late, repeated and corrected readings, between flushes, merges and restarts, with tiny segments."""
    monkeypatch.setattr(upkeep, "SEGMENT_READINGS", 30)
    monkeypatch.setattr(upkeep, "MAX_PIECES", 2)
    monkeypatch.setattr(reading, "_BLOCK", 7)
    rng, clock, twin = np.random.default_rng(seed), Clock(), {}
    store, reader = Store(tmp_path, monotonic=clock), StoreReader(tmp_path)
    for turn in range(80):
        batch = [
            (name, NOW + int(turn * 3 - rng.choice([0, 1, 2, rng.integers(200)])), value)
            for name in map(str, rng.choice(["a", "b", "c", "mode"], rng.integers(1, 12)))
            for value in [str(rng.choice(["idle", "heat", "cool"])) if name == "mode" else float(rng.integers(3))]
        ]
        assert store.append(readings(*batch)) is not None
        twin |= {(name, time): value for name, time, value in batch}
        if (luck := rng.random()) < 0.5:
            clock.advance(HOUR)
            store.maintain(NOW)
        elif luck < 0.55:
            store.compact()
        elif luck < 0.65:
            store.close()
            store = Store(tmp_path, monotonic=clock)
        if turn % 8 == 7:
            everything = sorted((*key, value) for key, value in twin.items())
            assert triples(reader.read()) == everything
            start, end = sorted(NOW + rng.integers(-50, 250, 2))
            wanted = [one for one in everything if start <= one[1] < end and one[0] in ("b", "mode")]
            assert triples(reader.read(start, end, ["b", "mode", "unknown"])) == wanted
            blocks = Readings.join(list(reader.blocks()))
            assert triples(blocks) == everything and (np.diff(blocks.time) >= 0).all()
            assert reader.span() == (blocks.time[0], blocks.time[-1])
    store.compact()
    store.close()
    with sqlite3.connect(tmp_path / "store.db") as sql:
        assert sql.execute("SELECT sum(count) FROM segments").fetchone() == (len(twin),)


def test_a_reader_goes_on_when_compaction_replaces_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "SEGMENT_READINGS", 100)
    data = walks(4, 200)
    with Store(tmp_path) as store:
        store.append(data)
        store.compact()
        blocks = StoreReader(tmp_path).blocks()
        first = next(blocks)
        store.append(data)
        store.compact()
        assert triples(Readings.join([first, *blocks])) == triples(data)


@pytest.mark.parametrize(
    "form", [lambda v: v.round(2), lambda v: v.astype(np.float32), lambda v: v.round(1) * 1.8 + 32]
)
def test_a_reading_takes_under_six_bytes_even_when_sent_twice(tmp_path, form):
    data = walks(1000, 500, decimals=12)
    data = replace(data, value=form(data.value).astype(np.float64))
    for _ in range(2):
        with Store(tmp_path) as store:
            store.append(data)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 6 * len(data)
    assert np.array_equal(np.sort(StoreReader(tmp_path).read().value), np.sort(data.value))


def test_a_small_network_does_not_collect_small_files(tmp_path):
    clock = Clock()
    with Store(tmp_path, monotonic=clock) as store:
        for hour in range(48):
            store.append(walks(10, 60, NOW + hour * HOUR, 60_000))
            clock.advance(HOUR)
            store.maintain(NOW + hour * HOUR)
    assert len(list(tmp_path.glob("segments/*"))) <= 2
    assert len(StoreReader(tmp_path).read()) == 48 * 600


def test_the_log_stays_bounded_if_nobody_maintains_it(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.store.writer.FLUSH_READINGS", 100)
    with Store(tmp_path) as store:
        for turn in range(50):
            store.append(walks(5, 10, NOW + turn * HOUR))
        with sqlite3.connect(f"file:{tmp_path}/store.db?mode=ro", uri=True) as sql:
            assert sql.execute("SELECT sum(count) FROM log").fetchone()[0] <= 450
        assert len(StoreReader(tmp_path).read()) == 2500


def test_everything_survives_a_restart(tmp_path):
    folder = tmp_path / "odd ?#% name"
    odd = os.fsdecode(b"logger\xff.csv")
    with Store(folder) as store:
        instance = store.instance_id
        store.append(
            replace(readings(("t", NOW, 1.0)), series=(Series("t", "°C", "gauge"),)), "f", {odd: "1", "b": "2"}
        )
        store.append(readings(("t", NOW + 1, 2.0)), "f", {"b": None})
        assert store.save_engine(b"old", [alert("a"), alert("b", NOW + 1)])
        assert store.save_engine(b"new")
        assert store.save_engine(None, [alert("a", np.int64(NOW), np.int64(NOW + 5))])
    with Store(folder) as store:
        assert (store.instance_id, store.cursors("f"), store.cursors("g")) == (instance, {odd: "1"}, {})
    reader = StoreReader(folder)
    assert reader.series() == (Series("t", "°C", "gauge"),)
    assert engine_state(reader) == b"new" and len(list(folder.glob("engine/*"))) == 1
    resolved, firing = alert("a", NOW, NOW + 5), alert("b", NOW + 1)
    assert reader.alerts() == [firing, resolved]
    assert reader.alerts(firing=True) == reader.alerts(limit=1) == [firing]
    assert reader.alerts(firing=False) == reader.alerts("a") == [resolved]


def test_an_empty_store_and_no_store(tmp_path):
    with pytest.raises(InputError, match="holds no store"):
        StoreReader(tmp_path).read()
    with Store(tmp_path) as store:
        store.compact()
    reader = StoreReader(tmp_path)
    assert (len(reader.read()), list(reader.blocks()), reader.span(), engine_state(reader)) == (0, [], None, None)
    assert store.append(walks(1, 1)) is None and not store.save_engine(b"late")


def test_a_state_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot open the store"):
        Store(tmp_path / "file" / "state")


def test_marks_keep_their_order_and_a_broken_one_costs_no_other(tmp_path, caplog):
    marks = [Mark("ignore", 'a/"*', NOW, NOW + 1, "new\nline"), Mark("accept", "b", NOW - 5), Mark("ignore", "c", NOW)]
    umask = os.umask(0o077)
    try:
        for mark in marks:
            add_mark(tmp_path, mark)
    finally:
        os.umask(umask)
    assert all(path.stat().st_mode & 0o004 for path in tmp_path.rglob("*"))
    (tmp_path / "marks" / "1.json").write_text('{"action": "explode"}')
    assert read_marks(tmp_path) == read_marks(tmp_path) == marks
    assert len(caplog.records) == 1
    remove_mark(tmp_path, marks[1])
    assert read_marks(tmp_path) == [marks[0], marks[2]]


def test_sizes_need_a_unit():
    assert StoreSettings(max_size="1.5 GiB").max_size == 3 * 2**29
    for size in (500, "lots", "0.1MB"):
        with pytest.raises(ValueError, match="such as '500MB'"):
            StoreSettings(max_size=size)
