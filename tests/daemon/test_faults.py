"""Clocks that jump, refits that hang, a writer that sticks and an engine that fails: the daemon in this process."""

import logging
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf
from threading import Event

import pytest
import threadpoolctl

from connectors.core.source import Delivery
from connectors.core.times import DAY, HOUR, MINUTE, SECOND, iso, now
from monitor.alerts.alert import Alert
from monitor.config import load_config
from monitor.daemon import reporter
from monitor.daemon.alerting import notifier
from monitor.daemon.alerting.alert_log import AlertLog
from monitor.daemon.alerting.notifier import Notifier
from monitor.daemon.host.logs import LineFormatter
from monitor.daemon.scoring import compiling
from monitor.daemon.scoring.engine_loop import EngineLoop
from monitor.daemon.scoring.refits import Refits
from monitor.daemon.service import Daemon
from monitor.engine.engine import Engine
from monitor.engine.refit import Refit
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from tests.daemon.rig import FILE, Plant, Site, mqtt_table
from tests.support.certificates import self_signed
from tests.support.networks import gauges, readings_of
from tests.support.programs import free_port, mosquitto, wait_for


@contextmanager
def not_started(site):
    daemon = Daemon(load_config(site.config, to_run=True))
    try:
        yield daemon
    finally:
        daemon.stop()


@contextmanager
def started(site):
    with not_started(site) as daemon:
        daemon.start()
        yield daemon


@pytest.fixture
def plant(tmp_path):
    with Plant(history=300).logging_to(tmp_path / "log.csv") as plant:
        yield plant


@pytest.fixture
def released():
    yield (event := Event())
    event.set()


@pytest.fixture
def set_clock(monkeypatch):
    """Moves the wall clock, as the daemon and APScheduler see it."""
    shift, real = [0], time.time_ns

    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(milliseconds=shift[0])

    monkeypatch.setattr(time, "time_ns", lambda: real() + shift[0] * 1_000_000)
    for module in ("apscheduler.schedulers.base", "monitor.daemon.schedule"):
        monkeypatch.setattr(f"{module}.datetime", Shifted)
    return lambda by: shift.__setitem__(0, by)


def scoring_goes_on(site):
    goal = time.time()
    wait_for(lambda: site.metric("scored_until_timestamp_seconds") > goal, what="scoring")


def test_a_clock_that_leaps_ahead_and_back_deletes_nothing_and_alerts_on_nothing(tmp_path, plant, set_clock, caplog):
    site = Site(tmp_path, FILE + '[store]\nretention = "1d"')
    with started(site) as daemon:
        site.wait_until_watching(5)
        for shift in (50 * 365 * DAY, 0):
            set_clock(shift)
            daemon.check_clock()
            wait_for(lambda: abs(site.metric("last_tick_timestamp_seconds") - now() / SECOND) < HOUR / SECOND)
            assert site.metric("alert_firing", kind="silent") == 0
        site.wait_until_watching(5)
        scoring_goes_on(site)
    assert ("jumped forward" in caplog.text, "jumped back" in caplog.text) == (True, True)
    assert StoreReader(tmp_path / "state").span()[0] == plant.start * SECOND


def test_a_hung_refit_is_given_up_and_the_last_good_model_stays(tmp_path, plant, monkeypatch, released):
    monkeypatch.setattr(reporter, "FAILED_REFITS", 2)
    site = Site(tmp_path, FILE + '[model]\nrefit_every = "1s"', top='refit_timeout = "1s"')
    with started(site) as daemon:
        site.wait_until_watching(5)
        with monkeypatch.context() as patch:
            patch.setattr(Refit, "run", lambda _: released.wait())
            wait_for(lambda: "refits keep failing: no result within 1s" in site.health())
            scoring_goes_on(site)
            assert site.metric("series", state="watched") == 5
            assert not daemon.stuck(30)
        wait_for(lambda: not site.health())


def test_a_stuck_writer_stops_the_watchdog_and_fails_health(tmp_path, plant, monkeypatch, released):
    site, append = Site(tmp_path, FILE), Store.append
    with started(site) as daemon:
        wait_for(lambda: site.metric("readings_total"))
        assert not daemon.stuck(30)
        monkeypatch.setattr(reporter, "STUCK_SECONDS", 0.5)
        monkeypatch.setattr(Store, "append", lambda *given: released.wait() and append(*given))
        wait_for(lambda: daemon.stuck(0.5) and "has not come back" in site.health())
        released.set()
        wait_for(lambda: not daemon.stuck(0.5))


def test_a_failing_engine_shows_and_recovers_while_readings_are_stored(tmp_path, plant, monkeypatch):
    site = Site(tmp_path, FILE)
    with started(site):
        site.wait_until_watching(5)
        with monkeypatch.context() as patch:
            patch.setattr(Engine, "advance", lambda *_: 1 / 0)
            wait_for(lambda: "the engine failed: ZeroDivisionError" in site.health())
            stored = site.metric("readings_total")
            wait_for(lambda: site.metric("readings_total") > stored)
        wait_for(lambda: not site.health())
        scoring_goes_on(site)


def test_readings_that_wait_for_the_engine_to_catch_up_do_not_count_as_late(tmp_path, plant, monkeypatch, released):
    site, add, catch_up, arrivals = Site(tmp_path, FILE), Engine.add, EngineLoop._catch_up, []
    monkeypatch.setattr(EngineLoop, "_catch_up", lambda *given: not released.wait(0.05) or catch_up(*given))
    monkeypatch.setattr(Engine, "add", lambda engine, one, at: (add(engine, one, at), arrivals.append(at)))
    with started(site):
        wait_for(lambda: site.metric("readings_total") and not site.metric("backlog_readings"))
        stored = site.metric("readings_total")
        wait_for(lambda: site.metric("readings_total") > stored)
        caught_up = now()
        released.set()
        wait_for(lambda: any(arrivals))
    assert next(filter(None, arrivals)) < caught_up


@pytest.mark.parametrize("stored_rows", [0, 200])
def test_history_that_arrives_while_the_engine_loads_is_learned_from_all_the_same(tmp_path, set_clock, stored_rows):
    """The first sensor's file is stored before the engine has loaded, and the others just after."""
    readings = readings_of(gauges(900), MINUTE)
    readings = replace(readings, time=readings.time + (now() - readings.time[-1]) // MINUTE * MINUTE)
    old = readings.time < readings.time[0] + stored_rows * MINUTE
    with Store(tmp_path / "state") as store:
        store.append(readings.take(old))
    with not_started(Site(tmp_path, FILE)) as daemon:
        for part in (readings.index == 0, readings.index > 0):
            daemon._ingest.commit(Delivery("log", readings.take(part & ~old)))
            daemon._engine_loop.tick()
        set_clock(5 * SECOND)
        daemon._engine_loop.tick()
        snapshot = daemon.view.snapshot()
    assert [(one.state, len(one.witnesses)) for one in snapshot.series] == [("watched", 3)] * 4
    assert snapshot.late_readings == 0


def test_the_first_models_are_saved_once_the_engine_has_caught_up(tmp_path, plant, monkeypatch, released):
    def saved():
        daemon._engine_loop.save_if_due()
        with StoreReader(tmp_path / "state").engine_state() as file:
            return file is not None

    one_round = EngineLoop._round
    monkeypatch.setattr(EngineLoop, "_round", lambda *given: one_round(*given) or not released.wait(0.05))
    with started(site := Site(tmp_path, FILE)) as daemon:
        wait_for(lambda: site.metric("series", state="watched") == 5)
        assert not saved()
        released.set()
        wait_for(saved)


def test_unusable_saved_models_are_learned_again(tmp_path, plant, caplog):
    with Store(tmp_path / "state") as store:
        store.save_engine(b"from another version")
    with started(site := Site(tmp_path, FILE)):
        site.wait_until_watching(5)
    assert "learned again from the store" in caplog.text


def test_damaged_saved_models_are_reported_and_learned_again(tmp_path, plant):
    with started(site := Site(tmp_path, FILE)):
        site.wait_until_watching(5)
    [saved] = tmp_path.glob("state/engine/*")
    content = saved.read_bytes()
    saved.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with started(site):
        site.wait_until_watching(5)
        assert site.metric("store_damaged_total") == 1


def test_a_daemon_that_hears_nothing_is_not_healthy(tmp_path, monkeypatch, set_clock):
    monkeypatch.setattr(reporter, "FIRST_READING_SECONDS", 0)
    (tmp_path / "log.csv").touch()
    site = Site(tmp_path, FILE + '[[series]]\nmatch = "*"\nsilent_after = "3s"')
    with started(site):
        wait_for(lambda: "no reading has arrived" in site.health())
        with Plant(history=30).logging_to(tmp_path / "log.csv"):
            wait_for(lambda: len(site.series()) == 5 and not site.health())
        set_clock(15 * SECOND)
        wait_for(lambda: "every series is silent" in site.health())
        assert wait_for(site.firing) == ["plant/*"]
        assert site.metric("source_up") == 1


def test_a_dead_broker_is_one_alert(tmp_path, receivers):
    target = receivers()
    with mosquitto(tmp_path) as broker:
        settings = f'[[series]]\nmatch = "*"\nsilent_after = "5s"\n[alertmanager]\nurls = ["{target.url}"]'
        site = Site(tmp_path, mqtt_table(broker.port) + settings)
        with started(site) as daemon:
            wait_for(lambda: site.metric("source_up") and site.metric("ready"), 240)
            with Plant(history=30).publishing_to(broker.port):
                wait_for(lambda: len(site.series()) == 5)
            broker.terminate()
            wait_for(lambda: target.posts and "broker is down" in site.health())
            assert daemon.view.problems_without_alert() == ()
    assert len({tuple(one["labels"].items()) for post in target.posts for one in post}) == 1


def test_a_reload_takes_a_renewed_certificate_and_keeps_the_alert_on_the_daemon(
    tmp_path, plant, receivers, monkeypatch
):
    monkeypatch.setattr(notifier, "DEAF_SECONDS", 0)
    monkeypatch.setattr("monitor.daemon.service.HEALTH_EVERY", 100)
    (tmp_path / "renewed").mkdir()
    (trusted, _), renewed = self_signed(tmp_path), self_signed(tmp_path / "renewed")
    target = receivers(renewed)
    alerting = f'[alertmanager]\nurls = ["{target.url}"]\nca_file = "{trusted.name}"\n'
    site = Site(tmp_path, FILE + mqtt_table(free_port()) + alerting)
    with started(site) as daemon:
        wait_for(lambda: "no Alertmanager takes the alerts" in site.health())
        trusted.write_bytes(renewed[0].read_bytes())
        daemon.reload(lambda: load_config(site.config))
        wait_for(lambda: target.posts)
        site.configure(FILE + alerting)
        daemon.reload(lambda: load_config(site.config))
        wait_for(lambda: target.posts[-1][0]["endsAt"] < iso(now()))
    assert {one["labels"]["alertname"] for post in target.posts for one in post} == {"GrangerdDeaf"}


def test_what_the_engine_repeats_after_a_crash_pages_nobody(tmp_path):
    fault = Alert("a", "stuck", now() - HOUR, now() - HOUR, None, 1.0, None, "", (), (), (), "Stuck.")
    over = replace(fault, resolved=fault.fired + SECOND)
    with Store(tmp_path) as store:
        store.save_engine(None, [over])
        alert_log = AlertLog(store, Notifier(tmp_path))
        assert not alert_log.update([fault], [fault], [fault], now())
        assert not alert_log.update([over], [], [], now())
    assert StoreReader(tmp_path).alerts() == [over]


def test_scheduled_clustering_reaches_the_metrics(tmp_path, plant):
    with started(site := Site(tmp_path, FILE + '[cluster]\nevery = "1s"')):
        wait_for(lambda: site.metric("cluster_records") == 5, 240)


class Work:
    def __init__(self, run):
        self.run, self.group = run, str(id(self))


def test_refits_behind_a_hung_one_still_run(released):
    refits, ended = Refits(None, 200), []
    hung, failing, sound = [Work(released.wait) for _ in range(4)], Work(lambda: 1 / 0), Work(lambda: "fit")
    refits.submit([*hung, failing, sound])
    wait_for(lambda: ended.extend(refits.collect()) or not len(refits))
    assert dict(ended) == dict.fromkeys([*hung, failing]) | {sound: "fit"}


def test_refits_go_on_after_a_thread_has_failed_to_start(monkeypatch):
    def result():
        refits.submit([Work(lambda: "fit")])
        return wait_for(refits.collect)[0][1]

    refits, limit = Refits(None, 60_000), threadpoolctl.ThreadpoolController.limit
    with monkeypatch.context() as patch:
        patch.setattr(
            threadpoolctl.ThreadpoolController,
            "limit",
            lambda pools, limits, user_api=None: 1 / 0 if user_api else limit(pools, limits=limits),
        )
        assert result() is None
    wait_for(lambda: result() == "fit", what="a refit")
    refits.abandon()


def test_compiling_is_announced_once_and_counts_as_progress(caplog, monkeypatch):
    import numba

    caplog.set_level(logging.INFO)
    monkeypatch.setattr(compiling, "_last", -inf)
    compiling.watch()
    long_ago = time.monotonic() - 10_000
    assert compiling.seconds_since(long_ago) >= 10_000
    assert [numba.njit(lambda x: x + 1)(x) for x in (1, 1.5)] == [2, 2.5]
    assert compiling.seconds_since(long_ago) < 10_000
    assert caplog.text.count("compiling the numeric kernels") == 1


@pytest.mark.parametrize("journal", [True, False])
def test_a_name_cannot_forge_a_log_line(journal):
    name = "a\n<0>forged\r\x1b[2J\u2028\x85\udc80°"
    record = logging.makeLogRecord({"msg": "on %s", "args": (name,), "levelno": logging.WARNING})
    line = LineFormatter(journal).format(record)
    assert line.isprintable() and line.endswith("°")
    assert line.startswith("<4>on a") == journal
