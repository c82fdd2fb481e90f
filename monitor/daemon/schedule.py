"""The daemon's recurring jobs."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger


class _Every(BaseTrigger):
    """IntervalTrigger lists every turn that it missed, which takes hours when the clock is set from 1970 to today."""

    def __init__(self, interval: int) -> None:
        self.interval = timedelta(milliseconds=interval)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self.interval


class Schedule:
    """A job that is late runs once, however many turns it missed, and never beside itself."""

    def __init__(self) -> None:
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._with_thread: set[str] = set()

    def start(self) -> None:
        self._scheduler.start()

    def every(self, name: str, interval: int, job: Callable[[], object], first: int | None = None) -> None:
        """Add or replace the job `name`. It first runs after `first` milliseconds, by default one interval."""
        if name not in self._with_thread:  # so that no job ever waits for another
            self._with_thread.add(name)
            self._scheduler.add_executor(ThreadPoolExecutor(1, {"thread_name_prefix": name}), name)
        start = datetime.now(UTC) + timedelta(milliseconds=interval if first is None else first)
        self._scheduler.add_job(
            job, _Every(interval), id=name, name=name, executor=name, next_run_time=start, replace_existing=True
        )

    def cancel(self, name: str) -> None:
        if self._scheduler.get_job(name):
            self._scheduler.remove_job(name)

    def clock_jumped(self) -> None:
        """APScheduler plans by the wall clock: set back an hour, it would do nothing for an hour."""
        for job in self._scheduler.get_jobs():
            job.modify(next_run_time=min(job.next_run_time, datetime.now(UTC) + job.trigger.interval))

    def stop(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
