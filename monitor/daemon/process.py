"""The main thread: signals, systemd's notifications and the watchdog."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, NoReturn

from monitor import allocator
from monitor.config import Config
from monitor.daemon.host import systemd
from monitor.daemon.host.logs import start_logging

if TYPE_CHECKING:
    from monitor.daemon.service import Daemon


def serve(
    config: Config, reread: Callable[[], Config] | None = None, started: Callable[["Daemon"], None] | None = None
) -> None:
    """Run the daemon until a signal stops it. SIGHUP calls `reread`; without one it stops the daemon too."""
    signals: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.put(number))
    start_logging()
    allocator.keep_freed()
    allocator.keep_none_in_polars()
    from monitor.daemon.service import Daemon  # slow, so only once an early signal can do no harm

    daemon = Daemon(config)
    watchdog = systemd.watchdog_seconds()
    try:
        daemon.start()
        systemd.tell("READY=1")
        if started:
            started(daemon)
        while True:
            daemon.check_clock()
            if watchdog and not daemon.stuck(watchdog / 2):
                systemd.tell("WATCHDOG=1")
            with suppress(Empty):
                if signals.get(timeout=min(1, (watchdog or 4) / 4)) != signal.SIGHUP or not reread:
                    return
                systemd.tell("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
                daemon.reload(reread)
                systemd.tell("READY=1")
    finally:
        systemd.tell("STOPPING=1")
        daemon.stop()


def leave() -> NoReturn:
    """Exit at once. Everything is stored by now, and Python would wait for a refit that may never end."""
    logging.shutdown()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(0)
