"""Running refits on the executor, none for longer than the time-out."""

import logging
import os
import time
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol

from connectors import times
from connectors.times import SECOND, format_duration
from monitor.daemon.compiling import Compiler
from monitor.executors import make_executor

log = logging.getLogger(__name__)


class Work(Protocol):
    def run(self) -> Any: ...


@dataclass(slots=True)
class _Job:
    refit: Work
    began: float | None = None


def _timed(refit: Work) -> tuple[Any, float]:
    began = time.perf_counter()
    return refit.run(), time.perf_counter() - began


class Refits:
    """Used by one thread; its counts may be read by any."""

    def __init__(self, scheduler: str | None, timeout: int, compiler: Compiler) -> None:
        self.scheduler, self.timeout = scheduler, timeout
        self.last: int | None = None
        self.seconds = 0.0
        self.failures_in_a_row = 0
        self.trouble = ""
        """Why the latest failed."""
        self._compiler = compiler
        self._executor: Executor | None = None
        self._jobs: dict[Future[tuple[Any, float]], _Job] = {}

    def __len__(self) -> int:
        return len(self._jobs)

    def submit(self, refits: Iterable[Work]) -> None:
        broken: Exception | None = None
        for refit in refits:
            if not broken:  # an unreachable scheduler is tried once, not once for each group
                try:
                    # One core is left to ingestion and scrapes.
                    threads = min(4, max(1, (os.cpu_count() or 1) - 1))
                    self._executor = self._executor or make_executor(self.scheduler, threads)
                    future = self._executor.submit(_timed, refit)
                except Exception as error:
                    broken = error
                    self._drop_executor()
            if broken:
                future = Future()
                future.set_exception(broken)
            self._jobs[future] = _Job(refit)

    def wait(self, seconds: float) -> None:
        """Return when a refit has ended, or after `seconds`."""
        wait(self._jobs, seconds, FIRST_COMPLETED)

    def collect(self) -> list[tuple[Any, Any]]:
        """The refits that have ended, each with its result, or with None if it failed or took too long."""
        ended, hung = [], False
        for future, job in list(self._jobs.items()):
            if job.began is None and future.running():
                job.began = time.monotonic()
            if future.done():
                result = self._result(future)
            elif job.began is not None and self._compiler.seconds_since(job.began) * SECOND > self.timeout:
                self._failed(f"no result within {format_duration(self.timeout)}")
                result, hung = None, True
            else:
                continue
            del self._jobs[future]
            ended.append((job.refit, result))
        if hung and not self.scheduler:  # a thread cannot be stopped: leave it behind, and move its queue
            waiting = [self._jobs.pop(future).refit for future in list(self._jobs) if future.cancel()]
            self._drop_executor()
            self.submit(waiting)
        return ended

    def abandon(self) -> None:
        """Forget what is under way. The next refit gets a new executor."""
        for future in self._jobs:
            future.cancel()
        self._jobs.clear()
        self._drop_executor()

    def _result(self, future: Future[tuple[Any, float]]) -> Any:
        try:
            result, seconds = future.result()
        except Exception as error:
            self._failed(f"{type(error).__name__}: {error}")
            return None
        self.last, self.failures_in_a_row = times.now(), 0
        self.seconds += seconds
        return result

    def _failed(self, why: str) -> None:
        if why != self.trouble or not self.failures_in_a_row:
            log.warning("a refit failed, and the last good model stays: %s", why)
        self.trouble = why
        self.failures_in_a_row += 1

    def _drop_executor(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(wait=False)
