"""What becomes of a file's cursor when its layout was found with other settings, or by an earlier version."""

from dataclasses import replace

from connectors.files.cursor import Cursor
from connectors.files.opened import HEAD, Opened
from connectors.files.pieces import next_piece
from connectors.files.settings import FileSettings


def as_now_read(file: Opened, cursor: Cursor, settings: FileSettings) -> Cursor:
    """The cursor at the file's top if its columns may have changed, or else where it was. Raises TableError."""
    learned = {key: one for key, one in cursor.learned.items() if key != "time_column"}
    cursor = replace(cursor, settings=settings.fingerprint, learned=learned) if cursor.settings is None else cursor
    top = replace(cursor.successor(), settings=settings.fingerprint, learned=learned, layout=None, former={})
    if cursor.settings != settings.fingerprint or settings.fingerprint != "{}":
        return top
    if not cursor.started or cursor.layout is None:
        return cursor
    now = next_piece(file, top, settings, HEAD).cursor
    # Unless the rows start at the same place, the stored layout is that of a later header, or of an earlier file.
    if now.layout is None or now.body != cursor.body or len(now.layout.names) != len(cursor.layout.names):
        return cursor
    if not now.layout.has_header and not now.layout.start:
        return cursor
    pairs = zip(now.layout.names, cursor.layout.names, strict=True)
    former = {new: old for new, old in pairs if old not in now.layout.names}
    return replace(top, former=former) if former else replace(cursor, layout=now.layout)
