"""The `[[file]]` table."""

from pydantic import Field

from connectors.settings import ConfigPath, Duration
from connectors.tables.settings import TableSettings
from connectors.times import SECOND


class FileSettings(TableSettings):
    path: ConfigPath
    """A file, a folder, or a pattern with `*`, `?` and `**`."""
    name: str | None = None
    """The `source` label of its metrics, and the key of its stored positions. Default: `file:` and the path."""
    prefix: str | None = None
    """Put before each series' name; `{station}` stands for a file's name without dates. Default: if need be."""
    poll: Duration = Field(SECOND, ge=10)

    @property
    def label(self) -> str:
        return self.name or f"file:{self.path.absolute()}"
