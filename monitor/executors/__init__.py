"""Where refits, backtests and clustering run: on threads here, or on a Dask cluster."""

import os
from concurrent.futures import Executor, ThreadPoolExecutor
from importlib.util import find_spec

from connectors.core.exceptions import InputError


def cores() -> int:
    """Those that this process may use, which in a container can be few of the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def make_executor(scheduler: str | None = None, threads: int | None = None) -> Executor:
    """An executor on the Dask scheduler at that address, or else on `threads` threads, by default one a core."""
    if scheduler is None:
        return _Threads(threads or cores())
    if find_spec("distributed") is None:
        raise InputError("a scheduler needs the dask extra: install grangerd[dask] in place of grangerd")
    from monitor.executors.remote import DaskExecutor

    return DaskExecutor(scheduler)


class _Threads(ThreadPoolExecutor):
    """Keeps native pools at one thread while it lives: the jobs are the parallel work, and sums keep their order."""

    def __init__(self, threads: int) -> None:
        from threadpoolctl import ThreadpoolController

        # OpenMP keeps its limit per thread; BLAS, per process.
        pools = ThreadpoolController()
        super().__init__(threads, "job", initializer=lambda: pools.limit(limits=1, user_api="openmp"))
        self._limits = pools.limit(limits=1)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        self._limits.restore_original_limits()
