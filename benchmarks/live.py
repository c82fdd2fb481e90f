"""What the real daemon costs while it watches: CPU, memory and scrapes. It follows a file, and reads /proc (Linux)."""

import math
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from report import Figure, main, networks, options

# isort: split
import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import MINUTE, SECOND, format_duration, iso, now
from monitor.engine.engine import Engine
from monitor.engine.settings import EngineSettings
from monitor.simulate import station_network
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from monitor.tuning import KEPT_BLOCKS, KEPT_TALLIES

SCRAPE_SECONDS = 15


def _sensors(count: int, step: int, rows: int) -> tuple[Sequence[Series], np.ndarray]:
    """With a data folder, other stretches of its networks over and over, each as a site of its own. Else simulated."""
    if not options().data:
        readings = station_network(rows, step=step, start=0, stations=count // 5)
        return readings.series, readings.value.reshape(-1, count)
    rng, tables, series, columns = np.random.default_rng(0), cycle(networks().values()), [], []
    while len(series) < count:
        table = next(tables).drop("time")
        series += [Series(f"site{len(columns)}-{name}") for name in table.columns]
        columns.append(table.slice(rng.integers(table.height - rows), rows).cast(float).to_numpy())
    return series[:count], np.hstack(columns)[:, :count]


class Site:
    """A store that holds `history` rows up to now, and a logger that goes on from there."""

    def __init__(self, folder: Path, series: int, step: int, history: int) -> None:
        self.folder, self.step = folder, step
        self._row = history
        self._series, self._values = _sensors(series, step, history + 2000)
        self._start = (now() // step - history) * step
        with Store(folder / "state") as store:
            for rows in np.array_split(np.arange(history), 1 + history * series // 500_000):
                store.append(Readings.from_rows(self._series, self._start + rows * step, self._values[rows]))
            store.compact()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._address = f"127.0.0.1:{probe.getsockname()[1]}"
        (folder / "log.csv").write_text("time,series,value\n")
        (folder / "grangerd.toml").write_text(
            f'state_dir = "state"\n[web]\nlisten = "{self._address}"\n[[file]]\npath = "log.csv"\n'
        )
        self._pid = 0
        self.peak = 0.0
        """The most megabytes that the last daemon held, up to and with the save as it stopped."""

    @contextmanager
    def running(self) -> Iterator[None]:
        command = [sys.executable, "-m", "monitor", "run", "--config", self.folder / "grangerd.toml"]
        with (self.folder / "log").open("ab") as log, subprocess.Popen(command, stderr=log) as daemon:
            self._pid = daemon.pid
            try:
                yield
            finally:
                daemon.terminate()
                with suppress(IndexError, OSError):  # it has ended
                    while True:
                        self.peak = self.megabytes("VmHWM")
                        time.sleep(0.01)

    def report(self) -> None:
        """Append the rows that are due."""
        with (self.folder / "log.csv").open("a") as file:
            while (when := self._start + self._row * self.step) <= now():
                stamp, values = iso(when), self._values[self._row].tolist()
                read = zip(self._series, values, strict=True)
                file.write("".join(f"{stamp},{s.name},{v}\n" for s, v in read if not math.isnan(v)))
                self._row += 1

    def scrape(self) -> tuple[float, dict[str, float]]:
        """How long it took, and the metrics that have no labels."""
        began = time.perf_counter()
        with urlopen(f"http://{self._address}/metrics", timeout=60) as response:
            text = response.read().decode()
        took = time.perf_counter() - began
        return took, {name: float(value) for name, value in re.findall(r"\ngrangerd_(\w+) (\S+)", text)}

    def follow(self, done: Callable[[dict[str, float]], bool], pause: float) -> list[tuple[float, dict[str, float]]]:
        """Report, and scrape every `pause` seconds, until a scrape's metrics say `done`."""
        scrapes: list[tuple[float, dict[str, float]]] = []
        give_up = time.monotonic() + 1800
        while not scrapes or not done(scrapes[-1][1]):
            assert time.monotonic() < give_up, (self.folder / "log").read_text()
            due = time.monotonic() + pause
            while time.monotonic() < due:
                self.report()
                time.sleep(0.1)
            with suppress(OSError):  # it is not listening yet
                took, metrics = self.scrape()
                scrapes.append((took, metrics | {"cpu": self.cpu_seconds(), "rss": self.megabytes("VmRSS")}))
        return scrapes

    def caught_up(self, metrics: dict[str, float]) -> bool:
        behind = now() - SECOND * metrics.get("scored_until_timestamp_seconds", 0)
        return bool(metrics["ready"]) and behind < 3 * self.step + 10 * SECOND

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str) -> float:
        return int(Path(f"/proc/{self._pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024

    def full_groups(self) -> str:
        """How many hold all the blocks that they ever will. Their rows take their full room from the start."""
        with StoreReader(self.folder / "state").engine_state() as saved:
            states = [group.state.scorer for group in Engine(EngineSettings(), saved).groups]
        full = sum((len(one.moments), len(one.tallies)) == (KEPT_BLOCKS, KEPT_TALLIES) for one in states)
        return f"{full} of {len(states)}"


def steady(folder: Path, series: int, step: int, history: int, seconds: float) -> Iterator[Figure]:
    """The daemon learns from the store, as after an upgrade, until its memory is full, and is then left to watch.

    Refits and the writing of plots come too seldom to fall in the watch. Learning does them at least as often per row,
    so its cost, spread over the time that the rows span, bounds theirs. Saves are paced by `saver.TIME_SHARE`.
    """
    site, case = Site(folder, series, step, history), f"{series:,} series at {format_duration(step)}"
    with site.running():
        starting = site.follow(site.caught_up, pause=2)
        first, began = site.follow(site.caught_up, SCRAPE_SECONDS)[-1][1], time.monotonic()
        last = site.follow(lambda _: time.monotonic() > began + seconds, SCRAPE_SECONDS)[-1][1]
        share = (last["cpu"] - first["cpu"]) / (time.monotonic() - began)
    peak = site.peak
    with site.running():
        restarted = site.follow(site.caught_up, pause=2)[-1][1]
    took = [took for took, metrics in starting if metrics["refits_total"]]
    yield Figure(
        f"{case}: a scrape while it learns", f"median {statistics.median(took):.2f} s, slowest {max(took):.2f} s"
    )
    yield Figure(
        f"{case}: watching for {seconds:.0f} s, scraped every {SCRAPE_SECONDS} s",
        f"{share:.1%} of a core, {last['rss']:.0f} MB (peak from start to stop {peak:.0f} MB)",
    )
    yield Figure(
        f"{case}: learning from {history:,} stored rows",
        f"{first['cpu']:.0f} CPU s, or {first['cpu'] * SECOND / (history * step):.2%} of the time that they span",
    )
    yield Figure(f"{case}: a restart", f"{restarted['cpu']:.0f} CPU s, peak {site.peak:.0f} MB")
    yield Figure(f"{case}: groups whose memory is full", site.full_groups())


def measure(quick: bool) -> list[Figure]:
    cases = [(500, MINUTE, 300, 60)] if quick else [(500, MINUTE, 4096, 90), (10_000, 10 * SECOND, 2500, 90)]
    figures: list[Figure] = []
    with TemporaryDirectory() as folder:  # so that no case pays for compiling the kernels
        site = Site(Path(folder), 20, SECOND, 300)
        with site.running():
            site.follow(site.caught_up, pause=1)
    for case in cases:
        with TemporaryDirectory() as folder:
            figures += steady(Path(folder), *case)
    return figures


if __name__ == "__main__":
    main(measure)
