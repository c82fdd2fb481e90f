"""Where the settings send alerts."""

from collections.abc import Iterator

from connectors.core.exceptions import InputError
from monitor.config.key_lines import KeyPath
from monitor.config.keys import all_values
from monitor.config.schema import Config
from monitor.outputs.notify.destination import Destination, NotifierContext, NotifierSettings


class NotifierError(InputError):
    """The table at `key` cannot be used."""

    def __init__(self, key: KeyPath, cause: str) -> None:
        super().__init__(cause)
        self.key = key


def notifier_tables(config: Config) -> Iterator[tuple[KeyPath, NotifierSettings, NotifierContext]]:
    for key, table in all_values(config):
        if isinstance(table, NotifierSettings):
            number = key[-1] + 1 if isinstance(key[-1], int) else 1
            yield key, table, NotifierContext(pages=config.web.public_url, timezone=config.timezone, number=number)


def destinations(config: Config, *, with_credentials: bool = True) -> list[Destination]:
    """Raises NotifierError. A systemd credential exists only in the unit, so tables that need one can be left out."""
    found: list[Destination] = []
    for key, table, context in notifier_tables(config):
        if not with_credentials and any(value for name, value in table if name.endswith("_credential")):
            continue
        try:
            made = table.destinations(context)
        except InputError as error:
            raise NotifierError(key, str(error)) from None
        for one in made:
            if any(one.address == other.address for other in found):
                raise NotifierError(key, f"{one.name} has the URL of an earlier table, and would page twice")
            if any(one.name == other.name for other in found):
                raise NotifierError(key, f"two destinations of alerts go by {one.name!r}")
        found += made
    return found
