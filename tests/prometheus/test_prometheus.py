"""Against a real Prometheus, with eight days of history loaded from a file."""

import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from connectors.core.exceptions import InputError
from connectors.core.http import HttpClient
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE, SECOND, iso, now
from connectors.prometheus.backfill import read_history
from connectors.prometheus.settings import PrometheusSettings
from connectors.prometheus.source import PrometheusSource
from monitor.ingest.past_readings import read_period
from monitor.ingest.settings import IngestSettings
from monitor.ingest.sink import Ingest
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from tests.support.programs import free_port, grangerd, program, running, wait_for
from tests.support.stores import readings, triples

END = now() // HOUR * HOUR - 4 * HOUR
START = END - 8 * DAY
MINUTES = range(START, END, MINUTE)  # 11,520: more than one query may span
NORTH = [(time, round(20 + np.sin(time / HOUR), 2)) for time in MINUTES]
SOUTH = [(time, 7.5) for time in MINUTES[:200] if not START + 50 * MINUTE <= time < START + 60 * MINUTE]
HISTORY = {
    'air_celsius{job="farm",instance="gw:1",room="north"}': NORTH,
    'air_celsius{job="farm",instance="gw:1",room="so\\"uth}"}': SOUTH,
    'rain_total{job="farm"}': [(time, i) for i, time in enumerate(MINUTES[:100])],
    'level{pod="a",tank="1"}': [(START, 1), (START + MINUTE, "NaN"), (START + 2 * MINUTE, "+Inf")],
    'level{pod="b",tank="1"}': [(START + 3 * MINUTE, 2)],
}


@contextmanager
def prometheus(folder, port, config="{}"):
    (folder / "prometheus.yml").write_text(config)
    options = {
        "config.file": folder / "prometheus.yml",
        "storage.tsdb.path": folder / "data",
        "web.listen-address": f"127.0.0.1:{port}",
        "query.max-samples": 8000,
    }
    with running([program("prometheus"), *(f"--{k}={v}" for k, v in options.items())], folder / "log", port):
        wait_for(lambda: HttpClient(f"http://127.0.0.1:{port}").request("GET", "/-/ready").ok)
        yield


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("prometheus"), free_port()
    lines = [f"{name} {value} {time // SECOND}\n" for name, samples in HISTORY.items() for time, value in samples]
    (folder / "history").write_text("".join(lines) + "# EOF\n")
    load = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=200h"]
    subprocess.run([program("promtool"), *load, folder / "history", folder / "data"], check=True, capture_output=True)
    with prometheus(folder, port):
        url = f"http://127.0.0.1:{port}"
        yield lambda *queries, **more: PrometheusSettings(**{"url": url, "queries": queries} | more)


def named(name, samples):
    return [(name, *sample) for sample in samples]


def test_history_comes_back_sample_for_sample_with_its_gaps(server):
    found = read_history(server("air_celsius"), START - 30 * DAY)
    assert triples(found) == [
        *named("farm/gw:1/north/air_celsius", NORTH),
        *named('farm/gw:1/so"uth}/air_celsius', SOUTH),
    ]
    assert {one.unit for one in found.series} == {"°C"}
    part = read_history(server('air_celsius{room="so\\"uth}"}'), START + 1, START + 70 * MINUTE)
    assert part.time.tolist() == [time for time, _ in SOUTH[1:60]]


def test_expressions_counters_and_templates(server):
    assert read_history(server("rain_total"), START, END).series == (
        Series("farm/rain_total", "", "counter", device="farm", quantity="rain_total"),
    )
    by_name = server(queries={"mean": 'avg by (room) (air_celsius{room="north"})'})
    assert triples(read_history(by_name, START, START + HOUR)) == named("north/mean", NORTH[:60])
    assert read_history(server("rain_total * 2"), START, START + 1).series[0].name == "farm/rain_total * 2"
    one_after_another = read_history(server("level", series_name="tank {tank}"), START, END)
    assert triples(one_after_another) == [("tank 1", START, 1), ("tank 1", START + 3 * MINUTE, 2)]


def test_mistakes_get_a_message(server):
    for settings, cause in (
        (server("air_celsius", series_name="{job}"), "add a label to series_name"),
        (server("rate(("), "parse error"),
        (server("up", url=server("up").url + "/wrong"), "not an answer from Prometheus's API: HTTP 404"),
        (server("up", url=f"http://127.0.0.1:{free_port()}"), "refused"),
    ):
        with pytest.raises(InputError, match=cause):
            read_history(settings, START, END)
    assert "matches no series" in PrometheusSource(server("nothing")).probe().detail
    assert PrometheusSource(server("vector(1)")).probe().up
    for bad in ({"series_name": "plain"}, {"series_name": "{a!r}"}, {"series_name": "{room}"}, {"queries": "up"}):
        with pytest.raises(ValueError, match=r"series_name|give a list"):
            server("a", "b", **bad)


def test_a_period_takes_from_prometheus_what_the_store_lacks(server, tmp_path):
    servers = [server("air_celsius", series_name="{room}/t")]
    settings, expected = IngestSettings(aliases={"north": "barn"}, include=["barn/*"]), named("barn/t", NORTH[:180])
    assert triples(read_period(tmp_path, servers, settings, START, START + 3 * HOUR)) == expected
    assert len(read_period(tmp_path, servers, settings, None, None)) == len(NORTH)
    expected[60:120] = [(name, time, -1.0) for name, time, _ in expected[60:120]]
    with Store(tmp_path) as store:
        store.append(readings(*expected[60:120]))
    assert triples(read_period(tmp_path, servers, settings, START, START + 3 * HOUR)) == expected
    assert triples(read_period(tmp_path, servers, settings, None, None)) == expected[60:120]


@contextmanager
def following(folder, settings):
    with Store(folder) as store:
        ingest, source, stop = Ingest(store), PrometheusSource(settings), threading.Event()
        thread = threading.Thread(target=source.run, args=(ingest, stop))
        thread.start()
        try:
            yield SimpleNamespace(health=source.health, counts=lambda: ingest.counts(source.name))
        finally:
            stop.set()
            thread.join()


def test_the_source_backfills_once_and_a_bad_query_holds_up_no_other(server, tmp_path):
    settings = server('air_celsius{room="north"}', "nothing", "rate((", step="1m", series_name="{room}/{__name__}")
    with following(tmp_path, settings) as run:
        wait_for(lambda: run.counts().stored == len(NORTH) and "'nothing' matches no" in run.health().detail)
        assert not run.health().up and "parse error" in run.health().detail
    with following(tmp_path, server('air_celsius{room="north"}', "rain_total", series_name="{room}/{__name__}")) as run:
        wait_for(lambda: run.counts().stored >= 100 and run.health().up)
    assert run.counts().stored == 100
    assert triples(StoreReader(tmp_path).read(names=["north/air_celsius"])) == named("north/air_celsius", NORTH)


def test_a_pause_longer_than_the_backfill_loses_nothing_that_the_server_still_has(server, tmp_path):
    settings = server('air_celsius{room="north"}', step="1m", backfill="1h")
    with Store(tmp_path) as store:
        store.append(readings(("old", START, 1.0)), settings.label, {'=air_celsius{room="north"}': str(END - DAY)})
    with following(tmp_path, settings) as run:
        wait_for(lambda: run.counts().stored == 1440)


def test_live_scrapes_arrive_and_a_server_that_comes_and_goes_is_outlived(tmp_path):
    registry, port = CollectorRegistry(), free_port()
    gauge = Gauge("tank_meters", "Level", registry=registry)
    exporter, _ = start_http_server(0, "127.0.0.1", registry)
    config = f"""
global: {{scrape_interval: 500ms}}
scrape_configs: [{{job_name: tank, static_configs: [{{targets: ["127.0.0.1:{exporter.server_port}"]}}]}}]
"""
    url, reader = f"http://127.0.0.1:{port}", StoreReader(tmp_path / "state")
    settings = PrometheusSettings(url=url, queries=["tank_meters"], step="1s", delay="1s", backfill="10m")
    with exporter, following(reader.folder, settings) as run:
        for level in (1.5, 2.5):
            wait_for(lambda: "refused" in run.health().detail)
            gauge.set(level)
            with prometheus(tmp_path, port, config):
                wait_for(lambda level=level: level in reader.read().value and run.health().up)
        exporter.shutdown()
    assert [(one.name, one.unit) for one in reader.series()] == [
        (f"tank/127.0.0.1:{exporter.server_port}/tank_meters", "m")
    ]


def test_commands_read_history_before_any_daemon_has_run(server, tmp_path):
    config = tmp_path / "grangerd.toml"
    config.write_text(f'state_dir = "state"\n[[prometheus]]\nurl = "{server("up").url}"\nqueries = ["air_celsius"]')
    period = ["--config", config, "--from", iso(START), "--to", iso(START + 5 * HOUR)]
    assert grangerd("export", *period).stdout.count("\n") == 1 + 300 + len(SOUTH)
    done = grangerd("backtest", *period, "--out", tmp_path / "report")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report" / "scores.csv").read_text().count("\n") == 1 + 300
