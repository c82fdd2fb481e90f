"""Trying, all at once, everything that the settings connect to."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from connectors.errors import InputError
from connectors.secrets import redact
from connectors.source import Health
from monitor.config import Config
from monitor.config.schema import SourceSettings
from monitor.daemon.sources import make_source
from monitor.executors import make_executor
from monitor.notify.settings import AlertmanagerSettings
from monitor.notify.target import Target


def probe_all(config: Config) -> list[tuple[str, Health]]:
    probes = [(source.label, partial(_source, source, config)) for source in config.sources]
    if alertmanager := config.alertmanager:
        probes += [(redact(url), partial(_alertmanager, url, alertmanager)) for url in alertmanager.urls]
    if config.scheduler:
        probes.append((redact(config.scheduler), partial(_scheduler, config.scheduler)))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda named: (named[0], _outcome(named[1])), probes))


def _outcome(probe: Callable[[], Health]) -> Health:
    try:
        return probe()
    except InputError as error:  # such as a systemd credential, outside the unit
        return Health(False, str(error))


def _source(settings: SourceSettings, config: Config) -> Health:
    return make_source(settings, config, "check").probe()


def _alertmanager(url: str, settings: AlertmanagerSettings) -> Health:
    return Target(url, settings).probe()


def _scheduler(address: str) -> Health:
    with make_executor(address):
        return Health(True)
