"""A trial alert, to prove the route from here to a person."""

from concurrent.futures import ThreadPoolExecutor

from connectors import times
from connectors.http import HttpError
from connectors.source import Health
from connectors.times import MINUTE, iso
from monitor.notify.notice import ALERT_NAME, Notice
from monitor.notify.settings import AlertmanagerSettings
from monitor.notify.target import Target

LASTS = 6 * MINUTE
"""Longer than the default group_interval, for which it may wait behind other alerts of its group."""


def send_trial(settings: AlertmanagerSettings, series: str, link: str) -> list[tuple[str, Health]]:
    """For each instance: whether it took the alert, and where it routed it."""
    now = times.now()
    # Its own label keeps it apart from any real alert, and from an earlier trial that would hide it as a repeat.
    labels = {"alertname": ALERT_NAME, "series": series, "kind": "test", "trial": iso(now)}
    notice = Notice(labels, {"summary": "This is a trial alert from grangerd. Nothing is wrong."}, link, now)
    brief = settings.model_copy(update={"hold": LASTS})

    def send(target: Target) -> tuple[str, Health]:
        try:
            if refused := target.send([notice]):
                return target.name, Health(False, refused[0][1])
        except HttpError as error:
            return target.name, Health(False, str(error).removeprefix(f"{target.name}: "))
        return target.name, Health(True, target.route_of("trial", labels["trial"]))

    with ThreadPoolExecutor() as pool:
        return list(pool.map(send, [Target(url, brief) for url in settings.urls]))
