"""Trying, all at once, everything that the settings connect to."""

from concurrent.futures import ThreadPoolExecutor

from connectors.source import Health, Source
from monitor.config import Config
from monitor.daemon.sources import make_source
from monitor.notify.target import Target


def probe_all(config: Config) -> list[tuple[str, Health]]:
    ends: list[Source | Target] = [make_source(settings, config, "check") for settings in config.sources]
    if alertmanager := config.alertmanager:
        ends += [Target(url, alertmanager) for url in alertmanager.urls]
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda end: (end.name, end.probe()), ends))
