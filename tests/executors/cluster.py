"""A real Dask scheduler and worker processes on loopback, and jobs for them."""

import os
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from distributed import Client
from threadpoolctl import threadpool_info

from tests.support.programs import free_port, running, wait_for

ROOT = Path(__file__).parents[2]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.port, self._stack = folder, free_port(), stack
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.workers = {}

    def start_scheduler(self):
        where = ["--port", self.port, "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = self._run("dask_scheduler", "scheduler", where, self.port)

    def start_workers(self, count):
        for _ in range(count):
            name = f"worker-{len(self.workers)}"
            options = [self.address, "--no-nanny", "--nthreads", 1, "--name", name]
            options += ["--local-directory", self.folder / name]
            process = self._run("dask_worker", name, [*options, "--dashboard-address", "127.0.0.1:0"])
            self.workers[process.pid] = process
        for i in range(len(self.workers)):
            wait_for(lambda i=i: "Registered to" in (self.folder / f"worker-{i}.log").read_text(), 120)

    def jobs(self):
        """The worker of each job under way."""
        with Client(self.address, set_as_default=False) as client:
            known, processes = client.scheduler_info()["workers"], list(self.workers.values())
            return [
                processes[int(known[address]["name"].removeprefix("worker-"))]
                for address, jobs in client.processing().items()
                for _ in jobs
            ]

    def _run(self, module, name, options, port=None):
        command = [sys.executable, "-m", f"distributed.cli.{module}", "--host", "127.0.0.1", "--no-dashboard", *options]
        return self._stack.enter_context(running(command, self.folder / f"{name}.log", port, cwd=ROOT))


@contextmanager
def dask_cluster(folder, workers=2):
    with ExitStack() as stack:
        cluster = Cluster(folder, stack)
        cluster.start_scheduler()
        cluster.start_workers(workers)
        yield cluster


def stall_once(flag, job):
    """The first worker to get here writes its process id to `flag` and waits to be killed."""
    with suppress(FileExistsError):
        flag.symlink_to(str(os.getpid()))
        time.sleep(600)
    return job()


def stalled_worker(flag):
    return int(str(wait_for(flag.readlink, 200, "a job to start")))


def describe(array):
    return os.getpid(), array.flags.writeable, np.sum(array), {pool["num_threads"] for pool in threadpool_info()}
