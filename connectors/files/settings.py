"""The `[[file]]` table."""

import json

from pydantic import Field, field_validator

from connectors.core.settings import ConfigPath, Duration, SourceSettings
from connectors.core.times import SECOND
from connectors.tables.settings import LAYOUT_SETTINGS, TableSettings
from connectors.tables.time_format import time_format


class FileSettings(TableSettings, SourceSettings):
    factory = "connectors.files.source:make_source"
    uses_siblings = True  # to keep apart two stations with the same headers

    path: ConfigPath
    """A file, a folder, or a pattern with `*`, `?` and `**`."""
    name: str | None = None
    """The `source` label of its metrics, and the key of its stored positions. Default: `file:` and the path."""
    prefix: str | None = None
    """Put before each series' name; `{station}` stands for a file's name without dates. Default: if need be."""
    poll: Duration = Field(SECOND, ge=10)

    @field_validator("time_format")
    @classmethod
    def _has_year(cls, text: str | None) -> str | None:
        if text and (pattern := time_format(text).pattern) and "<year>" not in pattern:
            raise ValueError("the rows of a followed file need their full date, or a count of time since one")
        return text

    @property
    def fingerprint(self) -> str:
        """Of the settings that say what a file's columns are. When it changes, the files are read anew."""
        return json.dumps(self.model_dump(include={"sheet", "time_format", *LAYOUT_SETTINGS}, exclude_defaults=True))

    @property
    def label(self) -> str:
        return self.name or f"file:{self.path.absolute()}"
