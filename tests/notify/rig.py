"""The daemon's alert log and notifier on a real store, with the test in the engine's place."""

from contextlib import contextmanager
from dataclasses import replace

from connectors.core.times import MINUTE, now
from monitor.alerts.alert import Alert
from monitor.config import Config
from monitor.config.destinations import destinations
from monitor.daemon.alerting.alert_log import AlertLog
from monitor.daemon.alerting.notifier import Notifier
from monitor.store.writer import Store


def alert(series="weir/level", **changes):
    fired = now() // 1000 * 1000 - MINUTE
    plain = Alert(series, "dependency", fired, fired - MINUTE, None, 1.9, 1.5, "m", ("mill/level",), (), (), "High.")
    return replace(plain, **changes)


def ended(one, by=""):
    return replace(one, resolved=now(), ended_by=by)


class Alerting:
    def __init__(self, store, **tables):
        self.store, self.notifier = store, Notifier(store.folder)
        self.log = AlertLog(store, self.notifier)
        self.configure(**tables)

    def configure(self, **tables):
        self.notifier.switch_to(destinations(Config(web={"url": "http://127.0.0.1:1/g"}, **tables)))

    @property
    def sender(self):
        return self.notifier.senders[0]

    def step(self, *alerts, at=None):
        """The engine fires, rewords or ends these, and leaves the other open ones as they are."""
        latest = {one.key: one for one in (*self.log.firing, *alerts)}
        still_open = [one for one in latest.values() if one.resolved is None]
        return self.log.update(alerts, still_open, still_open, at or now())


@contextmanager
def alerting(folder, **tables):
    with Store(folder / "state") as store:
        running = Alerting(store, **tables)
        try:
            yield running
        finally:
            running.log.store_wording()
            running.notifier.stop(60)
