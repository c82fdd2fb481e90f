"""A writer for tests to kill. It resumes from its cursor and prints the number of each commit once that is done.

With `each-step`, for every number n on its input, a child writes in the subfolder n and kills itself at the nth step
that touches the disk.
"""

import itertools
import os
import signal
import sqlite3
import sys
from pathlib import Path

from monitor.store import writer
from monitor.store.writing import upkeep
from tests.support.stores import NOW, alert, readings


def batch(number):
    """Each commit has a late reading too, so that segments overlap and are merged."""
    return [("live", NOW + 10 * number + i, float(number)) for i in range(10)] + [("late", NOW + number, 0.5)]


def die_at(step):
    steps = itertools.count(1)

    def tick():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(function):
        return lambda *arguments, **keywords: (tick(), function(*arguments, **keywords))[1]

    def connect(*arguments, real=sqlite3.connect, **keywords):
        connection = real(*arguments, **keywords)
        connection.set_trace_callback(lambda statement: statement.strip().startswith("COMMIT") and tick())
        return connection

    os.fsync, os.replace, os.unlink, sqlite3.connect = (
        watched(os.fsync),
        watched(os.replace),
        watched(os.unlink),
        connect,
    )


def write(folder, commits=None):
    upkeep.SEGMENT_READINGS = 600
    with writer.Store(folder) as store:
        for number in itertools.islice(itertools.count(int(store.cursors("test").get("next", 0))), commits):
            assert store.append(readings(*batch(number)), "test", {"next": str(number + 1)}) is not None
            print(number, flush=True)
            if commits or number % 10 == 0:
                store.compact()
                assert store.save_engine(str(number).encode(), [alert(fired=number)])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if sys.argv[2:] != ["each-step"]:
        write(folder)
    import polars  # noqa: F401  (imported once, used only after each fork)

    for line in sys.stdin:
        if (child := os.fork()) == 0:
            die_at(int(line))
            write(folder / line.strip(), commits=2)
            os._exit(0)
        print("exit", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
