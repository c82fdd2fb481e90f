"""How far a file has been read, and what is needed to read on from there."""

import json
from dataclasses import dataclass, field
from typing import Any

from connectors.files.opened import Opened, Stamp
from connectors.tables.text.layout import Layout


@dataclass(frozen=True)
class Cursor:
    """Stored as JSON with the readings. A later version may add fields, with defaults."""

    station: str
    stamp: Stamp | None = None
    """The file as it last was."""
    offset: int = 0
    """Always the start of a line, unless `skipping`."""
    checksums: tuple[int, int] = (0, 0)
    skipping: bool = False
    """Inside a line that is too long."""
    started: bool = False
    """Whether the first rows have been read."""
    layout: Layout | None = None
    """None for JSON Lines. Until `started`, that of the file before this one, in case this one has no header."""
    body: int = 0
    """Where the rows under the current header start."""
    learned: dict[str, Any] = field(default_factory=dict)
    previous: int | None = None
    """The time of the last row."""
    done: bool = False
    """Whether all that can be read of the file, as `stamp` has it, has been."""
    grown: bool = False
    """Whether it was seen to be appended to, so that a last line without an end is unfinished."""
    unended: bool = False
    """Whether a last line without an end is still to be taken, should the file stay as it is."""

    def continues_in(self, file: Opened) -> bool:
        return file.size >= self.offset and file.checksums(self.offset) == self.checksums

    def successor(self) -> "Cursor":
        """For the file that takes this one's place."""
        return Cursor(self.station, self.stamp, layout=self.layout, learned=self.learned, previous=self.previous)

    def dump(self) -> str:
        return json.dumps(self, default=vars)

    @staticmethod
    def load(text: str) -> "Cursor":
        stored = json.loads(text)
        stored["stamp"] = stored["stamp"] and Stamp(*stored["stamp"])
        stored["layout"] = stored["layout"] and Layout(**stored["layout"])
        return Cursor(**stored | {"checksums": tuple(stored["checksums"])})
