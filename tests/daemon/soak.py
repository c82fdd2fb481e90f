"""A real daemon and broker under seeded bad luck: restarts, kills, floods, rotation, damage and wrong clocks.

Two things must hold. Every reading that the broker or a file took is stored exactly once. A gross fault on a healthy
sensor raises an alert in time, or the daemon says that it is not healthy.
"""

import json
import random
import sqlite3
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass

from paho.mqtt.publish import multiple

from connectors.core.times import DAY, HOUR, MINUTE, SECOND, iso, now
from monitor.store.reader import StoreReader
from tests.daemon.rig import Plant, Site, mqtt_table, publisher
from tests.support.programs import GRANGERD, mosquitto, wait_for
from tests.support.stores import triples

IN_TIME = 120
"""Rows, a second apart, that the alert may take once the daemon is left alone."""
EVENTS = ("kill", "restart", "flood", "rotate", "damage", "run_ahead", "freeze")
FILES = '[[file]]\nname = "logs"\npath = "*.csv"\npoll = "100ms"\n'
IMPATIENT = [
    sys.executable,
    "-c",
    "import monitor.tuning as t; t.WAITS = 5000, *t.WAITS[1:]; import monitor.__main__",
]
"""The daemon, with five seconds for the two minutes that a stopped clock may hold up its group."""


@dataclass
class Outcome:
    events: list
    readings: int
    lost: list
    extra: list
    """Stored twice, or never sent."""
    alert_rows: int | None
    """From the fault's onset to its alert."""
    health: str
    """What was wrong with the daemon by its own account, if no alert came."""
    log: str


class Soak:
    def __init__(self, folder, seed, flood, program=GRANGERD):
        self.program = program
        self.folder, self.rng, self.flood_size = folder, random.Random(seed), flood
        self.plant, self.sent = Plant(history=600), Counter()
        self.behind = self.rng.choice([5 * HOUR, 3 * DAY, 20 * MINUTE])
        self.fault_row = self.frozen_at = None
        self.ahead = self.rotation_due = False
        self.floods = self.rotations = 0

    def run(self, events):
        chosen = [one for _ in range(0, events, len(EVENTS)) for one in self.rng.sample(EVENTS, len(EVENTS))][:events]
        fault_before = self.rng.randrange(events)
        with ExitStack() as stack:
            broker = stack.enter_context(mosquitto(self.folder, settings="max_queued_messages 0"))
            self.port, self.publish = broker.port, stack.enter_context(publisher(broker.port))
            self.site = Site(self.folder, mqtt_table(broker.port) + FILES, program=self.program)
            self.running = stack.enter_context(ExitStack())
            self.start()
            wait_for(lambda: self.site.metric("source_up", source="broker"))
            with self.plant.reporting(self.report):
                wait_for(self.plant_is_watched, 240, "the models")
                for number, event in enumerate(chosen):
                    if number == fault_before:
                        self.fault_row = self.plant.row + 1
                    getattr(self, event)()
                    time.sleep(self.rng.uniform(0, 1.5))
                wait_for(lambda: self.site.metric("ready"), 240, "the engine")
                deadline = self.plant.row + IN_TIME
                wait_for(lambda: self.alert() or self.plant.row > deadline, 2 * IN_TIME, "the rows")
                alert = self.alert()
                health = "" if alert else self.site.health()
            deadline = time.monotonic() + 60
            while self.sent - self.stored() and time.monotonic() < deadline:
                time.sleep(0.2)
        stored = self.stored()
        rows = alert and alert.fired // SECOND - self.plant.start - self.fault_row
        lost, extra = sorted(self.sent - stored), sorted(stored - self.sent)
        return Outcome(chosen, self.sent.total(), lost, extra, rows, health, self.site.log)

    def report(self, when, values):
        """One row from each device. Every value is unique to its row, so that it can be told whatever its time."""
        row = self.plant.row
        stamp, mark = (self.plant.start + row) * SECOND, row / 1e7
        values = [round(value + mark, 7) for value in values]
        follower = values[0] + 1
        if self.fault_row is not None and row >= self.fault_row:
            values[2] += 30
        self.send("plant", {f"s{i}": value for i, value in enumerate(values)}, stamp)
        self.send("stopped", {"v": follower}, self.frozen_at or stamp)
        self.send("hasty", {"v": follower + 1}, stamp + 14 * MINUTE * self.ahead)
        self.ahead = False
        if row >= self.plant.history:
            self.send("untimed", {"v": follower + 2})
        path = self.folder / "late.csv"
        if self.rotation_due:
            self.rotation_due, self.rotations = False, self.rotations + 1
            path.rename(self.folder / f"late.csv.{self.rotations}")
        heading = "" if path.exists() else "time,late/v\n"
        with path.open("a") as file:
            file.write(f"{heading}{iso(stamp - self.behind)},{follower + 3}\n")
        self.sent["late/v", follower + 3] += 1

    def send(self, topic, fields, stamp=None):
        self.publish(topic, json.dumps(fields | ({"time": iso(stamp)} if stamp else {})))
        self.sent.update((f"{topic}/{name}", value) for name, value in fields.items())

    def stored(self):
        reader = StoreReader(self.folder / "state")
        names = [one.name for one in reader.series() if not one.name.startswith("flood/")]
        return Counter((name, value) for name, _, value in triples(reader.read(names=names)))

    def plant_is_watched(self):
        return self.site.metric("series_state", series="plant/s2", state="watched") and self.site.metric("ready")

    def alert(self):
        alerts = StoreReader(self.folder / "state").alerts(covering="plant/s2", firing=True)
        return next((one for one in alerts if one.kind != "silent"), None)

    def start(self):
        self.daemon = self.running.enter_context(self.site.running())

    def kill(self):
        self.daemon.kill()
        self.restart()

    def restart(self):
        self.running.close()
        time.sleep(self.rng.uniform(0, 1))
        self.start()

    def damage(self):
        """One byte of an index, while the daemon is stopped."""
        self.running.close()
        path = self.folder / "state/store.db"
        with closing(sqlite3.connect(path)) as sql:
            pages = sql.execute("SELECT rootpage FROM sqlite_schema WHERE type = 'index'").fetchall()
        with path.open("r+b") as file:
            file.seek(4096 * (self.rng.choice(pages)[0] - 1))
            file.write(b"\x7e")
        self.start()

    def flood(self):
        """New topics, which the broker also retains for every later start."""
        self.floods += 1
        payload = json.dumps({"time": iso(now()), "v": 1})
        topics = [(f"flood/{self.floods}/{i}", payload, 0, True) for i in range(self.flood_size)]
        multiple(topics, hostname="127.0.0.1", port=self.port)

    def rotate(self):
        self.rotation_due = True

    def run_ahead(self):
        self.ahead = True

    def freeze(self):
        self.frozen_at = None if self.frozen_at else (self.plant.start + self.plant.row + 1) * SECOND
