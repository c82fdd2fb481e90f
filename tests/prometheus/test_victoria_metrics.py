"""Against a real VictoriaMetrics, which withholds its last seconds and accepts samples late."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from connectors.core.exceptions import InputError
from connectors.core.times import DAY, HOUR, MINUTE, SECOND, now
from connectors.prometheus import backfill, live_query
from connectors.prometheus.backfill import read_history
from connectors.prometheus.settings import PrometheusSettings
from connectors.prometheus.source import PrometheusSource
from tests.mqtt.helpers import MemorySink, rows
from tests.support.programs import free_port, program, running, wait_for


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("victoria"), free_port()
    command = [program("victoria-metrics"), f"-storageDataPath={folder}/data", f"-httpListenAddr=127.0.0.1:{port}"]
    with running([*command, "-search.maxSamplesPerQuery=4000"], folder / "log", port):
        yield f"http://127.0.0.1:{port}"


def write(url, series, samples):
    """Returns once queries see them."""
    lines = "".join(f"{series} {value} {time}\n" for time, value in samples)
    urlopen(f"{url}/api/v1/import/prometheus", lines.encode()).close()

    def exported():
        urlopen(f"{url}/internal/force_flush").close()
        with urlopen(f"{url}/api/v1/export", f"match[]={series}&start={samples[-1][0] // SECOND}".encode()) as answer:
            return str(samples[-1][0]).encode() in answer.read()

    wait_for(exported)


def recent(count, ago=MINUTE):
    """Samples a second apart, whose values count them."""
    end = now() // SECOND * SECOND - ago
    return [(end - (count - at) * SECOND, at) for at in range(count)]


@contextmanager
def following(url, query, sink):
    source = PrometheusSource(PrometheusSettings(url=url, queries=[query], step="1s", delay="1s", backfill="10m"))
    thread = threading.Thread(target=source.run, args=(sink, stop := threading.Event()))
    thread.start()
    try:
        yield source
    finally:
        stop.set()
        thread.join()


def test_history_comes_back_sample_for_sample_with_its_gaps(url):
    start = now() // HOUR * HOUR - 3 * DAY
    samples = [(start + at * MINUTE, at) for at in range(3000) if not 50 <= at < 53]
    write(url, 'air_celsius{room="north"}', samples)
    write(url, 'grangerd_series_score{room="north"}', samples[:5])
    for queries in (['{room="north"}'], {"air_celsius": "air_celsius * 1"}):
        found = read_history(PrometheusSettings(url=url, queries=queries), start - DAY)
        assert rows(found) == [("north/air_celsius", *sample) for sample in samples]
    assert [(one.device, one.unit) for one in found.series] == [("north", "°C")]


def test_the_withheld_seconds_are_waited_for_and_never_taken_as_repeats(url):
    sink, samples = MemorySink(), recent(60, ago=0)
    write(url, "tank", samples)
    with following(url, "tank", sink) as source:
        wait_for(lambda: len(sink.rows) >= 32 and source.health().up)
    assert [row[1:] for row in sink.rows] == samples[: len(sink.rows)]


def test_samples_that_land_late_are_fetched_once(url, monkeypatch):
    monkeypatch.setattr(live_query, "LOOK_AGAIN_EVERY", 0)
    sink, samples = MemorySink(), recent(20)
    write(url, "weir", samples[:10])
    with following(url, "weir", sink) as source:
        wait_for(lambda: source.health().up and len(sink.rows) == 10)
        write(url, "weir", samples[10:])
        wait_for(lambda: len(sink.rows) >= 20)
    assert [row[1:] for row in sink.rows] == samples


def test_a_series_that_was_cut_off_for_long_is_filled_in_when_it_is_back(url, monkeypatch):
    monkeypatch.setattr(live_query, "LOOK_AGAIN_EVERY", 0)
    sink, samples = MemorySink(), recent(400)
    write(url, "buoy", samples[:10])
    with following(url, "buoy", sink) as source:
        wait_for(lambda: source.health().up and len(sink.rows) == 10)
        write(url, "buoy", samples[10:])
        wait_for(lambda: len(sink.rows) >= 400)
    assert sorted(row[1:] for row in sink.rows) == samples


def test_a_trial_makes_the_source_s_calls(url):
    for pod in "ab":
        write(url, f'level{{pod="{pod}",tank="1"}}', recent(10, ago=2 * MINUTE))
    write(url, "young", recent(2, ago=0))

    def problem(query, at=url, **more):
        return PrometheusSource(PrometheusSettings(url=at, queries=[query], **more)).probe().detail

    assert problem("level") == problem("young") == ""
    assert "add a label to series_name" in problem("level", series_name="{tank}")
    assert "matches no series" in problem("nothing") and "unexpected token" in problem("rate((")
    with proxy(url, lambda answer: None) as partly:
        assert "not an answer from Prometheus's API" in problem("level", partly)


@contextmanager
def proxy(url, change):
    """Yields its URL. `change` gets each answer to a range query, and gives what goes on."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            try:
                with urlopen(url + self.path, self.rfile.read(int(self.headers["Content-Length"]))) as response:
                    answer = json.load(response)
            except HTTPError as error:
                return self.send_error(error.code)
            answer = change(answer) if self.path.endswith("range") else answer
            return self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(answer).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("query", "mark"), [("flow", {"warnings": ["a store is away"]}), ("flow * 1", {"isPartial": True})]
)
def test_a_partial_answer_is_a_problem_and_is_asked_for_again_even_after_a_restart(url, query, mark, monkeypatch):
    monkeypatch.setattr(backfill, "_PAUSES", (0, 0))
    sink, samples, broken = MemorySink(), recent(10, ago=5 * MINUTE), True
    for shard in "ab":
        write(url, f'flow{{shard="{shard}"}}', samples)

    def lose_a_shard(answer):
        if not broken:
            return answer | {"warnings": ["PromQL info: metric might not be a counter"]}
        answer["data"]["result"] = [one for one in answer["data"]["result"] if one["metric"]["shard"] == "a"]
        return answer | mark

    def heard(shard):
        return {time for name, time, _ in sink.rows if name.startswith(shard)} >= {time for time, _ in samples}

    with proxy(url, lose_a_shard) as partly:
        with following(partly, query, sink) as source:
            wait_for(lambda: "is partial: a stor" in source.health().detail and heard("a") == (query == "flow"))
            assert not source.health().up and "is partial" in source.probe().detail
        with pytest.raises(InputError, match="is partial"):
            read_history(PrometheusSettings(url=partly, queries=[query]), now() - HOUR)
        with following(partly, query, sink) as source:
            wait_for(lambda: source.health().events.get("partial_answer", 0) > 5)
            broken = False
            wait_for(lambda: source.health().up and heard("a") and heard("b"))
