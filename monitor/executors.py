"""Where refits, backtests and clustering run: on threads here, or on a Dask cluster."""

import os
from concurrent.futures import Executor, ThreadPoolExecutor


def make_executor(scheduler: str | None = None, threads: int | None = None) -> Executor:
    return ThreadPoolExecutor(threads or os.cpu_count(), thread_name_prefix="fit")
