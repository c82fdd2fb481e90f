"""What keeps valid settings from running a daemon."""

from collections.abc import Iterator
from pathlib import Path

from connectors.core.exceptions import InputError
from connectors.core.secrets import tls_context
from connectors.core.settings import ClientSettings
from monitor.config.causes import dotted
from monitor.config.destinations import NotifierError, destinations
from monitor.config.key_lines import KeyPath
from monitor.config.keys import all_values
from monitor.config.schema import Config
from monitor.outputs.web.serving.access import Access
from monitor.outputs.web.serving.tls import server_context
from monitor.outputs.web.settings import WebSettings

Obstacle = tuple[KeyPath, str]


def obstacles(config: Config) -> Iterator[Obstacle]:
    if not config.sources:
        *others, last = (f"[[{kind}]]" for kind in config.source_kinds())
        yield (), f"no source: add an {', '.join(others)} or {last} table"
    if config.state_dir.exists() and not config.state_dir.is_dir():
        yield ("state_dir",), f"state_dir: {config.state_dir} is not a folder"
    yield from _namesakes(config)
    yield from _unreadable_files(config)
    yield from _unusable_certificates(config)
    yield from notifier_obstacles(config)


def notifier_obstacles(config: Config) -> Iterator[Obstacle]:
    try:
        destinations(config, with_credentials=False)
    except NotifierError as error:
        yield error.key, str(error)


def _namesakes(config: Config) -> Iterator[Obstacle]:
    """Sessions, positions and metrics all go by a source's name."""
    names = set()
    for kind in config.source_kinds():
        for at, source in enumerate(getattr(config, kind)):
            if source.label in names:
                yield (kind, at), f'two sources go by {source.label!r}: give this one its own name = "..."'
            names.add(source.label)


def _unreadable_files(config: Config) -> Iterator[Obstacle]:
    for key, value in all_values(config):
        if isinstance(value, Path) and (str(key[-1]).endswith("_file") or key[0] == "cluster"):
            try:
                value.open("rb").close()
            except OSError as error:  # the value is not shown: it may be the password itself
                yield key, f"cannot read {dotted(key)}: {error.strerror}"


def _unusable_certificates(config: Config) -> Iterator[Obstacle]:
    for key, table in all_values(config):
        try:
            if isinstance(table, WebSettings):
                server_context(table)
                if table.password_file:
                    Access(table)
            elif isinstance(table, ClientSettings) and (table.ca_file or table.cert_file):
                tls_context(table.ca_file, table.cert_file, table.key_file)
        except InputError as error:
            yield key, str(error)
