"""From sensors to people, through real programs."""

import json
import re
import signal
import subprocess
from pathlib import Path

import numpy as np

from connectors.core.times import MINUTE, iso, now
from monitor.simulate import Fault, station_network
from monitor.store.reader import StoreReader
from tests.daemon.alerting import active, alertmanager, fetch, notified
from tests.daemon.rig import FILE, Plant, Site, mqtt_table
from tests.support.programs import GRANGERD, free_port, grangerd, mosquitto, program, running, wait_for

RULES = Path(__file__).parents[2] / "configs/prometheus/rules.yml"


def test_the_sensor_that_stops_following_is_named_within_a_minute(tmp_path):
    with mosquitto(tmp_path) as broker, (site := Site(tmp_path, mqtt_table(broker.port, "plant/#"))).running():
        wait_for(lambda: site.metric("source_up"))
        with Plant(history=900, lies_from=905).publishing_to(broker.port) as plant:
            site.wait_until_watching(5)
            assert wait_for(site.firing, 90) == ["plant/s2"]
            named = plant.row
            wait_for(lambda: plant.row > named + 5)
            assert site.firing() == ["plant/s2"]
            [alert] = StoreReader(tmp_path / "state").alerts(firing=True)
            lint = subprocess.run([program("promtool"), "check", "metrics"], input=site.get("/metrics"), text=True)
    assert 905 <= alert.fired // 1000 - plant.start < 965
    usual, lies = ([plant.values(row)[2] for row in rows] for rows in (range(905), range(905, 965)))
    assert min(usual) < min(lies) and max(lies) < max(usual)
    assert site.log.count("alert firing") == 1
    assert lint.returncode == 0


def test_an_alert_goes_through_prometheus_and_alertmanager_to_a_webhook(tmp_path, receivers):
    hook, port = receivers(), free_port()
    with mosquitto(tmp_path) as broker, alertmanager(tmp_path, hook) as url:
        site = Site(tmp_path, mqtt_table(broker.port))
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [url.removeprefix("http://")]}]}]},
            "scrape_configs": [{"job_name": "grangerd", "static_configs": [{"targets": [f"127.0.0.1:{site.port}"]}]}],
        }
        (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
        prometheus = [program("prometheus"), "--config.file=prometheus.yml", f"--web.listen-address=127.0.0.1:{port}"]
        with running([*prometheus, "--storage.tsdb.path=tsdb"], tmp_path / "prom.log", cwd=tmp_path), site.running():
            wait_for(lambda: site.metric("source_up"))
            with Plant(lies_from=840).publishing_to(broker.port):
                site.wait_until_watching(5)
                assert wait_for(lambda: notified(hook), 120) == [("firing", "plant/s2")]
    assert "plant/s2" in hook.posts[0]["alerts"][0]["annotations"]["summary"]


def test_a_fault_that_outlasts_restarts_fires_once_and_resolves_once(tmp_path, receivers):
    hook = receivers()
    with alertmanager(tmp_path, hook) as url, Plant(lies_from=820).logging_to(tmp_path / "log.csv") as plant:
        site = Site(tmp_path, f'{FILE}[alertmanager]\nurls = ["{url}"]\nresend = "1s"')
        with site.running() as daemon:
            site.wait_until_watching(5)
            wait_for(lambda: notified(hook))
            [first] = active(url)
            daemon.kill()
        for last in (False, True):
            with site.running() as daemon:
                assert site.firing() == ["plant/s2"]  # at once, before the engine has loaded
                site.wait_until_watching(5)
                wait_for(lambda: site.metric("alertmanager_pushes_total"))
                assert [(one["labels"], one["startsAt"]) for one in active(url)] == [
                    (first["labels"], first["startsAt"])
                ]
                if last:
                    assert site.metric("refits_total") <= 1  # the models were saved, not learned again
                    plant.mend()
                    wait_for(lambda: len(notified(hook)) > 1, 120)
                    assert site.firing() == []
            assert daemon.returncode == 0
    assert notified(hook) == [("firing", "plant/s2"), ("resolved", "plant/s2")]
    assert (site.log.count("alert firing"), site.log.count("alert resolved")) == (1, 1)
    stored = StoreReader(tmp_path / "state").read()
    assert set(np.diff(np.unique(stored.time))) == {1000}


def test_the_daemon_and_the_backtest_give_the_same_alerts(tmp_path, receivers):
    """The daemon gets the readings in three parts, with a stop and a kill between them. History pages nobody."""
    faults = [
        Fault("ridge/temperature", "offset", 900, 1100),
        Fault("harbour/wind", "stuck", 1300, 1400),
        Fault("orchard/pressure", "drift", 1500, 1700),
    ]
    start = (now() // MINUTE - 5000) * MINUTE
    readings = station_network(2000, start=start, stations=3, faults=faults)
    header = ",".join(["time", *(one.name for one in readings.series)])
    rows = [
        ",".join([iso(start + i * MINUTE), *map(str, row)]) for i, row in enumerate(readings.value.reshape(2000, -1))
    ]
    target, path = receivers(), tmp_path / "log.csv"
    site = Site(tmp_path, f'{FILE}[alertmanager]\nurls = ["{target.url}"]')
    path.write_text(header + "\n")
    for first, last, end in [(0, 1000, signal.SIGTERM), (1000, 1600, signal.SIGKILL), (1600, 2000, signal.SIGTERM)]:
        with path.open("a") as file:
            file.write("\n".join(rows[first:last]) + "\n")
        with site.running() as daemon:
            goal = (start + last * MINUTE) / 1000
            wait_for(lambda goal=goal: site.metric("scored_until_timestamp_seconds") >= goal, 240)
            daemon.send_signal(end)
    assert grangerd("backtest", path, "--out", tmp_path / "out").returncode == 0

    def outline(alerts):
        keys = ("series", "kind", "since", "fired", "resolved")
        return sorted([one[key] for key in keys] for one in alerts if one["resolved"])

    expected = outline(map(json.loads, (tmp_path / "out/alerts.jsonl").read_text().splitlines()))
    assert outline(one.as_json() for one in StoreReader(tmp_path / "state").alerts()) == expected
    assert {fault.series for fault in faults} <= {one[0] for one in expected}
    assert target.posts == []


def test_the_demo_finds_its_fault_and_leaves_nothing(tmp_path):
    log = tmp_path / "demo.log"
    with running([*GRANGERD, "demo", "--listen", "127.0.0.1:0"], log) as demo:
        url, config = wait_for(lambda: re.search(r"Metrics +(\S+)\n.*--config (\S+)", log.read_text())).groups()
        wait_for(lambda: re.search(r'alert_firing\{[^}]*series="ridge/temperature"', fetch(url)), 180)
        assert "ridge/temperature" in grangerd("status", "--config", config).stdout
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert not Path(config).parent.exists()
