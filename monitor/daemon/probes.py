"""Trying, all at once, everything that the settings connect to."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from connectors.errors import InputError
from connectors.secrets import redact
from connectors.source import Health, Source
from monitor.config import Config
from monitor.config.schema import source_title
from monitor.daemon.sources import make_source
from monitor.executors import make_executor
from monitor.notify.target import Target

Maker = Callable[[], "Source | Target | _Scheduler"]


class _Scheduler:
    def __init__(self, address: str) -> None:
        self._address = address

    def probe(self) -> Health:
        with make_executor(self._address):
            return Health(True)


def probe_all(config: Config) -> list[tuple[str, Health]]:
    ends: list[tuple[str, Maker]] = [
        (source_title(settings), partial(make_source, settings, config, "check")) for settings in config.sources
    ]
    if alertmanager := config.alertmanager:
        ends += [(redact(url), partial(Target, url, alertmanager)) for url in alertmanager.urls]
    if config.scheduler:
        ends.append((redact(config.scheduler), partial(_Scheduler, config.scheduler)))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda end: (end[0], _probe(end[1])), ends))


def _probe(make: Maker) -> Health:
    try:
        return make().probe()
    except InputError as error:  # such as a systemd credential, outside the unit
        return Health(False, str(error))
