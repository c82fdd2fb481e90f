"""Running refits on the executor, none for longer than the time-out."""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol

from connectors.core import times
from connectors.core.times import SECOND, format_duration
from monitor.daemon.scoring import compiling
from monitor.executors import cores, make_executor

log = logging.getLogger(__name__)

THREADS = 2 if cores() > 2 else 1
"""A core is left to ingestion and scrapes, and each refit under way adds to the daemon's peak memory."""
REST = 4
"""A group is not scored while it waits for a refit. After one fails, it goes without for this many times the wait."""


class Work(Protocol):
    @property
    def group(self) -> str: ...

    def run(self) -> Any: ...


@dataclass(slots=True)
class _Job:
    refit: Work
    began: float
    running: bool = False


def _timed(refit: Work) -> tuple[Any, float]:
    began = time.perf_counter()
    return refit.run(), time.perf_counter() - began


class Refits:
    """Used by one thread; its counts may be read by any."""

    def __init__(self, scheduler: str | None, timeout: int) -> None:
        self.scheduler, self.timeout = scheduler, timeout
        self.last: int | None = None
        self.seconds = 0.0
        self.failures_in_a_row = 0
        self.trouble = ""
        """Why the latest failed."""
        self._executor: Executor | None = None
        self._jobs: dict[Future[tuple[Any, float]], _Job] = {}
        self._resting_until: dict[str, float] = {}
        self._skipped: list[Work] = []

    def __len__(self) -> int:
        return len(self._jobs) + len(self._skipped)

    def submit(self, refits: Iterable[Work]) -> None:
        broken = False
        for refit in refits:
            if broken or time.monotonic() < self._resting_until.get(refit.group, 0):
                self._skipped.append(refit)
                continue
            job = _Job(refit, time.monotonic())
            try:
                self._executor = self._executor or make_executor(self.scheduler, THREADS)
                self._jobs[self._executor.submit(_timed, refit)] = job
            except Exception as error:  # an absent scheduler is tried once, not once for each group
                self._failed(job, str(error))
                self._skipped.append(refit)
                self._drop_executor()  # a pool in which a thread failed to start refuses work for good
                broken = True

    def wait(self, seconds: float) -> None:
        """Return when a refit has ended, or after `seconds`."""
        if not self._skipped:
            wait(self._jobs, seconds, FIRST_COMPLETED)

    def collect(self) -> list[tuple[Any, Any]]:
        """The refits that have ended, each with its result, or with None if it failed or took too long."""
        ended: list[tuple[Any, Any]] = [(refit, None) for refit in self._skipped]
        self._skipped, hung = [], False
        for future, job in list(self._jobs.items()):
            if future.done():
                result = self._result(job, future)
            elif not job.running:  # time in the queue does not count
                job.running, job.began = future.running(), time.monotonic()
                continue
            elif compiling.seconds_since(job.began) * SECOND > self.timeout:
                self._failed(job, f"no result within {format_duration(self.timeout)}")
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
        self._jobs, self._skipped = {}, []
        self._drop_executor()

    def _result(self, job: _Job, future: Future[tuple[Any, float]]) -> Any:
        try:
            result, seconds = future.result()
        except Exception as error:
            self._failed(job, f"{type(error).__name__}: {error}")
            return None
        self.last, self.failures_in_a_row = times.now(), 0
        self.seconds += seconds
        return result

    def _failed(self, job: _Job, why: str) -> None:
        if why != self.trouble or not self.failures_in_a_row:
            log.warning("a refit failed, and the last good model stays: %s", why)
        self.trouble = why
        self.failures_in_a_row += 1
        self._resting_until[job.refit.group] = time.monotonic() + REST * compiling.seconds_since(job.began)

    def _drop_executor(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(wait=False)
