"""What readers in this process had to leave out, so that a command can exit with a failure after doing the rest."""

import logging

log = logging.getLogger(__name__)

_omitted: list[str] = []


def note_omission(what: str) -> None:
    _omitted[:] = [what]
    log.warning("%s", what)


def anything_omitted() -> bool:
    return bool(_omitted)
