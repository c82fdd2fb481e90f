"""The real daemon, following one CSV file."""

import re
from contextlib import contextmanager

from connectors.core.http import HttpClient
from connectors.core.times import iso
from tests.support.programs import GRANGERD, free_port, running


class Site:
    def __init__(self, folder, state="state", top=""):
        self.config, self.log, self.csv = folder / "grangerd.toml", folder / "daemon.log", folder / "log.csv"
        self.port = free_port()
        self.config.write_text(
            f'state_dir = "{state}"\n{top}\n[web]\nlisten = "127.0.0.1:{self.port}"\n'
            '[[file]]\npath = "log.csv"\npoll = "100ms"\n'
        )

    @contextmanager
    def daemon(self):
        with running([*GRANGERD, "run", "--config", self.config], self.log, self.port) as process:
            yield process

    def write(self, readings, rows):
        """Append some rows of `readings`, which has every series at every time."""
        width = len(readings.series)
        times, values = readings.time[::width][rows], readings.value.reshape(-1, width)[rows]
        lines = [] if self.csv.exists() else [["time", *(one.name for one in readings.series)]]
        lines += [[iso(time), *map(str, row)] for time, row in zip(times, values.tolist(), strict=True)]
        with self.csv.open("a") as file:
            file.write("".join(",".join(line) + "\n" for line in lines))

    def get(self, path):
        return HttpClient(f"http://127.0.0.1:{self.port}").request("GET", path)

    def metric(self, name):
        return sum(map(float, re.findall(rf"(?m)^grangerd_{name}\b.* (\S+)$", self.get("/metrics").body.decode())))
