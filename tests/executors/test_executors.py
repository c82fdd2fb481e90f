import os
import sys
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from connectors.core.exceptions import InputError
from monitor.executors import make_executor, remote
from tests.executors.cluster import dask_cluster, describe, stall_once, stalled_worker
from tests.support.programs import free_port, wait_for


def test_threads_cap_native_pools_while_they_live():
    with threadpool_limits(2):
        with make_executor(threads=2) as executor:
            assert executor.submit(describe, np.ones(3)).result() == (os.getpid(), True, 3, {1})
        assert {pool["num_threads"] for pool in threadpool_info()} == {2}


def test_a_missing_scheduler_or_extra_is_named(monkeypatch):
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.3)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(InputError, match=f"{address}: it does not answer"):
        make_executor(address)
    with pytest.raises(InputError, match="cannot use the Dask scheduler"):
        make_executor("pigeon://127.0.0.1:1")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"grangerd\[dask\]"):
        make_executor(address)


def test_the_executor_outlives_its_workers_and_its_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "NO_WORKER_SECONDS", 1)
    with dask_cluster(tmp_path, workers=1) as cluster, make_executor(cluster.address) as executor:
        pid, *rest = executor.submit(describe, np.ones(10**6)).result()
        assert pid in cluster.workers and rest == [True, 10**6, {1}]
        with pytest.raises(FileNotFoundError):
            executor.submit(os.stat, tmp_path / "absent").result()
        with monkeypatch.context() as patch, pytest.raises(InputError, match=r"needs grangerd 0\.0"):
            patch.setattr(remote, "_VERSION", "0.0")
            make_executor(cluster.address)

        future = executor.submit(stall_once, tmp_path / "first", partial(abs, -1))
        cluster.workers[stalled_worker(tmp_path / "first")].kill()
        with pytest.raises(InputError, match="no worker"):
            future.result()

        monkeypatch.undo()
        cluster.start_workers(1)
        future = executor.submit(stall_once, tmp_path / "second", partial(abs, -1))
        stalled = stalled_worker(tmp_path / "second")
        cluster.scheduler.kill()
        with pytest.raises(InputError, match="lost the Dask scheduler"):
            future.result()

        cluster.workers[stalled].kill()
        cluster.start_scheduler()
        cluster.start_workers(1)
        wait_for(lambda: not executor.submit(abs, -1).exception())
        assert list(executor.map(abs, range(-20, 0))) == list(range(20, 0, -1))
