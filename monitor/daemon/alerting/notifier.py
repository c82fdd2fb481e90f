"""Alerts on their way to every destination that the settings name."""

import socket
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock

from connectors.core import times
from monitor.alerts.alert import Alert
from monitor.outputs.notify.deliveries import DeliveryLog
from monitor.outputs.notify.destination import Destination
from monitor.outputs.notify.notice import DEAF, DROPPED, Key, Notice, sensor_notice
from monitor.outputs.notify.sender import Sender
from monitor.store.reader import StoreReader

DEAF_SECONDS = 300.0
"""For how long the daemon's own problems must last before they page."""
DEAF_SUMMARY = "grangerd cannot do its job"


class Notifier:
    """Safe to use from any thread. It sends nothing before the first `switch_to`."""

    def __init__(self, folder: Path) -> None:
        self.senders: tuple[Sender, ...] = ()
        self._deliveries = DeliveryLog(folder, partial(_stored_notices, StoreReader(folder)))
        self._unhealthy_since: float | None = None
        self._deaf = next((one for one in self._deliveries.firing() if one.kind == DEAF), None)
        self._lock = Lock()

    def switch_to(self, destinations: Sequence[Destination]) -> None:
        """One whose address stays keeps its sender, which may be in the middle of a message."""
        with self._lock:
            self._deliveries.set_destinations(destinations)
            old, senders = {sender.destination.address: sender for sender in self.senders}, []
            for destination in destinations:
                if not (sender := old.pop(destination.address, None)):
                    sender = Sender(destination, self._deliveries)
                    sender.start()
                sender.destination = destination
                sender.wake()
                senders.append(sender)
            self.senders = tuple(senders)
        for sender in old.values():
            sender.stop()

    def update(self, alerts: Iterable[Alert]) -> None:
        """Fire, reword or end them."""
        self._update(map(sensor_notice, alerts))

    def report_problems(self, problems: Sequence[str], *, explained: bool = False) -> None:
        """Page about the daemon's own lasting problems, unless they are `explained` by an alert that is firing."""
        self._deliveries.save_if_behind()
        if not problems:
            if self._deaf:
                self._update([replace(self._deaf, resolved=times.now())])
            self._unhealthy_since = self._deaf = None
            return
        if explained or self._unhealthy_since is None:
            self._unhealthy_since = time.monotonic()
        if self._deaf or (not explained and time.monotonic() - self._unhealthy_since >= DEAF_SECONDS):
            deaf = self._deaf or Notice(series=socket.gethostname(), kind=DEAF, fired=times.now(), summary="")
            self._deaf = replace(deaf, summary=f"{DEAF_SUMMARY}: {'; '.join(problems)}")
            self._update([self._deaf])

    def problems(self) -> Iterator[str]:
        senders = self.senders
        working = {sender.destination.failure for sender in senders if not sender.trouble}
        troubles = {sender.destination.failure: sender.trouble for sender in reversed(senders)}
        return (f"{failure}: {trouble}" for failure, trouble in troubles.items() if failure not in working)

    def stop(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for sender in self.senders:
            sender.stop()
        for sender in self.senders:
            sender.join(max(0, deadline - time.monotonic()))

    def _update(self, notices: Iterable[Notice]) -> None:
        with self._lock:
            if self._deliveries.update(notices):
                for sender in self.senders:
                    sender.wake()


def _stored_notices(reader: StoreReader, keys: Collection[Key]) -> Iterator[Notice]:
    stored = {one.key: one for one in reader.alerts(firing=True)} if keys else {}
    for series in {key[0] for key in keys if key not in stored}:
        stored |= {one.key: one for one in reader.alerts(series)}
    for series, kind, fired in keys:
        if alert := stored.get((series, kind, fired)):
            yield sensor_notice(alert)
        elif kind == DEAF:  # the next report of problems rewords or ends it
            yield Notice(series=series, kind=kind, fired=fired, summary=DEAF_SUMMARY)
        else:
            summary = f"{series} had an alert that is no longer stored."
            yield Notice(series=series, kind=kind, fired=fired, summary=summary, resolved=times.now(), ended_by=DROPPED)
