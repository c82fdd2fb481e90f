"""Starting, reloading and stopping the daemon's process."""

import os
import signal
import socket

import pytest

from connectors.core.times import MINUTE, iso, now
from monitor.store.reader import StoreReader
from tests.daemon.rig import FILE, Site, mqtt_table, publisher
from tests.support.programs import free_port, mosquitto, wait_for


@pytest.fixture
def site(tmp_path):
    (tmp_path / "log.csv").write_text(f"time,flow,level\n{iso(now() - MINUTE)},1.5,2\n{iso(now())},2.5,3\n")
    return Site(tmp_path, FILE)


def reload(site, daemon, expected):
    before = site.log.count(expected)
    daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: site.log.count(expected) > before, what=expected)


def test_files_and_metrics_work_before_the_broker_is_up(site, tmp_path):
    port = free_port()
    site.configure(FILE + mqtt_table(port))
    assert site.command("check", "--connect").returncode == 1
    with site.running():
        wait_for(lambda: site.metric("readings_total", source="log") == 4)
        assert {one.labels["source"]: one.value for one in site.samples("source_up")}["broker"] == 0
        assert "broker is down" in site.health()
        with mosquitto(tmp_path, port), publisher(port) as publish:
            wait_for(lambda: site.metric("source_up", source="broker"))
            publish("yard/t", "4.5")
            wait_for(lambda: site.metric("readings_total", source="broker") == 1)
            assert site.health() == ""
            assert site.command("check", "--connect").returncode == 0
        wait_for(lambda: "broker is down" in site.health())


def test_a_reload_applies_good_settings_and_survives_bad_ones(site, tmp_path):
    with (
        mosquitto(tmp_path) as broker,
        publisher(broker.port) as publish,
        socket.create_server(("127.0.0.1", 0)) as taken,
    ):
        barn, shed = (FILE + mqtt_table(broker.port, topic) for topic in ("barn/#", "shed/#"))
        site.configure(barn)
        good = site.config.read_text()
        with site.running() as daemon:
            wait_for(lambda: site.series() == {"flow", "level"} and site.metric("source_up", source="broker"))
            for bad in (
                good + "topcs = 1",
                good.replace('"state"', '"elsewhere"'),
                good.replace(str(site.port), str(taken.getsockname()[1])).replace("barn", "shed"),
            ):
                site.config.write_text(bad)
                reload(site, daemon, "the old settings stay")
                wait_for(lambda: site.metric("config_ok") == 0)
            assert "did you mean topics?" in site.log
            publish("barn/t", "1")
            wait_for(lambda: "barn/t" in site.series())
            assert site.metric("source_events_total", event="reconnect") == 0

            site.port = free_port()
            site.configure(shed + '[ingest]\nexclude = ["level"]\n[alerts]\nbudget = 2')
            reload(site, daemon, "the settings were reloaded")
            wait_for(lambda: site.metric("source_up", source="broker"))
            publish("barn/u", "2")
            publish("shed/t", "3")
            wait_for(lambda: site.series() == {"flow", "barn/t", "shed/t"})
            assert (site.metric("config_ok"), site.metric("readings_total")) == (1, 6)


def test_a_second_daemon_is_refused_in_one_line(site, tmp_path):
    with site.running():
        same_folder = site.command("run")
        site.config.write_text(site.config.read_text().replace('"state"', '"other"'))
        same_port = site.command("run")
    for result, cause in [(same_folder, str(tmp_path / "state")), (same_port, "cannot listen")]:
        assert (result.returncode, len(result.stderr.splitlines()), cause in result.stderr) == (2, 1, True), result


def test_a_stop_under_load_loses_nothing(site, tmp_path):
    count = 5000
    with mosquitto(tmp_path, settings="max_queued_messages 100000") as broker, publisher(broker.port) as publish:
        site.configure(mqtt_table(broker.port))
        with site.running() as daemon:
            wait_for(lambda: site.metric("source_up"))
            for i in range(count):
                publish("load", f'{{"ts": {1_773_144_000 + i}, "v": {i}}}')
                if i == count // 2:
                    daemon.terminate()
            assert daemon.wait(60) == 0
        reader = StoreReader(tmp_path / "state")
        with site.running():
            wait_for(lambda: len(reader.read()) == count)
    assert reader.read().value.tolist() == list(range(count))


def test_systemd_hears_of_readiness_reloads_and_the_stop(site):
    address = f"grangerd-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{address}")
        systemd.settimeout(60)

        def until(word):
            while word not in systemd.recv(4096).decode().split("\n"):
                pass

        with site.running(env=os.environ | {"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "2000000"}) as daemon:
            until("READY=1")
            until("WATCHDOG=1")
            daemon.send_signal(signal.SIGHUP)
            until("RELOADING=1")
            until("READY=1")
            daemon.terminate()
            until("STOPPING=1")
            assert daemon.wait(60) == 0
