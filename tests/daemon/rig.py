"""A daemon in a process of its own, and sensors for it to watch."""

import json
import time
from contextlib import contextmanager
from http.client import HTTPException
from threading import Event, Thread
from urllib.error import HTTPError

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from connectors.core.times import iso
from monitor.simulate import wander
from tests.daemon.alerting import fetch
from tests.support.programs import GRANGERD, free_port, grangerd, running, wait_for

FILE = '[[file]]\nname = "log"\npath = "log.csv"\npoll = "100ms"\n'


class Site:
    """A config file and its state folder."""

    def __init__(self, folder, tables, top="", program=GRANGERD):
        self.folder, self.port, self._program = folder, free_port(), program
        self.config, self._log = folder / "grangerd.toml", folder / "grangerd.log"
        self.configure(tables, top)

    def configure(self, tables, top=""):
        self.config.write_text(f'state_dir = "state"\n{top}\n[web]\nlisten = "127.0.0.1:{self.port}"\n{tables}\n')

    @contextmanager
    def running(self, **options):
        """A failure meanwhile shows the daemon's status and series."""
        with running([*self._program, "run", "--config", self.config], self._log, self.port, **options) as daemon:
            try:
                yield daemon
            except Exception as failure:
                for path in ("/api/v1/status", "/api/v1/series"):
                    try:
                        failure.add_note(f"{path}: {self.get(path)[:5000]}")
                    except (OSError, HTTPException) as error:
                        failure.add_note(f"{path} did not answer: {error}")
                raise

    def command(self, *words):
        return grangerd(*words, "--config", self.config)

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        return fetch(f"http://127.0.0.1:{self.port}{path}")

    def health(self):
        """Nothing, or why it is not healthy."""
        try:
            self.get("/-/healthy")
        except HTTPError as refusal:
            return refusal.read().decode()
        return ""

    def samples(self, name):
        families = text_string_to_metric_families(self.get("/metrics"))
        return [one for family in families for one in family.samples if one.name == f"grangerd_{name}"]

    def metric(self, name, **labels):
        return sum(one.value for one in self.samples(name) if labels.items() <= one.labels.items())

    def firing(self):
        return sorted(one.labels["series"] for one in self.samples("alert_firing"))

    def series(self):
        return {one.labels["series"] for one in self.samples("series_last_seen_timestamp_seconds")}

    def wait_until_watching(self, count):
        """The first run of all may have to compile the kernels."""
        wait_for(lambda: self.metric("series", state="watched") == count and self.metric("ready"), 240, "the models")


class Plant:
    """Five sensors that follow one process, a row a second, of which `history` rows are past.

    From row `lies_from` to `lies_until`, `plant/s2` follows another process of the same kind.
    """

    def __init__(self, history=900, lies_from=10**6):
        rng = np.random.default_rng(7)
        drive = wander(rng, history + 600, 2, 20)
        self._true, self._false = (20 + drive[:, [k]] * [2, 3, 2, 1, 4] for k in range(2))
        self._noise = rng.normal(0, 0.1, self._true.shape)
        self.history, self.lies_from, self.lies_until = history, lies_from, 10**6
        self.start = int(time.time()) - history
        self.row = 0

    def values(self, row):
        values = self._true[row].copy()
        if self.lies_from <= row < self.lies_until:
            values[2] = self._false[row, 2]
        return (values + self._noise[row]).round(3).tolist()

    def mend(self):
        self.lies_until = self.row

    @contextmanager
    def reporting(self, send):
        """Calls `send(time, values)` for the history at once, and then for each row when it is due."""
        stop = Event()

        def report():
            while not stop.wait(self.start + self.row - time.time()):
                send(iso(1000 * (self.start + self.row)), self.values(self.row))
                self.row += 1

        thread = Thread(target=report, daemon=True)
        thread.start()
        try:
            wait_for(lambda: self.row >= self.history)
            yield self
        finally:
            stop.set()
            thread.join()

    @contextmanager
    def logging_to(self, path):
        with path.open("w", buffering=1) as file:
            file.write("time," + ",".join(f"plant/s{i}" for i in range(5)) + "\n")
            with self.reporting(lambda when, values: file.write(",".join([when, *map(str, values)]) + "\n")):
                yield self

    @contextmanager
    def publishing_to(self, port):
        with publisher(port) as publish:

            def send(when, values):
                publish("plant", json.dumps({"time": when} | {f"s{i}": value for i, value in enumerate(values)}))

            with self.reporting(send):
                yield self


@contextmanager
def publisher(port):
    from paho.mqtt.client import CallbackAPIVersion, Client

    client = Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        yield lambda topic, payload: client.publish(topic, payload, qos=1).wait_for_publish(30)
    finally:
        client.disconnect()
        client.loop_stop()


def mqtt_table(port, *topics):
    return f'[[mqtt]]\nname = "broker"\nurl = "mqtt://127.0.0.1:{port}"\ntopics = {json.dumps(topics or ["#"])}\n'
