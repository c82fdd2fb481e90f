"""Followed files under a real daemon that is killed, and what `export` then finds in its store."""

import os
import shutil
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.daemon.rig import FILE, Site
from tests.support.programs import wait_for

START = int(time.time()) - 86_400
HEADER = "ts,Tür\n"


def rows(start, end):
    return "".join(f"{START + 60 * at},{at}\n" for at in range(start, end))


def append(path, content):
    with path.open("ab") as file:
        file.write(content if isinstance(content, bytes) else content.encode())


def stored(site, count):
    """Wait until this run has stored so many readings, and no more."""
    wait_for(lambda: site.metric("readings_total") >= count, what=f"{count} readings")
    assert site.metric("readings_total") == count


def exported(site):
    done = site.command("export")
    assert done.returncode == 0, done.stderr
    return [line.split(",") for line in done.stdout.splitlines()[1:]]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.csv"


def test_rotations_truncations_and_kills_lose_and_repeat_nothing(tmp_path, log):
    site = Site(tmp_path, FILE)
    append(log, HEADER + rows(0, 40))
    with site.running() as daemon:
        stored(site, 40)
        append(log, rows(40, 45))
        log.rename(tmp_path / "log.csv.1")
        append(log, HEADER + rows(45, 50))
        stored(site, 50)
        daemon.kill()

    append(log, rows(50, 55))
    (tmp_path / "log.csv.1").rename(tmp_path / "log.csv.2")
    log.rename(tmp_path / "log.csv.1")
    append(log, HEADER + rows(55, 61)[:-2])
    with site.running() as daemon:
        stored(site, 10)
        append(log, "0\n")
        stored(site, 11)
        daemon.kill()

    append(log, rows(61, 65))
    shutil.copy(log, tmp_path / "log.csv.0")
    os.truncate(log, 0)
    append(log, "Tür,ts\n" + "".join(f"{at},{START + 60 * at}\n" for at in range(65, 200)))
    with site.running():
        stored(site, 139)
        append(log, b"x" * 3_000_000)
        wait_for(lambda: site.metric("rejected_total", reason="line_too_long") == 1)
        append(log, f"\n200,{START + 60 * 200}\n")
        stored(site, 140)
    assert [(name, float(value)) for _, name, value in exported(site)] == [("Tür", at) for at in range(201)]


def test_the_repeated_hour_across_a_kill_and_rows_from_a_bad_clock(tmp_path, log):
    site = Site(tmp_path, FILE, 'timezone = "Europe/Berlin"')
    moments = [datetime(2025, 10, 25, 23, tzinfo=UTC) + timedelta(minutes=30 * at) for at in range(8)]
    lines = [f"{moment.astimezone(ZoneInfo('Europe/Berlin')):%d.%m.%Y;%H:%M};1,5\n" for moment in moments]
    append(log, "Tag;Zeit;T\n" + "".join(lines[:4]))
    with site.running() as daemon:
        stored(site, 4)
        daemon.kill()
    append(log, "".join([*lines[4:6], "01.01.2091;00:00;1,5\n", "01.01.1970;01:00;1,5\n", *lines[6:]]))
    with site.running():
        stored(site, 4)
        assert site.metric("rejected_total") == 2
    assert exported(site) == [[f"{moment:%FT%T}Z", "T", "1.5"] for moment in moments]
