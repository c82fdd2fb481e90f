"""Keeping every Alertmanager instance told of the current alerts."""

import logging
import time
from collections.abc import Iterable
from threading import Event, Lock, Thread

from connectors.http import HttpError
from connectors.times import SECOND
from monitor.notify.notice import Notice
from monitor.notify.settings import AlertmanagerSettings
from monitor.notify.target import Target

log = logging.getLogger(__name__)

RETRY_SECONDS = 5.0
RESOLVED_SECONDS = 300.0
"""How long the API asks clients to repeat a resolved alert."""


class Pusher:
    """Pushes to one instance from a thread of its own, so that a hung instance delays no other.

    Alertmanager forgets its alerts when it restarts, so the whole state is sent every time.
    """

    def __init__(self, url: str, settings: AlertmanagerSettings) -> None:
        self._target = Target(url, settings)
        self._settings = settings
        self.name = self._target.name
        self.succeeded = self.failed = 0
        self.trouble = ""
        """Why the last push did not arrive."""
        self._notices: dict[object, tuple[Notice, float]] = {}
        self._refusal = ""
        self._lock, self._wake = Lock(), Event()
        self._stopping = False
        self._thread = Thread(target=self._run, name="alertmanager", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def update(self, notices: Iterable[Notice]) -> None:
        with self._lock:
            for notice in notices:
                known = self._notices.get(notice.identity)
                # The end of an earlier alert must not resolve a later one with the same labels.
                if not known or notice.resolved is None or notice.fired >= known[0].fired:
                    self._notices[notice.identity] = notice, time.monotonic()
                    self._wake.set()

    def stop(self) -> None:
        """Make a last push. Firing alerts stay firing: a restart is no recovery."""
        self._stopping = True
        self._wake.set()

    def join(self, seconds: float) -> None:
        if self._thread.is_alive():
            self._thread.join(seconds)

    def _run(self) -> None:
        resend = self._settings.resend / SECOND
        while True:
            self._wake.clear()
            last = self._stopping
            self._push()
            if last:
                return
            self._wake.wait(min(resend, RETRY_SECONDS) if self.trouble else resend)

    def _push(self) -> None:
        with self._lock:
            notices = [notice for notice, _ in self._notices.values()]
        if not notices:
            self.trouble = ""
            return
        began = time.monotonic()
        try:
            refused = self._target.send(notices)
        except HttpError as error:
            if not self.trouble:
                log.warning("cannot push alerts, and will keep trying: %s", error)
            self.trouble = str(error)
            self.failed += 1
            self._forget_resolved(began - self._settings.hold / SECOND)  # these have expired there anyway
            return
        if self.trouble:
            log.info("%s takes alerts again", self.name)
        self.trouble = ""
        self._forget_resolved(began - RESOLVED_SECONDS)
        refusal = f"{refused[0][0].annotations['summary']} ({refused[0][1]})" if refused else ""
        if refusal and refusal != self._refusal:
            log.warning("%s refused %d alert(s), first: %s", self.name, len(refused), refusal)
        self._refusal = refusal
        self.failed += bool(refused)
        self.succeeded += not refused

    def _forget_resolved(self, before: float) -> None:
        with self._lock:
            self._notices = {
                identity: (notice, given)
                for identity, (notice, given) in self._notices.items()
                if notice.resolved is None or given > before
            }
