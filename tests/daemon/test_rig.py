"""The rig keeps tests that run side by side apart, and explains a failure."""

import socket

import pytest

from tests.daemon.rig import FILE, Site
from tests.support.programs import free_port, wait_for


def test_a_free_port_goes_to_no_server_that_asks_for_any_port():
    ours, theirs = {free_port() for _ in range(100)}, set()
    for _ in range(3000):
        with socket.create_server(("127.0.0.1", 0)) as server:
            theirs.add(server.getsockname()[1])
    assert len(ours) == 100 and not ours & theirs


def test_a_failure_shows_the_daemons_status_log_and_threads(tmp_path):
    site = Site(tmp_path, FILE)
    with pytest.raises(AssertionError) as failure, site.running():
        wait_for(lambda: site.metric("ready"))
        wait_for(site.series, 0.1)
    said = "\n".join(failure.value.__notes__)
    for part in ("log.csv: no such file", '"series": []', "was still running", "keeps its state in", "feeds.py"):
        assert part in said
