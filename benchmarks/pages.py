"""A scrape and the pages, over HTTP on loopback, for a made-up daemon with many series and three links into each."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

from report import Figure, main

sys.path.insert(0, str(Path(__file__).parents[1]))

from connectors.core.http import HttpClient
from monitor.outputs.web.backtest_report import backtest_report
from monitor.outputs.web.serving.server import WebServer
from monitor.outputs.web.settings import WebSettings
from monitor.store.plots.bands import BANDS
from tests.support.views import END, MadeUpDaemon, backtest_of, scored_of, snapshot_of, station_names, trace_of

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
    series, steps, alerts = (5, 3000, 10) if quick else (50, 525_600, 1000)
    report = backtest_report(backtest_of(station_names(series), steps, alerts), "made up", 1)
    size = f"{len(report.encode()) / 1e6:.1f} MB"
    return [
        *figures,
        *_bands(steps),
        Figure(f"report.html, {series} series of {steps:,} steps, {alerts:,} alerts", size),
    ]


def _bands(steps: int) -> list[Figure]:
    """Storing the bands of five series, and plotting one of them from end to end."""
    names = station_names(5)
    daemon, traces = MadeUpDaemon(snapshot_of(names)), {name: trace_of(i, steps) for i, name in enumerate(names)}
    start = time.process_time()
    for row in range(0, steps, 1000):
        daemon.bands.record(scored_of(traces, slice(row, row + 1000)))
    daemon.bands.close()
    written = time.process_time()
    daemon.archive.period(names[0], None, int(traces[names[0]].time[0]), END, 2000)
    read, size = time.process_time() - written, (daemon.folder / BANDS).stat().st_size
    cost = f"{1e6 * (written - start) / (5 * steps):.1f} µs of CPU, {size / (5 * steps):.1f} bytes"
    return [Figure("storing a step's band", cost), Figure(f"a plot of {steps:,} steps", f"{1000 * read:.0f} ms of CPU")]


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
