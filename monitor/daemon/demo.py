"""The demo: a simulated logger appends to a file, and the daemon follows it like any other."""

import json
import logging
import signal
import socket
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import TYPE_CHECKING

import numpy as np

from connectors.core import times
from connectors.core.times import SECOND, iso
from monitor.config import load_config
from monitor.daemon.process import serve
from monitor.outputs.web.settings import WebSettings, is_loopback
from monitor.simulate import Fault, FaultKind, station_network
from monitor.validation import checked

if TYPE_CHECKING:
    from monitor.daemon.service import Daemon

log = logging.getLogger(__name__)

# In rows, one a second.
HISTORY, LIVE = 1800, 12 * 3600
FIRST_FAULT, FAULT_EVERY, FAULT_LENGTH = 10, 120, 180

_FAULTS: tuple[tuple[str, FaultKind, str], ...] = (
    ("ridge/temperature", "offset", "reads too high"),
    ("orchard/humidity", "stuck", "is stuck"),
    ("harbour/pressure", "drift", "drifts"),
    ("airfield/wind", "silent", "falls silent"),
    ("ridge/pm25", "replay", "repeats old values"),
    ("airfield/temperature", "noise", "turns noisy"),
)
_SETTINGS = """\
state_dir = "state"

[web]
listen = {listen}
insecure = {insecure}  # there is only simulated weather to see

[[file]]
name = "stations"
path = "stations.csv"

[cluster]
every = "10m"
records = "series"
"""


class Logger:
    """Writes half an hour of history at once, and then a row each second."""

    def __init__(self, path: Path) -> None:
        starts = range(HISTORY + FIRST_FAULT, HISTORY + LIVE, FAULT_EVERY)
        self._story = dict(zip(starts, cycle(_FAULTS), strict=False))
        faults = [Fault(series, kind, row, row + FAULT_LENGTH) for row, (series, kind, _) in self._story.items()]
        faults.append(Fault("harbour/humidity", "offset", HISTORY - 300, HISTORY - 240))
        self._start = (times.now() // SECOND - HISTORY) * SECOND
        readings = station_network(HISTORY + LIVE, step=SECOND, start=self._start, faults=faults)
        self._values = np.full((HISTORY + LIVE, len(readings.series)), np.nan)
        self._values[(readings.time - self._start) // SECOND, readings.index] = readings.value
        self._path = path
        self.stop = Event()
        header = ",".join(["time", *(one.name for one in readings.series)])
        units = ",".join(["", *(one.unit for one in readings.series)])
        path.write_text(f"{header}\n{units}\n" + "".join(map(self._line, range(HISTORY))), encoding="utf-8")

    def run(self) -> None:
        with self._path.open("a", buffering=1) as file:
            for row in range(HISTORY, HISTORY + LIVE):
                if self.stop.wait(self._start / SECOND + row - time.time()):
                    return
                file.write(self._line(row))
                if row in self._story:
                    series, _, words = self._story[row]
                    log.info("demo: from now on %s %s, for %d s", series, words, FAULT_LENGTH)
        log.info("demo: the simulated weather has run out")
        signal.raise_signal(signal.SIGTERM)

    def _line(self, row: int) -> str:
        cells = ("" if np.isnan(value) else f"{value:g}" for value in self._values[row])
        return ",".join([iso(self._start + row * SECOND), *cells]) + "\n"


def run_demo(listen: str | None) -> None:
    listen = checked(WebSettings, {"listen": listen, "insecure": True}, "--").listen if listen else _free_address()
    with TemporaryDirectory(prefix="grangerd-demo-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "grangerd.toml")
        path.write_text(_settings(listen))
        logger = Logger(Path(folder, "stations.csv"))

        def started(daemon: "Daemon") -> None:
            path.write_text(_settings(f"{listen.rpartition(':')[0]}:{daemon.web.port}"))
            Thread(target=logger.run, name="demo", daemon=True).start()
            print(
                f"\nFour simulated weather stations: half an hour of history, then a reading a second.\n"
                f"In {FIRST_FAULT} s {_FAULTS[0][0]} starts to lie, and another sensor every {FAULT_EVERY} s.\n\n"
                f"  Status page   {daemon.url}/\n"
                f"  Metrics       {daemon.url}/metrics\n"
                f"  In a terminal grangerd status --config {path}\n\n"
                "Alerts also appear below. Ctrl-C stops the demo and removes its files.\n",
                flush=True,
            )

        try:
            serve(load_config(path), started=started)
        finally:
            logger.stop.set()


def _settings(listen: str) -> str:
    """On loopback, the pages also take marks."""
    host = WebSettings(listen=listen, insecure=True).address[0]
    return _SETTINGS.format(listen=json.dumps(listen), insecure=json.dumps(not is_loopback(host)))


def _free_address() -> str:
    usual = WebSettings()
    try:
        socket.create_server(usual.address).close()
    except OSError:
        return f"{usual.address[0]}:0"
    return usual.listen
