"""`format-1` is a store as the first release wrote it. Every later version must open it: never regenerate it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from monitor.alerts.alert import Alert, Mark
from monitor.store.marks.mark_files import read_marks
from monitor.store.reader import StoreReader
from monitor.store.writer import Store
from tests.support.stores import engine_state, readings, triples

START = 1_773_144_000_000
TIMES = [START + 60_000 * i + i % 7 for i in range(120)]
"""The first 100 are in a segment, the others in the log."""
EXPECTED = sorted(
    (name, time, value)
    for i, time in enumerate(TIMES)
    for name, value in (
        ("barn/temperature", (i - 50) / 10),  # stored as 0xa1/temperature, and shown by its alias
        ("barn/mode", ("idle", "heating", "défrost")[i % 3]),
        ("well/level", float(np.float32(i / 7))),
        ("well/ratio", i / 7),
    )
)
ALERTS = [
    Alert("well/*", "silent", START + 9000, START + 8000, None, None, None, "", (), (), ("well/level",), "quiet"),
    Alert(
        "barn/temperature", "dependency", START + 2000, START, START + 5000, 1.5, 2.5, "°C", ("a",), ("b",), (), "off"
    ),
]
MARKS = [Mark("ignore", "well/*", START, START + 1000, "new pump"), Mark("accept", "barn/temperature", START)]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "state")


def test_format_1_can_be_read(folder):
    reader = StoreReader(folder)
    assert triples(reader.read()) == EXPECTED
    assert Series("barn/temperature", "°C", "gauge") in reader.series()
    assert (reader.alerts(), engine_state(reader), read_marks(folder)) == (ALERTS, b"opaque to the store", MARKS)


def test_format_1_can_be_written_on(folder):
    added = ("barn/mode", TIMES[-1] + 1, "heating")
    with Store(folder) as store:
        assert not store.damage and len(store.instance_id) == 12
        assert engine_state(store) == b"opaque to the store"
        assert store.cursors("loggers") == {"well.csv": "1234"}
        assert store.leases() == {"well/level": (0, 900_000)}
        store.append(readings(added))
        store.compact()
    assert triples(StoreReader(folder).read()) == sorted([*EXPECTED, added])


def test_format_1_takes_what_format_2_adds_and_keeps_all_it_had(folder):
    level = Series("well/level", device="well", quantity="level")
    bad = Readings((level,), np.zeros(1, np.int32), np.array([TIMES[50] + 1]), np.array([9.0]), np.array([True]))
    with Store(folder) as store:
        store.append(bad)
        store.compact()
    Store(folder).close()
    reader = StoreReader(folder)
    assert triples(reader.read().good()) == EXPECTED and len(reader.read()) == len(EXPECTED) + 1
    assert [(one.device, one.quantity) for one in reader.series() if one.device] == [("well", "level")]
    assert (reader.alerts(), engine_state(reader), read_marks(folder)) == (ALERTS, b"opaque to the store", MARKS)
    assert reader.alerts(covering="well/level") == ALERTS[:1] and not (folder / "damaged").exists()


@pytest.mark.parametrize("at", [0, 4096 * 4])
def test_format_1_is_salvaged_too(folder, at):
    with (folder / "store.db").open("r+b") as file:
        file.seek(at)
        file.write(b"junk")
    with Store(folder) as store:
        assert store.damage and not store.renames()
    assert (triples(StoreReader(folder).read()), StoreReader(folder).alerts()) == (EXPECTED, ALERTS)
