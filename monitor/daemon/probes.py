"""Trying, all at once, everything that the settings connect to."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from connectors.core.exceptions import InputError
from connectors.core.secrets import redact
from connectors.core.settings import SourceSettings
from connectors.core.source import SourceHealth
from monitor.config import Config
from monitor.config.destinations import notifier_tables
from monitor.daemon.feeds import make_source
from monitor.executors import make_executor
from monitor.outputs.notify.destination import DeliveryError, Destination


class Outcome(NamedTuple):
    name: str
    ok: bool
    detail: str = ""


def probe_all(config: Config) -> list[Outcome]:
    probes = [(source.label, partial(_source, source, config)) for source in config.sources]
    if config.scheduler:
        probes.append((redact(config.scheduler), partial(_scheduler, config.scheduler)))
    with ThreadPoolExecutor(16) as pool:
        outcomes = pool.map(lambda named: _outcome(*named), probes)
        notifiers = try_destinations(config, lambda destination: destination.probe())
        return [*outcomes, *notifiers]


def try_destinations(config: Config, attempt: Callable[[Destination], str]) -> list[Outcome]:
    """The outcome at each, all tried at once. A table that cannot be used keeps no other from being tried."""

    def outcome(destination: Destination) -> Outcome:
        try:
            return Outcome(destination.name, True, attempt(destination))
        except DeliveryError as error:
            return Outcome(destination.name, False, str(error))

    usable, unusable = [], []
    for key, table, context in notifier_tables(config):
        try:
            usable += table.destinations(context)
        except InputError as error:  # such as a systemd credential, outside the unit
            unusable.append(Outcome(f"{key[0]} {context.number}", False, str(error)))
    with ThreadPoolExecutor(16) as pool:
        return [*pool.map(outcome, usable), *unusable]


def _outcome(name: str, probe: Callable[[], SourceHealth]) -> Outcome:
    try:
        health = probe()
    except InputError as error:  # such as a systemd credential, outside the unit
        return Outcome(name, False, str(error))
    return Outcome(name, health.up, health.detail)


def _source(settings: SourceSettings, config: Config) -> SourceHealth:
    return make_source(settings, config, "check").probe()


def _scheduler(address: str) -> SourceHealth:
    with make_executor(address):
        return SourceHealth(True)
