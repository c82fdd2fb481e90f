import threading
from dataclasses import replace

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.source import Delivery
from connectors.core.times import DAY, HOUR, MINUTE, SECOND
from monitor.ingest import handover
from monitor.ingest.naming import Naming
from monitor.ingest.settings import IngestSettings
from monitor.ingest.sink import Ingest
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from tests.support.programs import wait_for
from tests.support.stores import NOW, Clock, readings, triples, walks


class Rig:
    """An Ingest on a real store, with both clocks in the test's hands."""

    def __init__(self, folder):
        self.folder, self.clock, self.store = folder, Clock(), None
        self.reader = StoreReader(folder)

    def start(self, **settings):
        if self.store:
            self.store.close()
        self.store = Store(self.folder, monotonic=self.clock)
        self.ingest = Ingest(self.store, IngestSettings(**settings), lambda: self.now)

    @property
    def now(self):
        return NOW + round(self.clock() * SECOND)

    def send(self, *given):
        assert self.ingest.commit(Delivery("test", readings(*given)))

    def hear(self, *names):
        """The names that got through."""
        self.send(*((name, self.now, 1.0) for name in names))
        return {name for name, _, _ in triples(self.ingest.drain()[0])}

    @property
    def rejected(self):
        return self.ingest.counts("test").rejected

    def check(self, expected):
        """The engine and the store see the same."""
        assert triples(self.ingest.drain()[0]) == triples(self.reader.read()) == sorted(expected)


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    rig.start()
    yield rig
    rig.store.close()


def test_impossible_clocks_are_refused_and_counted(rig, caplog):
    in_2091, in_seconds = NOW + 65 * 365 * DAY, NOW // 1000
    rig.send(*(("t", time, 1.0) for time in (NOW, 2**62, in_2091, 0, in_seconds, -(2**63), NOW + MINUTE)))
    rig.check([("t", NOW, 1.0), ("t", NOW + MINUTE, 1.0)])
    assert rig.rejected == {"clock_ahead": 2, "clock_unset": 3}
    assert "t at 1970-01-01" in caplog.text


def test_a_host_without_a_clock_holds_sources_back_and_loses_nothing(rig):
    host = [5000]
    ingest, delivery = Ingest(rig.store, clock=lambda: host[0]), Delivery("test", readings(("t", NOW, 1.0)))
    assert not ingest.commit(delivery) and "clock is not set" in ingest.problem
    host[0] = NOW
    assert ingest.commit(delivery) and not ingest.problem and ingest.counts("test").stored == 1


def test_just_after_a_boot_readings_from_the_near_future_wait_for_the_clock(rig, monkeypatch):
    monkeypatch.setattr("connectors.core.times.BOOTING_SECONDS", float("inf"))
    backlog = [("t", NOW + hours * HOUR, 1.0) for hours in range(4)]
    assert not rig.ingest.commit(Delivery("test", readings(*backlog)))
    rig.clock.advance(3 * HOUR)
    rig.send(*backlog, ("t", NOW + 65 * 365 * DAY, 1.0))
    rig.check(backlog)


def test_a_repeated_message_is_one_reading_and_no_sign_of_life(rig):
    rig.send(("t", NOW, 1.0), ("t", NOW, 1.0))
    rig.clock.advance(6 * HOUR)
    rig.send(("t", NOW, 1.0))
    counts = rig.ingest.counts("test")
    assert (counts.stored, counts.rejected, counts.last_reading) == (1, {"duplicate": 2}, NOW)
    assert triples(rig.reader.read()) == [("t", NOW, 1.0)]


def test_a_repeat_among_fresh_readings_does_not_reach_the_engine(rig):
    first = [("t", NOW, 1.0), ("h", NOW, 2.0), ("t", NOW + 1, 3.0)]
    rig.send(*first)
    rig.send(("t", NOW + 1, 3.0), ("h", NOW + 1, 4.0), ("h", NOW + 1, 5.0))
    rig.check([*first, ("h", NOW + 1, 5.0)])
    assert rig.rejected == {"duplicate": 1, "overwritten": 1}


def test_a_delivery_may_be_refused_whole(rig):
    rig.start(exclude=["x"])
    rig.send(("t", 0, 1.0))
    rig.send(("x", NOW, 1.0))
    rig.check([])
    assert rig.rejected == {"clock_unset": 1, "excluded": 1} and rig.reader.series() == ()


def test_include_and_exclude_see_the_alias_and_can_be_reloaded(rig):
    rig.start(include=["barn/*", "T [°C]"], exclude=["*/rssi"], aliases={"0xa1": "barn/north"})
    assert rig.hear("0xa1/t", "0xa1/rssi", "shed/t", "T [°C]") == {"barn/north/t", "T [°C]"}
    rig.ingest.configure(IngestSettings(include=["shed/*"]))
    assert rig.hear("0xa1/t", "shed/t") == {"shed/t"}
    assert rig.rejected == {"excluded": 3}


def test_aliases_replace_whole_leading_parts():
    naming = Naming(IngestSettings(aliases={"rtl/X/2/*": "garden", "a": "b", "a/x/": "c", "b": "a"}))
    names = {"rtl/X/2/61/t": "garden/t", "rtl/X/2/203/w/t": "garden/w/t", "rtl/X/3/1/t": "rtl/X/3/1/t"}
    names |= {"a": "b", "a/t": "b/t", "ab/t": "ab/t", "a/x/t": "c/t", "b/t": "a/t"}
    assert {name: naming.alias(name) for name in names} == names
    assert naming.stored_alias("b/t") == "b/t"
    with pytest.raises(ValueError, match="a name on the right"):
        IngestSettings(aliases={"a/*": "b/*"})


def test_an_alias_added_afterwards_joins_the_history_and_can_be_taken_back(rig):
    before = [("X/61/t", NOW, 1.0), ("X/61/m", NOW, "a"), ("X/203/t", NOW + 1, 2.0), ("X/203/m", NOW + 1, "b")]
    rig.send(*before)
    rig.store.compact()
    rig.start(aliases={"X/*": "yard"})
    rig.send(("X/203/t", NOW + 1, 2.0), ("X/203/t", NOW + 2, 3.0), ("X/7/m", NOW + 2, "c"))
    assert triples(rig.reader.read()) == [
        *[("yard/m", NOW + i, state) for i, state in enumerate("abc")],
        *[("yard/t", NOW + i, i + 1.0) for i in range(3)],
    ]
    rig.start()
    assert triples(rig.reader.read(names=[name for name, _, _ in before])) == sorted(before)


def test_text_states_keep_their_meaning_across_deliveries_and_restarts(rig):
    sent = [("m", NOW + i, state) for i, state in enumerate(["idle", "heat", "cool", "idle", "off", "heat"])]
    rig.send(*sent[:2])
    rig.send(*sent[2:4])
    rig.check(sent[:4])
    rig.start()
    rig.send(*sent[4:])
    assert triples(rig.reader.read()) == sent and triples(rig.ingest.drain()[0]) == sent[4:]


def test_a_change_between_numbers_and_text_loses_neither(rig):
    rig.send(("t", NOW, "booting"), ("h", NOW, 40.0))
    rig.send(("t", NOW + 1, 21.5), ("h", NOW + 1, "ERR"))
    rig.send(("h", NOW + 2, 41.0))
    text = [("t", NOW, "booting"), ("h/text", NOW + 1, "ERR")]
    rig.check([*text, ("t/value", NOW + 1, 21.5), ("h", NOW, 40.0), ("h", NOW + 2, 41.0)])


def test_a_switch_may_turn_out_to_have_more_states(rig):
    def send(time, value, *description):
        one = replace(readings(("m", time, value)), series=(Series("m", "", *description),))
        assert rig.ingest.commit(Delivery("test", one))

    send(NOW, 1.0, "binary")
    send(NOW + 1, 2.0, "state", ("off", "on", "heat"))
    rig.check([("m", NOW, "on"), ("m", NOW + 1, "heat")])
    rig.start()
    send(NOW + 2, 0.0, "binary")
    assert triples(rig.reader.read(NOW + 2)) == [("m", NOW + 2, "off")]


def test_free_text_and_unwritable_names_are_refused(rig):
    odd = [(name, NOW, 1.0) for name in ("", "x" * 501, "a\ud800", "a\0b")]
    fine = [('<b>"\n', NOW, -1.0), *(("note", NOW + i, f"text {i}") for i in range(256))]
    rig.send(*odd, *fine, ("note", NOW + 300, "one more"), ("worse", NOW, "\udfff"))
    rig.send(("note", NOW + 301, "and more"), ("note", NOW + 302, "text 7"))
    rig.check([*fine, ("note", NOW + 302, "text 7")])
    assert rig.rejected == {"bad_name": 4, "too_many_states": 3}


def test_ids_heard_once_neither_displace_sensors_nor_lock_out_a_new_one(rig, caplog):
    rig.start(max_series=1000)
    regular = {f"regular/{i}" for i in range(10)}
    assert rig.hear(*regular) == regular
    assert len(rig.hear(*(f"car/{i}" for i in range(20_000)))) == 990
    assert rig.rejected == {"series_cap": 19_010}
    joined = []
    for minute in range(30):  # the flood goes on, and comes first in each delivery
        rig.clock.advance(MINUTE)
        if minute == 8:
            rig.start(max_series=1000)
        heard = rig.hear(*(f"car/{minute}/{i}" for i in range(300)), "new", *regular)
        assert heard - {"new"} == regular
        joined.append("new" in heard)
    assert joined == sorted(joined) and joined.index(True) <= 16
    assert len(rig.store.leases()) == 1000 and len(rig.reader.series()) == 1001
    assert len(caplog.records) <= 8


def test_a_regular_sensor_keeps_its_place_through_an_outage_until_it_is_idle(rig):
    rig.start(max_series=2)
    for _ in range(48):
        assert rig.hear("a", "b", "c") == {"a", "b"}
        rig.clock.advance(HOUR)
    rig.clock.advance(6 * DAY)
    assert rig.hear("c", "b") == {"b"}
    rig.clock.advance(5 * DAY)
    assert rig.hear("c", "b") == {"b", "c"}
    assert rig.hear("a") == set() and len(rig.reader.read(names=["a"])) == 48


def test_a_lower_cap_keeps_the_regular_and_excluding_frees_places(rig):
    for _ in range(3):
        rig.hear("a", "b")
        rig.clock.advance(HOUR)
    rig.hear("once", "twice")
    rig.start(max_series=2)
    assert rig.hear("once", "a", "b") == {"a", "b"}
    rig.start(max_series=2, exclude=["b"])
    assert rig.hear("a", "b", "new") == {"a", "new"}


def test_thousands_of_refusals_make_a_few_log_lines(rig, caplog):
    for _ in range(5000):
        assert rig.ingest.commit(Delivery("test", Readings.empty(), {"no_value": 1}, {"no_value": "booting\n"}))
        rig.clock.advance(SECOND)
    assert rig.rejected == {"no_value": 5000}
    assert 2 <= len(caplog.records) <= 5 and r"'booting\n'" in caplog.text


def test_availability_follows_aliases(rig):
    rig.start(aliases={"0xa1": "valve"})
    for up in (True, False):
        assert rig.ingest.commit(Delivery("test", Readings.empty(), online={"0xa1": up, "pump": True}))
    assert rig.ingest.drain()[1] == {"valve": False, "pump": True}
    assert rig.ingest.drain()[1] == {}


def test_overload_pushes_back_and_every_reading_arrives_once(rig, monkeypatch):
    monkeypatch.setattr(handover, "MAX_READINGS", 2000)
    refused, drained, sent = [], [], [walks(20, 200, NOW - (i + 1) * DAY, seed=i) for i in range(3)]

    def source(data):
        for part in np.array_split(np.arange(len(data)), 100):
            while not rig.ingest.commit(Delivery("test", data.take(part))):
                refused.append(True)

    threads = [threading.Thread(target=source, args=[data], daemon=True) for data in sent]
    for thread in threads:
        thread.start()
    wait_for(lambda: refused)
    assert 2000 <= rig.ingest.backlog == len(rig.reader.read()) <= 2000 + 3 * 40
    wait_for(lambda: drained.append(rig.ingest.drain()[0]) or sum(map(len, drained)) == 12_000)
    assert triples(Readings.join(drained)) == triples(rig.reader.read()) == triples(Readings.join(sent))


def described(*given, **labels):
    data = readings(*given)
    return Delivery("test", replace(data, series=tuple(replace(one, **labels) for one in data.series)))


def test_device_quantity_and_bad_marks_reach_the_engine_and_outlast_compaction(rig):
    def seen(found):
        assert [(one.device, one.quantity) for one in found.series] == [("line1", "flow")]
        return found.good().time.tolist(), len(found)

    data = described(*(("f", NOW + i, 4.0) for i in range(3)), device="line1", quantity="flow").readings
    for bad in ([False, True, False], [False, False, True]):  # the second time, only the marks are corrected
        assert rig.ingest.commit(Delivery("test", replace(data, bad=np.array(bad))))
        expected = [NOW + i for i in range(3) if not bad[i]], 3
        assert seen(rig.ingest.drain()[0]) == seen(rig.reader.read()) == expected
        rig.store.compact()
        assert seen(rig.reader.read()) == seen(next(rig.reader.blocks())) == expected
    rig.start()
    rig.send(("f", NOW + 3, 4.0))
    assert seen(rig.ingest.drain()[0]) == ([NOW + 3], 1)


def test_a_second_value_for_one_time_stands_and_is_reported(rig, caplog):
    for value in (20.5, 99.9, 20.5):
        rig.send(("t", NOW, value))
        assert triples(rig.reader.read()) == [("t", NOW, value)]
    assert rig.rejected == {"overwritten": 2} and "t at 2026-03-10T12:00:00Z, from 20.5 to 99.9" in caplog.text
    rig.send(("t", NOW + 1, 1.0))
    rig.store.compact()
    rig.send(("t", NOW, 7.0))
    rig.store.compact()
    assert rig.store.overwritten == 3 and "gave way to a later value" in caplog.text


def test_a_series_that_its_source_renames_keeps_its_history(rig):
    rig.send(("probe-1", NOW, 1.0))
    for turn in (1, 2):
        assert rig.ingest.commit(described(("probe-0A", NOW + turn, 2.0), former_name="probe-1"))
        assert rig.ingest.commit(described(("probe-0B", NOW + turn, 3.0), former_name="probe-1"))
        assert rig.ingest.commit(described(("other-0C", NOW + turn, 4.0), former_name="never stored"))
        rig.start()
    assert [one.name for one in rig.reader.series()] == ["probe-1", "probe-0B", "other-0C"]
    assert rig.reader.read(names=["probe-1"]).value.tolist() == [1, 2, 2]
    rig.start(aliases={"probe-1": "probe-0A"})
    rig.send(("probe-0A", NOW + 3, 5.0))
    assert rig.reader.read(names=["probe-0A"]).value.tolist() == [1, 2, 2, 5]
