import shutil
from types import SimpleNamespace

import pytest

from connectors.core.times import DAY, HOUR, MINUTE
from monitor.store.reader import StoreReader
from monitor.store.settings import StoreSettings
from monitor.store.writer import Store
from monitor.store.writing import upkeep
from tests.support.stores import NOW, Clock, alert, readings, walks

YEAR = 365 * DAY


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(tmp_path, clock):
    with Store(tmp_path, StoreSettings(retention="10d"), clock) as store:
        yield store


def live(store, clock, start, days):
    for now in range(start, start + days * DAY, 6 * HOUR):
        store.append(walks(2, 6, now, HOUR))
        clock.advance(6 * HOUR)
        store.maintain(now + 6 * HOUR)


def test_old_readings_and_resolved_alerts_expire(store, clock):
    store.save_engine(None, [alert("open"), alert("over", NOW, NOW + HOUR)])
    live(store, clock, NOW, 25)
    reader = StoreReader(store.folder)
    assert NOW + 14 * DAY <= reader.span()[0] <= NOW + 15 * DAY + 500
    assert len(reader.read(NOW + 15 * DAY)) == 10 * 48
    assert reader.alerts() == [alert("open")]


def test_a_host_clock_in_2099_deletes_nothing_even_across_a_restart(store, clock):
    live(store, clock, NOW, 5)
    store.save_engine(None, [alert("over", NOW, NOW + HOUR)])
    live(store, clock, NOW + 73 * YEAR, 1)
    store.close()
    with Store(store.folder, StoreSettings(retention="10d"), clock) as store:
        live(store, clock, NOW + 74 * YEAR, 1)
        reader = StoreReader(store.folder)
        assert len(reader.read(NOW, NOW + YEAR)) == 5 * 48 and len(reader.alerts()) == 1
        live(store, clock, NOW + 7 * DAY, 10)  # the clock is right again, and time in service has kept adding up
    assert len(reader.read(NOW, NOW + 5 * DAY)) == 0


def test_readings_from_a_wrong_device_clock_delete_nothing(store, clock):
    live(store, clock, NOW, 2)
    store.append(readings(("odd", 0, 1.0), ("odd", NOW + 73 * YEAR, 1.0)))
    live(store, clock, NOW + 2 * DAY, 2)
    assert len(StoreReader(store.folder).read()) == 4 * 48 + 2


def test_imported_history_gets_the_whole_retention(store, clock):
    store.append(walks(2, 100, NOW - 5 * YEAR))
    store.compact()
    live(store, clock, NOW, 9)
    assert len(StoreReader(store.folder).read(end=NOW)) == 200
    live(store, clock, NOW + 9 * DAY, 2)
    assert len(StoreReader(store.folder).read(end=NOW)) == 0


def test_past_the_size_limit_the_earliest_go(store, clock, monkeypatch, caplog):
    monkeypatch.setattr(upkeep, "SEGMENT_READINGS", 50_000)
    store.configure(StoreSettings(max_size="12MB"))
    for day in range(12):
        store.append(walks(100, 1000, NOW + day * DAY, seed=day, decimals=12))
        store.compact()
        clock.advance(MINUTE)
        store.maintain(NOW)
        assert store.size() <= 12_500_000  # the deletion itself adds to the journal
    reader = StoreReader(store.folder)
    assert reader.span()[0] > NOW + DAY
    assert len(reader.read(NOW + 7 * DAY)) == 500_000
    assert caplog.text.count("max_size") == 1


def test_the_store_stays_within_its_disk_but_gives_nothing_up_to_other_programs(tmp_path, clock, monkeypatch, caplog):
    monkeypatch.setattr(upkeep, "SEGMENT_READINGS", 50_000)
    room = 14 * 10**6

    def usage(folder):
        used = sum(path.stat().st_size for path in folder.rglob("*"))
        return SimpleNamespace(total=10**10, free=max(room - used, 0))

    with Store(tmp_path, monotonic=clock) as store:
        monkeypatch.setattr(shutil, "disk_usage", usage)
        for day in range(14):
            assert store.append(walks(100, 1000, NOW + day * DAY, seed=day, decimals=12))
            store.compact()
            clock.advance(MINUTE)
            store.maintain(NOW)
            assert store.size() < room
        kept, room = StoreReader(tmp_path).span(), 0
        clock.advance(MINUTE)
        store.maintain(NOW)
    assert StoreReader(tmp_path).span() == kept and kept[0] > NOW + DAY
    assert caplog.text.count("the room on its disk") == 1
