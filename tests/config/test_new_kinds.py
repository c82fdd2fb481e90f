"""A new source or notifier needs its own code and one field in `Config`, as this file has, and nothing else."""

from typing import ClassVar

import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.settings import SourceSettings
from connectors.core.source import Delivery, SourceHealth
from connectors.core.times import now
from monitor.config import Config
from monitor.config.obstacles import obstacles
from monitor.daemon.feeds import Feeds
from monitor.daemon.probes import probe_all
from monitor.ingest.sink import Ingest
from monitor.outputs.notify.destination import Destination, NotifierSettings
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from tests.support.programs import wait_for


class DialSettings(SourceSettings):
    factory: ClassVar[str] = f"{__name__}:Dial"
    name: str
    timezone: str = "UTC"

    @property
    def label(self):
        return self.name


class Dial:
    def __init__(self, settings, siblings, instance_id):
        self.name = settings.label

    def run(self, sink, stop):
        sink.commit(Delivery(self.name, Readings.from_rows([Series(self.name)], np.array([now()]), np.ones((1, 1)))))
        stop.wait()

    def health(self):
        return SourceHealth(True)

    probe = health


class BellSettings(NotifierSettings):
    def destinations(self, context):
        return [Bell()]


class Bell(Destination):
    name = address = failure = "bell"

    def send(self, notices):
        pass


class Extended(Config):
    dial: tuple[DialSettings, ...] = ()
    bell: tuple[BellSettings, ...] = ()


def test_they_are_checked_probed_and_run(tmp_path):
    config = Extended(state_dir=tmp_path, timezone="Europe/Berlin", dial=[{"name": "boiler"}], bell=[{}])
    assert config.dial[0].timezone == "Europe/Berlin"
    assert list(obstacles(config)) == []
    assert [(one.name, one.ok) for one in probe_all(config)] == [("boiler", True), ("bell", True)]
    with Store(tmp_path) as store:
        feeds = Feeds(Ingest(store), store.instance_id)
        feeds.switch_to(feeds.plan(config), 10)
        assert [one.name for one in wait_for(StoreReader(tmp_path).series)] == ["boiler"]
        feeds.switch_to([], 10)


def test_mistakes_in_their_tables_are_named(tmp_path):
    assert "[[dial]]" in next(obstacles(Extended(state_dir=tmp_path)))[1]
    twice = Extended(state_dir=tmp_path, dial=[{"name": "boiler"}] * 2, bell=[{}] * 2)
    assert [key for key, _ in obstacles(twice)] == [("dial", 1), ("bell", 1)]
