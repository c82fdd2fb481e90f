"""Scheduled re-clustering, in a process of its own at low priority, so that it takes neither the GIL nor memory."""

import json
import logging
import os
import pickle
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import Any

from connectors.core import times
from connectors.core.exceptions import InputError
from connectors.core.times import MINUTE
from monitor.config import Config

log = logging.getLogger(__name__)

LONGEST_SECONDS = 6 * 3600


class Reclusterer:
    def __init__(self, state_dir: Path) -> None:
        self._result = state_dir / "clusters" / "clusters.json"
        self._read: tuple[int | None, dict[str, Any] | None] = None, None
        self._child: Popen[bytes] | None = None
        self._stopped = False

    def first_wait(self, every: int) -> int:
        """Counted from the last result, so that restarts neither repeat the work nor put it off for ever."""
        due = (self._written() or 0) + every - times.now()
        return min(every, max(due, MINUTE))

    def run(self, config: Config) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        with Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=PIPE, process_group=0) as child:
            self._child = child
            if self._stopped:
                child.kill()
            try:
                said = child.communicate(pickle.dumps(config), LONGEST_SECONDS)[1].decode(errors="replace").strip()
            except TimeoutExpired:
                child.kill()
                said = "it took too long"
        if child.returncode == 0 and (result := self.latest()):
            log.info("re-clustered: %d clusters, %d records moved", len(result["clusters"]), len(result["moved"]))
        elif not self._stopped:
            log.warning("re-clustering failed: %s", said.rpartition("\n")[2] or f"exit status {child.returncode}")

    def stop(self) -> None:
        self._stopped = True
        if self._child:
            self._child.kill()

    def latest(self) -> dict[str, Any] | None:
        """The latest result, whether the daemon, the timer or a user made it."""
        if (written := self._written()) != self._read[0]:
            try:
                self._read = written, json.loads(self._result.read_bytes())
            except (OSError, ValueError):
                self._read = written, None
        return self._read[1]

    def _written(self) -> int | None:
        try:
            return self._result.stat().st_mtime_ns // 1_000_000
        except OSError:
            return None


if __name__ == "__main__":
    os.nice(19)
    from monitor.analysis.clustering.job import recluster

    try:
        recluster(pickle.load(sys.stdin.buffer))
    except InputError as error:
        sys.exit(str(error))
