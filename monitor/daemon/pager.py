"""Alerts on their way to every Alertmanager instance, if any is set."""

import socket
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from connectors import times
from monitor.alerts.alert import Alert
from monitor.config import Config
from monitor.notify.notice import Notice, sensor_notice
from monitor.notify.pusher import Pusher
from monitor.web.links import series_path

DEAF_SECONDS = 300.0
"""For how long the daemon's own problems must last before they page."""


class Pager:
    def __init__(self, config: Config) -> None:
        settings = config.alertmanager
        self.pushers = [Pusher(url, settings) for url in settings.urls] if settings else []
        self._pages = config.web.public_url
        self._unwell_since: float | None = None
        self._deaf: Notice | None = None

    def take_over(self, earlier: "Pager") -> None:
        """Carry on its alert about the daemon's own problems, which nothing else would resolve."""
        self._unwell_since, self._deaf = earlier._unwell_since, earlier._deaf
        if self._deaf:
            self._push([self._deaf])

    def start(self) -> None:
        for pusher in self.pushers:
            pusher.start()

    def page(self, alerts: Iterable[Alert]) -> None:
        """Fire or resolve."""
        self._push(
            [
                sensor_notice(one, self._pages + ("/alerts" if one.members else series_path(one.series)))
                for one in alerts
            ]
        )

    def page_problems(self, problems: Sequence[str]) -> None:
        """Without Prometheus's rules, nobody else would say that the daemon is deaf."""
        if not problems:
            if self._deaf:
                self._push([replace(self._deaf, resolved=times.now())])
            self._unwell_since = self._deaf = None
            return
        self._unwell_since = self._unwell_since or time.monotonic()
        if time.monotonic() - self._unwell_since >= DEAF_SECONDS:
            deaf = Notice(
                {"alertname": "GrangerdDeaf", "severity": "critical", "instance": socket.gethostname()},
                {"summary": f"grangerd cannot do its job: {'; '.join(problems)}", "url": self._pages},
                self._pages,
                self._deaf.fired if self._deaf else times.now(),
            )
            if deaf != self._deaf:
                self._deaf = deaf
                self._push([deaf])

    def stop(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for pusher in self.pushers:
            pusher.stop()
        for pusher in self.pushers:
            pusher.join(max(0, deadline - time.monotonic()))

    def _push(self, notices: Sequence[Notice]) -> None:
        for pusher in self.pushers:
            pusher.update(notices)
