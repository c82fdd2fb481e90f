import pytest

from connectors.core.times import HOUR, iso, now
from monitor.simulate import station_network
from monitor.store.marks.mark_files import read_marks
from monitor.store.writer import Store
from tests.daemon.rig import FILE, Plant, Site
from tests.support.programs import wait_for


@pytest.fixture
def stopped(tmp_path):
    with Store(tmp_path / "state") as store:
        store.append(station_network(3))
    return Site(tmp_path, FILE, top='timezone = "Europe/Berlin"')


def test_marks_are_added_listed_ended_and_undone(stopped):
    def marks():
        return read_marks(stopped.folder / "state")

    later = stopped.command("ignore", "ridge/*", "--from", "2031-01-05T08:00", "--for", "4h", "--note", "new\nmast")
    assert "from 2031-01-05 08:00 CET to 2031-01-05 12:00 CET (new\\nmast) by " in later.stdout
    assert "It covers 5 series" in later.stdout
    stopped.command("ignore", "harbour/wind")
    assert marks()[1].end - marks()[1].start == 2 * HOUR
    stopped.command("ignore", "harbour/wind", "--end")
    assert marks()[1].end <= now()
    assert [line.split()[1] for line in stopped.command("ignore", "--list").stdout.splitlines()] == [
        "ridge/*", "harbour/wind",
    ]  # fmt: skip
    stopped.command("ignore", "ridge/*", "--undo")
    assert [mark.match for mark in marks()] == ["harbour/wind"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["accept", "ridge/temprature"], "did you mean 'ridge/temperature'"),
        (["accept", "ridge/wind", "--undo"], "no accept mark"),
        (["ignore", "ridge/wind", "--for", "soon"], "--for: 'soon' is not a duration"),
        (["ignore", "ridge/wind", "--to", iso(0)], "not after the start"),
        (["ignore", "ridge/wind", "--for", "1h", "--undo"], "cannot be combined"),
        (["ignore", "ridge/wind", "--from", "1h", "--end"], "cannot be combined"),
        (["ignore"], "name a series"),
    ],
)
def test_a_mistake_leaves_no_mark(stopped, words, cause):
    result = stopped.command(*words)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr
    assert read_marks(stopped.folder / "state") == []


@pytest.mark.parametrize("action", ["ignore", "accept"])
def test_a_mark_resolves_the_alert_of_a_running_daemon_and_outlasts_a_kill(tmp_path, action):
    site = Site(tmp_path, FILE)
    with Plant(lies_from=800).logging_to(tmp_path / "log.csv") as plant:
        with site.running() as daemon:
            site.wait_until_watching(5)
            wait_for(lambda: "plant/s2" in site.firing())
            assert "1 open alert" in site.command(action, "plant/s2").stdout
            wait_for(lambda: "plant/s2" not in site.firing())
            daemon.kill()
        with site.running():
            goal = plant.start + plant.row + 2
            wait_for(lambda: site.metric("scored_until_timestamp_seconds") > goal)
    assert site.log.count("alert firing: series='plant/s2'") == 1
