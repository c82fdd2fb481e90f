"""A scrape and the pages, over HTTP on loopback, for a made-up daemon with many series and three links into each."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

from report import Figure, main

sys.path.insert(0, str(Path(__file__).parents[1]))

from connectors.http import HttpClient
from monitor.web.backtest_report import backtest_report
from monitor.web.serving.server import WebServer
from monitor.web.settings import WebSettings
from tests.support.views import MadeUpDaemon, backtest_of, snapshot_of, station_names

PAGES = (
    ("overview", "/", {}),
    ("list of series", "/series", {}),
    ("one series", "/series", {"name": station_names(1)[0]}),
    ("graph", "/graph", {}),
)


def measure(quick: bool) -> list[Figure]:
    figures = []
    for count in (200,) if quick else (5000, 10_000):
        daemon = MadeUpDaemon(snapshot_of(station_names(count)))
        server = WebServer(WebSettings(listen="127.0.0.1:0"), daemon)
        server.start()
        client = HttpClient(f"http://127.0.0.1:{server.port}")
        for name, path, query in (("scrape", "/metrics", {}), *PAGES):
            figures.append(Figure(f"{name}, {count:,} series", _fetch(client, daemon, path, query)))
        figures.append(Figure(f"scrape while 8 readers load pages, {count:,} series", _crowded(client, daemon)))
        server.stop()
    steps, alerts = (3000, 10) if quick else (525_600, 1000)
    report = backtest_report(backtest_of(station_names(10), steps, alerts), "made up", 1)
    return [
        *figures,
        Figure(f"report.html, 10 series of {steps:,} steps, {alerts:,} alerts", f"{len(report) / 1e6:.1f} MB"),
    ]


def _fetch(client: HttpClient, daemon: MadeUpDaemon, path: str, query: dict[str, str]) -> str:
    """The median wait of five, each on a new snapshot so that nothing is cached, and the uncompressed size."""
    waits = []
    for _ in range(5):
        daemon.current = replace(daemon.current)
        start = time.perf_counter()
        response = client.request("GET", path, query=query)
        waits.append(time.perf_counter() - start)
        assert response.ok, response.excerpt()
    return f"{1000 * sorted(waits)[2]:.0f} ms, {len(response.body) / 1000:,.0f} kB"


def _crowded(client: HttpClient, daemon: MadeUpDaemon) -> str:
    done = Event()

    def read() -> None:
        while not done.is_set():
            client.request("GET", "/")

    readers = [Thread(target=read) for _ in range(8)]
    for reader in readers:
        reader.start()
    try:
        return _fetch(client, daemon, "/metrics", {})
    finally:
        done.set()
        for reader in readers:
            reader.join()


if __name__ == "__main__":
    main(measure)
