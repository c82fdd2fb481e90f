"""The product's own jobs on two worker processes, one of which is killed in the middle of a job."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

import monitor
from connectors.core.times import MINUTE, now
from monitor.analysis.backtest.run import run_backtest
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.executors import make_executor
from monitor.executors.remote import DaskExecutor
from monitor.simulate import Fault, station_network
from tests.executors.cluster import dask_cluster, stall_once, stalled_worker
from tests.store.site import Site
from tests.support.programs import wait_for


@pytest.fixture
def cluster(tmp_path):
    with dask_cluster(tmp_path) as cluster:
        yield cluster


@contextmanager
def killing_a_worker(cluster, monkeypatch):
    """Whichever worker takes the second job is killed while it holds it."""
    flag, jobs, submit = cluster.folder / "stalled", itertools.count(1), DaskExecutor.submit

    def stalling(executor, *job):
        return submit(executor, stall_once, flag, partial(*job)) if next(jobs) == 2 else submit(executor, *job)

    monkeypatch.setattr(DaskExecutor, "submit", stalling)
    with ThreadPoolExecutor() as thread:
        kill = thread.submit(lambda: cluster.workers[stalled_worker(flag)].kill())
        yield
        kill.result()


def test_a_backtest_is_the_same_as_a_local_one(cluster, monkeypatch):
    data = station_network(400, stations=16, faults=[Fault("harbour/temperature", "offset", 300, 400, 6)])
    local = replay(data, EngineSettings())
    with killing_a_worker(cluster, monkeypatch):
        remote = run_backtest(data, EngineSettings(), scheduler=cluster.address)
    assert local.alerts and local.snapshot.refits > 2 and len({one.group for one in local.snapshot.series}) > 1
    assert (remote.alerts, remote.snapshot.links) == (local.alerts, local.snapshot.links)
    assert np.array_equal(remote.series_scores, local.series_scores, equal_nan=True)


def test_clusters_are_the_same_as_local_ones(cluster, monkeypatch):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=600)
    table = {"x": rng.normal(5 * group), "y": rng.normal(4 * (group == 1)), "mode": np.array(list("abc"))[group]}
    local = monitor.cluster(table)
    with killing_a_worker(cluster, monkeypatch), make_executor(cluster.address) as executor:
        remote = monitor.cluster(table, executor=executor)
    assert len(set(local.labels) - {-1}) > 1 and np.array_equal(remote.labels, local.labels)


def test_the_daemon_keeps_its_models_while_workers_and_the_scheduler_die(cluster, tmp_path):
    site = Site(tmp_path, top=f'scheduler = "{cluster.address}"\n[model]\nrefit_every = "30m"')
    data = station_network(500, stations=2, start=now() // MINUTE * MINUTE - 500 * MINUTE)

    def links():
        return {(edge["source"], edge["target"], edge["lag"]) for edge in site.get("/api/v1/graph").json()["edges"]}

    def caught_up(rows):
        scored = site.metric("scored_until_timestamp_seconds") * 1000
        return scored >= data.time[0] + (rows - 2) * MINUTE

    site.write(data, slice(315))  # halfway between two refits
    with site.daemon():
        wait_for(lambda: caught_up(315), 200)
        first, second = cluster.workers.values()
        assert site.metric("refits_total") and links()

        first.send_signal(signal.SIGSTOP), second.send_signal(signal.SIGSTOP)
        site.write(data, slice(315, 400))
        wait_for(lambda: cluster.jobs() and site.metric("readings_total") == 4000)
        refits = site.metric("refits_total")
        assert links() and not caught_up(400)
        [holder] = cluster.jobs()
        for worker in (first, second):
            worker.send_signal(signal.SIGKILL if worker is holder else signal.SIGCONT)
        wait_for(lambda: caught_up(400), 200)
        assert site.metric("refits_total") > refits and not site.metric("refit_failures_total")

        good = links()
        cluster.scheduler.kill()
        site.write(data, slice(400, 500))
        wait_for(lambda: caught_up(499) and site.metric("refit_failures_total"), 200)
        assert links() == good
