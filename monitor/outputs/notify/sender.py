"""Delivering to one destination from a thread of its own, so that one that hangs delays no other."""

import logging
import time
from threading import Condition, Thread

from monitor.outputs.notify.deliveries import DeliveryLog
from monitor.outputs.notify.destination import DeliveryError, Destination, PartlyDeliveredError
from monitor.outputs.notify.notice import Notice
from monitor.outputs.notify.pacing import SendTimer

log = logging.getLogger(__name__)

REPEAT_ENDED_SECONDS = 300.0
"""For how long a destination that forgets is sent an alert's end again."""


class Sender:
    def __init__(self, destination: Destination, deliveries: DeliveryLog) -> None:
        self.destination = destination
        """A reload may put another with the same address here."""
        self.succeeded = self.failed = 0
        self.trouble = ""
        """Why the last attempt failed."""
        self._deliveries = deliveries
        self._timer = SendTimer()
        self._ended: list[tuple[float, Notice]] = []
        self._changed = Condition()
        self._stopping = False
        self._thread = Thread(target=self._run, name="notify", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Something fired or ended."""
        with self._changed:
            self._timer.changed(time.monotonic())
            self._changed.notify()

    def stop(self) -> None:
        """Send what is waiting, and end. Firing alerts stay firing: a restart is no recovery."""
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def join(self, seconds: float) -> None:
        if self._thread.is_alive():
            self._thread.join(seconds)

    def _run(self) -> None:
        last = False
        while not last:
            with self._changed:
                while not self._stopping and (wait := self._timer.due(self.destination.pacing) - time.monotonic()) > 0:
                    self._changed.wait(min(wait, 3600))
                last = self._stopping
                self._timer.began(time.monotonic())
            if not (last and self._timer.retry):  # an attempt that the exit cuts short might arrive unrecorded
                self._attempt(self.destination)

    def _attempt(self, destination: Destination) -> None:
        owed = self._deliveries.owed(destination)
        notices = self._whole_state(owed) if destination.pacing.resend else owed
        if not notices:
            if self._timer.retry or destination.pacing.resend:
                self._timer.retry, self.trouble = 0, ""
            return
        error = _send(destination, notices)
        now = time.monotonic()
        if error is None or isinstance(error, PartlyDeliveredError):
            self._deliveries.delivered(destination, owed)
            self._timer.succeeded(now)
            if destination.pacing.resend:
                self._ended += [(now, notice) for notice in owed if notice.resolved is not None]
        else:
            self._timer.failed(now, destination.pacing)
        if error and not self.trouble:
            log.warning("cannot send alerts to %s: %s", destination.name, error)
        elif self.trouble and not error:
            log.info("%s takes alerts again", destination.name)
        self.trouble = str(error or "")
        self.failed += bool(error)
        self.succeeded += not error

    def _whole_state(self, owed: list[Notice]) -> list[Notice]:
        self._ended = [one for one in self._ended if one[0] > time.monotonic() - REPEAT_ENDED_SECONDS]
        notices = [*self._deliveries.firing(), *(notice for _, notice in self._ended), *owed]
        return list({notice.key: notice for notice in notices}.values())


def _send(destination: Destination, notices: list[Notice]) -> DeliveryError | None:
    try:
        destination.send(notices)
    except DeliveryError as error:
        return error
    except Exception as error:  # the thread must live on, and the error's text may quote a secret
        return DeliveryError(f"unexpected {type(error).__name__}")
    return None
