"""The `[[file]]` table."""

from connectors.settings import ConfigPath, Duration
from connectors.tables.settings import TableSettings


class FileSettings(TableSettings):
    path: ConfigPath
    """A file, a folder, or a pattern with `*`, `?` and `**`."""
    name: str | None = None
    """The `source` label of its metrics, and the key of its stored positions. Default: `file:` and the path."""
    prefix: str | None = None
    """Put before each series' name. `{file}` and `{folder}` stand for the station that a file's path names."""
    poll: Duration = 1000
