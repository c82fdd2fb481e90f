"""How far a file has been read, and what is needed to read on from there."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from connectors.files.opened import Opened, Stamp
from connectors.tables.text.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Cursor:
    """Stored as JSON with the readings. A later version may add fields, with defaults."""

    station: str = ""
    numbered: bool = False
    """Whether the station keeps the number in the file's name, which tells it from another."""
    stamp: Stamp | None = None
    """The file as it last was."""
    offset: int = 0
    """Always the start of a line, unless `skipping`."""
    checksums: tuple[int, int] = (0, 0)
    checksum: int | None = 0
    """Of all that was read, if that is known."""
    checked: bool = True
    """Whether `checksum` has been compared with the file since that last changed."""
    encoding: str | None = None
    """Once the text has shown it."""
    settings: str | None = None
    """Those that the layout was found with."""
    skipping: bool = False
    """Inside a line that is too long."""
    started: bool = False
    """Whether the first rows have been read."""
    layout: Layout | None = None
    """None for JSON Lines. Until `started`, that of the file before this one, in case this one has no header."""
    former: dict[str, str] = field(default_factory=dict)
    """For each column whose name is now read otherwise than when its readings were first stored, the old name."""
    body: int = 0
    """Where the rows under the current header start."""
    learned: dict[str, Any] = field(default_factory=dict)
    previous: int | None = None
    """The time of the last row."""
    ties: int = 0
    """How many rows have that time, if rows come faster than their stamps can show."""
    shared: tuple[int, int] = (0, 0)
    """A stamp with which the file before this one ended and this one starts, and the milliseconds taken in it."""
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
        return replace(self.sibling(), stamp=self.stamp, layout=self.layout, former=self.former, previous=self.previous)

    def sibling(self) -> "Cursor":
        """For another file of the same station."""
        return Cursor(station=self.station, numbered=self.numbered, learned=self.learned, settings=self.settings)

    def dump(self) -> str:
        return json.dumps(self, default=vars)

    @staticmethod
    def load(text: str) -> "Cursor":
        stored = json.loads(text)
        stored["stamp"] = stored["stamp"] and Stamp(*stored["stamp"])
        stored["layout"] = stored["layout"] and Layout(**stored["layout"])
        if "checksum" not in stored:  # from 0.1.0, where a file that is read whole never counted as started
            stored |= {"checksum": None, "started": stored["started"] or stored["offset"] > stored["body"]}
        return Cursor(**stored | {"checksums": tuple(stored["checksums"])})
