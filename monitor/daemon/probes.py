"""Trying, all at once, everything that the settings connect to."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from connectors.core.exceptions import InputError
from connectors.core.secrets import redact
from connectors.core.source import SourceHealth
from monitor.config import Config
from monitor.config.destinations import notifier_tables
from monitor.config.schema import SourceSettings
from monitor.daemon.feeds import make_source
from monitor.executors import make_executor
from monitor.outputs.notify.destination import DeliveryError, Destination


def probe_all(config: Config) -> list[tuple[str, SourceHealth]]:
    probes = [(source.label, partial(_source, source, config)) for source in config.sources]
    if config.scheduler:
        probes.append((redact(config.scheduler), partial(_scheduler, config.scheduler)))
    with ThreadPoolExecutor(16) as pool:
        outcomes = pool.map(lambda named: (named[0], _outcome(named[1])), probes)
        notifiers = try_destinations(config, lambda destination: destination.probe())
        return [*outcomes, *notifiers]


def try_destinations(config: Config, attempt: Callable[[Destination], str]) -> list[tuple[str, SourceHealth]]:
    """The outcome at each, all tried at once. A table that cannot be used keeps no other from being tried."""

    def outcome(destination: Destination) -> tuple[str, SourceHealth]:
        try:
            return destination.name, SourceHealth(True, attempt(destination))
        except DeliveryError as error:
            return destination.name, SourceHealth(False, str(error))

    usable, unusable = [], []
    for key, table, context in notifier_tables(config):
        try:
            usable += table.destinations(context)
        except InputError as error:  # such as a systemd credential, outside the unit
            unusable.append((f"{key[0]} {context.number}", SourceHealth(False, str(error))))
    with ThreadPoolExecutor(16) as pool:
        return [*pool.map(outcome, usable), *unusable]


def _outcome(probe: Callable[[], SourceHealth]) -> SourceHealth:
    try:
        return probe()
    except InputError as error:  # such as a systemd credential, outside the unit
        return SourceHealth(False, str(error))


def _source(settings: SourceSettings, config: Config) -> SourceHealth:
    return make_source(settings, config, "check").probe()


def _scheduler(address: str) -> SourceHealth:
    with make_executor(address):
        return SourceHealth(True)
